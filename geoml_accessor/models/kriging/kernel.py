"""The kriging kernel: ordinary kriging of many points, each from its own few neighbours.

Each point needs a small Cholesky solve. ``LANES`` points are solved at once, each in one lane of
the processor's vectors, which is the last axis of every working array.
"""

import numpy as np

from geoml_accessor.runtime.compiler import compiled, inlined
from geoml_accessor.runtime.lanes import LANES, decay, load, store, zero
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.threads import chunks, in_threads

FAMILIES = ("exponential", "spherical", "gaussian", "matern32", "matern52")

vectorised = compiled(fastmath=True, error_model="numpy")


@block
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
    jitter
        Added to the diagonal, as a share of the sill, so that stacked points need no nugget.
        From 1e-5 it hides the rounding of single precision, which is then used for its speed.
    mean_precision
        That of a prior on the mean, centred on 0. None of it gives ordinary kriging, and a very
        large one simple kriging.
    """

    sills: np.ndarray
    rates: np.ndarray
    nugget: float
    family: str = "exponential"
    jitter: float = 1e-10
    mean_precision: float = 0.0


def kriging_weights(
    points: np.ndarray,
    queries: np.ndarray,
    neighbours: np.ndarray,
    covariance: Covariance,
    noise: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's ``(m, k)`` weights on its neighbours, and its kriging variance.

    ``neighbours`` holds rows of ``points``. A negative one is ignored, and each query needs one
    that is not. The variance includes the nugget. ``noise`` multiplies each point's own nugget.
    """
    weights, variance = np.empty(neighbours.shape), np.empty(len(queries))
    arguments = *kernel_arguments(points, covariance), *noise_arguments(points, covariance, noise)

    def solve(part: slice) -> None:
        rows = np.ascontiguousarray(neighbours[part], dtype=np.int32)
        asked = np.ascontiguousarray(queries[part], dtype=float)
        _solve(*arguments, asked, rows, weights[part], variance[part])

    in_threads(solve, chunks(len(queries), 1_024))
    return weights, variance


def most_alike(
    points: np.ndarray, queries: np.ndarray, candidates: np.ndarray, covariance: Covariance, k: int
) -> np.ndarray:
    """Return the ``k`` of each query's ``candidates`` that covary with it the most."""
    if candidates.shape[1] <= k:
        return candidates
    chosen, asked = np.empty((len(queries), k), np.int32), np.ascontiguousarray(queries, float)
    rows = np.ascontiguousarray(candidates, dtype=np.int32)
    _choose(*kernel_arguments(points, covariance), asked, rows, chosen)
    return chosen


def kernel_arguments(points: np.ndarray, covariance: Covariance) -> tuple:
    """Return the first arguments of every compiled loop, always in the same types."""
    if covariance.rates.shape != (len(covariance.sills), points.shape[1]):
        raise ValueError("The covariance does not fit the points.")
    single = covariance.jitter >= 1e-5
    return (
        np.ascontiguousarray(points, dtype=float),
        np.ascontiguousarray(covariance.sills, dtype=np.float32 if single else float),
        np.ascontiguousarray(covariance.rates, dtype=float),
        float(covariance.nugget),
        FAMILIES.index(covariance.family),
        float(covariance.jitter),
    )


def noise_arguments(points: np.ndarray, covariance: Covariance, noise: np.ndarray | None) -> tuple:
    """Return the further arguments of the loops that solve systems."""
    if noise is not None and len(noise) != len(points):
        raise ValueError("The noise does not fit the points.")
    own = np.ones(0) if noise is None else np.ascontiguousarray(noise, dtype=float)
    return float(covariance.mean_precision), own


@inlined
def correlation(squared: float, family: int) -> float:
    """Return ``rho(h)`` of ``FAMILIES[family]``, from a number or a vector of ``h²``."""
    if family == 2:
        return decay(squared)
    h = np.sqrt(squared)
    if family == 0:
        return decay(h)
    if family == 1:
        h = min(h, 1.0)
        return 1 - h * (1.5 - 0.5 * h * h)
    return (1 + h * (1 + h * ((family == 4) / 3))) * decay(h)


@vectorised
def correlate(squared: np.ndarray, family: int) -> None:
    """Turn a flat array of ``h²`` into ``rho(h)`` in place."""
    for i in range(len(squared)):
        squared[i] = correlation(squared[i], family)


@vectorised
def gather(
    points: np.ndarray, queries: np.ndarray, neighbours: np.ndarray, first: int, at: np.ndarray
) -> None:
    """Place the neighbours of ``LANES`` queries relative to the query, which is the last slot."""
    for lane in range(LANES):
        q = np.uint64(min(first + lane, len(queries) - 1))
        for i in range(neighbours.shape[1]):
            row = np.uint64(max(neighbours[q, i], 0))
            for d in range(points.shape[1]):
                at[i, d, lane] = points[row, d] - queries[q, d]


@vectorised
def gather_noise(neighbours: np.ndarray, noise: np.ndarray, first: int, used: np.ndarray) -> None:
    """Set ``used[0]`` to 1 where there is a neighbour, and ``used[1]`` to its share of nugget."""
    for lane in range(LANES):
        for i in range(neighbours.shape[1]):
            row = neighbours[min(first + lane, len(neighbours) - 1), i]
            used[0, i, lane] = row >= 0
            used[1, i, lane] = noise[row] if row >= 0 and len(noise) else 1.0


@vectorised
def stretch(at: np.ndarray, rates: np.ndarray, scaled: np.ndarray) -> int:
    """Copy the axes that a term uses, in units of its ranges, and return their number."""
    axes = 0
    for d in range(len(rates)):
        if rates[d] > 0:
            root = np.sqrt(rates[d])
            for i in range(len(at)):
                store(scaled, i, axes, load(at, i, d) * root)
            axes += 1
    return axes


