import geopandas as gpd
import numpy as np
import pytest


@pytest.fixture(scope="session")
def points():
    """Call with coordinates, and any columns, for a frame of points."""

    def make(xy, crs=None, **columns):
        geometry = gpd.points_from_xy(*np.asarray(xy, dtype=float).T, crs=crs)
        return gpd.GeoDataFrame(columns, geometry=geometry)

    return make


@pytest.fixture
def towns(points):
    """Three towns of 50, 40 and 30 points in metres, which differ in ``a``, ``b`` and ``kind``."""
    rng = np.random.default_rng(0)
    town = np.repeat([0, 1, 2], [50, 40, 30])
    corner = np.array([[0, 0], [1, 0], [0.5, 0.9]])[town]
    a, b = (10 * corner + rng.normal(0, 0.5, (120, 2))).T
    return points(
        5_000 * corner + rng.normal(0, 200, (120, 2)) + [500_000, 5_000_000],
        "EPSG:32632",
        town=town,
        a=a,
        b=1_000 * b,
        kind=np.array(["farm", "port", "mine"])[town],
        day=np.datetime64("2024-01-01") + rng.integers(0, 4, 120),
    )


@pytest.fixture
def guerry(dataset):
    """The 85 departments, and the six columns of the reference values from R."""
    return dataset("guerry"), ["Crm_prs", "Crm_prp", "Litercy", "Donatns", "Infants", "Suicids"]
