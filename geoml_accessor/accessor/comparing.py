"""Comparing models, and ranking features."""

from geoml_accessor.accessor.topic import Topic


class Comparing(Topic):
    """Comparing models, and ranking features."""
