"""Folds that are compact regions."""

import numpy as np

from geoml_accessor.frame.order import canonical_ranks
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.validation.splitter import Splitter

_PLACES_TO_FIT = 20_000


class SpatialKMeans(Splitter):
    """Folds from k-means on the locations (Brenning 2012): how well do we predict a new region?

    Parameters
    ----------
    n_splits
        The number of regions.
    random_state
        The seed.

    Examples
    --------
    >>> from geoml_accessor.validation import SpatialKMeans
    >>> sum(len(test) for _, test in SpatialKMeans(4).split(houses))
    300
    """

    def __init__(self, n_splits: int = 5, *, random_state: int = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def assign(self, table: Table, target: Target | None) -> np.ndarray:
        from sklearn.cluster import KMeans

        coords = table.require_sites("SpatialKMeans").coords
        _, first, place, counts = np.unique(canonical_ranks(coords), True, True, True)
        if len(first) < self.n_splits:
            raise ValueError(
                f"{self.n_splits} spatial folds need as many distinct places, and there are "
                f'{len(first)}. Lower n_folds, or use cv="random".'
            )
        places = coords[first] - coords[first].mean(axis=0)
        some = np.random.default_rng(self.random_state).permutation(len(places))[:_PLACES_TO_FIT]
        kmeans = KMeans(self.n_splits, n_init=3, random_state=self.random_state)
        return kmeans.fit(places[some], sample_weight=counts[some]).predict(places)[place]
