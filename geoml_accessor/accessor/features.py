"""Features from location and from other layers."""

from geoml_accessor.accessor.topic import Topic


class Features(Topic):
    """Features from location and from other layers."""
