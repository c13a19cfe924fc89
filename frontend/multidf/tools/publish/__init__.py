"""Brings a registry up to date with the files."""
