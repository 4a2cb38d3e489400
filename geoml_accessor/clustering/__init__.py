"""Clusters, regions and the spatial scan."""
