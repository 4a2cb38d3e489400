"""Cross-validation folds."""

from geoml_accessor.accessor.topic import Topic


class Folds(Topic):
    """Cross-validation folds."""
