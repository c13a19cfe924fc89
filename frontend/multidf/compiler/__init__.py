"""The phases in order, and the schedule over images."""
