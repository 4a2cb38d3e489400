"""The one call that hands fields to GDAL."""

import warnings
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio


def write_fields(fields: gpd.GeoDataFrame, draft: Path, driver: str, **options: Any) -> None:
    """Write through Arrow, which keeps dates and the gaps in integers and booleans."""
    geometry = fields.geometry
    # Left to guess from a first row with no geometry, a shapefile turns polygons into lines.
    if len(kinds := geometry_kinds(geometry)) == 1 and driver != "GeoJSON":
        multi = bool(geometry.geom_type.isin([f"Multi{kinds[0]}"]).any())
        options["geometry_type"] = "Multi" * multi + kinds[0] + " Z" * bool(geometry.has_z.any())
        options["promote_to_multi"] = multi
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.write_dataframe(fields, draft, driver=driver, use_arrow=True, **options)


def geometry_kinds(geometry: gpd.GeoSeries) -> list[str]:
    """Return the geometry types that occur, counting single and multi-part ones as the same."""
    types = geometry.geom_type.dropna().unique()
    return sorted(
        {name.removeprefix("Multi").replace("LinearRing", "LineString") for name in types}
    )
