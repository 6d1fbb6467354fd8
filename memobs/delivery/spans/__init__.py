"""Making OpenTelemetry spans of what was recorded."""
