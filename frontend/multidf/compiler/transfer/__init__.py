"""Which paths of a client's folder are sent, and how targets share one transfer."""
