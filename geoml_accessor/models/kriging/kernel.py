"""The kriging kernel: ordinary kriging of many points, each from its own few neighbours.

Each point needs a small Cholesky solve. The loops run over ``LANES`` points at once in their
innermost index, so that the compiler turns every step, the exponential included, into vector
instructions.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from geoml_accessor.runtime.threads import chunks, in_threads

FAMILIES = ("exponential", "spherical", "gaussian", "matern32", "matern52")
LANES = 32
# Added to the diagonal, as a share of the sill, so that stacked points need no nugget.
_JITTER = 1e-10

_compiled: Any = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@dataclass(frozen=True, eq=False)
class Covariance:
    """A nugget plus terms ``sills[t] * rho(h)``, where ``h² = sum(rates[t] * difference²)``.

    Attributes
    ----------
    sills
        ``(terms,)`` partial sills.
    rates
        ``(terms, dimensions)`` inverse squared ranges. Zero ignores a dimension.
    nugget
        Noise of each observation, not shared between rows on one spot.
    family
        ``rho``, one of :data:`FAMILIES`. The exponential is ``exp(-h)``, the Gaussian
        ``exp(-h²)``, the Matérns ``(1 + h) exp(-h)`` and ``(1 + h + h²/3) exp(-h)``, and the
        spherical reaches 0 at ``h = 1``.
    """

    sills: np.ndarray
    rates: np.ndarray
    nugget: float
    family: str = "exponential"


def kriging_weights(
    points: np.ndarray, queries: np.ndarray, neighbours: np.ndarray, covariance: Covariance
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's ``(m, k)`` weights on its neighbours, and its kriging variance.

    ``neighbours`` holds rows of ``points``. A negative one is ignored, and each query needs one
    that is not. The variance includes the nugget.
    """
    weights, variance = np.empty(neighbours.shape), np.empty(len(queries))
    arguments = _arguments(points, covariance)

    def solve(part: slice) -> None:
        rows = np.ascontiguousarray(neighbours[part], dtype=np.int32)
        asked = np.ascontiguousarray(queries[part], dtype=float)
        _solve(*arguments, asked, rows, weights[part], variance[part])

    in_threads(solve, chunks(len(queries), 32 * LANES))
    return weights, variance


def _arguments(points: np.ndarray, covariance: Covariance) -> tuple:
    return (
        np.ascontiguousarray(points, dtype=float),
        np.ascontiguousarray(covariance.sills, dtype=float),
        np.ascontiguousarray(covariance.rates, dtype=float),
        float(covariance.nugget),
        FAMILIES.index(covariance.family),
    )


@numba.njit(inline="always", fastmath=True)
def _decay(h: float) -> float:
    """Return ``exp(-h)`` to 13 digits, in arithmetic that vectorises."""
    x = min(h, 40.0) * (-1 / 256)
    tail = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x / 362880))
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * tail)))))
    for _ in range(8):
        y *= y
    return y


@_compiled
def correlate(squared: np.ndarray, family: int) -> None:
    """Turn a flat array of ``h²`` into ``rho(h)`` in place, for ``FAMILIES[family]``."""
    if family == 1:
        for i in range(len(squared)):
            h = min(np.sqrt(squared[i]), 1.0)
            squared[i] = 1 - h * (1.5 - 0.5 * h * h)
    elif family == 2:
        for i in range(len(squared)):
            squared[i] = _decay(squared[i])
    else:
        linear, square = 1.0 * (family >= 3), (family == 4) / 3
        for i in range(len(squared)):
            h = np.sqrt(squared[i])
            squared[i] = (1 + h * (linear + h * square)) * _decay(h)


@_compiled
def _solve(
    points: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    queries: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    variance: np.ndarray,
) -> None:
    m, k = neighbours.shape
    dimensions, total = points.shape[1], sills.sum() + nugget
    at = np.empty((dimensions, (k + 1) * LANES))
    # Rows 0..k-1 are the neighbours, row k the query, and row k + 1 is all ones.
    matrix = np.zeros((k + 2, k * LANES))
    h = np.empty(k * LANES)
    used = np.empty(k * LANES)
    for first in range(0, m, LANES):
        for lane in range(LANES):
            q = min(first + lane, m - 1)
            for i in range(k):
                used[i * LANES + lane] = neighbours[q, i] >= 0
                for d in range(dimensions):
                    at[d, i * LANES + lane] = points[max(neighbours[q, i], 0), d] - queries[q, d]
        at[:, k * LANES :] = 0
        for i in range(k + 1):
            size, row = i * LANES, matrix[i]
            row[:size] = 0
            for t in range(len(sills)):
                h[:size] = 0
                for d in range(dimensions):
                    rate = rates[t, d]
                    if rate > 0:
                        for j in range(i):
                            for lane in range(LANES):
                                step = at[d, j * LANES + lane] - at[d, size + lane]
                                h[j * LANES + lane] += rate * step * step
                correlate(h[:size], family)
                for cell in range(size):
                    row[cell] += sills[t] * h[cell] * used[cell]
            if i < k:
                for j in range(i):
                    for lane in range(LANES):
                        row[j * LANES + lane] *= used[size + lane]
                row[size : size + LANES] = total * (1 + _JITTER)
        matrix[k + 1] = used
        cells = matrix.reshape(k + 2, k, LANES)
        for j in range(k):
            for i in range(j, k + 2):
                for p in range(j):
                    for lane in range(LANES):
                        cells[i, j, lane] -= cells[i, p, lane] * cells[j, p, lane]
                for lane in range(LANES):
                    if i == j:
                        cells[j, j, lane] = 1 / np.sqrt(max(cells[j, j, lane], total * _JITTER))
                    else:
                        cells[i, j, lane] *= cells[j, j, lane]
        for lane in range(min(LANES, m - first)):
            b, a, w = cells[k, :, lane], cells[k + 1, :, lane], weights[first + lane]
            aa = ab = bb = 0.0
            for i in range(k):
                aa += a[i] * a[i]
                ab += a[i] * b[i]
                bb += b[i] * b[i]
            variance[first + lane] = max(total - bb + (1 - ab) ** 2 / aa, 0.0)
            for i in range(k - 1, -1, -1):
                left = b[i] + a[i] * (1 - ab) / aa
                for j in range(i + 1, k):
                    left -= cells[j, i, lane] * w[j]
                w[i] = left * cells[i, i, lane]
