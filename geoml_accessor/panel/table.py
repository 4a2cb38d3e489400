"""A feature table that knows each row's place and period, and splits that go forward in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.validation.splitter import Split, Splitter

RECENT_SHARE = 0.25
_FEWEST_EVENTS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelTable(Table):
    """A table whose features were all known ``horizon`` periods before their row.

    Attributes
    ----------
    anchor
        What a change is measured from, on the scale of ``form``. 0 when the form is the level.
    form
        ``"level"``, ``"change"``, or ``"growth"`` for the change in the logarithm.
    """

    place: np.ndarray
    period: np.ndarray
    anchor: np.ndarray
    form: str
    horizon: int

    def __getitem__(self, rows: Any) -> Self:
        keys = {name: getattr(self, name)[rows] for name in ("place", "period", "anchor")}
        return replace(super().__getitem__(rows), **keys)


class PeriodModel(Model):
    """A model that tests itself on the latest training periods as it learns."""

    def _learn(self, table: Table, target: Target) -> None:
        self._learn_held_out(table, target)

    def _learn_held_out(self, table: Table, target: Target) -> Outputs:
        """Learn, and return forecasts for the rows of :func:`recent_split`, with NaN elsewhere."""
        raise NotImplementedError


class ForwardFolds(Splitter):
    """Test the later half of the periods in blocks, each with the periods before it."""

    def __init__(self, n_splits: int = 3) -> None:
        self.n_splits = n_splits

    def splits(self, table: Table, target: Target | None = None, groups: Any = None) -> list[Split]:
        periods = np.unique(as_panel(table).period)
        blocks = np.array_split(periods[len(periods) // 2 :], self.n_splits)
        splits = [forward_split(table, block[0], block[-1]) for block in blocks if len(block)]
        if not (usable := [split for split in splits if _can_learn(target, split[0])]):
            raise ValueError("There are too few training periods to tune on. Use tune=False.")
        return usable


def forward_tuning(tune: Any) -> Any:
    """Return ``tune=`` with inner folds that go forward in time, unless it names others."""
    if not tune or isinstance(tune, str | Splitter):
        return tune
    options = tune if isinstance(tune, Mapping) else {} if tune is True else {"budget": tune}
    return {"cv": ForwardFolds(), **options}


def as_panel(table: Table) -> PanelTable:
    """Return the table, or say that the model needs a panel."""
    if not isinstance(table, PanelTable):
        raise TypeError("This model needs a panel. Use gdf.sml.panel(unit, time).fit(target, ...).")
    return table


def forward_split(table: Table, first: int, last: int) -> Split:
    """Test periods ``first`` to ``last`` with the outcomes known when ``first`` is forecast."""
    period, horizon = as_panel(table).period, as_panel(table).horizon
    tested = (period >= first) & (period <= last)
    return np.flatnonzero(period <= first - horizon), np.flatnonzero(tested)


def recent_split(table: Table, target: Target) -> Split | None:
    """Hold out the last quarter of the periods, or more if it takes that to hold some events."""
    periods = np.unique(as_panel(table).period)
    for share in (RECENT_SHARE, 2 * RECENT_SHARE):
        split = forward_split(table, periods[-int(np.ceil(share * len(periods)))], periods[-1])
        if all(_can_learn(target, rows) for rows in split):
            return split
    return None


def _can_learn(target: Target | None, rows: np.ndarray) -> bool:
    if target is None or not target.n_classes:
        return len(rows) >= 2 * _FEWEST_EVENTS
    counts = np.bincount(target.codes[rows], minlength=target.n_classes)
    return np.sort(counts)[-2] >= _FEWEST_EVENTS
