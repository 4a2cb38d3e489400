"""The ``.sml`` accessor: one file a topic."""

import geopandas as gpd
import pandas as pd

from geoml_accessor.accessor.applicability import Applying
from geoml_accessor.accessor.autocorrelation import Autocorrelation
from geoml_accessor.accessor.clustering import Clustering
from geoml_accessor.accessor.comparing import Comparing
from geoml_accessor.accessor.diagnostics import Diagnostics
from geoml_accessor.accessor.features import Features
from geoml_accessor.accessor.files import Files
from geoml_accessor.accessor.fitting import Fitting
from geoml_accessor.accessor.folds import Folds
from geoml_accessor.accessor.panels import Panels
from geoml_accessor.accessor.selecting import Selecting
from geoml_accessor.accessor.showing import Showing
from geoml_accessor.accessor.surfaces import Surfaces


@pd.api.extensions.register_dataframe_accessor("sml")
class SpatialML(
    Fitting,
    Comparing,
    Applying,
    Autocorrelation,
    Diagnostics,
    Folds,
    Features,
    Selecting,
    Surfaces,
    Clustering,
    Panels,
    Showing,
    Files,
):
    """Spatial machine learning on a GeoDataFrame, as ``gdf.sml``. No call changes the frame."""

    def __init__(self, frame: gpd.GeoDataFrame) -> None:
        if not isinstance(frame, gpd.GeoDataFrame):
            raise AttributeError(
                ".sml needs a GeoDataFrame. Make one with geopandas.GeoDataFrame(df, "
                "geometry=geopandas.points_from_xy(df.x, df.y), crs=...)."
            )
        self._frame = frame


def sml(frame: gpd.GeoDataFrame) -> SpatialML:
    """Return ``frame.sml``, in a form that editors and type checkers understand.

    Parameters
    ----------
    frame
        Any GeoDataFrame.

    Returns
    -------
    SpatialML
        The accessor.

    Examples
    --------
    >>> from geoml_accessor import sml
    >>> sml(houses).moran("median_income").n
    300
    """
    return SpatialML(frame)
