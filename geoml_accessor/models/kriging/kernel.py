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


def most_alike(
    points: np.ndarray, queries: np.ndarray, candidates: np.ndarray, covariance: Covariance, k: int
) -> np.ndarray:
    """Return the ``k`` of each query's ``candidates`` that covary with it the most."""
    if candidates.shape[1] <= k:
        return candidates
    alike = np.zeros(candidates.shape)
    _covary(*_arguments(points, covariance), np.ascontiguousarray(queries), candidates, alike)
    return np.take_along_axis(candidates, np.argpartition(-alike, k - 1)[:, :k], axis=1)


def leave_one_out_gradient(
    points: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    covariance: Covariance,
    tails: float,
) -> Covariance:
    """Return the gradient of the mean loss of kriging ``rows`` from their ``neighbours``.

    The loss is the negative log density of the errors under Student's t with ``tails`` degrees of
    freedom. The gradient is with respect to the logarithms of the parameters of an exponential
    or Matérn covariance, and is returned in their places.
    """
    sills, rates = np.zeros_like(covariance.sills), np.zeros_like(covariance.rates)
    found = np.ascontiguousarray(neighbours, dtype=np.int32)
    arguments = (*_arguments(points, covariance), points[rows], found, values, values[rows])
    nugget = _gradient(*arguments, float(tails), sills, rates)
    return Covariance(sills / len(rows), rates / len(rows), nugget / len(rows))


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
def _covary(
    points: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    queries: np.ndarray,
    candidates: np.ndarray,
    covariances: np.ndarray,
) -> None:
    m, k = candidates.shape
    steps, h = np.zeros((points.shape[1], k)), np.zeros(k)
    for q in range(m):
        for i in range(k):
            for d in range(len(steps)):
                steps[d, i] = (points[candidates[q, i], d] - queries[q, d]) ** 2
        for t in range(len(sills)):
            for i in range(k):
                h[i] = 0.0
            for d in range(len(steps)):
                for i in range(k):
                    h[i] += rates[t, d] * steps[d, i]
            correlate(h, family)
            for i in range(k):
                covariances[q, i] += sills[t] * h[i]


@_compiled
def _gather(
    points: np.ndarray,
    queries: np.ndarray,
    neighbours: np.ndarray,
    first: int,
    at: np.ndarray,
    used: np.ndarray,
) -> None:
    """Place the neighbours of ``LANES`` queries relative to the query, which is slot k."""
    m, k = neighbours.shape
    for lane in range(LANES):
        q = min(first + lane, m - 1)
        for i in range(k):
            used[i * LANES + lane] = neighbours[q, i] >= 0
            for d in range(points.shape[1]):
                at[d, i * LANES + lane] = points[max(neighbours[q, i], 0), d] - queries[q, d]


@numba.njit(inline="always", fastmath=True)
def _squared_distances(at: np.ndarray, rates: np.ndarray, i: int, h: np.ndarray) -> None:
    """Fill ``h`` with ``h²`` from slot ``i`` to each earlier slot."""
    for cell in range(i * LANES):
        h[cell] = 0.0
    for d in range(len(rates)):
        rate = rates[d]
        if rate > 0:
            for j in range(i):
                for lane in range(LANES):
                    step = at[d, _cell(j, lane)] - at[d, _cell(i, lane)]
                    h[_cell(j, lane)] += rate * step * step


@numba.njit(inline="always")
def _cell(slot: int, lane: int) -> np.uint64:
    """Return a flat index. It is unsigned, since a check for negative ones stops vectorising."""
    return np.uint64(slot * LANES + lane)


@_compiled
def _factor(
    at: np.ndarray,
    used: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    matrix: np.ndarray,
) -> None:
    """Fill rows 0..k with covariances and row k + 1 with ones, and run Cholesky down all rows.

    Rows from k on are right-hand sides, and end up forward-substituted. The diagonal is inverted.
    """
    k, total = len(used) // LANES, sills.sum() + nugget
    h = np.empty(len(used))
    for i in range(k + 1):
        for cell in range(i * LANES):
            matrix[i, cell] = 0.0
        for t in range(len(sills)):
            _squared_distances(at, rates[t], i, h)
            correlate(h[: i * LANES], family)
            sill = sills[t]
            for cell in range(i * LANES):
                matrix[i, cell] += sill * h[cell] * used[cell]
        if i < k:
            for lane in range(LANES):
                matrix[i, _cell(i, lane)] = total * (1 + _JITTER)
                matrix[k + 1, _cell(i, lane)] = used[_cell(i, lane)]
                if not used[_cell(i, lane)]:
                    for j in range(i):
                        matrix[i, _cell(j, lane)] = 0.0
    left = np.empty(LANES)
    for j in range(k):
        for i in range(j, len(matrix)):
            for lane in range(LANES):
                left[lane] = matrix[i, _cell(j, lane)]
            for p in range(j):
                for lane in range(LANES):
                    left[lane] -= matrix[i, _cell(p, lane)] * matrix[j, _cell(p, lane)]
            for lane in range(LANES):
                if i == j:
                    matrix[j, _cell(j, lane)] = 1 / np.sqrt(max(left[lane], total * _JITTER))
                else:
                    matrix[i, _cell(j, lane)] = left[lane] * matrix[j, _cell(j, lane)]


