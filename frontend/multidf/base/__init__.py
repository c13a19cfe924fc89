"""Formats and files. It knows nothing of Dockerfiles."""
