"""Conditional permutation, the engine behind every local test.

A row keeps its value while its neighbours' values are drawn from the other rows. All rows share
the same draws, and each skips those that include itself. Rows with k equal weights then share
one null distribution, which is sorted once and searched: O(Pk + n log P) in place of O(nPk).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from geoml_accessor.autocorrelation.significance import adjust, check_permutations
from geoml_accessor.frame.order import resolution
from geoml_accessor.runtime.progress import progress
from geoml_accessor.runtime.threads import chunks

_CELLS_PER_BLOCK = 2_000_000
_UNEQUAL_BLOCK = 1_000
# Under unequal weights a row stops drawing once each tail holds this many draws (Besag and
# Clifford 1991): its p-value is then known to a tenth of itself.
_SETTLED = 100
# A row with fewer draws than this in a tail is near the floor of the p-values.
_NEAR_FLOOR = 3
# Further draws end once they have taken this many values, which takes some seconds.
_MOST_CELLS = 300_000_000
# Under unequal weights, this many rows take as long to weigh a value as it takes to draw it.
_ROWS_PER_DRAW = 100

Sampler = Callable[[int, int], np.ndarray]
"""Returns ``(width, size)`` rows, with none repeated within a column."""


def lag_p_values(
    values: np.ndarray,
    matrix: sparse.csr_array,
    order: np.ndarray,
    permutations: int,
    seed: int,
    alpha: float = 0.05,
    correction: str | None = None,
) -> np.ndarray:
    """Return the two-sided p-value of each row's spatial lag. Ties count in both tails.

    ``matrix`` is row-standardised with no empty row. Draws number the rows by ``order``.

    P draws give no p-value under 2 / (P + 1), and a correction may ask for ``alpha / n``. So rows
    near that floor double their draws for as long as it may be all that keeps one from passing.
    """
    check_permutations(permutations, at_least=1)
    n, counts = len(values), np.diff(matrix.indptr)
    equal = np.allclose(matrix.data, np.repeat(1 / counts, counts), rtol=1e-9, atol=0)
    draw = partial(_draw_equal if equal else _draw_unequal, values, matrix)
    rng, drawn = np.random.default_rng(seed), permutations
    tails = draw(lambda *shape: order[_draw_distinct(rng, n, *shape)], np.arange(n), drawn)
    while correction in ("fdr", "bonferroni"):
        p, rows = two_sided(*tails), np.flatnonzero(tails[:2].min(axis=0) < _NEAR_FLOOR)
        cost = 1 if equal else 1 + len(rows) / _ROWS_PER_DRAW
        if not len(rows) or drawn * cost * int(counts[rows].max()) >= _MOST_CELLS:
            break
        # They must pass with a full tail, or the draws would stop on a lucky count.
        p[rows] = 2 * _NEAR_FLOOR / (tails[2, rows] + 1)
        if adjust(p, correction)[rows].max() <= alpha:
            break
        tails += draw(partial(_draw_rotated, rng, order), rows, drawn)
        drawn *= 2
    return two_sided(*tails)


def _draw_equal(
    values: np.ndarray,
    matrix: sparse.csr_array,
    sample: Sampler,
    rows: np.ndarray,
    permutations: int,
) -> np.ndarray:
    """Return ``(3, n)`` counts of the draws at or below the lag, at or above it, and in all.

    Only ``rows`` draw.
    """
    n, lag, slack = len(values), matrix @ values, 1e3 * resolution(values)
    counts, tails = np.zeros(n, dtype=matrix.indptr.dtype), np.zeros((3, n), dtype=np.int64)
    counts[rows] = np.diff(matrix.indptr)[rows]
    width, by_lag = int(counts.max()), rows[np.argsort(lag[rows])]
    if counts.min() < width:
        by_lag = by_lag[np.argsort(counts[by_lag], kind="stable")]
    alike = np.split(by_lag, np.flatnonzero(np.diff(counts[by_lag])) + 1)
    for block in chunks(permutations, _CELLS_PER_BLOCK // width):
        draws = sample(width, block.stop - block.start)
        tails += _count_equal(values, lag, counts, alike, draws, slack)
    return tails * (counts > 0)


def _draw_unequal(
    values: np.ndarray,
    matrix: sparse.csr_array,
    sample: Sampler,
    rows: np.ndarray,
    permutations: int,
) -> np.ndarray:
    """Return the same counts as :func:`_draw_equal`, under any weights."""
    from geoml_accessor.autocorrelation.conditional_weighted import count_unequal, heaviest_first

    n, lag, slack = len(values), matrix @ values, 1e3 * resolution(values)
    counts, tails = np.diff(matrix.indptr), np.zeros((3, n), dtype=np.int64)
    weights = heaviest_first(matrix, rows)
    # The few rows that draw further take larger blocks, since each block has a cost of O(n).
    size = max(_UNEQUAL_BLOCK, _CELLS_PER_BLOCK // counts[rows].sum() if len(rows) < n else 0)
    for block in progress(chunks(permutations, size), "Permutations"):
        draws = sample(counts[rows].max(), block.stop - block.start)
        tails[:, rows] += count_unequal(values, lag, weights, rows, draws, slack)
        rows = rows[tails[:2, rows].min(axis=0) < _SETTLED]
        if not len(rows):
            break
    return tails


def two_sided(below: np.ndarray, above: np.ndarray, draws: np.ndarray | int) -> np.ndarray:
    """Return twice the smaller tail of a permutation test, capped at 1."""
    return np.minimum(2 * (np.minimum(below, above) + 1) / (draws + 1), 1)


def _draw_distinct(rng: np.random.Generator, n: int, width: int, size: int) -> np.ndarray:
    """Return ``(width, size)`` numbers below ``n``, with none repeated within a column.

    Each shuffle of all the numbers is cut into as many draws as it holds.
    """
    per_shuffle = n // width
    if size <= per_shuffle:
        draws = rng.choice(n, size * width, replace=False)
    else:
        shuffles = np.tile(np.arange(n), (-(-size // per_shuffle), 1))
        draws = rng.permuted(shuffles, axis=1, out=shuffles)[:, : per_shuffle * width]
    return np.ascontiguousarray(draws.reshape(-1, width)[:size].T)


def _draw_rotated(rng: np.random.Generator, rows: np.ndarray, width: int, size: int) -> np.ndarray:
    """Return ``(width, size)`` of the rows, where each line holds rotations of one shuffle.

    A column is as random as a draw of its own, and millions of them take little more than a copy.
    """
    n = len(rows)
    rotations = sliding_window_view(np.tile(rng.permutation(rows), 2), min(n, size))
    return rotations[_draw_distinct(rng, n, width, -(-size // n))].reshape(width, -1)[:, :size]


def _count_equal(
    values: np.ndarray,
    lag: np.ndarray,
    counts: np.ndarray,
    alike: list[np.ndarray],
    draws: np.ndarray,
    slack: float,
) -> np.ndarray:
    """Count the tails. ``alike`` holds, for each number of neighbours, its rows sorted by lag."""
    n, (width, size) = len(values), draws.shape
    means = values[draws]
    for slot in range(1, width):  # Several times faster than cumsum down so few rows.
        means[slot] += means[slot - 1]
    means /= np.arange(1, width + 1)[:, None]
    tails = np.full((3, n), size)
    for rows in alike:
        null = np.sort(means[counts[rows[0]] - 1])
        tails[0, rows] = np.searchsorted(null, lag[rows] + slack, side="right")
        tails[1, rows] -= np.searchsorted(null, lag[rows] - slack, side="left")
    if counts.min() == width:
        holders, gap = draws.ravel(), (means[-1] - lag[draws]).ravel()
    else:
        slots, draw = np.divmod(np.flatnonzero(np.arange(width)[:, None] < counts[draws]), size)
        holders = draws[slots, draw]
        gap = means[counts[holders] - 1, draw] - lag[holders]
    side = (gap >= -slack).view(np.int8) + (gap > slack)
    lower, tied, higher = np.bincount(3 * holders + side, minlength=3 * n).reshape(n, 3).T
    return tails - [lower + tied, higher + tied, lower + tied + higher]
