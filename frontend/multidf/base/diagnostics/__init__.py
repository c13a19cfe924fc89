"""Places in files, and the errors and notices that point at them."""
