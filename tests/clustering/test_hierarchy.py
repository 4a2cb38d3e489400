import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from geoml_accessor.clustering.hierarchy import cut
from geoml_accessor.clustering.quality import inertias
from geoml_accessor.clustering.ward import ward_merges


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 4))
def test_ward_matches_scipy(seed, n, width):
    points = np.random.default_rng(seed).normal(size=(n, width))
    np.testing.assert_allclose(ward_merges(points), hierarchy.ward(points))


@given(st.integers(0, 999), st.integers(1, 30))
def test_ward_on_ties_and_repeats_accounts_for_the_sum_of_squares(seed, n_clusters):
    points = np.random.default_rng(seed).integers(0, 5, (40, 2)) / 10
    merges = ward_merges(points)
    labels = cut(merges, n_clusters)
    assert hierarchy.is_valid_linkage(merges)
    assert sorted(set(labels)) == list(range(n_clusters))
    spent = np.square(merges[: 40 - n_clusters, 2]).sum() / 2
    assert inertias(points, labels).sum() == pytest.approx(spent, abs=1e-9)


@pytest.mark.parametrize("linkage", ["average", "complete", "single"])
@pytest.mark.parametrize("p", [1, 3])
def test_other_linkages_match_scipy(field, linkage, p):
    frame, options = field(80), {"metric": "minkowski", "p": p, "scale": False}
    found = frame.sml.cluster("hierarchical", ["a", "b"], 5, linkage=linkage, **options)
    merges = hierarchy.linkage(pdist(frame[["a", "b"]], "minkowski", p=p), linkage)
    assert adjusted_rand_score(hierarchy.fcluster(merges, 5, "maxclust"), found["sml_clust"]) == 1
    tree = found.sml.cluster_report().summary["tree"]
    np.testing.assert_allclose(np.array(tree["merges"])[:, 2], merges[-39:, 2])
    assert (
        np.bincount(tree["clusters"], tree["sizes"]).tolist()
        == np.bincount(found["sml_clust"]).tolist()
    )
