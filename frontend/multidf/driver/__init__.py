"""The frontend process: the phases in order, and all I/O between them."""
