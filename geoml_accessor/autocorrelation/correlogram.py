"""Moran's I at a series of scales."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import sparse

from geoml_accessor.autocorrelation.moran import global_moran
from geoml_accessor.autocorrelation.sample import Sample
from geoml_accessor.autocorrelation.variogram import read_field
from geoml_accessor.frame.names import check_option
from geoml_accessor.frame.sites import Sites
from geoml_accessor.weights.neighbours import Neighbours
from geoml_accessor.weights.pairs import bin_edges, binned_pairs

_KS = (1, 2, 3, 5, 8, 12, 20, 32)
_FIELDS = ("I", "expected", "variance", "z", "p_value", "n", "median_distance")


@dataclass(frozen=True, eq=False, repr=False)
class Correlogram:
    """Moran's I at a series of scales.

    Attributes
    ----------
    table
        One row a scale: ``k``, or the ring ``(lower, upper]`` and whether its pairs are
        ``sampled``. Then ``I expected variance z p_value n median_distance``, as from ``moran``.
    column, by, unit
        What was measured, ``"k"`` or ``"distance"``, and the unit of distance.
    """

    table: pd.DataFrame
    column: str
    by: str
    unit: str

    @classmethod
    def measure(
        cls,
        frame: gpd.GeoDataFrame,
        column: Hashable,
        by: str | None = None,
        k: int | Iterable[int] | None = None,
        bins: Any = None,
        cutoff: float | None = None,
        max_pairs: int = 1_000_000,
        random_state: int = 0,
    ) -> Self:
        """Measure the correlogram: by distance if ``bins`` or ``cutoff`` is given, else by k."""
        check_option("by", by, ("k", "distance", None))
        in_rings = bins is not None or cutoff is not None or by == "distance"
        if in_rings and (k is not None or by == "k"):
            raise ValueError("A correlogram is by k or by distance. Give k=, or bins= and cutoff=.")
        sites, values = read_field(frame, column)
        if in_rings:
            edges = bin_edges(sites, 10 if bins is None else bins, cutoff)
            scales = _rings(sites, values, str(column), edges, max_pairs, random_state)
        else:
            scales = _nearest(frame, column, k, len(values))
        rows = []
        for scale, sample in scales:
            moran = global_moran(sample, permutations=0)
            rows.append(scale | {name: getattr(moran, name) for name in _FIELDS})
        if not rows:
            raise ValueError("No scale has enough neighbours to test. Raise cutoff, or list k=.")
        table = pd.DataFrame(rows).sort_values("lower" if in_rings else "k", ignore_index=True)
        return cls(table, str(column), "distance" if in_rings else "k", sites.unit)

    def __repr__(self) -> str:
        return f"Moran's I of {self.column} by {self.by} (distances in {self.unit})\n{self.table}"


def _nearest(
    frame: gpd.GeoDataFrame, column: Hashable, ks: Any, n: int
) -> Iterator[tuple[dict[str, Any], Sample]]:
    if ks is None:
        ks = [k for k in _KS if k <= n / 2]
    for k in range(1, int(ks) + 1) if isinstance(ks, Integral) else dict.fromkeys(ks):
        yield {"k": k}, Sample.read(frame, column, None, k)


def _rings(
    sites: Sites, values: np.ndarray, name: str, edges: np.ndarray, max_pairs: int, seed: int
) -> Iterator[tuple[dict[str, Any], Sample]]:
    n = len(values)
    for pairs in binned_pairs(sites.coords, values, sites.to_straight(edges), max_pairs, seed):
        for ring in np.flatnonzero(np.bincount(pairs.bin)):
            ends = pairs.left[pairs.bin == ring], pairs.right[pairs.bin == ring]
            linked = np.bincount(np.concatenate(ends), minlength=n) > 0
            if linked.sum() >= 4 and np.ptp(values[linked]) > 0:
                links = sparse.csr_array((np.ones(len(ends[0])), ends), (n, n))
                neighbours = Neighbours((links + links.T).tocsr(), np.arange(n), sites, "a ring")
                scale = {"lower": edges[ring], "upper": edges[ring + 1], "sampled": pairs.share < 1}
                yield scale, Sample.of(name, values, neighbours)
