import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from geoml_accessor.weights.nearest import NeighbourSearch


def neighbours(frame, *args, **kwargs):
    return {
        row: sorted(found) for row, found in frame.sml.weights(*args, **kwargs).neighbors.items()
    }


@given(st.integers(0, 1000), st.integers(1, 12), st.sampled_from([1, 2, 5, 1000]))
def test_the_search_agrees_with_brute_force_whatever_the_ties(seed, k, spots):
    coords = np.random.default_rng(seed).integers(spots, size=(50, 2)) * 1.0
    search, new = NeighbourSearch(coords[:40]), coords[40:] + 0.5
    among = cdist(coords[:40], coords[:40]) + np.diag([np.inf] * 40)
    for full, (distances, found) in (
        (among, search.among_rows(k)),
        (among[5:9], search.among_rows(k, np.arange(5, 9))),
        (cdist(new, coords[:40]), search.nearest_to(new, k)),
    ):
        np.testing.assert_allclose(distances, np.sort(full)[:, :k])
        np.testing.assert_allclose(np.take_along_axis(full, found, axis=1), distances)
        assert all(len(set(row)) == k for row in found)


def test_in_a_crowd_each_row_is_chosen_equally_often_and_not_by_position():
    found = NeighbourSearch(np.zeros((10_000, 2))).among_rows(5)[1]
    assert set(np.bincount(found.ravel())) == {5}
    assert abs(np.corrcoef(np.arange(10_000), found[:, 0])[0, 1]) < 0.05


def test_a_lattice_favours_no_direction():
    coords = np.indices((60, 60)).reshape(2, -1).T * 0.1
    inner = ((coords > 0) & (coords < 5.85)).all(axis=1)
    steps = np.round((coords[NeighbourSearch(coords).among_rows(5)[1][:, 4]] - coords) * 10)
    corners, counts = np.unique(steps[inner], axis=0, return_counts=True)
    assert (np.abs(corners) == 1).all()
    np.testing.assert_allclose(counts / inner.sum(), 0.25, atol=0.03)


@pytest.mark.parametrize(
    "lon_lat", [[(0, 70), (2, 70), (0, 71)], [(179.9, 0), (-179.9, 0), (178, 0)]]
)
def test_nearest_is_along_the_ground(lon_lat):
    frame = gpd.GeoDataFrame(geometry=shapely.points(lon_lat), crs=4326)
    assert neighbours(frame, k=1)[0] == [1]


def test_boxes_that_share_an_edge_but_no_vertex_are_neighbours():
    boxes = [shapely.box(0, 0, 1, 3), shapely.box(1, 1, 2, 2), shapely.box(1, 3, 2, 4), None]
    frame = gpd.GeoDataFrame(geometry=boxes)
    assert neighbours(frame, "rook") == {0: [1], 1: [0], 2: [], 3: []}
    assert neighbours(frame, "queen") == {0: [1, 2], 1: [0], 2: [0], 3: []}


@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("columbus", "columbus_queen", {"kind": "queen"}),
        ("baltimore", "baltimore_knn5", {"k": 5}),
        ("elect80", "elect80_knn5", {"k": 5}),
    ],
)
def test_neighbours_equal_spdep(dataset, shared, name, reference, options):
    rows = pd.read_csv(shared / "reference" / f"{reference}_local.csv")
    rows = rows[rows["tie_at_kth"] == 0] if "tie_at_kth" in rows else rows
    ours = neighbours(dataset(name), **options)
    assert [ours[row] for row in rows["row"]] == [
        sorted(map(int, n.split())) for n in rows.neighbours
    ]


def test_the_graph_is_in_frame_order(g5):
    frame = g5.set_axis([f"cell {i}" for i in range(25)]).sample(frac=1, random_state=0)
    graph = frame.sml.weights("rook")
    assert list(graph.unique_ids) == list(frame.index)
    np.testing.assert_allclose(graph.lag(frame["v"]), frame.sml.lag("v", weights="rook").sml_lag_v)


def test_the_lag_skips_gaps(g5):
    g5.loc[1, "v"] = np.nan
    assert list(g5.sml.lag("v", weights="rook")["sml_lag_v"][:3]) == [5, 8 / 3, 5]


@pytest.mark.parametrize(("k", "message"), [(24, "constant"), (0, "at least 1"), (2.5, "whole")])
def test_a_k_that_makes_no_sense_is_refused(g5, k, message):
    with pytest.raises(ValueError, match=message):
        g5.sml.moran("v", k=k)


def test_points_have_no_contiguity(houses):
    with pytest.raises(ValueError, match="nearest neighbours"):
        houses.sml.weights("queen")
