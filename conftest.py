"""Fixtures for the tests and for the examples in docstrings."""

import os
from functools import cache
from pathlib import Path

# The tests run one process a core, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import settings

from geoml_accessor.datasets import load_california

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parent.parent / "shared" / "data"


@pytest.fixture(scope="session")
def unavailable():
    """Call with a reason when a test lacks what it needs: a skip, but in CI a failure."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(unavailable):
    """The folder of real data sets and R reference values."""
    if not SHARED.is_dir():
        unavailable("needs the reference data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def dataset(shared):
    """Call with a name to read that real data set."""
    return lambda name: gpd.read_parquet(shared / f"{name}.parquet")


@cache
def _houses():
    return load_california().sample(300, random_state=0).reset_index(drop=True)


@pytest.fixture
def houses():
    """300 California block groups."""
    return _houses().copy()


@pytest.fixture
def g5():
    """A 5 x 5 grid of unit squares with values 0 to 24. With rook weights, Moran's I is 0.84."""
    y, x = np.divmod(np.arange(25), 5)
    return gpd.GeoDataFrame({"v": np.arange(25.0)}, geometry=shapely.box(x, y, x + 1, y + 1))


@pytest.fixture(scope="session")
def field():
    """Call for points in metres whose ``y`` is 2a - b, a smooth surface and a little noise."""

    def make(n=200, seed=0):
        rng = np.random.default_rng(seed)
        east, north = rng.uniform(0, 10_000, (2, n))
        a, b = rng.normal(size=(2, n))
        y = 2 * a - b + 2 * np.sin(east / 1500) * np.cos(north / 1500) + rng.normal(0, 0.3, n)
        points = gpd.points_from_xy(east + 500_000, north + 5_000_000, crs="EPSG:32632")
        return gpd.GeoDataFrame({"a": a, "b": b, "y": y}, geometry=points)

    return make


@pytest.fixture(autouse=True)
def _names_in_examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        doctest_namespace.update(houses=_houses().copy(), folder=folder)
