"""Which columns are features, and how each is read."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from geoml_accessor.frame.cells import Kind, as_days, as_levels, as_numbers, kind_of
from geoml_accessor.frame.names import as_names, get_column

_ROW_NUMBER = re.compile(r"f?id|gid|objectid|ogc_fid|index|level_0|field_1|unnamed: \d+")


@dataclass(frozen=True)
class Feature:
    """One column of a feature table.

    Attributes
    ----------
    name
        The frame's column, or a name for a derived one.
    kind
        Dates are held as days, and categories as positions in ``levels``.
    sources
        For a derived feature, the features it was made from. :data:`LOCATION` is the geometry.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    def read(self, column: pd.Series) -> np.ndarray:
        """Return the column as floats. Gaps and levels that were not seen before are NaN."""
        if self.kind == "number":
            return as_numbers(column)
        if self.kind == "date":
            return as_days(column)
        codes, seen = as_levels(column)
        position = {level: float(i) for i, level in enumerate(self.levels)}
        if types.is_numeric_dtype(column):  # A CSV reader strips the zeros from "02134".
            position = {level.lstrip("0") or "0": i for level, i in position.items()} | position
        return np.array([*(position.get(level, np.nan) for level in seen), np.nan])[codes]


LOCATION = "sml_location"


def choose_features(
    frame: pd.DataFrame,
    names: Hashable | Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
) -> tuple[dict[Feature, np.ndarray], dict[str, str]]:
    """Return the usable features with their values, and the reason for each column left out.

    Without ``names``, every column is tried but the geometry, ``exclude`` and ``sml_*``.
    """
    skipped = {*exclude, getattr(frame, "active_geometry_name", None)}
    if names is None:
        candidates = [c for c in frame.columns if not str(c).lower().startswith("sml_")]
    else:
        candidates = as_names(names)
    usable: dict[Feature, np.ndarray] = {}
    left_out: dict[str, str] = {}
    for name in (name for name in candidates if name not in skipped):
        column = get_column(frame, name)
        kind = kind_of(column)
        if kind is None:
            left_out[str(name)] = "not numbers, dates or text"
            continue
        levels = tuple(as_levels(column, gap_words=True)[1]) if kind == "category" else ()
        feature = Feature(str(name), kind, levels)
        values = feature.read(column)
        if reason := _reason_to_leave_out(feature, column, values, named=names is not None):
            left_out[feature.name] = reason
        else:
            usable[feature] = values
    return usable, left_out


def _reason_to_leave_out(
    feature: Feature, column: pd.Series, values: np.ndarray, named: bool
) -> str | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return "empty"
    # One value and gaps is a flag ("yes" or blank) only when it is a label.
    if known.min() == known.max() and (len(known) == len(values) or feature.kind != "category"):
        return "constant"
    if feature.kind == "category":
        unique = len(known) > 2 and len(feature.levels) > 0.95 * len(known)
    elif feature.kind == "number" and not named:
        looks_like_id = _ROW_NUMBER.fullmatch(feature.name.strip().casefold()) or (
            not types.is_numeric_dtype(column) and feature.name.casefold().endswith("id")
        )
        unique = bool(looks_like_id) and len(np.unique(known.round())) > 0.95 * len(known)
    else:
        unique = False
    return "an id: a different value in each row" if unique else None
