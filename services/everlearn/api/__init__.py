"""The platform's gRPC service."""
