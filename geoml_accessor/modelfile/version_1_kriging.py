"""The neighbour search that hybrids stored in format 1 predict with."""

from functools import cached_property

import numpy as np

from geoml_accessor.models.hybrid.cells import Found
from geoml_accessor.runtime.records import block
from geoml_accessor.weights.nearest import NeighbourSearch


@block
class NearestRows:
    """Gives each point exactly its nearest ``rows``, and no cells."""

    coords: np.ndarray
    rows: int

    def sums(self, matrix: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return matrix[:0]

    def around(self, points: np.ndarray, counts: np.ndarray, centres: np.ndarray) -> Found:
        distances, rows = self._search.nearest_to(points, self.rows)
        return Found(distances, rows, rows[:, :0])

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.coords)
