"""The site that is a Kubernetes cluster."""
