"""Distances between rows in feature space, in blocks of bounded size."""

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from geoml_accessor.runtime.threads import chunks, in_threads

TREE_COLUMNS = 4
"""With no more columns than this, a search hardly slows as rows are added."""

_CELLS_PER_BLOCK = 120_000
_FEWEST_PARTNERS = 20


class NearestRow:
    """The exact distance from any point to the nearest of some rows.

    Only the distance is asked for, so ties need no breaking. A KD-tree serves rows that lie in few
    dimensions, and matrix products serve the rest, of which a tree would visit too many.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows
        self._tree = cKDTree(rows, 32, balanced_tree=False) if _suits_a_tree(rows) else None

    def __call__(self, points: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """Return the distances. ``own`` says which row each point is, to leave that one out."""
        found = np.empty(len(points))
        if self._tree is not None:
            query, k = self._tree.query, [1 if own is None else 2]

            def search(part: slice) -> None:
                found[part] = query(points[part], k)[0][:, 0]

            in_threads(search, chunks(len(points), 2_000))
            return found
        for part in chunks(len(points), max(_CELLS_PER_BLOCK // len(self.rows), 32)):
            # |row|² - 2 row·point ranks the rows as their distances do.
            ranks = np.column_stack([points[part], np.ones(part.stop - part.start)]) @ self._lifted
            if own is not None:
                ranks[np.arange(len(ranks)), own[part]] = np.inf
            found[part] = np.linalg.norm(points[part] - self.rows[ranks.argmin(axis=1)], axis=1)
        return found

    @cached_property
    def _lifted(self) -> np.ndarray:
        return np.vstack([-2 * self.rows.T, np.square(self.rows).sum(axis=1)])


def _suits_a_tree(rows: np.ndarray) -> bool:
    """A tree's work follows the share of rows within twice the distance to the nearest one."""
    if rows.shape[1] <= TREE_COLUMNS or len(rows) < 2_000:
        return rows.shape[1] <= TREE_COLUMNS
    shares = []
    for probe in rows[:: len(rows) // 16]:
        distances = cdist([probe], rows)[0]
        shares.append(np.mean(distances < 2 * np.partition(distances, 1)[1]))
    return bool(np.mean(shares) < 0.01)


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
