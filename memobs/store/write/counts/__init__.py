"""What each kind of event adds to the rollups."""
