apiVersion: v2
name: everlearn
description: A shared installation of Everlearn, with TimescaleDB, Airflow, Prometheus and Grafana.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
