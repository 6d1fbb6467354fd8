"""Sending metrics and evaluation events over OTLP, from the agent."""
