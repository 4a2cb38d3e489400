import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from geoml_accessor.clustering.mixture import MixtureFit


def test_fuzzy_memberships_are_a_fixed_point(houses):
    found = houses.sml.cluster("fuzzy", "median_income", 3, scale=False)
    shares, x = found.filter(like="sml_m_").to_numpy(), houses[["median_income"]].to_numpy()
    centres = (shares**2 * x).sum(axis=0) / (shares**2).sum(axis=0)
    closeness = 1 / (x - centres) ** 2
    np.testing.assert_allclose(shares, closeness / closeness.sum(1, keepdims=True), atol=1e-3)
    assert (shares.argmax(axis=1) == found["sml_clust"]).all()


def test_entropy_is_one_midway_and_zero_on_a_centre(points):
    found = points([[0, 0], [0, 0], [2, 0]]).sml.cluster("fuzzy", n_clusters=2)
    new = found.sml.predict(points([[1, 5], [2, 0], [np.nan, 0]]))
    assert new["sml_entr"].tolist() == pytest.approx([1, 0, np.nan], abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_mixture_matches_scikit_learn(points, covariance):
    rng = np.random.default_rng(0)
    x = np.vstack([rng.normal(0, 1, (150, 2)), rng.normal(3.5, [1, 0.5], (80, 2))])
    frame = points(x, a=x[:, 0], b=x[:, 1])
    found = frame.sml.cluster("gmm", ["a", "b"], 2, covariance=covariance, scale=False)
    mixture = GaussianMixture(2, covariance_type=covariance, random_state=0).fit(x)
    expected = mixture.predict_proba(x)[:, np.argsort(-mixture.weights_)]
    np.testing.assert_allclose(found[["sml_m_0", "sml_m_1"]], expected, atol=0.01)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_the_mixture_takes_scikit_learns_steps(covariance):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(900, 3)) @ rng.normal(size=(3, 3)) + rng.integers(0, 3, (900, 1)) * 3
    oracle = GaussianMixture(4, covariance_type=covariance, random_state=0).fit(x)
    fit = MixtureFit(covariance, 1e-6, 100)
    found = fit(x, fit.start(x, KMeans(4, n_init=1, random_state=0).fit_predict(x), 4))
    assert fit.bic(x, found) == pytest.approx(oracle.bic(x), rel=1e-9)
    np.testing.assert_allclose(found.means, oracle.means_, atol=1e-8)
