"""Features made from location."""
