"""Neighbours as sparse arrays."""
