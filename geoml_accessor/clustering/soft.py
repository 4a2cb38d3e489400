"""Soft clustering: fuzzy c-means and Gaussian mixtures."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr, softmax

from geoml_accessor.clustering.kmeans import mean_centres
from geoml_accessor.clustering.mixture import MixtureFit
from geoml_accessor.clustering.partition import Divider, Partition
from geoml_accessor.clustering.rows import ClusterRows
from geoml_accessor.clustering.rules import MembershipRule
from geoml_accessor.frame.names import check_option
from geoml_accessor.runtime.records import block

_MOST_STEPS = 300
_STARTS = 3
_ROWS_FOR_STARTS = 20_000


def fuzzy(rows: ClusterRows, *, fuzziness: float = 2.0) -> Divider:
    """Fuzzy c-means (Bezdek 1981), started from k-means."""
    if not 1 < fuzziness < np.inf:
        raise ValueError(f"fuzziness must be above 1, such as 1.5 or 2, not {fuzziness!r}.")
    points = rows.points
    tolerance = 1e-5 * np.sqrt(points.var(axis=0).sum())

    def divide(n_clusters: int) -> Partition:
        rule = FuzzyCentres(mean_centres(points, n_clusters, rows.random_state), float(fuzziness))
        for _ in range(_MOST_STEPS):
            pull = rule.memberships(points).T ** fuzziness
            centres = pull @ points / pull.sum(axis=1, keepdims=True)
            before, rule = rule.centres, replace(rule, centres=centres)
            if np.abs(rule.centres - before).max() <= tolerance:
                break
        return Partition(rule.assign(rows), rule, {"fuzziness": fuzziness})

    return divide


def gmm(rows: ClusterRows, *, covariance: str = "full") -> Divider:
    """A mixture of Gaussians, fitted by expectation maximisation."""
    from sklearn.cluster import KMeans
    from sklearn.utils import check_random_state

    check_option("covariance", covariance, ("full", "tied", "diag", "spherical"))
    # The floor on variances is absolute, so the points go in without units.
    unit = np.sqrt(rows.points.var(axis=0).mean()) or 1.0
    points, width = rows.points / unit, rows.points.shape[1]
    fit = MixtureFit(covariance, 1e-9 if rows.space.encoding is None else 1e-6, _MOST_STEPS)

    def divide(n_clusters: int) -> Partition:
        # Starts compete on a sample, and the best goes on to all rows.
        some = points[np.sort(rows.sample(max(_ROWS_FOR_STARTS, 20 * width * n_clusters)))]
        kmeans = KMeans(n_clusters, n_init=1, random_state=check_random_state(rows.random_state))
        starts = (fit.start(some, kmeans.fit_predict(some), n_clusters) for _ in range(_STARTS))
        mixture = max((fit(some, start) for start in starts), key=lambda each: each.score)
        if len(some) < len(rows):
            mixture = fit(points, mixture)
        rule = GaussianMemberships(mixture.shares, mixture.means * unit, mixture.roots / unit)
        details = {"covariance": covariance, "bic": fit.bic(points, mixture)}
        return Partition(rule.assign(rows), rule, details)

    return divide


@block
class FuzzyCentres(MembershipRule):
    """Memberships that fall with the distance to each centre."""

    centres: np.ndarray
    fuzziness: float

    def memberships(self, points: np.ndarray) -> np.ndarray:
        squared = np.maximum(cdist(self.centres, points, "sqeuclidean"), np.finfo(float).tiny)
        closeness = (squared.min(axis=0) / squared) ** (1 / (self.fuzziness - 1))
        return (closeness / closeness.sum(axis=0)).T


@block
class GaussianMemberships(MembershipRule):
    """Posterior probabilities. ``roots`` are the Cholesky factors of the precision matrices."""

    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    def memberships(self, points: np.ndarray) -> np.ndarray:
        logs = [
            np.log(weight)
            + np.log(np.diag(root)).sum()
            - np.square((points - mean) @ root).sum(1) / 2
            for weight, mean, root in zip(self.shares, self.means, self.roots, strict=True)
        ]
        return softmax(np.column_stack(logs), axis=1)


def membership_columns(memberships: np.ndarray) -> dict[str, np.ndarray]:
    """Return a column for each cluster, and the entropy: 0 if certain, 1 if evenly shared."""
    columns = {f"sml_m_{number}": column for number, column in enumerate(memberships.T)}
    entropy = entr(memberships).sum(axis=1) / np.log(max(memberships.shape[1], 2))
    return columns | {"sml_entr": np.minimum(entropy, 1)}
