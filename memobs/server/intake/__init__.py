"""Taking events that were recorded elsewhere, as JSON Lines."""
