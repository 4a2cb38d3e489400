"""The gradient of the leave-one-out likelihood, from the kriging kernel's own steps."""

import numpy as np

from geoml_accessor.models.kriging.kernel import (
    Covariance,
    constrained,
    factor,
    gather,
    gather_noise,
    kernel_arguments,
    noise_arguments,
    squared_distances,
    stretch,
    vectorised,
)
from geoml_accessor.runtime.lanes import LANES, decay, load, store, zero


def leave_one_out_gradient(
    points: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    covariance: Covariance,
    noise: np.ndarray | None = None,
) -> Covariance:
    """Return the gradient of the mean loss of kriging ``rows`` from their ``neighbours``.

    The loss is the errors' negative Gaussian log density. The gradient is with respect to the
    logarithms of an exponential or Matérn covariance's parameters, and is returned in their places.
    """
    sills, rates = np.zeros_like(covariance.sills), np.zeros_like(covariance.rates)
    found = np.ascontiguousarray(neighbours, dtype=np.int32)
    arguments = (*kernel_arguments(points, covariance), *noise_arguments(points, covariance, noise))
    own = np.ones(len(rows)) if noise is None else noise[rows]
    arguments += (points[rows], found, values, values[rows], own)
    nugget = _gradient(*arguments, sills, rates)
    return Covariance(sills / len(rows), rates / len(rows), nugget / len(rows))


@vectorised
def _gradient(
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
    values: np.ndarray,
    observed: np.ndarray,
    own_noise: np.ndarray,
    d_sills: np.ndarray,
    d_rates: np.ndarray,
) -> float:
    """Add to the gradients of the sills and rates, and return the nugget's.

    With w the kriging weights and -1 for the query, and alpha the dual weights of the values, a
    change dK moves the variance by ``w dK w`` and the error by ``alpha dK w``.
    """
    m, k = neighbours.shape
    at = np.zeros((k + 1, points.shape[1], LANES), sills.dtype)
    scaled = at.copy()
    used, matrix = np.zeros((2, k + 1, LANES), at.dtype), np.zeros((k + 4, k, LANES), at.dtype)
    dual, asked = np.zeros((3, k + 1, LANES), at.dtype), np.zeros((1, 3, LANES), at.dtype)
    by_axis = np.zeros((len(sills), points.shape[1] + 1, LANES), at.dtype)
    linear, square = 1.0 * (family >= 3), (family == 4) / 3
    d_nugget, d_diagonal = zero(at), zero(at)
    for first in range(0, m, LANES):
        gather(points, queries, neighbours, np.int64(first), at)
        gather_noise(neighbours, noise, np.int64(first), used)
        for lane in range(LANES):
            q = min(first + lane, m - 1)
            asked[0, 0, lane], asked[0, 1, lane] = observed[q], first + lane < m
            used[1, k, lane] = own_noise[q]
            for i in range(k):
                matrix[k + 2, i, lane] = dual[2, i, lane] = values[neighbours[q, i]]
        factor(at, used, sills, rates, nugget, family, jitter, scaled, matrix)
        variance = constrained(matrix, k, 1.0, precision) + sills.sum() + nugget * load(used, 1, k)
        constrained(matrix, k + 2, 0.0, precision)
        error = load(asked, 0, 0)
        for i in range(k):
            error -= load(matrix, k, i) * load(dual, 2, i)
        d_error = error / variance
        d_variance = (1 - d_error * error) / (2 * variance)
        for i in range(k + 1):  # From here on, the loss moves by alpha dK w.
            w = load(matrix, k, i) if i < k else zero(at) - 1
            alpha = d_error * load(matrix, k + 2, i) if i < k else zero(at)
            alpha = (alpha + d_variance * w) * load(asked, 0, 1)
            store(dual, 0, i, w)
            store(dual, 1, i, alpha)
            d_diagonal, d_nugget = d_diagonal + alpha * w, d_nugget + alpha * w * load(used, 1, i)
        for t in range(len(sills)):
            axes, total = stretch(at, rates[t], scaled), load(by_axis, t, points.shape[1])
            for i in range(1, k + 1):
                squared_distances(scaled, axes, i, dual, 2)
                for j in range(i):
                    h = np.sqrt(load(dual, 2, j) + 1e-20)
                    pull = load(dual, 1, i) * load(dual, 0, j) + load(dual, 1, j) * load(dual, 0, i)
                    pull *= decay(h)
                    total += pull * (1 + h * (linear + h * square))
                    store(dual, 2, j, pull * ((1 - linear) / h + linear + square * (h - 2)))
                for d in range(axes):
                    own, slope = load(scaled, i, d), zero(at)
                    for j in range(i):
                        step = load(scaled, j, d) - own
                        slope += load(dual, 2, j) * step * step
                    store(by_axis, t, d, load(by_axis, t, d) + slope)
            store(by_axis, t, points.shape[1], total)
    store(asked, 0, 0, d_nugget)
    store(asked, 0, 1, d_diagonal)
    for t in range(len(sills)):
        d_sills[t], axes = sills[t] * (by_axis[t, -1].sum() + asked[0, 1].sum()), 0
        for d in range(points.shape[1]):
            if rates[t, d] > 0:
                d_rates[t, d], axes = -0.5 * sills[t] * by_axis[t, axes].sum(), axes + 1
    return nugget * asked[0, 0].sum()
