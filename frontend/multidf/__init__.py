"""multi-df: a BuildKit frontend that links many Dockerfiles into one build."""

__version__ = "0.1.0"
