"""What each stage reads and uses, the graph of images, and fingerprints."""
