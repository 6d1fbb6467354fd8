"""The HTTP side of ``memobs serve``."""
