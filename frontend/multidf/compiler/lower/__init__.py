"""A plan to ops and image configs, a module for each family of instructions. It looks no name up."""
