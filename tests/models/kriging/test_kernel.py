import numpy as np
import pytest
from scipy.spatial.distance import cdist

from geoml_accessor.models.kriging.kernel import Covariance, kriging_weights, most_alike

SILLS, RATES = np.array([1.0, 0.5]), np.array([[4.0, 4.0, 0.0], [1.0, 1.0, 9.0]])


def covariances(a, b):
    return sum(
        s * np.exp(-cdist(a * r**0.5, b * r**0.5)) for s, r in zip(SILLS, RATES, strict=True)
    )


@pytest.mark.parametrize(("jitter", "tolerance"), [(1e-10, 1e-9), (1e-5, 1e-4)])
@pytest.mark.parametrize("k", [1, 6, 7])
def test_either_precision_solves_the_dense_system(jitter, tolerance, k):
    rng = np.random.default_rng(0)
    points, queries, noise = rng.random((30, 3)), rng.random((19, 3)), rng.lognormal(size=30)
    neighbours = np.array([rng.permutation(30)[:k] for _ in queries])
    neighbours[::2, 1:2] = -1
    covariance = Covariance(SILLS, RATES, 0.1, jitter=jitter)
    found = kriging_weights(points, queries, neighbours, covariance, noise)
    for query, rows, weights, variance in zip(queries, neighbours, *found, strict=True):
        there = rows >= 0
        near = points[rows[there]]
        system = np.pad(
            covariances(near, near) + np.diag(0.1 * noise[rows[there]]), (0, 1), constant_values=1
        )
        system[-1, -1] = 0
        right = np.append(covariances(near, query[None]), 1)
        solved = np.linalg.solve(system, right)
        np.testing.assert_allclose(weights[there], solved[:-1], atol=tolerance)
        assert not weights[~there].any()
        assert variance == pytest.approx(1.6 - solved @ right, abs=tolerance)


def test_the_most_alike_come_first_and_ties_go_to_the_earlier():
    rng = np.random.default_rng(0)
    points, queries = rng.random((10, 3)).repeat(2, axis=0), rng.random((11, 3))
    candidates = np.tile(np.arange(20), (11, 1))
    found = most_alike(points, queries, candidates, Covariance(SILLS, RATES, 0.1), 7)
    expected = np.argsort(-covariances(queries, points), kind="stable")[:, :7]
    np.testing.assert_array_equal(found, expected)
