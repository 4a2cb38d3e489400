"""The number of permutations must not decide whether a correction can find anything."""

from math import comb

import geopandas as gpd
import numpy as np
import pytest

import geoml_accessor  # noqa: F401


def noise(n, seed=0):
    rng = np.random.default_rng(seed)
    points = gpd.points_from_xy(*rng.uniform(0, 1e4, (2, n)))
    return gpd.GeoDataFrame({"v": rng.normal(size=n)}, geometry=points)


@pytest.mark.parametrize("correction", ["fdr", "bonferroni"])
@pytest.mark.parametrize("weights", ["knn", "inverse_distance"])
def test_a_small_hot_spot_is_found_among_many_rows(weights, correction):
    rows = noise(30_000)
    spot = rows.index[:6]
    rows.loc[spot, "geometry"] = gpd.points_from_xy(np.cos(spot * 1.05), np.sin(spot * 1.05))
    rows.loc[spot, "v"] += 6
    options = {"weights": weights, "correction": correction}
    assert (rows.sml.lisa("v", **options)["sml_lisa"][spot] == "HH").all()
    assert (rows.sml.hotspots("v", **options)["sml_hot"][spot] == "hot").all()


def test_further_draws_approach_the_exact_p_value_and_are_seeded():
    rows = gpd.GeoDataFrame(
        {"v": np.zeros(400)}, geometry=gpd.points_from_xy(range(400), [0] * 400)
    )
    rows.loc[[100, 102], "v"] = rows.loc[np.arange(200, 380, 10), "v"] = 1
    exact = 2 * comb(20, 2) / comb(399, 2)  # Both of row 101's neighbours are among the 20 ones.
    found = [
        rows.sml.lisa("v", k=2, permutations=19, random_state=seed)["sml_lisa_p"][101]
        for seed in (*range(30), 0)
    ]
    assert found[0] == found[-1]
    assert exact / 1.5 < np.median(found) < exact * 2  # 19 draws alone give 0.1, or 20 times more.


def test_noise_seldom_has_a_discovery():
    tested = (noise(300, seed).sml.hotspots("v", permutations=99) for seed in range(200))
    assert sum((each["sml_gi_adj"] <= 0.05).any() for each in tested) <= 15


def test_with_no_correction_there_are_no_further_draws():
    rows = noise(500).assign(v=lambda frame: frame.geometry.x)
    assert rows.sml.lisa("v", correction=None, permutations=19)["sml_lisa_p"].min() >= 0.1
