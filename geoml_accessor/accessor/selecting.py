"""Selecting features, and explaining predictions."""

from geoml_accessor.accessor.topic import Topic


class Selecting(Topic):
    """Selecting features, and explaining predictions."""