@_compiled
def _constrained(matrix: np.ndarray, row: int, total: float, solution: np.ndarray) -> np.ndarray:
    """Solve for right-hand side ``row`` so that the solution sums to ``total``.

    Returns, for each lane, what the solution adds to the sill to give the kriging variance.
    """
    k = len(solution) // LANES
    aa, ab, bb = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    for i in range(k):
        for lane in range(LANES):
            a, b = matrix[k + 1, _cell(i, lane)], matrix[row, _cell(i, lane)]
            aa[lane] += a * a
            ab[lane] += a * b
            bb[lane] += b * b
    left = np.empty(LANES)
    for i in range(k - 1, -1, -1):
        for lane in range(LANES):
            share = (total - ab[lane]) / aa[lane]
            left[lane] = matrix[row, _cell(i, lane)] + matrix[k + 1, _cell(i, lane)] * share
        for j in range(i + 1, k):
            for lane in range(LANES):
                left[lane] -= matrix[j, _cell(i, lane)] * solution[_cell(j, lane)]
        for lane in range(LANES):
            solution[_cell(i, lane)] = left[lane] * matrix[i, _cell(i, lane)]
    for lane in range(LANES):
        bb[lane] = (total - ab[lane]) ** 2 / aa[lane] - bb[lane]
    return bb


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
    at, matrix = np.zeros((points.shape[1], (k + 1) * LANES)), np.zeros((k + 2, k * LANES))
    used, solution = np.zeros(k * LANES), np.zeros(k * LANES)
    for first in range(0, m, LANES):
        _gather(points, queries, neighbours, np.int64(first), at, used)
        _factor(at, used, sills, rates, nugget, family, matrix)
        excess = _constrained(matrix, k, 1.0, solution)
        for lane in range(min(LANES, m - first)):
            variance[first + lane] = max(sills.sum() + nugget + excess[lane], 0.0)
            for i in range(k):
                weights[first + lane, i] = solution[_cell(i, lane)]


@_compiled
def _gradient(
    points: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    queries: np.ndarray,
    neighbours: np.ndarray,
    values: np.ndarray,
    observed: np.ndarray,
    tails: float,
    d_sills: np.ndarray,
    d_rates: np.ndarray,
) -> float:
    """Add to the gradients of the sills and rates, and return the nugget's.

    With w the kriging weights and -1 for the query, and alpha the dual weights of the values, a
    change dK moves the variance by ``w dK w`` and the error by ``alpha dK w``.
    """
    m, k = neighbours.shape
    at, matrix = np.zeros((points.shape[1], (k + 1) * LANES)), np.zeros((k + 3, k * LANES))
    used, h, pull = np.zeros(k * LANES), np.zeros(k * LANES), np.zeros(k * LANES)
    w, alpha = np.zeros((k + 1) * LANES), np.zeros((k + 1) * LANES)
    linear, square = 1.0 * (family >= 3), (family == 4) / 3
    by_lane, diagonal = np.zeros((*rates.shape, LANES)), 0.0
    for first in range(0, m, LANES):
        _gather(points, queries, neighbours, np.int64(first), at, used)
        for lane in range(LANES):
            for i in range(k):
                row = neighbours[min(first + lane, m - 1), i]
                matrix[k + 2, _cell(i, lane)] = values[row] * (row >= 0)
        _factor(at, used, sills, rates, nugget, family, matrix)
        excess = _constrained(matrix, k, 1.0, w[: k * LANES])
        _constrained(matrix, k + 2, 0.0, alpha[: k * LANES])
        for lane in range(LANES):
            q, w[_cell(k, lane)], alpha[_cell(k, lane)] = min(first + lane, m - 1), -1.0, 0.0
            error, variance = observed[q], sills.sum() + nugget + excess[lane]
            for i in range(k):
                error -= w[_cell(i, lane)] * values[neighbours[q, i]]
            d_error = (tails + 1) * error / (tails * variance + error * error)
            d_variance = (1 - d_error * error) / (2 * variance)
            for i in range(k + 1):  # From here on, the loss moves by alpha dK w.
                cell = _cell(i, lane)
                alpha[cell] = (d_variance * w[cell] + d_error * alpha[cell]) * (first + lane < m)
                diagonal += alpha[cell] * w[cell]
        for i in range(1, k + 1):
            for t in range(len(sills)):
                _squared_distances(at, rates[t], i, h)
                for j in range(i):
                    for lane in range(LANES):
                        one, other = _cell(i, lane), _cell(j, lane)
                        pull[other] = alpha[one] * w[other] + alpha[other] * w[one]
                total = 0.0
                for cell in range(i * LANES):
                    distance = np.sqrt(h[cell] + 1e-30)
                    share = pull[cell] * _decay(distance)
                    total += share * (1 + distance * (linear + distance * square))
                    h[cell] = share * ((1 - linear) / distance + linear + square * (distance - 2))
                d_sills[t] += sills[t] * total
                for d in range(len(at)):
                    if rates[t, d] > 0:
                        for j in range(i):
                            for lane in range(LANES):
                                step = at[d, _cell(j, lane)] - at[d, _cell(i, lane)]
                                by_lane[t, d, lane] += h[_cell(j, lane)] * step * step
    for t in range(len(sills)):
        d_sills[t] += sills[t] * diagonal
        for d in range(len(at)):
            d_rates[t, d] = -0.5 * sills[t] * rates[t, d] * by_lane[t, d].sum()
    return nugget * diagonal
