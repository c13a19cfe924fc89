"""Message classes, generated from protos/ by hack/generate."""
