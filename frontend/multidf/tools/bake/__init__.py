"""Bake files that build the declared images."""
