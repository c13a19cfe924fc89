"""The op graph and its bytes. Knows nothing of Dockerfiles."""
