import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score


def assert_same(found, oracle):
    """A border row that two clusters reach may go to either."""
    labels, core = found["sml_clust"].to_numpy(), oracle.core_sample_indices_
    assert ((labels < 0) == (oracle.labels_ < 0)).all()
    assert adjusted_rand_score(labels[core], oracle.labels_[core]) == 1


@given(seed=st.integers(0, 999), radius=st.integers(1, 4), min_samples=st.integers(1, 8))
def test_matches_scikit_learn_on_a_lattice_with_stacks(points, seed, radius, min_samples):
    xy = np.random.default_rng(seed).integers(0, 25, (120, 2))
    found = points(xy).sml.cluster("dbscan", radius=radius, min_samples=min_samples)
    assert_same(found, DBSCAN(radius, min_samples=min_samples).fit(xy))


@given(seed=st.integers(0, 999), window=st.integers(0, 4))
def test_space_and_time_match_the_definition(points, seed, window):
    rng = np.random.default_rng(seed)
    xy, day = rng.integers(0, 15, (150, 2)), rng.integers(0, 12, 150)
    frame = points(xy, when=pd.Timestamp("2024-03-01") + pd.to_timedelta(day, "D"), day=day)
    far = (cdist(xy, xy) > 3) | (np.abs(day - day[:, None]) > window)
    oracle = DBSCAN(0.5, min_samples=4, metric="precomputed").fit(far * 1.0)
    for time, span in (("when", np.timedelta64(24 * window, "h")), ("day", window)):
        found = frame.sml.cluster("st_dbscan", time=time, radius=3, window=span, min_samples=4)
        assert_same(found, oracle)


@pytest.mark.parametrize("crs", [4326, 3857, 2227])
def test_the_radius_is_in_metres_on_any_crs(points, crs):
    east = 560_000 + np.array([0, 98, 196, 298, 396])
    frame = points(np.column_stack([east, [4_180_000] * 5]), 32610).to_crs(crs)
    found = frame.sml.cluster("dbscan", radius=100, min_samples=2)
    assert found["sml_clust"].tolist() == [0, 0, 0, 1, 1]


def test_the_default_radius_parts_towns_from_noise_despite_a_stray(points):
    rng = np.random.default_rng(0)
    town = np.repeat([0, 1, -1], [200, 150, 31])
    xy = np.vstack([rng.normal(0, 1, (200, 2)), rng.normal(12, 1, (150, 2))])
    xy = np.vstack([xy, rng.uniform(-20, 30, (30, 2)), [[1e6, 1e6]]])
    found = points(xy).sml.cluster("dbscan")
    assert found["sml_clust"].max() == 1
    assert (found["sml_clust"] == town).mean() > 0.95
    assert found.sml.predict(points([[0, 0], [500, 0]]))["sml_clust"].tolist() == [0, -1]


def test_default_reach_parts_two_outbreaks_in_one_place(points):
    rng = np.random.default_rng(0)
    day = np.r_[rng.normal(10, 2, 90), rng.normal(100, 2, 60)]
    found = points(rng.normal(size=(150, 2)), day=day).sml.cluster("st_dbscan", time="day")
    assert (found["sml_clust"] == (day > 50)).mean() > 0.95


def test_a_crowd_on_one_spot_is_one_point(points):
    found = points([[0, 0]] * 20_000 + [[9, 9]]).sml.cluster("dbscan", radius=1)
    assert found["sml_clust"].value_counts().to_dict() == {0: 20_000, -1: 1}


def test_a_radius_that_takes_in_everything_lists_no_pairs(field):
    assert (field(50_000).sml.cluster("dbscan", radius=1e6)["sml_clust"] == 0).all()


@pytest.mark.parametrize("p", [1, 3, np.inf])
def test_other_norms_on_many_columns_match_scikit_learn(points, p):
    x = np.random.default_rng(0).standard_t(3, (600, 4))
    frame = points(x[:, :2], **dict(zip("abcd", x.T, strict=True)))
    options = {"metric": "minkowski", "p": p, "radius": 0.9, "scale": False}
    assert_same(
        frame.sml.cluster("dbscan", list("abcd"), **options),
        DBSCAN(0.9, metric="precomputed").fit(cdist(x, x, "minkowski", p=p)),
    )


def test_no_cluster_at_all(field):
    found = field(30).sml.cluster("dbscan", radius=1)
    assert (found.sml.predict(found)["sml_clust"] == -1).all()
    assert "0 clusters" in repr(found.sml.cluster_report())
