"""Spotting a feature that gives the target away."""

import warnings

import numpy as np
import pandas as pd

from geoml_accessor.frame.names import listing
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target

_ROWS = 5_000
_ALL_BUT_DETERMINED = 0.97


class LeakWarning(UserWarning):
    """A feature alone all but determines the target."""


def warn_of_leaks(table: Table, target: Target) -> list[str]:
    """Warn of, and return, features along which the target hardly changes from row to row."""
    some = np.random.default_rng(0).permutation(len(table))[:_ROWS]
    outcome = target[some].as_columns() if target.n_classes else target.values[some, None]
    outcome = pd.DataFrame(outcome).rank().to_numpy()
    leaks = []
    for name, column in zip(table.names, table.values[some].T, strict=True):
        known = np.count_nonzero(~np.isnan(column))
        if 2 * known > len(some) > 2:
            in_order = outcome[np.argsort(column, kind="stable")[:known]]
            change = np.square(np.diff(in_order, axis=0)).mean() / 2
            if change < (1 - _ALL_BUT_DETERMINED) * in_order.var(axis=0).mean():
                leaks.append(name)
    if leaks:
        warnings.warn(
            f"{listing(leaks)} alone all but determines {target.name!r}. If it is not known "
            "before the target is, the scores are too good: drop it, or list features=.",
            LeakWarning,
            stacklevel=5,
        )
    return leaks
