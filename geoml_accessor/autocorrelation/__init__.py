"""Moran's I and its relatives."""
