"""Image references, platforms and image configs."""
