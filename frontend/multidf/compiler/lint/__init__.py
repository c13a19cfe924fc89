"""The rule catalogue and its configuration. Rules are applied where their facts are known."""
