"""What a target reaches, and what each stage starts from. It writes no step's op, and never calls out."""
