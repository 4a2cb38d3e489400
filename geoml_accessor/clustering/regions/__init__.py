"""Contiguous regions, cut from a spanning tree of the neighbours."""
