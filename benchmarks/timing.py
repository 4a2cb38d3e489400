"""Timing and data that the benchmarks share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

SHARED = Path(__file__).parents[2] / "shared" / "data"


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the shortest of ``repeats`` wall times in seconds, and the last result."""
    best = np.inf
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - started)
    return best, result


def dataset(name: str) -> gpd.GeoDataFrame:
    """Read a real data set from the folder beside the checkout."""
    return gpd.read_parquet(SHARED / f"{name}.parquet")


def made_points(n: int, seed: int = 0) -> gpd.GeoDataFrame:
    """Return points in metres with features ``a`` to ``d`` and a spatially varying target ``y``."""
    rng = np.random.default_rng(seed)
    east, north = rng.uniform(0, 100_000, (2, n))
    a, b, c, d = rng.normal(size=(4, n))
    surface = np.sin(east / 9_000) * np.cos(north / 7_000)
    y = 2 * surface + (1 + east / 100_000) * a + np.abs(b) + 0.5 * c + rng.normal(0, 0.5, n)
    points = gpd.points_from_xy(east + 450_000, north + 5_000_000, crs="EPSG:32632")
    return gpd.GeoDataFrame({"a": a, "b": b, "c": c, "d": d, "y": y}, geometry=points)
