"""Markdown memory as a system: each change to a folder is recorded as the writes that would make it."""
