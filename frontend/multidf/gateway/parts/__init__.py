"""Cuts a definition that is too large into several that build the same. It knows nothing of Dockerfiles."""
