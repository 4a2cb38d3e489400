"""Features made from the target. A training row gets them from the other folds' rows alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from geoml_accessor.features.makers import Maker
from geoml_accessor.features.neighbourhood import quantile_classes
from geoml_accessor.frame.schema import LOCATION, Feature
from geoml_accessor.frame.sites import Sites
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.weights.nearest import NeighbourSearch

_FOLDS = 10


@dataclass(eq=False)
class FromTarget(Maker):
    """The cross-fitting that the features from the target share. Twin rows share a fold."""

    needs_target: ClassVar[bool] = True

    def _names(self, target: Target) -> list[str]:
        raise NotImplementedError

    def _index(self, coords: np.ndarray, target: Target) -> Any:
        """Return what :meth:`_look_up` needs to know of these source rows."""
        raise NotImplementedError

    def _look_up(self, index: Any, sites: Sites) -> np.ndarray:
        raise NotImplementedError

    def learn(self, table: Table, target: Target | None, seed: int) -> np.ndarray:
        assert target is not None
        sites, twins = table.require_sites("A spatial feature"), table.ranks()
        if twins.max() < 1:
            raise ValueError("Features from the target need at least 2 distinct training rows.")
        self.coords_, self.target_ = sites.coords, target
        self.features_ = [Feature(name, sources=(LOCATION,)) for name in self._names(target)]
        fold = np.random.default_rng(seed).permutation(twins.max() + 1)[twins] % _FOLDS
        made = np.empty((len(table), len(self.features_)))
        for own in (fold == number for number in np.unique(fold)):
            made[own] = self._look_up(self._index(sites.coords[~own], target[~own]), sites[own])
        return made

    def make(self, table: Table) -> np.ndarray:
        return self._look_up(self._whole_index, table.require_sites("A spatial feature"))

    @cached_property
    def _whole_index(self) -> Any:
        return self._index(self.coords_, self.target_)


@dataclass(eq=False)
class TargetLag(FromTarget):
    """The mean target, or each class's share, among the ``k`` nearest training rows."""

    k: int = 5

    def _names(self, target: Target) -> list[str]:
        if target.n_classes <= 2:
            return ["sml_ylag"]
        return [f"sml_ylag_{i + 1}" for i in range(target.n_classes)]

    def _index(self, coords: np.ndarray, target: Target) -> Any:
        return NeighbourSearch(coords), target.as_columns()

    def _look_up(self, index: Any, sites: Sites) -> np.ndarray:
        search, values = index
        return values[search.nearest_to(sites.coords, min(self.k, len(values)))[1]].mean(axis=1)


@dataclass(eq=False)
class TargetDistances(FromTarget):
    """The distance to the nearest row of each class, or of ``bins`` quantile classes.

    These are the buffer distances to low, medium and high values of Hengl et al. (2018).
    """

    bins: int = 5

    def _names(self, target: Target) -> list[str]:
        return [f"sml_ydis_{i + 1}" for i in range(target.n_classes or self.bins)]

    def _index(self, coords: np.ndarray, target: Target) -> Any:
        classes = target.codes if target.n_classes else quantile_classes(target.values, self.bins)
        return {int(c): NeighbourSearch(coords[classes == c]).tree for c in np.unique(classes)}

    def _look_up(self, index: Any, sites: Sites) -> np.ndarray:
        distances = np.full((len(sites), len(self.features_)), np.nan)
        for number, tree in index.items():
            distances[:, number] = sites.to_ground(tree.query(sites.coords)[0])
        return distances
