"""Results and errors, in the formats that clients read."""
