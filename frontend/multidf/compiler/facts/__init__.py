"""What the compiler may ask for, and what it has been told."""
