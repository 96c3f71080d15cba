"""What runners and the service tell Prometheus. docs/monitoring.md lists the metrics."""
