"""Places observed over time."""

from geoml_accessor.accessor.topic import Topic


class Panels(Topic):
    """Places observed over time."""
