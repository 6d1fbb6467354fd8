"""Queries about what was recorded."""
