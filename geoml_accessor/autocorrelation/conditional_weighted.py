"""The conditional permutation engine's compiled loop, for rows whose weights are unequal."""

import numpy as np
from scipy import sparse

from geoml_accessor.runtime.compiler import compiled
from geoml_accessor.runtime.threads import chunks, in_threads


def heaviest_first(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Sort the weights of ``rows``, so that a test does not depend on how neighbours are numbered.

    ``rows`` ascend, and all other rows are left empty.
    """
    some, counts = matrix[rows], np.zeros(matrix.shape[0], dtype=np.int64)
    sizes = counts[rows] = np.diff(some.indptr)
    ranked = some.data[np.lexsort((-some.data, np.repeat(rows, sizes)))]
    slots = np.arange(some.nnz) - np.repeat(some.indptr[:-1], sizes)
    return sparse.csr_array((ranked, slots, np.append(0, np.cumsum(counts))))


def count_unequal(
    values: np.ndarray,
    lag: np.ndarray,
    weights: sparse.csr_array,
    active: np.ndarray,
    draws: np.ndarray,
    slack: float,
) -> np.ndarray:
    """Count for each ``active`` row the draws at or below its lag, at or above it, and in all."""
    width, size = draws.shape
    slots, columns = np.indices(draws.shape).reshape(2, -1)
    held = sparse.csr_array((slots + 1, (draws.ravel(), columns)), (len(values), size))
    arrays = weights.indptr, held.indptr, held.indices, held.data
    fixed = np.ascontiguousarray(values[draws]), lag, slack, weights.data
    whole = [each.astype(np.int64) for each in arrays]
    parts = chunks(len(active), 20_000_000 // (size * width))
    return np.hstack(in_threads(lambda part: _count(active[part], *fixed, *whole), parts))


@compiled
def _count(
    rows: np.ndarray,
    drawn: np.ndarray,
    lag: np.ndarray,
    slack: float,
    weights: np.ndarray,
    starts: np.ndarray,
    held_starts: np.ndarray,
    held_in: np.ndarray,
    held_at: np.ndarray,
) -> np.ndarray:
    size = drawn.shape[1]
    tails, null = np.empty((3, len(rows)), np.int64), np.empty(size)
    for i in range(len(rows)):
        row = rows[i]
        first, k = starts[row], starts[row + 1] - starts[row]
        for draw in range(size):
            null[draw] = -lag[row]
        for slot in range(k):
            weight, taken = weights[first + slot], drawn[slot]
            for draw in range(size):
                null[draw] += weight * taken[draw]
        usable = size
        for entry in range(held_starts[row], held_starts[row + 1]):
            if held_at[entry] <= k:
                null[held_in[entry]] = np.nan
                usable -= 1
        below = above = 0
        for draw in range(size):
            below += null[draw] <= slack
            above += null[draw] >= -slack
        tails[0, i], tails[1, i], tails[2, i] = below, above, usable
    return tails
