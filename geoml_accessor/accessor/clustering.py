"""Clusters, regions and the spatial scan."""

from geoml_accessor.accessor.topic import Topic


class Clustering(Topic):
    """Clusters, regions and the spatial scan."""
