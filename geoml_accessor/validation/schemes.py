"""From ``cv=`` to named lists of splits."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import geopandas as gpd
import numpy as np

from geoml_accessor.frame.cells import as_levels
from geoml_accessor.frame.names import get_column, suggestion
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.validation.kmeans import SpatialKMeans
from geoml_accessor.validation.random import Holdout, RandomFolds
from geoml_accessor.validation.splitter import Split, Splitter, splits_of

_NAMED = ("both", "random", "spatial", "kmeans", "holdout")


def columns_used(cv: Any, groups: Hashable | None) -> list[Hashable]:
    """Return the columns that define the folds, and so are no features."""
    names: list[Hashable] = [cv] if isinstance(cv, str) and cv not in _NAMED else []
    return names if groups is None else [*names, groups]


def make_schemes(
    cv: Any,
    frame: gpd.GeoDataFrame,
    rows: np.ndarray,
    table: Table,
    target: Target,
    *,
    n_folds: int = 5,
    groups: Hashable | None = None,
    random_state: int = 0,
) -> dict[str, list[Split]]:
    """Return each scheme's splits, as positions in ``table``, which holds ``frame``'s ``rows``."""
    if cv is None:
        return {}
    if isinstance(cv, Integral):
        cv, n_folds = "random", int(cv)
    if isinstance(cv, str) and cv in _NAMED:
        splitters = {
            "random": RandomFolds(n_folds, random_state=random_state),
            "spatial": SpatialKMeans(n_folds, random_state=random_state),
            "holdout": Holdout(random_state=random_state),
        }
        names = {"both": ["random", "spatial"], "kmeans": ["spatial"]}.get(cv, [cv])
        return {name: splitters[name].splits(table, target) for name in names}
    if isinstance(cv, str):
        if cv not in frame.columns:
            known = [*_NAMED, *frame.columns]
            raise ValueError(f"cv={cv!r} is no scheme and no column. {suggestion(cv, known)}")
        return {cv: splits_of(as_levels(get_column(frame, cv))[0][rows])}
    if isinstance(cv, Splitter):
        return {type(cv).__name__: cv.splits(table, target)}
    if hasattr(cv, "split"):
        kept = np.argsort(rows)  # Outside splitters may rely on the order of the frame.
        labels = None if groups is None else as_levels(get_column(frame, groups))[0][rows[kept]]
        pairs = cv.split(frame.iloc[rows[kept]], target.y[kept], labels)
        return {type(cv).__name__: _checked((kept[train], kept[test]) for train, test in pairs)}
    position = np.full(len(frame), -1)
    position[rows] = np.arange(len(rows))
    return {"custom": _checked((position[train], position[test]) for train, test in cv)}


def _checked(pairs: Iterable[Split]) -> list[Split]:
    splits = [(np.sort(train[train >= 0]), np.sort(test[test >= 0])) for train, test in pairs]
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError("cv puts a row in both the training and the test part of a fold.")
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError("cv has a fold with no training rows or no test rows.")
    return splits
