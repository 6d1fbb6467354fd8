"""Getting the numbers out: Prometheus, Grafana and OpenTelemetry."""
