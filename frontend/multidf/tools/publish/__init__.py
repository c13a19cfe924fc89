"""Brings registries up to date with the files. run.py has the steps in order, and plan.py the decisions."""
