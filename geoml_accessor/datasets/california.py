"""The California housing data."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

_IN_WHEEL = Path(__file__).with_name("california.csv.xz")
_IN_CHECKOUT = Path(__file__).parents[2] / "data" / _IN_WHEEL.name


def load_california() -> gpd.GeoDataFrame:
    """Load the 20,640 California block groups of the 1990 census (Pace and Barry 1997).

    Returns
    -------
    geopandas.GeoDataFrame
        Points in EPSG:4326. ``median_house_value`` is in dollars, capped at 500,001, and
        ``median_income`` in tens of thousands of dollars.

    Examples
    --------
    >>> from geoml_accessor.datasets import load_california
    >>> load_california().shape
    (20640, 8)
    """
    rows = pd.read_csv(_IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT)
    points = gpd.points_from_xy(rows.pop("longitude"), rows.pop("latitude"), crs="EPSG:4326")
    return gpd.GeoDataFrame(rows, geometry=points)
