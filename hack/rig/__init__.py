"""The test rig: a real buildkitd and registry in a loopback-only network namespace. Standard library only."""
