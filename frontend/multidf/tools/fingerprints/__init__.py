"""The fingerprints of a project's images: what counts, and what stays out. compiler/inputs has the format."""
