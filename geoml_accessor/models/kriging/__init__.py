"""Kriging from near neighbours."""
