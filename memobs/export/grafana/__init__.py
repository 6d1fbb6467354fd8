"""The Grafana dashboards, and the two ways to install them."""
