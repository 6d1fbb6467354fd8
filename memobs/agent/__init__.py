"""The scheduled work of ``memobs serve``."""
