"""What the integration tests drive the rig with."""
