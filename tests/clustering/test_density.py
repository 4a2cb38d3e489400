import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.cluster import HDBSCAN, OPTICS
from sklearn.metrics import adjusted_rand_score

from geoml_accessor.clustering.density import _core_norms, _walk
from geoml_accessor.clustering.reachability import spanning_links


@pytest.mark.parametrize(("p", "limit"), [(2.0, np.inf), (1.0, 0.5), (3.0, 0.7)])
def test_the_optics_walk_matches_scikit_learn(p, limit):
    points = np.random.default_rng(0).normal(size=(120, 2))
    oracle = OPTICS(min_samples=4, max_eps=limit, p=p).fit(points)
    order, reach, before = _walk(points.T.copy(), _core_norms(points, 4, p), limit, p)
    assert order.tolist() == oracle.ordering_.tolist()
    assert before.tolist() == oracle.predecessor_.tolist()
    np.testing.assert_allclose(reach, oracle.reachability_)


@pytest.mark.parametrize("method", ["hdbscan", "optics"])
@pytest.mark.parametrize("options", [{}, {"metric": "manhattan"}])
def test_towns_of_unlike_density_are_found(points, method, options):
    rng = np.random.default_rng(0)
    xy = np.vstack([rng.normal(0, 0.1, (150, 2)), rng.normal(15, 2, (100, 2))])
    found = points(xy).sml.cluster(method, **options)
    assert (found["sml_clust"] == np.repeat([0, 1], [150, 100])).mean() > 0.9
    assert found.sml.predict(points([[0, 0], [90, 0]]))["sml_clust"].tolist() == [0, -1]


def test_hdbscan_does_not_split_within_the_radius(towns):
    near = towns.set_geometry(towns.translate(xoff=1e6))
    both = towns.iloc[np.r_[:120, :120]].set_geometry([*towns.geometry, *near.geometry], crs=32632)
    counts = [
        both.to_crs(4326).sml.cluster("hdbscan", radius=r)["sml_clust"].max() + 1
        for r in (500, 9_000)
    ]
    assert counts == [6, 2]


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0, np.inf])
@pytest.mark.parametrize(
    ("n", "width", "decimals"), [(2, 2, 9), (300, 2, 9), (257, 2, 0), (99, 9, 1)]
)
def test_the_links_hold_the_minimum_spanning_tree_of_all_pairs(p, n, width, decimals):
    points = np.random.default_rng(0).normal(0, 2, (n, width)).round(decimals)
    core = _core_norms(points, 4, p)
    pairs = np.maximum(cdist(points, points, "minkowski", p=p), np.maximum.outer(core, core))
    oracle = minimum_spanning_tree(pairs + 1).data - 1  # SciPy reads 0 as no link.
    found = minimum_spanning_tree(spanning_links(points, core, p)).data
    np.testing.assert_allclose(np.sort(found), np.sort(oracle), atol=1e-9)


def test_hdbscan_matches_scikit_learn_but_for_tied_border_rows(points):
    rng = np.random.default_rng(0)
    town = rng.integers(8, size=1_200)
    xy = rng.uniform(0, 100, (8, 2))[town] + rng.normal(size=(1_200, 2)) * (1 + town[:, None] / 2)
    xy[:30] = xy[0]
    oracle = HDBSCAN(25, min_samples=10, copy=True).fit_predict(xy)
    found = points(xy).sml.cluster("hdbscan", min_size=25, min_samples=10)["sml_clust"]
    assert found.max() == oracle.max() > 3
    assert adjusted_rand_score(found, oracle) > 0.99
