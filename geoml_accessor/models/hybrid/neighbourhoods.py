"""Kriging from near, similar rows, and describing each row's neighbourhood for the top model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from geoml_accessor.frame.table import Table
from geoml_accessor.models.blocks import Link
from geoml_accessor.models.hybrid.cells import Found
from geoml_accessor.models.hybrid.ratios import Ratios
from geoml_accessor.models.hybrid.space import Placing, Space
from geoml_accessor.models.hybrid.trend import Trend
from geoml_accessor.models.kriging.kernel import Covariance, kriging_weights, most_alike
from geoml_accessor.runtime.compiler import compiled
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.threads import chunks, in_threads
from geoml_accessor.validation.crossfit import Outputs

DISTANCE, DISTANCE_COLUMN = "sml_log_distance", 2
"""The column of a row's neighbourhood that says how far off the nearest training row is."""


@dataclass(frozen=True, eq=False)
class View:
    """The training rows and their cells, as seen when each row has a ``weight``: 0 if hidden."""

    tree: Any
    weight: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.r_[self.weight, self.tree.sums(np.ones(len(self.weight)), self.weight)]

    @cached_property
    def noise(self) -> np.ndarray:
        return 1 / self.counts.clip(1e-9)

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.with_cells(self.tree.coords)

    def with_cells(self, matrix: np.ndarray) -> np.ndarray:
        """Return a matrix of the rows, with each cell's mean below."""
        sums = self.tree.sums(matrix, self.weight)
        return np.vstack([matrix, sums * self.noise[len(matrix) :, None]])

    def around(self, coords: np.ndarray) -> Found:
        return self.tree.around(coords, self.counts, self._centres)


