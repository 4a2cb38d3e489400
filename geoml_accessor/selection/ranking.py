"""The table that every method returns: a row a feature, the best first."""

from typing import Any

import numpy as np
import pandas as pd

from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table


def ranking(table: Table, score: Any, selected: Any, **columns: Any) -> pd.DataFrame:
    """Return ``score``, ``selected`` and more columns, the selected first and then by score."""
    index = pd.Index(table.names, name="feature")
    found = pd.DataFrame({"score": score, **columns, "selected": selected}, index=index)
    return found.sort_values(["selected", "score"], ascending=False, kind="stable")


def best_by_feature(table: Table, encoding: Encoding, values: np.ndarray) -> np.ndarray:
    """Return each feature's largest value among its encoded columns, and 0 if it has none."""
    best = np.zeros(len(table.features))
    np.fmax.at(best, encoding.columns, values)
    return best
