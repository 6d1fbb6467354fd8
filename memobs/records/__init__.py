"""Turning events into records: redacted, counted and hashed. No database is involved."""
