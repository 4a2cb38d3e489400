"""The top model of the default hybrid."""
