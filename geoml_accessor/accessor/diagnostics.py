"""Hot spots, correlograms, variograms and further tests."""

from geoml_accessor.accessor.topic import Topic


class Diagnostics(Topic):
    """Hot spots, correlograms, variograms and further tests."""
