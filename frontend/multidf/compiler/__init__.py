"""Dockerfiles to LLB, with no I/O. `compile.py` has the phases in order."""
