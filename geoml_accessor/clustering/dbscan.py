"""DBSCAN (Ester et al. 1996) and ST-DBSCAN (Birant and Kut 2007), in bounded memory.

Rows at one place count as one heavy point.
"""

from collections.abc import Hashable, Iterable, Iterator
from datetime import timedelta
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from geoml_accessor.clustering.flood_fill import core_clusters
from geoml_accessor.clustering.partition import Partition
from geoml_accessor.clustering.rows import ClusterRows, check_radius
from geoml_accessor.clustering.rules import ClusterRule
from geoml_accessor.frame.cells import kind_of
from geoml_accessor.frame.names import as_names, get_column
from geoml_accessor.frame.order import resolution
from geoml_accessor.runtime.checks import check_count, check_limit
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.threads import chunks, thread_count
from geoml_accessor.weights.nearest import distinct_places

MOST_PAIRS = 2_000_000_000
_PAIRS_PER_BLOCK = 2_000_000
_PROBES = 300


def dbscan(rows: ClusterRows, *, radius: float | None = None, min_samples: int = 5) -> Partition:
    """Join rows with ``min_samples`` rows within ``radius``, themselves included."""
    check_count("min_samples", min_samples)
    if radius is None:
        norm = _default_reach(rows.points, min_samples, rows.space.p)
        radius = float(rows.space.to_distance(norm))
    check_radius(radius, rows.ground)
    reach = DensityReach(rows.space.to_norm(radius) + _slack(rows), rows.space.p)
    return _grow(reach, rows, min_samples, {"radius": radius})


def st_dbscan(
    rows: ClusterRows, *, radius: float | None = None, window: Any = None, min_samples: int = 5
) -> Partition:
    """DBSCAN in which neighbours must also lie within ``window`` of each other in time."""
    check_count("min_samples", min_samples)
    times, dated = rows.table.values[:, 0], rows.table.features[0].kind == "date"
    if radius is None or window is None:
        across, along = np.sqrt(rows.points.var(axis=0).mean()) or 1.0, times.std() or 1.0
        factor = _default_reach(np.column_stack([rows.points / across, times / along]), min_samples)
        if radius is None:
            radius = float(rows.space.to_distance(factor * across))
        if window is None:  # At least one step, or each period would be clustered by itself.
            steps = np.diff(np.unique(times))
            window = max(factor * along, np.median(steps) if len(steps) else 0)
    check_radius(radius, rows.ground)
    if dated and isinstance(window, str | timedelta | np.timedelta64):
        window = pd.Timedelta(window) / pd.Timedelta(days=1)
    if not isinstance(window, Real) or not 0 <= float(window) < np.inf:
        raise ValueError(
            'window must be a span such as "7D" for dates, or else a number of 0 or more in the '
            f"time column's units. It is {window!r}."
        )
    norm, span = rows.space.to_norm(radius) + _slack(rows), float(window) + resolution(times)
    details = {"radius": radius, "window_days" if dated else "window": window}
    return _grow(DensityReach(norm, 2.0, span), rows, min_samples, details)


def time_column(
    frame: pd.DataFrame, columns: Hashable | Iterable[Hashable] | None, time: Hashable | None
) -> list[Hashable]:
    """Return the one column that ST-DBSCAN reads, whichever way it was named."""
    names = as_names(
        [*([] if columns is None else as_names(columns)), *([time] * (time is not None))]
    )
    if len(names) != 1 or kind_of(get_column(frame, names[0])) not in ("date", "number"):
        raise ValueError(
            '"st_dbscan" clusters locations and one column of dates or numbers. Name it with '
            "time=, and leave out columns."
        )
    return names


