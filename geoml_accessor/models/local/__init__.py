"""Models whose fit changes from place to place."""
