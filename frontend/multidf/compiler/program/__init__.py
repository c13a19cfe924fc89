"""The one loader: which files make a build. It knows nothing of the daemon, and nothing of what stages mean."""
