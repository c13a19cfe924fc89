"""Go's formats, wherever they show in ops, image configs or messages."""
