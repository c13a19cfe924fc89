"""Writes the bake files that build images: the one that `multi-df bake` prints, and those that `publish` runs."""
