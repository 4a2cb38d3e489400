import esda
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from geoml_accessor.autocorrelation.hotspots import gi_star
from geoml_accessor.weights.neighbours import Neighbours


@pytest.mark.parametrize(
    ("name", "column", "weights", "reference"),
    [
        ("columbus", "CRIME", "queen", "columbus_queen"),
        ("elect80", "pc_turnout", None, "elect80_knn5"),
    ],
)
def test_equals_spdep(dataset, shared, name, column, weights, reference):
    found = dataset(name).sml.hotspots(column, weights=weights, permutations=99)
    expected = pd.read_csv(shared / "reference" / f"{reference}_local.csv")
    np.testing.assert_allclose(found["sml_gi_z"], expected["Gi_star_z"], atol=1e-8)


def test_equals_spdep_on_baltimore_away_from_ties(dataset, shared):
    expected = pd.read_csv(shared / "reference" / "baltimore_knn5_local.csv")
    found = dataset("baltimore").sml.hotspots("PRICE", permutations=99)["sml_gi_z"]
    clear = expected["tie_at_kth"] == 0
    np.testing.assert_allclose(found[clear], expected["Gi_star_z"][clear])


@pytest.mark.parametrize("shift", [1, -20])
def test_sign_does_not_depend_on_the_level(g5, shift):
    found = g5.assign(v=g5["v"] + shift).sml.hotspots("v", weights="rook")
    assert found["sml_gi_z"].iloc[24] == pytest.approx(2.509, abs=5e-4)
    assert found["sml_gi_z"].iloc[0] == pytest.approx(-2.509, abs=5e-4)


def test_equals_esda_under_a_distance_band(field):
    frame = field(80)
    graph = frame.sml.weights("distance_band")
    expected = esda.G_Local(frame["y"] + 20, graph, "B", star=True, permutations=0).Zs
    found = frame.sml.hotspots("y", weights="distance_band", permutations=9)
    np.testing.assert_allclose(found["sml_gi_z"], expected, atol=1e-9)


def test_unequal_weights_give_a_standard_score(field):
    matrix = Neighbours.build(field(40), "inverse_distance").matrix
    rng, values = np.random.default_rng(0), np.arange(40.0) ** 2
    z = gi_star(rng.permuted(np.tile(values, (4000, 1)), axis=1).T, matrix)
    np.testing.assert_allclose(z.mean(axis=1), 0, atol=0.07)
    np.testing.assert_allclose(z.std(axis=1), 1, atol=0.05)
    assert not gi_star(np.full(40, 0.1), matrix).any()


def test_gaps_and_islands_are_marked_and_left_out(g5):
    extra = gpd.GeoDataFrame(
        {"v": [100, np.nan, 3]}, geometry=[shapely.box(50, 50, 51, 51), g5.geometry[0], None]
    )
    found = pd.concat([g5, extra]).sml.hotspots("v", weights="rook")
    assert found["sml_hot"].tolist()[25:] == ["isolated", "missing", "missing"]
    assert found["sml_gi_z"].iloc[24] == pytest.approx(2.509, abs=5e-4)


def test_noise_is_flagged_at_the_nominal_rate(field):
    found = field(3000).sml.hotspots("a", permutations=9999)
    assert 0.035 < (found["sml_gi_p"] < 0.05).mean() < 0.065
    assert set(found["sml_hot"]) == {"ns"}


def test_planted_spots_are_found(field):
    frame = field(800)
    east = frame.geometry.x - 500_000
    found = frame.assign(v=frame["a"] + 4 * (east > 9000) - 4 * (east < 1000)).sml.hotspots("v")
    assert (found["sml_hot"][east > 9400] == "hot").all()
    assert (found["sml_hot"][east < 600] == "cold").all()


def test_a_peak_among_low_neighbours_is_not_hot():
    values = np.r_[-np.ones(3) * 5, 60, -np.ones(3) * 5, np.sin(np.arange(200.0))]
    line = gpd.GeoDataFrame({"v": values}, geometry=shapely.points(np.arange(207), 0))
    peak = line.sml.hotspots("v", k=6).iloc[3]
    assert peak["sml_gi_z"] > 0
    assert peak["sml_gi_adj"] < 0.05
    assert peak["sml_hot"] == "ns"