class Hidden(NamedTuple):
    """Some training rows, and what lies around them while they and others are hidden."""

    rows: np.ndarray
    view: View
    found: Found

    def split(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``numbers`` of the rows that were seen, and of these."""
        return numbers[self.view.weight > 0], numbers[self.rows]


@block
class Neighbourhoods:
    """The training rows. Of a row's nearest, the ``k`` that covary most are used, and its cells.

    Attributes
    ----------
    tree, weight
        The search among the rows, and their precisions.
    points, values
        The rows in the joint space of location and features, and their targets.
    close, radius, least_radius, reach
        A row's radius is the distance to its ``close``-th neighbour plus ``least_radius``.
        ``reach`` holds each training row's, and ``radius`` is the median distance.
    windows, compared
        The numbers of nearest rows whose mean target is given, and the range of axes on which a
        row is compared with its neighbours.
    offsets
        Added to the variance, and to distances in radii, before their logarithms are taken.
    """

    tree: Any
    weight: np.ndarray
    points: np.ndarray
    values: np.ndarray
    covariance: Covariance
    k: int
    close: int
    radius: float
    least_radius: float
    reach: np.ndarray
    windows: tuple[int, ...]
    compared: tuple[int, int]
    offsets: tuple[float, float] = (1e-12, 0.05)

    def __post_init__(self) -> None:  # Compiled code finds each by the others' rows.
        columns = self.points, self.weight, self.values, self.reach, self.tree.coords
        if len({*map(len, columns)}) > 1 or not self.weight.min() > 0:
            raise ValueError("the kriging table's columns differ in length")

    def solver(self, view: View) -> Any:
        """Return a function of points and what was found around them.

        It gives the rows and cells used, their weights, the variance, and the neighbourhoods.
        """
        known, values = view.with_cells(self.points), view.with_cells(self.values)
        compared, width = slice(*self.compared), values.shape[1]
        features = np.ascontiguousarray(known[:, compared])

        def solve(points: np.ndarray, found: Found) -> tuple[np.ndarray, ...]:
            rows, (close, k) = found.rows, np.minimum((self.close, self.k), found.rows.shape[1])
            used = np.hstack([most_alike(known, points, rows, self.covariance, k), found.cells])
            weights, variance = kriging_weights(known, points, used, self.covariance, view.noise)
            variance, used = variance + self.offsets[0], used.clip(0)
            radius = found.distances[:, close - 1] + self.least_radius
            context = [
                radius / _means(self.reach[:, None], rows, close)[:, 0],
                np.log(variance),
                np.log(found.distances[:, [0, close // 2, k - 1]] / self.radius + self.offsets[1]),
                weighted_sums(values, used, weights),
                *(_means(values, rows, count) for count in self.windows),
                points[:, compared] - weighted_sums(features, used, weights),
                _means(features, rows, k),
            ]
            if width == 1:
                closest = values.take(rows[:, :close].T)
                context += [closest.std(axis=0), closest.min(axis=0), closest.max(axis=0)]
            return used, weights, variance, np.column_stack(context).astype(np.float32)

        return solve

    def solve_hidden(self, hidden: Hidden) -> tuple[np.ndarray, ...]:
        """Return the same for training rows that are hidden."""
        solve, parts = self.solver(hidden.view), chunks(len(hidden.rows), 1_024)
        solved = (solve(self.points[hidden.rows[p]], hidden.found.part(p)) for p in parts)
        return tuple(map(np.concatenate, zip(*solved, strict=True)))


@block
class KrigedTrend:
    """An additive trend plus its kriged ``residuals``, with the neighbourhood as ``"derived"``."""

    ratios: Ratios
    space: Space
    placing: Placing
    trend: Trend
    neighbourhoods: Neighbourhoods
    residuals: np.ndarray
    link: Link

    def __post_init__(self) -> None:
        if self.residuals.shape != self.neighbourhoods.values.shape:
            raise ValueError("the kriging table's columns differ in length")

    def __call__(self, table: Table) -> Outputs:
        table, (view, solve, residuals) = self.ratios(table), self._prepared
        coords, (embedded, trend) = self.space(table), self.trend.apply(table)
        points = self.placing(coords, embedded)

        def krige(part: slice) -> tuple[np.ndarray, np.ndarray]:
            used, weights, _, context = solve(points[part], view.around(coords[part]))
            return weighted_sums(residuals, used, weights), context

        pieces = zip(*in_threads(krige, chunks(len(table), 1_024)), strict=True)
        kriged, context = map(np.concatenate, pieces)
        return self.outputs(table, trend + kriged, trend, context)

    def leaned_on(self, table: Table) -> sparse.csr_array:
        """Return each row's kriging weights on single training rows, in the tree's order."""
        table, (view, solve, _) = self.ratios(table), self._prepared
        coords = self.space(table)
        points = self.placing(coords, self.trend.apply(table)[0])
        used, weights, *_ = solve(points, view.around(coords))
        return smoother(used, weights, len(self.residuals))

    def matching(self, table: Table) -> np.ndarray:
        """Return the position in ``table`` of each training row, or -1."""
        table, known = self.ratios(table), self.neighbourhoods.points
        points, rows = (
            self.placing(self.space(table), self.trend.apply(table)[0]),
            np.flatnonzero(table.located),
        )
        apart, nearest = cKDTree(points[rows]).query(known, distance_upper_bound=1e-5)
        return np.append(rows, -1)[np.where(np.isfinite(apart), nearest, -1)]

    @cached_property
    def _prepared(self) -> tuple[View, Any, np.ndarray]:
        view = View(self.neighbourhoods.tree, self.neighbourhoods.weight)
        return view, self.neighbourhoods.solver(view), view.with_cells(self.residuals)

    def outputs(
        self, table: Table, kriged: np.ndarray, trend: np.ndarray, context: np.ndarray
    ) -> Outputs:
        """Return the prediction and the derived features, for a table that has the ratios."""
        ratios = table.values[:, len(table.features) - len(self.ratios.pairs) :]
        derived = np.concatenate([ratios, context, trend, kriged - trend], 1, dtype=np.float32)
        return {"value": self.link(self.trend.scale.back(kriged)), "derived": derived}


def smoother(used: np.ndarray, weights: np.ndarray, n: int) -> sparse.csr_array:
    """Return the weights on the ``n`` rows as a matrix, without those on cells."""
    parts = (
        np.ravel(weights * (used < n)),
        np.ravel(used % n),
        np.arange(0, used.size + 1, used.shape[1]),
    )
    return sparse.csr_array(parts, (len(used), n))


def _means(matrix: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    count = min(count, rows.shape[1])
    return weighted_sums(matrix, rows, np.full((len(rows), count), 1 / count))


@compiled(fastmath=True)
def weighted_sums(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each point's sum of as many of its ``rows`` of a matrix as it has ``weights``."""
    sums = np.empty((len(rows), matrix.shape[1]))
    for q in range(len(rows)):
        for j in range(matrix.shape[1]):
            total = 0.0
            for i in range(weights.shape[1]):
                total += weights[q, i] * matrix[np.uint32(rows[q, i]), j]
            sums[q, j] = total
    return sums
