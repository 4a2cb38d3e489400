"""Writing GIS layers."""

from geoml_accessor.accessor.topic import Topic


class Files(Topic):
    """Writing GIS layers."""
