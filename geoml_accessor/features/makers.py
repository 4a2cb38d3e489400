"""What each kind of spatial feature has in common."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geoml_accessor.frame.schema import LOCATION, Feature
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.runtime.checks import check_count


@dataclass(eq=False)
class Maker:
    """Makes one kind of feature. Its fields are the kind's options."""

    needs_target: ClassVar[bool] = False
    reads_columns: ClassVar[bool] = False

    def learn(self, table: Table, target: Target | None, seed: int) -> np.ndarray:
        """Learn from rows that all have a location, set ``features_``, and return their values."""
        raise NotImplementedError

    def make(self, table: Table) -> np.ndarray:
        """Return the values for new rows that all have a location."""
        raise NotImplementedError

    def name_by_location(self, names: list[str]) -> None:
        """Set ``features_`` for features that come from the location alone."""
        self.features_ = [Feature(name, sources=(LOCATION,)) for name in names]

    def __post_init__(self) -> None:
        for name in ("k", "n", "bins"):
            check_count(name, getattr(self, name, 1))
