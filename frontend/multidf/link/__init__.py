"""Many files to ordered stages."""
