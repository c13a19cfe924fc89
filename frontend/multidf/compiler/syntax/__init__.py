"""One file's bytes to typed, unexpanded instructions. Knows nothing of other files or of LLB."""
