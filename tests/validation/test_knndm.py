import geopandas as gpd
import numpy as np
import pytest
import shapely
from sklearn.neighbors import KNeighborsRegressor

from geoml_accessor.datasets import sample_landscape, simulate_landscape
from geoml_accessor.frame.sites import Sites
from geoml_accessor.validation import KNNDM, RandomFolds
from geoml_accessor.validation.distances import domain_points


def rmse(train, test):
    model = KNeighborsRegressor(3).fit(train.get_coordinates(), train["y"])
    return np.sqrt(np.mean((model.predict(test.get_coordinates()) - test["y"]) ** 2))


def test_estimates_the_map_error_of_a_clustered_sample_better_than_random_folds():
    misses = []
    for seed in range(4):
        land = simulate_landscape(80, 20, random_state=seed)
        sample = sample_landscape(land, 200, n_clusters=16, radius=3, random_state=seed)
        estimates = [
            np.sqrt(
                np.mean([rmse(sample.iloc[a], sample.iloc[b]) ** 2 for a, b in cv.split(sample)])
            )
            for cv in (KNNDM(domain=land), RandomFolds())
        ]
        misses.append(np.abs(np.array(estimates) / rmse(sample, land) - 1))
    matched, random = np.mean(misses, axis=0)
    assert matched < random


@pytest.mark.parametrize("n", [200, 2500])
def test_distances_match_the_domain(n):
    land = simulate_landscape(150, 5)
    sample = sample_landscape(land, n, n_clusters=20, radius=9)
    table = sample.sml.fold_distances(shapely.box(0, 0, 150, 150), ["both", "knndm"]).table
    assert table.loc["knndm", "mismatch"] < 0.6 * table.loc[["random", "spatial"], "mismatch"].min()


def test_an_even_sample_gets_random_folds(field):
    domain, same = field(500, seed=99).to_crs(4326), 0
    for frame in (field(200, seed) for seed in range(8)):
        found = frame.sml.folds("knndm", domain=domain)["sml_fold"]
        same += found.equals(frame.sml.folds("random")["sml_fold"])
    assert same >= 6  # The test for clustering errs one time in twenty.


def test_no_fold_passes_its_share(houses):
    assert houses.sml.folds("knndm", max_share=0.3)["sml_fold"].value_counts().max() <= 90


def test_fold_distances_by_hand():
    frame = gpd.GeoDataFrame({"f": [0, 0, 1, 1]}, geometry=shapely.points([0, 1, 4, 9], 0))
    found = frame.sml.fold_distances(gpd.GeoSeries(shapely.points([11], 0)), "f")
    assert found.distances["f"].tolist() == [4, 3, 3, 8]
    assert found.table.loc["f", "mismatch"] == pytest.approx(2.5)


def test_an_area_is_filled_evenly(g5):
    ring = shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 3, 3))
    area = gpd.GeoSeries([ring, shapely.box(10, 0, 12, 2)])
    x, y = domain_points(area, Sites.read(g5), 0).T
    assert shapely.intersects_xy(area.union_all(), x, y).all()
    assert (x > 5).mean() == pytest.approx(0.25, abs=0.03)
