"""Gives every name its meaning. It is pure: it knows nothing of images' contents, or of what the target reaches."""
