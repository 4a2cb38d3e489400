"""From a frame's index and columns to the fields that a GIS layer can hold."""

import json
import re
from collections.abc import Hashable, Sequence
from itertools import count
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa

from geoml_accessor.frame.sites import active_geometry
from geoml_accessor.frame.state import plain

Renamed = dict[str, str]
"""What the frame calls each field whose name had to change, by the name in the file."""

_SIMPLE = ("boolean", "integer", "floating", "decimal", "timestamp", "date", "binary")


def as_fields(
    frame: gpd.GeoDataFrame, index: bool | None, most_bytes: int | None = None
) -> tuple[gpd.GeoDataFrame, Renamed]:
    """Return the frame with its index as columns, simple types, and names distinct in any case."""
    geometry = active_geometry(frame)
    columns = [cells for name, cells in frame.items() if name != geometry.name]
    levels = _index_columns(frame, index)
    # Readers call the geometry "geometry", and a column has more right to its name than the index.
    wanted = ["geometry", *(label_text(cells.name) for cells in columns + levels)]
    names = distinct_names(wanted, most_bytes)
    named = list(zip(names[1:], columns + levels, strict=True))
    fields = {
        name: _as_field(cells) for name, cells in named[len(columns) :] + named[: len(columns)]
    }
    table = pd.DataFrame(fields, index=pd.RangeIndex(len(frame)))
    return gpd.GeoDataFrame(table, geometry=geometry.array), changes(wanted, names)


def label_text(label: Hashable) -> str:
    """Return a column's label as text. The parts of a multi-level label are joined."""
    parts = label if isinstance(label, tuple) else (label,)
    return "_".join(str(part) for part in parts if part != "")


def changes(wanted: Sequence[str], names: Sequence[str]) -> Renamed:
    """Return the names that differ from those wanted."""
    return {name: old for old, name in zip(wanted, names, strict=True) if name != old}


def distinct_names(
    wanted: Sequence[str], most_bytes: int | None = None, match_case: bool = False
) -> list[str]:
    """Return a different name for each. Those that can stay as they are go first."""
    key = str if match_case else str.casefold
    names, taken, others = [""] * len(wanted), set(), {key(name) for name in wanted}
    for i in sorted(range(len(wanted)), key=lambda i: _shorten(wanted[i], most_bytes) != wanted[i]):
        stem = wanted[i] or "field"
        for number in count(1):
            ending = "" if number == 1 else f"_{number}"
            name = _shorten(stem, most_bytes and most_bytes - len(ending)) + ending
            if key(name) not in taken and (name == wanted[i] or key(name) not in others):
                break
        names[i] = name
        taken.add(key(name))
    return names


def _shorten(name: str, most_bytes: int | None) -> str:
    """Trim the longest words first, and spare numbers: population_2020 becomes popul_2020."""
    if most_bytes is None or len(name.encode()) <= most_bytes:
        return name
    words = re.findall(r"\d+|[^\W\d_]+", name) or [name]
    trimmable = [i for i, word in enumerate(words) if not word.isdigit() and word != "sml"]
    while len("_".join(words).encode()) > most_bytes:
        longest = max(reversed(trimmable), key=lambda i: len(words[i]), default=None)
        if longest is None or len(words[longest]) == 1:
            return "".join(words).encode()[:most_bytes].decode(errors="ignore")
        words[longest] = words[longest][:-1]
    return "_".join(words)


def _index_columns(frame: pd.DataFrame, index: bool | None) -> list[pd.Series]:
    if index is None:
        index = frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame)))
    if not index:
        return []
    levels = []
    for i, name in enumerate(frame.index.names):
        unnamed = "index" if frame.index.nlevels == 1 else f"level_{i}"
        level = frame.index.get_level_values(i).to_series(
            frame.index, unnamed if name is None else name
        )
        if not (level.name in frame.columns and level.equals(frame[level.name])):
            levels.append(level)
    return levels


def _as_field(cells: pd.Series) -> Any:
    """Return numbers, booleans, dates, times, bytes or text. Anything else becomes text."""
    if isinstance(cells.dtype, gpd.array.GeometryDtype):
        return gpd.GeoSeries(cells).to_wkt(rounding_precision=-1).astype("string").array
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.SparseDtype):
        cells = cells.astype(object)
    kind = arrow_type(cells)
    if kind is not None and pa.types.is_timestamp(kind) and kind.tz:
        return pd.to_datetime(cells, utc=True).array
    if kind is None or not any(getattr(pa.types, f"is_{name}")(kind) for name in _SIMPLE):
        return as_text(cells)
    if pa.types.is_uint64(kind):
        return as_text(cells) if (cells >= 2**63).any() else cells.astype("Int64").array
    if pa.types.is_decimal(kind):
        return cells.astype(float).array
    return cells.convert_dtypes().array if cells.dtype == object else cells.array


def arrow_type(cells: pd.Series) -> pa.DataType | None:
    """Return the Arrow type that holds the cells, if one does."""
    try:
        return pa.array(cells, from_pandas=True).type
    except (pa.ArrowException, OverflowError, TypeError):
        return None


def as_text(cells: pd.Series) -> Any:
    """Return the cells as text, with lists and dicts as JSON. Gaps stay gaps."""

    def text(cell: Any) -> str:
        nested = isinstance(cell, list | tuple | dict | np.ndarray)
        return json.dumps(plain(cell), ensure_ascii=False) if nested else str(cell)

    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object).map(text, na_action="ignore")
    return cells.astype("string").array
