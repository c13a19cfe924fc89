"""Stages to ops and image config, a module per family of instructions."""
