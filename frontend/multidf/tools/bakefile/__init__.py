"""A team's bake or compose file as the list of images. Bake and compose read it: we parse no HCL and no YAML."""
