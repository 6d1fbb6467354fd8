"""OpenTelemetry: spans from the application's process; metrics and evaluation events from the agent."""
