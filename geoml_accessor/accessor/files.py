"""Writing GIS layers."""

import os

import geopandas as gpd

from geoml_accessor.accessor.topic import Topic


class Files(Topic):
    """Writing GIS layers."""

    def to_file(
        self, path: str | os.PathLike[str], *, layer: str | None = None, index: bool | None = None
    ) -> gpd.GeoDataFrame:
        """Write the frame as a GIS layer, all or nothing: a failed write leaves the old file whole.

        A GeoPackage keeps its other layers, stores the run's summary as layer metadata, and opens
        in QGIS in the LISA colours. A column that has to be renamed is named in a warning.

        Parameters
        ----------
        path
            Its suffix sets the format: ``.gpkg``, ``.shp``, ``.parquet`` or ``.geojson``.
        layer
            The name of the layer in a GeoPackage. By default, that of the file.
        index
            Whether to write the index. By default it is written unless it is 0, 1, 2, ...

        Returns
        -------
        geopandas.GeoDataFrame
            The frame, so that a chain can go on.

        Examples
        --------
        >>> import geopandas
        >>> written = houses.sml.to_file(folder / "houses.gpkg")
        >>> len(geopandas.read_file(folder / "houses.gpkg"))
        300
        """
        from geoml_accessor.storage.layers import write_layer

        write_layer(self._frame, path, layer, index)
        return self._frame.copy()
