"""A tree of files, and the one way to follow links and apply ignore rules in it."""
