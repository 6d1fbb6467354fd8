"""Loading events from JSON Lines."""
