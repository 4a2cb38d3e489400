"""From what the user asked for to one sparse array of weights."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import geopandas as gpd
import numpy as np
from scipy import sparse

from geoml_accessor.frame.names import check_option
from geoml_accessor.frame.order import canonical_ranks, frame_contents
from geoml_accessor.frame.sites import Sites
from geoml_accessor.weights.contiguity import contiguity
from geoml_accessor.weights.graphs import from_graph, link_lengths
from geoml_accessor.weights.nearest import NeighbourSearch

MOST_LINKS = 100_000_000


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Weights among some rows of a frame.

    Attributes
    ----------
    matrix
        Positive weights, not standardised, with no diagonal.
    rows
        The position in the frame of each row of ``matrix``.
    sites
        Their locations.
    description
        The weights in words, for results to quote.
    """

    matrix: sparse.csr_array
    rows: np.ndarray
    sites: Sites
    description: str

    @classmethod
    def build(
        cls, frame: gpd.GeoDataFrame, weights: Any = None, k: int = 5, among: Any = True
    ) -> Self:
        """Link the rows that have a location and are true in the mask ``among``."""
        sites = Sites.read(frame)
        rows = np.flatnonzero(sites.located & among)
        if isinstance(weights, str):
            check_option("weights", weights, ("knn", "queen", "rook"))
        if weights is None or (isinstance(weights, str) and weights == "knn"):
            search = NeighbourSearch(sites.coords[rows], lambda: frame_contents(frame, rows))
            matrix, description = k_nearest(search, k), f"{k} nearest neighbours"
        elif isinstance(weights, str):
            matrix = contiguity(frame.geometry.to_numpy()[rows], rook=weights == "rook")
            description = f"{weights} contiguity"
        else:
            matrix = from_graph(weights, frame.index, sites)[rows][:, rows]
            description = f"the given {type(weights).__name__}"
        return cls(matrix, rows, sites[rows], description)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> np.ndarray:
        """How many neighbours each row has."""
        return np.diff(self.matrix.indptr)

    def without_islands(self) -> Self:
        """Drop rows that have no neighbours, until none is left."""
        if (linked := self.counts > 0).all():
            return self
        matrix = self.matrix[linked][:, linked]
        kept = replace(self, matrix=matrix, rows=self.rows[linked], sites=self.sites[linked])
        return kept.without_islands()

    def standardised(self) -> sparse.csr_array:
        """Return the weights with each row scaled to sum to one."""
        matrix = self.matrix
        shares = matrix.data / np.repeat(matrix @ np.ones(len(self)), self.counts)
        return sparse.csr_array((shares, matrix.indices, matrix.indptr), matrix.shape)

    def in_frame(self, n: int) -> sparse.csr_array:
        """Return the standardised weights among all ``n`` rows of the frame."""
        links = self.standardised().tocoo()
        return sparse.csr_array((links.data, (self.rows[links.row], self.rows[links.col])), (n, n))

    def median_distance(self) -> float:
        """Return the median distance from a row to its neighbours."""
        return float(self.sites.to_ground(np.median(link_lengths(self.matrix, self.sites))))

    def canonical_order(self, values: np.ndarray) -> np.ndarray:
        """Return an order of the rows that is the same however the frame is sorted."""
        return np.argsort(canonical_ranks(self.sites.coords, [values]))


def k_nearest(search: NeighbourSearch, k: int) -> sparse.csr_array:
    """Link each row to exactly ``k`` others."""
    n = len(search.coords)
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(
            f"k must be a whole number of at least 1, not {k!r}. Other weights go in weights=."
        )
    if k >= n - 1:
        raise ValueError(
            f"k={k} needs at least {k + 2} rows with a value and a location, and there are {n}. "
            "If every row neighbours all the others, Moran's I is a constant. Use a smaller k."
        )
    if n * k > MOST_LINKS:
        raise ValueError(f"{n:,} rows with k={k} pass the limit of {MOST_LINKS:,} links. Lower k.")
    found = search.among_rows(k)[1]
    starts = np.arange(0, n * k + 1, k, dtype=np.int32)
    return sparse.csr_array((np.ones(n * k), found.ravel(), starts), (n, n))
