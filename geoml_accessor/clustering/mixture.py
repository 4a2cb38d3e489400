"""Fitting a mixture of Gaussians by expectation maximisation (Dempster et al. 1977).

The steps and the stopping rule are scikit-learn's. With one array row for each axis and component,
a step on few columns takes a fraction of its time.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoml_accessor.runtime.threads import chunks

_TOLERANCE = 1e-3
# The deviations of this many rows x components x axes stay in the cache.
_CELLS_PER_CHUNK = 32_768
_LEAST_CHUNK = 256


class Mixture(NamedTuple):
    """``roots`` are upper Cholesky factors of the precisions. ``score`` is the mean log density."""

    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray
    score: float


@dataclass(frozen=True)
class MixtureFit:
    """``covariance`` is "full", "tied", "diag" or "spherical". ``floor`` is added to variances."""

    covariance: str
    floor: float
    most_steps: int

    def start(self, points: np.ndarray, labels: np.ndarray, n_clusters: int) -> Mixture:
        """Return the mixture whose components are the clusters of ``labels``."""
        memberships = 1.0 * (labels == np.arange(n_clusters)[:, None])
        return self._maximise(points.T.copy(), memberships, -np.inf)

    def __call__(self, points: np.ndarray, mixture: Mixture) -> Mixture:
        """Improve the mixture until its score settles."""
        axes = points.T.copy()
        for _ in range(self.most_steps):
            before, mixture = mixture.score, self._maximise(axes, *_expect(axes, mixture))
            if abs(mixture.score - before) < _TOLERANCE:
                return mixture
        warnings.warn("The mixture has not settled. Try fewer clusters.", stacklevel=2)
        return mixture

    def bic(self, points: np.ndarray, mixture: Mixture) -> float:
        """Return the Bayesian information criterion, of which less is better."""
        (k, d), n = mixture.means.shape, len(points)
        full = d * (d + 1) // 2
        spreads = {"full": k * full, "tied": full, "diag": k * d, "spherical": k}[self.covariance]
        return (spreads + k * d + k - 1) * np.log(n) - 2 * n * _expect(points.T.copy(), mixture)[1]

    def _maximise(self, axes: np.ndarray, memberships: np.ndarray, score: float) -> Mixture:
        sizes, eye = memberships.sum(axis=1) + 10 * np.finfo(float).eps, np.eye(len(axes))
        means, spread = memberships @ axes.T / sizes[:, None], np.zeros((len(sizes), *eye.shape))
        for part in _parts(axes, means):
            apart = axes[:, part] - means[:, :, None]
            spread += (apart * memberships[:, None, part]) @ apart.transpose(0, 2, 1)
        spread /= sizes[:, None, None]
        if self.covariance == "tied":
            spread[:] = np.average(spread, axis=0, weights=sizes)
        elif self.covariance == "diag":
            spread *= eye
        elif self.covariance == "spherical":
            spread = np.einsum("kii,jl->kjl", spread, eye / len(eye))
        lower = np.linalg.cholesky(spread + self.floor * eye)
        return Mixture(sizes / sizes.sum(), means, np.triu(np.linalg.inv(lower).mT), score)


def _expect(axes: np.ndarray, mixture: Mixture) -> tuple[np.ndarray, float]:
    """Return the ``(components, rows)`` memberships, and the mean log density."""
    shares, means, roots, _ = mixture
    heights = np.log(shares) + np.log(np.einsum("kii->ki", roots)).sum(axis=1)
    memberships, total = np.empty((len(shares), axes.shape[1])), 0.0
    for part in _parts(axes, means):
        standard = roots.mT @ (axes[:, part] - means[:, :, None])
        logs = heights[:, None] - np.einsum("kdn,kdn->kn", standard, standard) / 2
        top = logs.max(axis=0)
        # Densities that would underflow are slow to compute with, and count for nothing.
        densities = np.exp(np.maximum(logs - top, -200))
        sums = densities.sum(axis=0)
        memberships[:, part] = densities / sums
        total += (np.log(sums) + top).sum()
    return memberships, total / axes.shape[1] - len(axes) * np.log(2 * np.pi) / 2


def _parts(axes: np.ndarray, means: np.ndarray) -> list[slice]:
    return chunks(axes.shape[1], max(_CELLS_PER_CHUNK // means.size, _LEAST_CHUNK))
