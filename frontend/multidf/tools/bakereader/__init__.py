"""Reads a team's bake and compose files into images. Bake and compose evaluate them: we parse no HCL and no YAML."""
