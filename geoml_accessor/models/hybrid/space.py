"""The space in which neighbours are sought: the map, and any time or depth that matters as much."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from geoml_accessor.frame.table import Table
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.sampling import some_rows
from geoml_accessor.runtime.threads import check_cancelled
from geoml_accessor.validation.inner import inner_units

_MOST_AXES, _MOST_TRIED = 2, 6
# An axis must cut the squared error of the neighbours' mean by this share.
_WORTHWHILE = 0.1


@block
class Space:
    """A row's coordinates, then some ``columns`` less their ``middle`` times their ``scales``."""

    columns: tuple[int, ...] = ()
    middle: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    def __call__(self, table: Table) -> np.ndarray:
        axes = np.nan_to_num(table.values[:, list(self.columns)] - self.middle) * self.scales
        return np.hstack([table.require_sites("Kriging").coords, axes])


def learn_space(table: Table, place: np.ndarray, y: np.ndarray, allowed: np.ndarray) -> Space:
    """Try times, and numbers that change within a place, as axes at scales a factor of 4 apart."""
    units, values = inner_units(table), table.values
    timed = np.array([f.kind == "date" or f.name == table.time_name for f in table.features], bool)
    place = min(units, place, key=np.max)
    one = np.unique(place, return_index=True)[1][place]
    varies = ((np.abs(values - values[one]) > 0).mean(axis=0) > 0.45) & ~table.categorical
    usable = np.flatnonzero(allowed & (timed | varies) & ~np.isnan(values).all(axis=0))
    tried = [
        j for j in usable[np.argsort(~timed[usable], kind="stable")] if np.nanstd(values[:, j])
    ]
    hidden, space = (units % 10 == 0) | (np.random.default_rng(0).random(len(table)) < 0.1), Space()
    if not tried or (~hidden).sum() < 8:
        return space
    seen, test = (np.flatnonzero(side) for side in (~hidden, hidden))
    seen, test = seen[some_rows(len(seen), 30_000)], test[some_rows(len(test), 1_000)]
    known, asked, extent = table[seen], table[test], space(table).std(axis=0).max()

    def error(trial: Space, known: Table = known) -> float:
        check_cancelled()
        near = cKDTree(trial(known), balanced_tree=False).query(trial(asked), 8)[1]
        return float(np.square(y[test] - y[seen][near].mean(axis=1)).mean())

    def with_axis(j: int, scale: float) -> Space:
        middle, scale = float(np.nanmedian(values[:, j])), scale * extent / np.nanstd(values[:, j])
        return replace(
            space,
            columns=(*space.columns, int(j)),
            middle=(*space.middle, middle),
            scales=(*space.scales, float(scale)),
        )

    # With no axis the rows of one place would be all the neighbours, which any axis improves on.
    # So an axis must also beat one of shuffled values.
    shuffled = replace(known, values=np.random.default_rng(0).permutation(known.values))
    least = min(error(space), *(error(with_axis(tried[0], s), shuffled) for s in (0.25, 4, 64)))
    for _ in range(_MOST_AXES):
        left = [j for j in tried[:_MOST_TRIED] if j not in space.columns]
        trials = [with_axis(j, scale) for j in left for scale in 4.0 ** np.arange(-2, 5)]
        errors = [error(trial) for trial in trials]
        if not trials or min(errors) > (1 - _WORTHWHILE) * least:
            break
        # Of scales that do as well, the least keeps a place's own rows among its neighbours.
        space, least = trials[int(np.argmax(np.array(errors) < 1.01 * min(errors)))], min(errors)
    return space


def within_places(table: Table) -> Space:
    """Return every column as an axis so short that a place's rows are each other's nearest."""
    unit, values = 1e-5 * Space()(table).std(axis=0).max(), table.values
    middle, scales = np.nanmedian(values, axis=0), unit / np.nanstd(values, axis=0)
    return Space(tuple(range(len(scales))), tuple(middle.tolist()), tuple(scales.tolist()))


@block
class Placing:
    """Gives the points of the covariance: the space, the features' axes, and some ``directions``.

    The space is taken from an ``origin`` in a ``unit``. A direction with a range of its own makes
    the covariance anisotropic.
    """

    origin: np.ndarray
    unit: float
    directions: np.ndarray

    def __call__(self, coords: np.ndarray, embedded: np.ndarray) -> np.ndarray:
        place = (coords - self.origin) / self.unit
        return np.hstack([place, embedded, place[:, : len(self.directions)] @ self.directions])
