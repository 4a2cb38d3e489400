"""Cluster local regression coefficients into submarkets, and see how stable they are over time.

    python examples/submarkets.py [--map FILE]

The sales are made up, so that the truth is known: floor area is dearest in the west and a garden
in the north-east. Nothing changes in the second year. In the third, the west's prices move east.
"""

import argparse
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd

import geoml_accessor  # noqa: F401

FEATURES = ["area", "garden"]
WEST_ENDS = {2021: 3_500, 2022: 3_500, 2023: 6_500}


def sales(year: int, n: int = 800) -> gpd.GeoDataFrame:
    """Return one year's sales, each year at other addresses."""
    rng = np.random.default_rng(year)
    east, north = rng.uniform(0, 10_000, (2, n))
    area, garden = rng.uniform(50, 200, n), rng.uniform(0, 600, n)
    market = np.where(east < WEST_ENDS[year], 0, np.where(north > 5_000, 1, 2))
    price = area * np.choose(market, [4_000, 2_500, 2_500])
    price += garden * np.choose(market, [100, 500, 100]) + rng.normal(0, 20_000, n)
    points = gpd.points_from_xy(east + 500_000, north + 5_000_000, crs="EPSG:32632")
    return gpd.GeoDataFrame({"price": price, "area": area, "garden": garden}, geometry=points)


def submarkets(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Return the sales in three contiguous regions with like coefficients."""
    fitted = frame.sml.fit("gwr", "price", FEATURES, cv=None)
    return fitted.sml.cluster("redcap", [f"sml_b_{name}" for name in FEATURES], 3, min_size=50)


def stability(years: dict[int, gpd.GeoDataFrame]) -> pd.DataFrame:
    """Return the Rand and Jaccard indices between each year and the next."""
    pairs = {f"{a} to {b}": years[a].sml.cluster_agreement(years[b]) for a, b in pairwise(years)}
    return pd.DataFrame(pairs).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--map", help="save the last year's submarkets to this HTML file")
    page = parser.parse_args().map
    by_year = {year: submarkets(sales(year)) for year in WEST_ENDS}
    print(by_year[2021].sml.cluster_report(), stability(by_year).round(2), sep="\n\n")
    if page:
        by_year[2023].sml.map("sml_clust").save(page)
