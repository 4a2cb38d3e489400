"""Distances between rows in feature space, in blocks of bounded size."""

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from geoml_accessor.runtime.threads import chunks, in_threads

_CELLS_PER_BLOCK = 250_000
_FEWEST_PARTNERS = 20


class NearestRow:
    """The distance from any point to the nearest of some rows.

    Only the distance is asked for, so ties need no breaking. A KD-tree serves few columns, and
    matrix products serve many, where a tree would visit most rows anyway.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows

    def __call__(self, points: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """Return the distances. ``own`` says which row each point is, to leave that one out."""
        n, width = self.rows.shape
        if width <= 4 or 2**width * 200 < n:
            tree, k = self._tree, [1 if own is None else 2]
            parts = in_threads(
                lambda part: tree.query(points[part], k)[0], chunks(len(points), 8192)
            )
            return np.concatenate([np.empty((0, 1)), *parts])[:, 0]
        found = np.empty(len(points))
        for part in chunks(len(points), max(_CELLS_PER_BLOCK // n, 32)):
            # |row|² - 2 row·point ranks the rows as their distances do.
            ranks = np.column_stack([points[part], np.ones(part.stop - part.start)]) @ self._lifted
            if own is not None:
                ranks[np.arange(len(ranks)), own[part]] = np.inf
            found[part] = np.linalg.norm(points[part] - self.rows[ranks.argmin(axis=1)], axis=1)
        return found

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.rows, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _lifted(self) -> np.ndarray:
        return np.vstack([-2 * self.rows.T, np.square(self.rows).sum(axis=1)])


def mean_distance(rows: np.ndarray, most_pairs: float) -> float:
    """Return the mean distance between two different rows.

    Past ``most_pairs``, the rows are dealt into groups and pairs are taken within each, so that
    every row counts equally.
    """
    n = len(rows)
    n_groups = -(-n // max(int(2 * most_pairs / n), _FEWEST_PARTNERS))
    total = pairs = 0.0
    for members in np.array_split(np.random.default_rng(0).permutation(n), n_groups):
        group = rows[members] - rows[members[0]]
        squares, ones = np.square(group).sum(axis=1), np.ones(len(group))
        left, right = np.c_[-2 * group, squares, ones], np.c_[group, ones, squares]
        for part in chunks(len(group), max(_CELLS_PER_BLOCK // len(group), 32)):
            block = left[part] @ right[part.start :].T
            np.sqrt(np.abs(block, out=block), out=block)
            total += block[:, len(block) :].sum() + np.triu(block[:, : len(block)], 1).sum()
        pairs += len(group) * (len(group) - 1) / 2
    return total / pairs
