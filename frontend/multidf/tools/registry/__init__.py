"""Talks to registries, in this process. docs/registries.md has the rules and the limits."""
