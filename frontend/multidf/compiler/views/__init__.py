"""What can be asked about a set of files instead of building it. A view knows nothing of who asks, or how."""