@block
class DensityReach:
    """A row's neighbourhood: a ball, or with a ``window`` of time a cylinder."""

    norm: float
    p: float
    window: float | None = None

    def place(self, rows: ClusterRows) -> np.ndarray:
        """Return the points, with time as a last axis on which the window spans ``norm``."""
        if self.window is None:
            return rows.points
        return np.column_stack([rows.points, rows.table.values[:, 0] * (self.norm / self.window)])

    def pairs(self, points: np.ndarray, tree: cKDTree) -> Iterator[tuple[Any, ...]]:
        """Yield by blocks the row, place in ``tree`` and norm of each pair within a cylinder."""
        outer = self.norm * np.sqrt(2) * (1 + 1e-9)
        probes = points[:: max(len(points) // _PROBES, 1)]
        counts = tree.query_ball_point(probes, outer, self.p, return_length=True)
        remedy = (
            f"This radius gives a row about {counts.mean():,.0f} neighbours. Use a smaller radius, "
            'or "kmeans", which scales.'
        )
        check_limit("ST-DBSCAN", counts.mean() * len(points), MOST_PAIRS, "pairs", remedy)
        for part in chunks(len(points), _PAIRS_PER_BLOCK // max(int(counts.max()), 1)):
            own = cKDTree(points[part], balanced_tree=False)
            found = own.sparse_distance_matrix(tree, outer, self.p, output_type="ndarray")
            row, place, norm = found["i"] + part.start, found["j"], found["v"]
            apart = points[row] - tree.data[place]
            across = np.linalg.norm(apart[:, :-1], axis=1)
            close = np.maximum(across, np.abs(apart[:, -1])) <= self.norm
            yield row[close], place[close], norm[close]


@block
class NearestCore(ClusterRule):
    """The cluster of the nearest core row within reach."""

    reach: DensityReach
    cores: np.ndarray
    labels: np.ndarray

    def assign(self, rows: ClusterRows) -> np.ndarray:
        return self.nearest(self.reach.place(rows))

    def nearest(self, points: np.ndarray) -> np.ndarray:
        labels = np.full(len(points), -1)
        if not len(points) or not len(self.cores):
            return labels
        if self.reach.window is None:
            bound = np.nextafter(self.reach.norm, np.inf)
            found = self._tree.query(points, p=self.reach.p, distance_upper_bound=bound)[1]
            return np.append(self.labels, -1)[found]
        for row, core, norm in self.reach.pairs(points, self._tree):
            order = np.lexsort((core, norm, row))
            best = order[np.diff(row[order], prepend=-1) > 0]
            labels[row[best]] = self.labels[core[best]]
        return labels

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.cores, balanced_tree=False)


def _grow(
    reach: DensityReach, rows: ClusterRows, min_samples: int, details: dict[str, Any]
) -> Partition:
    points = reach.place(rows)
    first, place = distinct_places(points)
    compact = cKDTree(points[first], balanced_tree=False).indices
    points, place = points[first[compact]], np.argsort(compact)[place]
    shape = reach.norm, reach.p, reach.window is not None
    core, clusters = core_clusters(points, np.bincount(place), min_samples, *shape)
    rule, labels = NearestCore(reach, points[core], clusters), np.empty(len(core), dtype=np.intp)
    labels[core], labels[~core] = rule.labels, rule.nearest(points[~core])
    return Partition(labels[place], rule, {**details, "min_samples": min_samples})


def _default_reach(points: np.ndarray, min_samples: int, p: float = 2) -> float:
    """Return 1.5 times the knee of the sorted distances that take in ``min_samples`` places."""
    places = points[distinct_places(points)[0]]
    if len(places) < 2:
        return 1.0
    k, probes = min(max(min_samples, 2), len(places)), places[:: max(len(places) // 10_000, 1)]
    tree = cKDTree(places, balanced_tree=False)
    curve = np.sort(tree.query(probes, [k], p=p, workers=thread_count())[0].ravel())
    curve = curve[: int(0.99 * len(curve))]  # A stray row must not pull the knee to itself.
    return 1.5 * float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def _slack(rows: ClusterRows) -> float:
    """Return the rounding error in a distance, so that a row exactly on the radius is inside."""
    return resolution(rows.sites.coords if rows.space.encoding is None else rows.points)
