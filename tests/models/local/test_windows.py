import geopandas as gpd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from geoml_accessor.frame.sites import Sites
from geoml_accessor.models.local.bandwidth import search, search_for_term
from geoml_accessor.models.local.tiles import invert, tile_order
from geoml_accessor.models.local.windows import Windows

KERNELS = {
    "bisquare": lambda z: np.maximum(1 - z**2, 0) ** 2,
    "gaussian": lambda z: np.exp(-(z**2) / 2),
    "exponential": lambda z: np.exp(-z),
}


@given(st.integers(0, 999), st.integers(2, 700), st.floats(0, 1), st.booleans())
def test_reach_is_the_kth_distance(seed, n, share, lattice):
    rng = np.random.default_rng(seed)
    points = (
        rng.integers(6, size=(n + 99, 2)) * 1.0 if lattice else rng.normal(size=(n + 99, 2)) ** 3
    )
    sites, queries = (each[tile_order(each)] for each in (points[:n], points[n:]))
    k = 1 + int(share**3 * (n - 1))
    found = Windows(Sites(sites), "bisquare", False, 2).reach(queries, k)
    assert found == pytest.approx(np.sort(cdist(queries, sites))[:, k - 1], rel=2e-7, abs=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("crs", "span"), [(None, 80), (4326, 80), (4326, 0.5)])
def test_sums_equal_a_dense_product(kernel, crs, span):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-span, span, (2, 300))
    sites = Sites.read(gpd.GeoSeries.from_xy(2 * x, y, crs=crs))
    sites, columns = sites[tile_order(sites.coords)], rng.normal(size=(300, 70))
    windows, distances = Windows(sites, kernel, False, 2), cdist(sites.coords, sites.coords)
    for k in (5, 200):
        radii = windows.radii(sites.coords, k)
        expected = KERNELS[kernel](sites.to_ground(distances) / radii[:, None]) @ columns
        assert windows.totals(sites.coords, radii, columns) == pytest.approx(expected, abs=1e-6)


def test_invert_leaves_out_a_dependent_column():
    x = np.random.default_rng(0).normal(size=(20, 4))
    x[:, 2] = x[:, 0] - x[:, 1]
    matrices, kept = (x.T @ x)[None].copy(), [0, 1, 3]
    invert(matrices)
    assert matrices[0][np.ix_(kept, kept)] == pytest.approx(np.linalg.inv(x.T[kept] @ x[:, kept]))
    assert not matrices[0, 2].any()
    assert not matrices[0, :, 2].any()


@given(st.integers(10, 400))
def test_search_finds_the_floor_of_a_valley(best):
    assert abs(search(lambda k: np.log(k / best) ** 2, 10, 400, True) - best) <= 1
    assert search(lambda h: np.log(h / best) ** 2, 10, 400, False) == pytest.approx(best, rel=2e-3)


def test_a_term_is_not_trapped_in_a_shallow_wide_valley():
    def score(k):
        return min(abs(k - 900) / 100, abs(k - 25) - 50)

    assert search_for_term(score, 10, 1000, True) == 25
