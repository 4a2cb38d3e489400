import numpy as np
import pytest
from sklearn.cluster import OPTICS

from geoml_accessor.clustering.density import _core_norms, _walk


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
