"""Reading one column's cells as numbers, dates or category levels, however they were typed."""

from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from geoml_accessor.frame.names import listing

Kind = Literal["number", "date", "category"]

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?|nan"
_CURRENCY = r"(?:[$€£¥%]|usd|eur|gbp|chf|kr|r\$)"
_DRESSED_NUMBER = (
    rf"[-+(<>~='\"\s]*{_CURRENCY}?[-\s]*[.,]?\d[\d.,'\u2019_\s]*(?:e[+-]?\d+)?{_CURRENCY}?[-)\"]?"
)
_WITH_UNIT = r"^[+-]?\d[\d., ]*([^\d., ][^\d]{0,7}[23]?)$"
_NEVER_A_LABEL = r"n[./]?a\.?|nan|<na>|null|\?|#(?:n/a|nv|div/0!|value!|ref!|num!|null!|name\?)"
_GAP_WORD = f"{_NEVER_A_LABEL}|#.*|none|nil|missing|unknown|no ?data|[-.?\u2013\u2014]+"
_ISO_DATE = r"\d{4}[-/]\d{1,2}(?:[-/]\d{1,2}(?:[t ]\d.*)?)?"
_LOCAL_DATE = r"\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d{2})(?: \d.*)?"
_DATE_OBJECTS = ("date", "datetime", "datetime64", "period")
_TRUTH = {"true": "1", "false": "0"}
_MANY_VALUES = 20


def kind_of(column: pd.Series) -> Kind | None:
    """Return what a column holds, or None for things such as lists and geometry."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if types.is_numeric_dtype(column) or types.is_bool_dtype(column) or column.dtype.kind == "m":
        return "number"
    if column.dtype.kind == "M" or types.infer_dtype(column) in _DATE_OBJECTS:
        return "date"
    if column.dtype.name == "geometry" or not all(map(types.is_scalar, column.dropna().head(100))):
        return None
    codes, words = _words(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(words))
    # Words for "no value" do not vote: a column of numbers stays one however many gaps it has.
    counts[words.str.fullmatch(_GAP_WORD)] = 0

    def mostly(pattern: str) -> bool:
        return bool(2 * counts[words.str.fullmatch(pattern)].sum() > counts.sum())

    if words.isin(_TRUTH).all():
        return "number"
    if mostly(f"{_ISO_DATE}|{_LOCAL_DATE}") and not mostly(r"\d{4}[-/](?:1[3-9]|[2-9]\d|00)"):
        return "date"
    if words.str.fullmatch(r"0\d+").any() and not words.str.contains(r"\d[.,]\d").any():
        return "category"
    numeric = f"{_NUMBER}|{_DRESSED_NUMBER}"
    return "number" if mostly(numeric) or _measurements(words, numeric) else "category"


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return the cells as float64. Gaps and infinities are NaN."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds() / 86_400
    if types.is_numeric_dtype(column) or types.is_bool_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, words = _words(column)
        words = words.replace(_TRUTH)
        _refuse_cells(
            column,
            codes,
            ~words.str.fullmatch(_NUMBER).to_numpy(bool),
            "numbers",
            "Read the file with decimal=, thousands= or na_values= so that they become numbers "
            'or gaps. If a feature holds labels, convert it with astype("category").',
        )
        numbers = np.append(words.to_numpy(object).astype(float), np.nan)[codes]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_dates(column: pd.Series) -> pd.DatetimeIndex:
    """Return the cells as times in UTC. Day and month are never guessed."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M" or types.infer_dtype(column) in _DATE_OBJECTS:
        return pd.DatetimeIndex(pd.to_datetime(column, utc=True))
    codes, words = _words(column)
    local = words.str.fullmatch(_LOCAL_DATE).to_numpy(bool)
    text = words.str.upper()
    if local.any() and local.all():
        dates = _local_dates(text, column.name)
    else:
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    remedy = "Convert it with pd.to_datetime(..., format=...)."
    _refuse_cells(column, codes, dates.isna().to_numpy(), "dates", remedy)
    return pd.DatetimeIndex(dates.array.take(codes, allow_fill=True))


def as_days(column: pd.Series) -> np.ndarray:
    """Return dates as days since 1970."""
    days = (as_dates(column) - pd.Timestamp(0, unit="s", tz="UTC")) / np.timedelta64(1, "D")
    return days.to_numpy(dtype=float, na_value=np.nan)


def as_levels(column: pd.Series, gap_words: bool = False) -> tuple[np.ndarray, list[str]]:
    """Return each cell's level number (-1 for a gap) and the sorted levels.

    Letter case and stray spaces do not make a new level. With ``gap_words``, text such as "n/a" is
    a gap, unless the column is a pandas category.
    """
    codes, words = _words(column)
    if gap_words and not isinstance(column.dtype, pd.CategoricalDtype):
        gaps = words.str.fullmatch(_NEVER_A_LABEL)
        if (words[~gaps].str.len() == 2).all() and not gaps.all():
            gaps &= words != "na"  # Namibia or North America.
        words = words.mask(gaps)
    merged, levels = pd.factorize(words, sort=True)
    return np.append(merged, -1)[codes], list(levels)


def _measurements(words: pd.Series, numeric: str) -> bool:
    """Whether there are many different cells, nearly all numbers, bare or with the same unit."""
    if len(words) <= _MANY_VALUES:
        return False
    some = words.iloc[:: 1 + len(words) // 1000]
    units = some.str.extract(_WITH_UNIT)[0].value_counts()
    return bool(some.str.fullmatch(numeric).sum() + units.iloc[:1].sum() > 0.9 * len(some))


def _words(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return the distinct cells as tidy text, and each row's position among them (-1 if blank)."""
    codes, cells = pd.factorize(column)
    words = pd.Series([_tidy(cell) for cell in cells.tolist()], dtype=object)
    filled = (words != "").to_numpy()
    position = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)
    return position[codes], words[filled].reset_index(drop=True).astype("string")


def _tidy(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(str(cell).split()).casefold().replace("\u2212", "-")


def _local_dates(text: pd.Series, name: object) -> pd.Series:
    parts = text.str.extract(r"(\d+)\D(\d+)").astype(int)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if day_first == month_first and (parts[0] != parts[1]).any():
        raise ValueError(
            f"Column {name!r} has ambiguous dates such as {listing(text[parts[0] != parts[1]], 3)}"
            ": the day or the month may come first. Use pd.to_datetime(..., format=...)."
        )
    return pd.to_datetime(text, format="mixed", dayfirst=day_first, utc=True, errors="coerce")


def _refuse_cells(
    column: pd.Series, codes: np.ndarray, bad_words: np.ndarray, expected: str, remedy: str
) -> None:
    if bad_words.any():
        cells = column[np.append(bad_words, False)[codes]]
        raise ValueError(
            f"Column {column.name!r} should hold {expected}, but {len(cells):,} of its cells do "
            f"not read as {expected}: {listing(cells.drop_duplicates().tolist())}. {remedy}"
        )
