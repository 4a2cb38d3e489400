"""Features that sum up the other features of the nearest training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from geoml_accessor.features.makers import Maker
from geoml_accessor.frame.names import as_names
from geoml_accessor.frame.schema import LOCATION, Feature
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.runtime.threads import chunks, in_threads
from geoml_accessor.weights.kinds import check_links
from geoml_accessor.weights.nearest import NeighbourSearch


@dataclass(eq=False)
class Lags(Maker):
    """Each number's mean over the ``k`` nearest other rows, skipping gaps."""

    reads_columns: ClassVar[bool] = True
    prefix: ClassVar[str] = "sml_lag"
    k: int = 5
    columns: Any = None

    def learn(self, table: Table, target: Target | None, seed: int) -> np.ndarray:
        usable = [each.name for each in table.features if self._takes(each) and not each.sources]
        names = usable if self.columns is None else [str(name) for name in as_names(self.columns)]
        if unusable := [name for name in names if name not in usable]:
            raise ValueError(
                f"{self.prefix}_* cannot be made of {unusable[0]!r}. It must be a feature that "
                'varies, and for lags a number. For the target, use the kind "target_lag".'
            )
        if not names:
            raise ValueError(f"There is no column to make {self.prefix}_* features from.")
        self.features_ = [Feature(f"{self.prefix}_{x}", sources=(x, LOCATION)) for x in names]
        self.coords_ = table.require_sites("A spatial feature").coords
        check_links(self._reach, len(table))
        self.values_ = self._prepared(table.select(names))
        return self._summaries(self._search.among_rows(self._reach)[1])

    def make(self, table: Table) -> np.ndarray:
        points = table.require_sites("A spatial feature").coords
        return self._summaries(self._search.nearest_to(points, self._reach)[1])

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.coords_)

    @property
    def _reach(self) -> int:
        return min(self.k, len(self.coords_) - 1)

    def _summaries(self, found: np.ndarray) -> np.ndarray:
        parts = chunks(len(found), 500_000 // (found.shape[1] * self.values_.shape[1]))
        return np.vstack(in_threads(lambda rows: self._sum_up(self.values_[found[rows]]), parts))

    def _takes(self, feature: Feature) -> bool:
        return feature.kind != "category"

    def _prepared(self, table: Table) -> np.ndarray:
        return table.values

    def _sum_up(self, near: np.ndarray) -> np.ndarray:
        """Reduce ``(rows, neighbours, columns)`` over the neighbours."""
        return np.nansum(near, axis=1) / _known(near)


@dataclass(eq=False)
class Entropy(Lags):
    """The Shannon entropy, in nats, of each column over the ``k`` nearest other rows.

    A number with more than ``bins`` distinct values is first cut at its quantiles.
    """

    prefix: ClassVar[str] = "sml_ent"
    k: int = 20
    bins: int = 5

    def _takes(self, feature: Feature) -> bool:
        return True

    def _prepared(self, table: Table) -> np.ndarray:
        classes = table.values.copy()
        for column in (classes[:, j] for j in np.flatnonzero(~table.categorical)):
            known = ~np.isnan(column)
            column[known] = quantile_classes(column[known], self.bins)
        return classes

    def _sum_up(self, near: np.ndarray) -> np.ndarray:
        # In sorted order, the r-th of a kind raises that kind's n log n by a known step.
        near, slots = np.sort(near, axis=1), np.arange(near.shape[1])[:, None]
        first = np.diff(near, axis=1, prepend=np.nan) != 0
        rank = slots - np.maximum.accumulate(np.where(first, slots, 0), axis=1)
        sizes = np.arange(1, near.shape[1] + 1)
        steps, known = np.diff(sizes * np.log(sizes), prepend=0), _known(near)
        return np.maximum(np.log(known) - steps[rank].sum(axis=1) / known, 0).round(12)


def quantile_classes(values: np.ndarray, bins: int) -> np.ndarray:
    """Number the distinct values, or if there are more than ``bins``, their quantile classes."""
    distinct, number = np.unique(values, return_inverse=True)
    if len(distinct) <= bins:
        return number
    return np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)


def _known(near: np.ndarray) -> np.ndarray:
    """Count the neighbours with a value. None is NaN."""
    counts = np.count_nonzero(~np.isnan(near), axis=1)
    return np.where(counts > 0, counts, np.nan)
