"""Prediction grids."""

from geoml_accessor.accessor.topic import Topic


class Surfaces(Topic):
    """Prediction grids."""
