"""The machinery that the integrations share."""
