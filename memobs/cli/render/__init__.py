"""Turning results into terminal text and JSON."""
