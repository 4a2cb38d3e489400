"""Compiled loops over sites that are stored in compact tiles.

A window may hold every row, so no list of neighbours is ever made. A block of nearby queries
meets each tile within reach, and their small table of weights goes straight into a matrix product.
"""

import numba
import numpy as np

from geoml_accessor.frame.sites import EARTH_RADIUS
from geoml_accessor.models.kriging.kernel import FAMILIES, correlate
from geoml_accessor.runtime.compiler import compiled

TILE = 64
BLOCK = 32
KERNELS = ("bisquare", "gaussian", "exponential")
# The distance in bandwidths past which each kernel's weight is under 1e-10, and taken as 0.
_CUTS = (1.0, 6.8, 23.1)
_GAUSSIAN, _EXPONENTIAL = FAMILIES.index("gaussian"), FAMILIES.index("exponential")

_compiled = compiled(fastmath=True, error_model="numpy")


def tile_order(coords: np.ndarray) -> np.ndarray:
    """Order rows so that each aligned run of 4, 8, 16, ... of them is compact."""
    n = len(coords)
    order = np.arange(n)
    for level in range((n - 1).bit_length(), 2, -1):
        at, starts, run = coords[order], np.arange(0, n, 1 << level), np.arange(n) >> level
        extent = np.maximum.reduceat(at, starts) - np.minimum.reduceat(at, starts)
        order = order[np.lexsort((at[np.arange(n), extent.argmax(axis=1)[run]], run))]
    return order


