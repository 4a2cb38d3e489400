"""Writing a shapefile, or refusing where it would damage the data."""

import warnings
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoml_accessor.frame.names import listing
from geoml_accessor.runtime.atomic import replacing
from geoml_accessor.storage.fields import Renamed, as_fields
from geoml_accessor.storage.gdal import geometry_kinds, write_fields

_NAME_BYTES = 10
_TEXT_BYTES = 254
# The spatial and attribute indexes of an old file would point to the wrong rows.
_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".qpj", ".qix", ".sbn", ".sbx", ".idm", ".ind")
_REMEDY = "Write a GeoPackage (.gpkg) instead."


def write_shapefile(frame: gpd.GeoDataFrame, path: Path, index: bool | None) -> Renamed:
    """Write the files of a shapefile together."""
    fields, renamed = as_fields(frame, index, _NAME_BYTES)
    _check_geometry(fields.geometry)
    for name, cells in fields.drop(columns="geometry").items():
        fields[name] = _as_dbase(cells, renamed.get(name, name))
    with replacing(path, _COMPANIONS) as draft:
        write_fields(
            fields,
            draft,
            driver="ESRI Shapefile",
            encoding="UTF-8",
            layer_options={"2GB_LIMIT": "YES"},
        )
    return renamed


def _check_geometry(geometry: gpd.GeoSeries) -> None:
    kinds = geometry_kinds(geometry)
    if len(kinds) > 1 or "GeometryCollection" in kinds:
        raise ValueError(
            "A shapefile holds either points, lines or polygons, and this frame has "
            f"{listing(kinds)}. {_REMEDY}"
        )


def _as_dbase(cells: pd.Series, name: str) -> pd.Series:
    """Check a field against dBASE's fixed widths: 24 characters a number, 15 of them decimals."""
    values = pa.array(cells, from_pandas=True)
    kind, fault = values.type, None
    if pa.types.is_timestamp(kind):
        if kind.tz is None and cells.dt.normalize().equals(cells):
            return cells.dt.date
        return cells.map(pd.Timestamp.isoformat, na_action="ignore").astype("string")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        sizes = cells.astype(float).abs()
        if sizes.max() >= (1e17 if pa.types.is_integer(kind) else 1e22):
            fault = f"a number as large as {sizes.max():.3g}"
        elif not name.startswith("sml_") and 0 < sizes.max() < 1e-9:
            fault = f"numbers no larger than {sizes.max():.3g}"
        elif not name.startswith("sml_") and sizes.between(0, 5e-16, "neither").any():
            message = f"A shapefile keeps 15 decimals, so the smallest values of {name!r} become 0."
            warnings.warn(f"{message} {_REMEDY}", stacklevel=5)
    elif not pa.types.is_boolean(kind) and not pa.types.is_date(kind):
        # Bytes are written in hexadecimal.
        longest = (pc.max(pc.binary_length(values)).as_py() or 0) * (1 + pa.types.is_binary(kind))
        if longest > _TEXT_BYTES:
            fault = f"text of {longest:,} bytes (the limit is {_TEXT_BYTES})"
    if fault:
        raise ValueError(f"{name!r} holds {fault}, which a shapefile would damage. {_REMEDY}")
    return cells
