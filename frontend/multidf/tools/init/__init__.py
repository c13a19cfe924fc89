"""An entry file for a repository as it is. `command.entry_file` is the way in."""