@numba.njit(inline="always", fastmath=True)
def _span(boxes: np.ndarray, t: int, low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Return the least and greatest squared distance between tile ``t`` and a box."""
    least = most = 0.0
    for d in range(3):
        least += max(boxes[t, 0, d] - high[d], low[d] - boxes[t, 1, d], 0.0) ** 2
        most += max(boxes[t, 1, d] - low[d], high[d] - boxes[t, 0, d]) ** 2
    return least, most


@_compiled
def _chords_to_arcs(squared: np.ndarray, most: float) -> None:
    """Turn squared chords into squared arcs, by a series that vectorises."""
    unit = 1 / (2 * EARTH_RADIUS) ** 2
    stretch = 1.0
    # Halving the angle keeps the series short.
    for _ in range(3 if most * unit > 0.02 else 0):
        stretch *= 4
        for i in range(len(squared)):
            squared[i] /= 2 + 2 * np.sqrt(max(1 - squared[i] * unit, 0.0))
    for i in range(len(squared)):
        t = squared[i] * unit
        series = 1 + t * (1 / 3 + t * (8 / 45 + t * (4 / 35 + t * (128 / 1575 + t * 128 / 2079))))
        squared[i] *= stretch * series


@_compiled
def weigh(squared: np.ndarray, kernel: int, weights: np.ndarray) -> None:
    """Write the weights of ``KERNELS[kernel]`` for a flat array of ``(distance / radius)²``."""
    if kernel == 0:
        for i in range(len(squared)):
            weights[i] = max(1 - squared[i], 0.0) ** 2
        return
    for i in range(len(squared)):
        weights[i] = squared[i] * (0.5 if kernel == 1 else 1.0)
    correlate(weights, _GAUSSIAN if kernel == 1 else _EXPONENTIAL)
    cut = _CUTS[kernel] ** 2
    for i in range(len(squared)):
        weights[i] *= squared[i] < cut


@_compiled
def add_window_sums(
    tiles: np.ndarray,
    boxes: np.ndarray,
    spherical: bool,
    kernel: int,
    queries: np.ndarray,
    radii: np.ndarray,
    units: np.ndarray,
    own_rows: np.ndarray,
    square_weights: bool,
    columns: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each query's weighted sums of ``(tiles, TILE, q)`` columns to ``sums``.

    If the queries are the sites ``own_rows``, the other rows of each one's unit get no weight.
    """
    m, width = sums.shape
    squared, weights = np.zeros(BLOCK * TILE), np.empty(BLOCK * TILE)
    table, product = weights.reshape(BLOCK, TILE), np.empty((BLOCK, width))
    pairs, near = squared.reshape(BLOCK, TILE), np.empty(BLOCK, np.int64)
    low, high = np.empty(3), np.empty(3)
    for first in range(0, m, BLOCK):
        size, reach = min(BLOCK, m - first), 0.0
        for i in range(size):
            reach = max(reach, radii[first + i] * _CUTS[kernel])
            for d in range(3):
                at = queries[first + i, d]
                low[d], high[d] = (min(low[d], at), max(high[d], at)) if i else (at, at)
        for t in range(len(tiles)):
            least, most = _span(boxes, t, low, high)
            if least > reach * reach:
                continue
            # Where rows crowd unevenly, many of a block's windows miss a tile that one takes in.
            count = 0
            for q in range(first, first + size):
                gap = 0.0
                for d in range(3):
                    at = queries[q, d]
                    gap += max(boxes[t, 0, d] - at, at - boxes[t, 1, d], 0.0) ** 2
                near[count] = q
                count += gap <= (radii[q] * _CUTS[kernel]) ** 2
            if not count:
                continue
            for i in range(count):
                x, y, z = queries[near[i], 0], queries[near[i], 1], queries[near[i], 2]
                scale = 1.0 if spherical else radii[near[i]] ** -2
                for j in range(TILE):
                    pairs[i, j] = scale * (
                        (tiles[t, 0, j] - x) ** 2
                        + (tiles[t, 1, j] - y) ** 2
                        + (tiles[t, 2, j] - z) ** 2
                    )
            if spherical:
                _chords_to_arcs(squared[: count * TILE], most)
                for i in range(count):
                    scale = radii[near[i]] ** -2
                    for j in range(TILE):
                        pairs[i, j] *= scale
            weigh(squared[: count * TILE], kernel, weights[: count * TILE])
            for i in range(count if len(own_rows) else 0):
                row, others = own_rows[near[i]], units[t * TILE : (t + 1) * TILE]
                unit = units[row]
                for j in range(len(others)):
                    table[i, j] *= (others[j] != unit) | (t * TILE + j == row)
            if square_weights:
                for cell in range(count * TILE):
                    weights[cell] *= weights[cell]
            np.dot(table[:count], columns[t], product[:count])
            for i in range(count):
                own, added = sums[near[i]], product[i]
                for cell in range(width):
                    own[cell] += added[cell]


@_compiled
def window_rows(
    tiles: np.ndarray,
    boxes: np.ndarray,
    spherical: bool,
    kernel: int,
    at: np.ndarray,
    radius: float,
    rows: np.ndarray,
    weights: np.ndarray,
) -> int:
    """List the ``rows`` of one window and their ``weights``, in room for all. Count them."""
    n, size, reach = len(rows), 0, (radius * _CUTS[kernel]) ** 2
    x, y, z = at[0], at[1], at[2]
    for t in range(len(tiles)):
        if _span(boxes, t, at, at)[0] <= reach:
            for j in range(min(TILE, n - t * TILE)):
                squared = (
                    (tiles[t, 0, j] - x) ** 2
                    + (tiles[t, 1, j] - y) ** 2
                    + (tiles[t, 2, j] - z) ** 2
                )
                rows[size], weights[size] = t * TILE + j, squared
                size += squared <= reach
    distances = weights[:size].copy()
    if spherical:
        _chords_to_arcs(distances, reach)
    distances *= radius**-2
    weigh(distances, kernel, weights[:size])
    return size


@_compiled
def _select(values: np.ndarray, size: int, rank: int) -> float:
    """Return the value of a rank (from 0) among the first ``size``, which are overwritten."""
    while True:
        pivot, below, above = values[size // 2], 0, 0
        for i in range(size):
            below += values[i] < pivot
            above += values[i] > pivot
        if below <= rank < size - above:
            return pivot
        side, kept = 1.0 if rank < below else -1.0, 0
        rank -= 0 if rank < below else size - above
        for i in range(size):
            value = values[i]
            values[kept] = value
            kept += side * value < side * pivot
        size = kept


@_compiled
def kth_distances(
    tiles: np.ndarray, boxes: np.ndarray, n: int, k: int, queries: np.ndarray, found: np.ndarray
) -> None:
    """Write the straight-line distance from each query to its ``k``-th nearest site.

    It differs from the last query's by no more than the step between the two, so only the sites
    in that ring are ranked.
    """
    ring, near = np.empty(n + 1), np.empty(len(tiles), dtype=np.int64)
    n_near, slack = 0, -1.0
    for q in range(len(queries)):
        at, last, step = queries[q], found[q - 1] if q else 0.0, 0.0 if q else 1e100
        for d in range(3):
            step += (at[d] - queries[max(q - 1, 0), d]) ** 2
        if step == 0:
            found[q] = last
            continue
        step = np.sqrt(step) * (1 + 1e-9) + last * 1e-9
        inner, outer = max(last - step, 0.0) ** 2, (last + step) ** 2
        # The short list of tiles holds until the queries have walked as far as its slack.
        slack -= step
        if slack < 0:
            n_near, slack = 0, 2 * (last + step) if q else 0.0
            for t in range(len(tiles)):
                near[n_near] = t
                n_near += _span(boxes, t, at, at)[0] <= (last + step + 2 * slack) ** 2
        inside = size = 0
        for t in near[:n_near]:
            least, most = _span(boxes, t, at, at)
            count = min(TILE, n - t * TILE)
            if most < inner:
                inside += count
            elif least <= outer:
                x, y, z = at[0], at[1], at[2]
                for j in range(count):
                    squared = (
                        (tiles[t, 0, j] - x) ** 2
                        + (tiles[t, 1, j] - y) ** 2
                        + (tiles[t, 2, j] - z) ** 2
                    )
                    ring[size] = squared
                    inside += squared < inner
                    size += (squared >= inner) & (squared <= outer)
        found[q] = np.sqrt(_select(ring, size, k - 1 - inside))


@_compiled
def invert(matrices: np.ndarray) -> None:
    """Invert symmetric matrices in place, by sweeping.

    A column that the earlier ones determine is left out: its row and column come back as 0.
    """
    p = matrices.shape[1]
    floor, pivot_row = np.empty(p), np.empty(p)
    for a in matrices:
        for j in range(p):
            floor[j] = 1e-9 * a[j, j]
        for j in range(p):
            scale = 1 / a[j, j] if a[j, j] > floor[j] else 0.0
            a[j, j] = 1
            for c in range(p):
                pivot_row[c] = a[j, c] * scale
            for r in range(p):
                factor, a[r, j] = a[r, j], 0.0
                for c in range(p):
                    a[r, c] -= factor * pivot_row[c]
            for c in range(p):
                a[j, c] = pivot_row[c]
