"""What the client asked for: opts, contexts, ignore rules and the choice of files."""
