"""The multi-df command."""
