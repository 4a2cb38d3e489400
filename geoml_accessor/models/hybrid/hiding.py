"""Gaps of every size, made by hiding training rows: a row, a place and a block."""

import numpy as np

from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.table import Table
from geoml_accessor.models.hybrid.neighbourhoods import Hidden, View
from geoml_accessor.runtime.threads import in_threads
from geoml_accessor.validation.inner import inner_folds, inner_units
from geoml_accessor.validation.splitter import Split, splits_of

_FOLDS, GAP_FOLDS, _MOST_ROWS = 20, 5, 200_000


def hide_rows(every: View, splits: list[Split], asked: np.ndarray | None = None) -> list[Hidden]:
    """Hide each fold in turn, and search around its rows, or those that are ``asked``."""

    def hide(split: Split) -> Hidden:
        view = View(every.tree, spread(every.weight[split[0]], split[0], len(every.weight), 0.0))
        return Hidden(split[1], view, view.around(every.tree.coords[split[1]]))

    if asked is not None:
        splits = [(a, c) for a, b in splits if len(c := np.intersect1d(b, asked, True))]
    return in_threads(hide, splits)


def small_gaps(table: Table, n_places: int, seed: int) -> tuple[list[Split], np.ndarray]:
    """Return folds that each hide a few places, and whether each row's whole place was hidden.

    A new row may lie at a known place too. So unless the user has grouped the places, half of the
    rows that share one are hidden on their own. Where rows are to predict later ones, the folds go
    forward in time. Of a large table, only some folds are used.
    """
    splits, units = inner_folds(table, None, _FOLDS, seed), inner_units(table)
    alone = np.zeros(len(table), dtype=bool)
    if table.time is None and n_places <= units.max() + 1 < len(table):
        twins, rng = table.ranks(), np.random.default_rng(seed)
        shared = np.bincount(units)[units] > np.bincount(twins)[twins]
        alone = shared & (rng.random(len(table)) < 0.5)[twins]
        fold = np.where(alone, rng.integers(len(splits), size=len(table))[twins], -1)
        splits = [
            (train[fold[train] != i], np.union1d(test[~alone[test]], np.flatnonzero(fold == i)))
            for i, (train, test) in enumerate(splits)
        ]
    splits = [(train, test) for train, test in splits if len(train) and len(test)]
    return splits[-int(np.ceil(_FOLDS * _MOST_ROWS / len(table))) :], ~alone


def blocks(n: int, seed: int) -> list[Split]:
    """Return folds of blocks from a few places wide upwards.

    The rows must be in the order of a k-d tree, where a run of rows is a block.
    """
    rng, depths = np.random.default_rng(seed), np.arange(4, max(int(np.log2(n / 8)), 4) + 1)
    # Each half of a block is cut again by chance, such that every size covers the same share.
    fold = np.full(2 ** depths[-1], -1)
    for left, depth in zip(range(len(depths), 0, -1), depths, strict=True):
        cut = np.where(rng.random(2**depth) < 1 / left, rng.integers(GAP_FOLDS, size=2**depth), -1)
        fold = np.where(fold < 0, cut.repeat(2 ** (depths[-1] - depth)), fold)
    return splits_of(fold[np.arange(n) * len(fold) // n])
