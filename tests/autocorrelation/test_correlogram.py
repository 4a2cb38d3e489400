import esda
import numpy as np
import pytest
from libpysal.graph import Graph
from scipy import sparse
from scipy.spatial.distance import pdist, squareform


def test_by_k_equals_moran(houses):
    table = houses.sml.correlogram("median_income", k=4).table
    assert table["k"].tolist() == [1, 2, 3, 4]
    for row in table.itertuples():
        moran = houses.sml.moran("median_income", row.k, permutations=0)
        assert (row.I, row.z, row.median_distance) == pytest.approx(
            (moran.I, moran.z, moran.median_distance)
        )


def test_rings_equal_esda(g5):
    table = g5.sml.correlogram("v", bins=[0, 0.5, 1, 2]).table
    assert table["upper"].tolist() == [1, 2]
    assert table["I"][0] == pytest.approx(0.84)
    distance = squareform(pdist(g5.centroid.get_coordinates()))
    ring = Graph.from_sparse(sparse.csr_array(((distance > 1) & (distance <= 2)) * 1.0))
    expected = esda.Moran(g5["v"], ring, permutations=0)
    assert [table["I"][1], table["z"][1]] == pytest.approx([expected.I, expected.z_rand])


def test_sampled_rings_are_close_to_whole_ones(field):
    frame = field(1200)
    whole = frame.sml.correlogram("y", "distance").table
    sampled = frame.sml.correlogram("y", "distance", max_pairs=80_000).table
    assert sampled["sampled"].any()
    np.testing.assert_allclose(sampled["I"], whole["I"], atol=0.03)


def test_default_scales_fit_a_small_frame(g5):
    assert g5[:8].sml.correlogram("v").table["k"].tolist() == [1, 2, 3]


def test_mixed_scales_are_refused(g5):
    with pytest.raises(ValueError, match="by k or by distance"):
        g5.sml.correlogram("v", k=3, cutoff=2)
