"""Fitting a covariance over space and features by leave-one-out likelihood."""

import numpy as np

from geoml_accessor.models.kriging.kernel import Covariance, kriging_weights, leave_one_out_gradient

_STEPS = 40
_BATCH = 256
_RATE = 0.22
_TAILS = 6.0
_PRIOR_SD = 0.8


def starting_covariance(variance: float, axes: int, traits: int, family: str) -> Covariance:
    """Return three terms: place alone, near rows that are alike, and alike rows further off.

    Distance is in units of a neighbourhood's radius, and each trait has unit variance.
    """
    of_place, of_traits = np.array([[2.0], [4.0], [0.05]]), np.array([[0], [1.0], [0.3]])
    rates = np.hstack([of_place.repeat(axes, 1), of_traits.repeat(traits, 1) / max(traits, 1)])
    sills = variance * np.array([0.5, 0.3, 0.5])
    return Covariance(sills, rates * (1 if family == "exponential" else 3), 0.4 * variance, family)


def fit_covariance(
    points: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    start: Covariance,
    axes: int,
    seed: int,
) -> Covariance:
    """Improve ``start`` by Adam on batches of ``rows``. The first ``axes`` share their rates.

    A log-normal prior around ``start`` keeps a small sample from fitting noise.
    """
    rng = np.random.default_rng(seed)
    terms = len(start.sills)

    def moved(shift: np.ndarray) -> Covariance:
        factor = np.exp(shift)
        rates = start.rates * factor[terms + 1 :].reshape(start.rates.shape)
        return Covariance(
            start.sills * factor[:terms], rates, start.nugget * factor[terms], start.family
        )

    shift = np.zeros(terms + 1 + start.rates.size)
    # The prior is on the traits' rates. The data settle the few other parameters.
    stiffness = np.r_[np.zeros(terms + 1), np.tile(np.arange(points.shape[1]) >= axes, terms)]
    stiffness = (stiffness / _PRIOR_SD**2 + _LOOSE) / len(rows)
    mean, square = np.zeros_like(shift), np.zeros_like(shift)
    for step in range(1, _STEPS + 1):
        batch = rng.permutation(len(rows))[:_BATCH]
        slope = leave_one_out_gradient(
            points, values, rows[batch], neighbours[batch], moved(shift), _TAILS
        )
        slope.rates[:, :axes] = slope.rates[:, :axes].sum(axis=1, keepdims=True)
        gradient = np.r_[slope.sills, slope.nugget, slope.rates.ravel()] + stiffness * shift
        mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
        rate = _RATE * min(1, 2.5 * (1 - step / (_STEPS + 1)))
        shift -= rate * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.9**step)) + 1e-6)
    return moved(shift)


_LOOSE = 0.5


def leave_one_out_errors(
    points: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    covariance: Covariance,
) -> np.ndarray:
    """Return the errors of kriging ``rows`` from their ``neighbours``."""
    weights = kriging_weights(points, points[rows], neighbours, covariance)[0]
    return values[rows] - (weights * values[neighbours]).sum(axis=1)
