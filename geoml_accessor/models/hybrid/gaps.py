"""How far the neighbours can be trusted as the training rows recede, learned in made gaps."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.meta.blend_weights import blend_weights
from geoml_accessor.validation.crossfit import HeldOut
from geoml_accessor.validation.inner import inner_units
from geoml_accessor.validation.splitter import Split, splits_of

_BAND_ROWS = 150
# Few gaps say little, however many rows they hold, and they lie closer than new regions will.
_PRIOR, _PRIOR_STRENGTH = {"kriging": 1.0, "trees": 19.0}, 0.2


class Gaps(NamedTuple):
    """The kriging's ``value`` and log ``distance`` for the test rows of some ``splits``, in turn.

    ``known`` says which rows reach the top model, and ``regions`` are folds of those, if any.
    """

    splits: list[Split]
    value: np.ndarray
    distance: np.ndarray
    known: np.ndarray
    regions: list[Split]

    def weigh(
        self, plain: np.ndarray | None, target: Target, start: float
    ) -> tuple[tuple[float, ...], np.ndarray, list[HeldOut]]:
        """Weigh the kriging against ``plain`` trees, in bands of the hidden rows past ``start``.

        Returns knots of the distance, the trees' share at each, and the result in each gap.
        """
        tests, value, logs = [test for _, test in self.splits], self.value, self.distance
        knots, shares = [start], np.zeros(1)
        if plain is not None:
            rows, order = self.known.cumsum()[np.concatenate(tests)] - 1, logs.argsort(stable=True)
            remote = order[min(np.searchsorted(logs[order], start), len(order) * 9 // 10) :]
            plain = plain[rows]
            for band in np.split(remote, _cuts(logs[remote])):
                both, seen = {"kriging": value[band], "trees": plain[band]}, target[rows[band]]
                best = blend_weights(both, seen.as_columns(), _PRIOR, _PRIOR_STRENGTH, seen.weight)
                shares = np.append(shares, best["trees"])
                knots.append(max(float(np.median(logs[band])), knots[-1] + 0.01))
            shares = isotonic_regression(shares).x
            value = value + np.interp(logs, knots, shares)[:, None] * (plain - value)
        parts = zip(self.splits, np.split(value[:, 0], np.cumsum([*map(len, tests)])), strict=False)
        return (
            tuple(knots),
            shares,
            [HeldOut(len(self.known), [s], [{"value": v}]) for s, v in parts],
        )


def _cuts(logs: np.ndarray) -> list[int]:
    """Cut sorted log distances at each halving from the greatest, where enough rows allow."""
    cuts = [len(logs)]
    for cut in np.searchsorted(logs, np.arange(logs[-1], logs[0], -np.log(2))).tolist():
        cuts += [cut] * (min(cuts[-1] - cut, cut) >= _BAND_ROWS)
    return cuts[:0:-1]


def folds_among(regions: list[Split], table: Table, rows: np.ndarray) -> list[Split]:
    """Return the regions as folds of some rows, or none if they would part most of their groups."""
    region = HeldOut(len(table), regions, []).folds()[rows]
    _, first, unit = np.unique(inner_units(table)[rows], return_index=True, return_inverse=True)
    whole = region[first][unit]
    return splits_of(whole) if np.mean(whole == region) > 0.9 and np.ptp(whole) else []
