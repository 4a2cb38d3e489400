"""What all splitters share."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from geoml_accessor.frame.sites import Sites
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target

Split = tuple[np.ndarray, np.ndarray]


class Splitter(BaseCrossValidator):
    """A splitter supplies :meth:`assign`, which gives each row its fold."""

    n_splits: int
    uses_features = False

    def assign(self, table: Table, target: Target | None) -> np.ndarray:
        """Return each row's test fold, or -1 for none. All rows have a location."""
        raise NotImplementedError

    def splits(self, table: Table, target: Target | None = None) -> list[Split]:
        """Return the training and test rows of each fold."""
        if not isinstance(self.n_splits, Integral) or self.n_splits < 1:
            raise ValueError(f"The number of folds must be 2 or more, not {self.n_splits!r}.")
        return splits_of(self.assign(table, target))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield training and test positions. Rows with no location are in neither."""
        if self.uses_features:
            table = Table.read(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X))
        else:
            table = Table(np.empty((len(X), 0)), (), Sites.read(X))
        rows = np.flatnonzero(table.located)
        target = None if y is None else Target.read(pd.Series(y))[rows]
        for train, test in self.splits(table[rows], target):
            yield rows[train], rows[test]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


def splits_of(folds: np.ndarray) -> list[Split]:
    """Leave out each fold number in turn. Rows numbered -1 only train."""
    numbers = np.unique(folds[folds >= 0])
    if (folds == folds[0]).all():
        raise ValueError("All rows are in one fold, so none is left to train on. Use 2 or more.")
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in numbers]
