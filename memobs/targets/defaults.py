"""The defaults and limits of the command line, the scheduled job and the pytest plugin."""

DEFAULT_K = 5
MAX_K = 10_000
DEFAULT_TIMEOUT = 30.0
MAX_TIMEOUT = 86_400.0
MAX_CONCURRENCY = 256
SET_UP_TIMEOUT = 600.0
"""Seconds for a factory to make its target, which may mean loading a model and filling a store."""
DEFAULT_TOLERANCE = 0.05