@inlined
def squared_distances(scaled: np.ndarray, axes: int, i: int, out: np.ndarray, row: int) -> None:
    """Fill ``out[row]`` with ``h²`` from slot ``i`` to each earlier one, four at a time."""
    for first in range(0, i, 4):
        j, k, m, n = first, min(first + 1, i - 1), min(first + 2, i - 1), min(first + 3, i - 1)
        a = b = c = d = zero(scaled)
        for axis in range(axes):
            own = load(scaled, i, axis)
            p, q = load(scaled, j, axis) - own, load(scaled, k, axis) - own
            r, s = load(scaled, m, axis) - own, load(scaled, n, axis) - own
            a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
        store(out, row, j, a)
        store(out, row, k, b)
        store(out, row, m, c)
        store(out, row, n, d)


@vectorised
def _choose(
    points: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    jitter: float,
    queries: np.ndarray,
    candidates: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Of candidates that covary equally, the earlier is chosen."""
    m, n = candidates.shape
    at = np.zeros((n + 1, points.shape[1], LANES), sills.dtype)
    scaled, alike, ranked = at.copy(), np.zeros((2, n, LANES), at.dtype), np.zeros(n, np.int32)
    for first in range(0, m, LANES):
        gather(points, queries, candidates, np.int64(first), at)
        alike[0] = 0
        for t in range(len(sills)):
            squared_distances(scaled, stretch(at, rates[t], scaled), n, alike, 1)
            for i in range(n):
                term = sills[t] * correlation(load(alike, 1, i), family)
                store(alike, 0, i, load(alike, 0, i) + term)
        for i in range(n):
            own, rank = load(alike, 0, i), zero(alike)
            for j in range(i):
                rank += load(alike, 0, j) >= own
            for j in range(i + 1, n):
                rank += load(alike, 0, j) > own
            store(alike, 1, i, rank)
        for lane in range(min(LANES, m - first)):
            for i in range(n):
                ranked[np.uint64(alike[1, i, lane])] = candidates[first + lane, i]
            for i in range(chosen.shape[1]):
                chosen[first + lane, i] = ranked[i]


@vectorised
def factor(
    at: np.ndarray,
    used: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    jitter: float,
    scaled: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """Fill rows 0..k with covariances and row k + 1 with ones, and run Cholesky down all rows.

    Rows from k on are right-hand sides, and end up forward-substituted. The diagonal is inverted.
    """
    k, total = len(at) - 1, sills.sum() + nugget
    for t in range(len(sills)):
        axes, sill = stretch(at, rates[t], scaled), sills[t]
        for i in range(1, k + 1):
            squared_distances(scaled, axes, i, matrix, len(matrix) - 1)
            for j in range(i):
                term = sill * correlation(load(matrix, len(matrix) - 1, j), family)
                store(matrix, i, j, load(matrix, i, j) + term if t else term)
    for j in range(k):
        there = load(used, 0, j)
        store(matrix, k + 1, j, there)
        left = total * (1 + jitter) + nugget * (load(used, 1, j) - 1)
        for p in range(j):
            store(matrix, j, p, load(matrix, j, p) * there)
            left -= load(matrix, j, p) * load(matrix, j, p)
        pivot = there / np.sqrt(max(left, total * jitter))
        store(matrix, j, j, pivot)
        for i in range(j + 1, len(matrix) - 1, 2):
            one, two = load(matrix, i, j), load(matrix, i + 1, j)
            for p in range(j):
                one -= load(matrix, i, p) * load(matrix, j, p)
                two -= load(matrix, i + 1, p) * load(matrix, j, p)
            store(matrix, i, j, one * pivot)
            store(matrix, i + 1, j, two * pivot)


@inlined
def constrained(matrix: np.ndarray, row: int, total: float, precision: float) -> float:
    """Replace right-hand side ``row`` with the solution that sums to ``total``.

    A ``precision`` on the mean loosens that.

    Returns, for each lane, what the solution adds to the sill to give the kriging variance.
    """
    k = matrix.shape[1]
    aa, ab, bb = zero(matrix) + precision, zero(matrix), zero(matrix)
    for i in range(k):
        a, b = load(matrix, k + 1, i), load(matrix, row, i)
        aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
    share = (total - ab) / aa
    for i in range(k - 1, -1, -1):
        left = load(matrix, row, i) + load(matrix, k + 1, i) * share
        for j in range(k - 1, i, -1):
            left -= load(matrix, j, i) * load(matrix, row, j)
        store(matrix, row, i, left * load(matrix, i, i))
    return (total - ab) * share - bb


@vectorised
def _solve(
    points: np.ndarray,
    sills: np.ndarray,
    rates: np.ndarray,
    nugget: float,
    family: int,
    jitter: float,
    precision: float,
    noise: np.ndarray,
    queries: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    variance: np.ndarray,
) -> None:
    m, k = neighbours.shape
    at = np.zeros((k + 1, points.shape[1], LANES), sills.dtype)
    scaled = at.copy()
    used, matrix = np.zeros((2, k, LANES), at.dtype), np.zeros((k + 3, k, LANES), at.dtype)
    for first in range(0, m, LANES):
        gather(points, queries, neighbours, np.int64(first), at)
        gather_noise(neighbours, noise, np.int64(first), used)
        factor(at, used, sills, rates, nugget, family, jitter, scaled, matrix)
        store(used, 0, 0, constrained(matrix, k, 1.0, precision) + sills.sum() + nugget)
        for lane in range(min(LANES, m - first)):
            variance[first + lane] = max(used[0, 0, lane], 0.0)
            for i in range(k):
                weights[first + lane, i] = matrix[k, i, lane]
