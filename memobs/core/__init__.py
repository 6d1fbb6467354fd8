"""What every other package shares: events, settings, errors, time and logging."""
