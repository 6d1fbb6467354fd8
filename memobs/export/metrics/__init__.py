"""The metrics, by subject. Each module registers its own in the catalogue."""
