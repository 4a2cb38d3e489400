"""A step that changes a feature table, and is learned inside each fold."""

from typing import Any

from sklearn.base import BaseEstimator

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target


class Step(BaseEstimator):
    """Adds, drops or replaces features before a model sees them."""

    def learn(self, table: Table, target: Target) -> Table:
        """Learn from training rows and return their table. No row's target enters its features."""
        raise NotImplementedError

    def apply(self, table: Table) -> Table:
        """Return the table for new rows."""
        raise NotImplementedError

    def details(self) -> dict[str, Any]:
        """Return what was learned, in a few JSON values, for the report."""
        return {}
