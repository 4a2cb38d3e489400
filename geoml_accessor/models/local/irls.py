"""Compiled Newton iterations for a Poisson or logistic regression in each window."""

import numpy as np

from geoml_accessor.models.local.tiles import invert, window_rows
from geoml_accessor.runtime.compiler import compiled
from geoml_accessor.runtime.lanes import decay

_MOST_STEPS, _MOST_HALVINGS, _TOLERANCE = 15, 30, 1e-5
# A normal prior with a standard deviation of 2.5 on standardised coefficients: the scale that
# Gelman, Jakulin, Pittau and Su (2008) propose against separation.
_PRIOR_PRECISION = 1 / 2.5**2

_compiled = compiled(fastmath=True, error_model="numpy")


@_compiled
def _moments(
    x: np.ndarray, weight: np.ndarray, m: int, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write ``x' diag(weight) x`` for the first ``m`` rows, which are the columns of ``x``."""
    for a in range(len(x)):
        for i in range(m):
            scratch[i] = weight[i] * x[a, i]
        for b in range(a + 1):
            total = 0.0
            for i in range(m):
                total += scratch[i] * x[b, i]
            out[a, b] = out[b, a] = total


@_compiled
def _loss(logistic: bool, x: np.ndarray, rows: np.ndarray, m: int, shift: np.ndarray) -> float:
    """Return the negative log-likelihood, and write each row's weighted residual and variance."""
    y, start, weight, residual, variance, eta = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
    for i in range(m):
        eta[i] = start[i]
    for a in range(len(x)):
        for i in range(m):
            eta[i] += shift[a] * x[a, i]
    loss = 0.0
    for i in range(m):
        small = decay(abs(eta[i]))
        variance[i] = small if eta[i] < 0 else 1 / small
    if logistic:
        for i in range(m):
            loss += weight[i] * (max(np.log(1 + variance[i]), eta[i]) - y[i] * eta[i])
        for i in range(m):
            odds = variance[i]
            residual[i] = weight[i] * (y[i] - odds / (1 + odds))
            variance[i] = weight[i] * odds / (1 + odds) ** 2
        return loss
    for i in range(m):
        loss += weight[i] * (variance[i] - y[i] * eta[i])
        residual[i] = weight[i] * (y[i] - variance[i])
        variance[i] *= weight[i]
    return loss


@_compiled
def _newton(
    logistic: bool,
    x: np.ndarray,
    rows: np.ndarray,
    m: int,
    prior: float,
    shift: np.ndarray,
    inverse: np.ndarray,
) -> bool:
    """Write the coefficients' ``shift`` and inverse information. Return whether they settled."""
    p = len(x)
    gradient, step = np.empty(p), np.empty(p)
    shift[:] = 0
    loss = _loss(logistic, x, rows, m, shift)
    for _ in range(_MOST_STEPS):
        _moments(x, rows[4], m, rows[5], inverse[0])
        for a in range(p):
            total = -prior * shift[a]
            for i in range(m):
                total += rows[3, i] * x[a, i]
            gradient[a] = total
            inverse[0, a, a] += prior
        invert(inverse)
        longest = 0.0
        for a in range(p):
            step[a] = 0
            for b in range(p):
                step[a] += inverse[0, a, b] * gradient[b]
            longest = max(longest, abs(step[a]))
        shift += step
        if longest < _TOLERANCE:
            return True
        before = loss
        for _ in range(_MOST_HALVINGS):
            loss = _loss(logistic, x, rows, m, shift) + prior * np.dot(shift, shift) / 2
            if loss <= before + 1e-10 * abs(before):
                break
            step /= 2
            shift -= step
    return False


@_compiled
def _fit(
    logistic: bool, x: np.ndarray, rows: np.ndarray, m: int, shift: np.ndarray, inverse: np.ndarray
) -> bool:
    """Fit by maximum likelihood. Where that has no maximum, add the prior and return True."""
    for prior in (0.0, _PRIOR_PRECISION):
        if _newton(logistic, x, rows, m, prior, shift, inverse):
            break
    return prior > 0


def fit_all_rows(logistic: bool, columns: np.ndarray) -> np.ndarray:
    """Return the ``shift`` of one fit to all rows. ``columns`` are as in :func:`fit_windows`."""
    p, n = len(columns) - 3, columns.shape[1]
    shift, rows = np.empty(p), np.vstack([columns[p:], np.empty((3, n))])
    _fit(logistic, columns[:p], rows, n, shift, np.empty((1, p, p)))
    return shift


@_compiled
def fit_windows(
    logistic: bool,
    columns: np.ndarray,
    tiles: np.ndarray,
    boxes: np.ndarray,
    spherical: bool,
    kernel: int,
    queries: np.ndarray,
    radii: np.ndarray,
    units: np.ndarray,
    own_rows: np.ndarray,
    keep_own: bool,
    errors: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Fit at each query, starting from a linear predictor.

    ``columns`` are the design's, then the target, that predictor and the row weights. If there are
    ``own_rows``, the unit of each is left out of its window, but for the row if ``keep_own``.

    Returns the shifts of the coefficients, the inverse information, with ``errors`` the information
    under squared kernel weights, and whether the prior was needed.
    """
    p, n, count = len(columns) - 3, columns.shape[1], len(queries)
    shifts, separated = np.empty((count, p)), np.empty(count, np.bool_)
    inverses, squared = np.empty((count, p, p)), np.zeros((count, p, p))
    found, near, x, rows = np.empty(n, np.int64), np.empty(n), np.empty((p, n)), np.empty((6, n))
    for q in range(count):
        m = window_rows(tiles, boxes, spherical, kernel, queries[q], radii[q], found, near)
        if len(own_rows):
            for i in range(m):
                if units[found[i]] == units[own_rows[q]]:
                    near[i] *= keep_own and found[i] == own_rows[q]
        for a in range(p):
            for i in range(m):
                x[a, i] = columns[a, found[i]]
        for i in range(m):
            rows[0, i], rows[1, i] = columns[p, found[i]], columns[p + 1, found[i]]
            rows[2, i] = columns[p + 2, found[i]] * near[i]
        separated[q] = _fit(logistic, x, rows, m, shifts[q], inverses[q : q + 1])
        if errors:
            for i in range(m):
                rows[4, i] *= near[i]
            _moments(x, rows[4], m, rows[5], squared[q])
    return shifts, inverses, squared, separated
