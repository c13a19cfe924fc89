"""Helpers that need no daemon. The integration tests use them too."""
