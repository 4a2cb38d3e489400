"""A simulated panel of rare events that linger and spread."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely


def make_panel(side: int = 12, periods: int = 60, random_state: int = 0) -> gpd.GeoDataFrame:
    """Simulate monthly events on a square of 10 km cells.

    The risk rises with last month's events in the cell and beside it, last month's ``tension``, the
    population and the season. It is always high in the south-west, and rises in the north-east.

    Parameters
    ----------
    side
        Cells along each side.
    periods
        Months, from January 2015.
    random_state
        The seed.

    Returns
    -------
    geopandas.GeoDataFrame
        One row for each ``place`` and ``month``, with ``population``, ``tension``, ``rainfall``
        (which has no effect), the ``count`` of events, and ``event``: whether there was any.

    Examples
    --------
    >>> from geoml_accessor.datasets import make_panel
    >>> make_panel(side=4, periods=10).shape
    (160, 8)
    """
    rng, n = np.random.default_rng(random_state), side * side
    north, east = np.divmod(np.arange(n), side)

    def bump(at: float) -> np.ndarray:
        return np.exp(-((np.hypot(east / side - at, north / side - at) / 0.22) ** 4))

    size, (tension, rainfall) = rng.normal(size=n), rng.normal(size=(2, periods, n))
    count = np.zeros((periods + 1, n), dtype=np.int64)
    for t in range(periods):
        before = np.pad(count[t].reshape(side, side) > 0, 1).astype(float)
        beside = before[:-2, 1:-1] + before[2:, 1:-1] + before[1:-1, :-2] + before[1:-1, 2:]
        rate = -4.6 + 0.3 * size + 0.4 * np.sin(2 * np.pi * t / 12) + 1.2 * tension[t - 1] * (t > 0)
        rate += 0.6 * (count[t] > 0) + 0.25 * beside.ravel()
        rate += 4 * bump(0.15) + 4 * bump(0.8) * (t / periods) ** 2
        count[t + 1] = rng.poisson(np.exp(np.minimum(rate, 2)))
    x, y = 500_000 + 10_000 * east, 2_000_000 + 10_000 * north
    columns = {
        "place": np.tile(np.arange(n), periods),
        "month": pd.date_range("2015-01-01", periods=periods, freq="MS").repeat(n),
        "population": np.tile(np.exp(9 + size).round(), periods),
        "tension": tension.ravel(),
        "rainfall": rainfall.ravel(),
        "count": count[1:].ravel(),
        "event": (count[1:].ravel() > 0).astype(np.int64),
    }
    cells = np.tile(shapely.box(x, y, x + 10_000, y + 10_000), periods)
    return gpd.GeoDataFrame(columns, geometry=cells, crs="EPSG:32614")
