"""Places observed over time."""
