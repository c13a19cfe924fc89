"""An entry file for a repository as it is."""
