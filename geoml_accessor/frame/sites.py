"""From geometry to one site a row, in a space where straight-line distance ranks correctly."""

from dataclasses import dataclass
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pyproj
import shapely

EARTH_RADIUS = 6_371_008.8

# Projections whose scale varies too much for their units to be read as metres on the ground.
_STRETCHED = ("Mercator", "Popular Visualisation", "Equidistant Cylindrical")


@dataclass(frozen=True, eq=False)
class Sites:
    """The location of each row: its point, or the centroid of its line or polygon.

    Attributes
    ----------
    coords
        ``(n, 2)`` on a plane, or ``(n, 3)`` Earth-centred on the sphere. In metres where the CRS
        is known, and NaN where the geometry is missing or empty.
    crs
        The frame's CRS as WKT.
    """

    coords: np.ndarray
    crs: str | None = None

    @classmethod
    def read(cls, frame: gpd.GeoDataFrame | gpd.GeoSeries) -> Self:
        """Return the sites of a frame's active geometry."""
        geometry = active_geometry(frame)
        crs = geometry.crs
        if crs is None:
            return cls(_centres(geometry.to_numpy()))
        if not _on_sphere(crs):
            metres = crs.axis_info[0].unit_conversion_factor
            return cls(_centres(geometry.to_numpy()) * metres, crs.to_wkt())
        return cls(_sphere_coords(_centres_in_degrees(geometry)), crs.to_wkt())

    def __len__(self) -> int:
        return len(self.coords)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.coords[rows], self.crs)

    @property
    def spherical(self) -> bool:
        return self.coords.shape[1] == 3

    @property
    def located(self) -> np.ndarray:
        """Whether each row has a location."""
        return ~np.isnan(self.coords[:, 0])

    @property
    def unit(self) -> str:
        return "units" if self.crs is None else "m"

    def to_ground(self, straight: Any) -> Any:
        """Turn straight-line distances between ``coords`` into distances along the ground."""
        if not self.spherical:
            return straight
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(straight / (2 * EARTH_RADIUS), 1))

    def to_straight(self, ground: Any) -> Any:
        """Turn distances along the ground into straight-line distances between ``coords``."""
        if not self.spherical:
            return ground
        return 2 * EARTH_RADIUS * np.sin(np.minimum(ground / (2 * EARTH_RADIUS), np.pi / 2))

    def centre(self) -> np.ndarray:
        """Return the mean of the located ``coords``."""
        return self.coords[self.located].mean(axis=0)

    def planar(self, centre: np.ndarray | None = None) -> np.ndarray:
        """Return ``(n, 2)`` offsets east and north of ``centre``, for methods that need two axes.

        The sphere is flattened by the azimuthal equidistant projection. A model keeps the centre
        of its training rows and passes it for new ones.
        """
        centre = self.centre() if centre is None else centre
        if not self.spherical:
            return self.coords - centre
        lon, lat = np.radians(_degrees(centre[None])[0])
        east = np.array([-np.sin(lon), np.cos(lon), 0])
        north = np.array([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)])
        x, y, up = (
            (self.coords * axis).sum(axis=1) for axis in (east, north, np.cross(east, north))
        )
        stretch = 1 / np.sinc(np.arctan2(np.hypot(x, y), up) / np.pi)
        return np.column_stack([x * stretch, y * stretch])

    def points(self) -> gpd.GeoSeries:
        """Return the sites as points in the frame's CRS."""
        if self.crs is None:
            xy, crs = self.coords, None
        elif self.spherical:
            crs = pyproj.CRS(pyproj.CRS(self.crs).geodetic_crs)
            xy = _degrees(self.coords) / np.degrees(crs.axis_info[0].unit_conversion_factor)
        else:
            crs = pyproj.CRS(self.crs)
            xy = self.coords / crs.axis_info[0].unit_conversion_factor
        points = gpd.GeoSeries(np.where(self.located, shapely.points(xy), np.array(None)), crs=crs)
        return in_crs(points, self.crs)


def active_geometry(frame: gpd.GeoDataFrame | gpd.GeoSeries) -> gpd.GeoSeries:
    """Return the frame's geometry, or say how to give it one."""
    geometry = getattr(frame, "geometry", None)
    if not isinstance(geometry, gpd.GeoSeries):
        raise TypeError(
            "These rows have no active geometry. Pass a GeoDataFrame, or choose its geometry "
            "column with set_geometry(...)."
        )
    return geometry


def in_crs(frame: gpd.GeoDataFrame | gpd.GeoSeries, crs: Any) -> gpd.GeoSeries:
    """Return the frame's geometry in the CRS of the rows that it is to be compared with."""
    geometry = active_geometry(frame)
    if (geometry.crs is None) != (crs is None):
        raise ValueError(
            "One set of rows has a CRS and the other has none, so their locations cannot be "
            "compared. Declare the missing one with set_crs(...)."
        )
    if crs is None:
        return geometry
    same = geometry.crs == crs
    if geometry.crs.is_geographic:  # Swapped axes would reproject to infinity, or match nothing.
        _centres_in_degrees(geometry.iloc[:100] if same else geometry)
    return geometry if same else geometry.to_crs(crs)


def _on_sphere(crs: pyproj.CRS) -> bool:
    flat = crs.to_2d()
    operation = pyproj.CRS(flat.source_crs if flat.is_bound else flat).coordinate_operation
    return crs.is_geographic or (
        operation is not None and operation.method_name.startswith(_STRETCHED)
    )


def _centres(shapes: np.ndarray) -> np.ndarray:
    kinds = shapely.get_type_id(shapes)
    points = shapes if (kinds <= 0).all() else shapely.centroid(shapes)
    centres = shapely.get_coordinates(points)
    if len(centres) < len(points):
        found, rows = shapely.get_coordinates(points, return_index=True)
        centres = np.full((len(points), 2), np.nan)
        centres[rows] = found
    if not np.isfinite(centres).all():
        centres[~np.isfinite(centres).all(axis=1)] = np.nan
    return centres


def _centres_in_degrees(geometry: gpd.GeoSeries) -> np.ndarray:
    if not geometry.crs.is_geographic:
        geometry = geometry.to_crs(geometry.crs.geodetic_crs)
    degrees = np.degrees(geometry.crs.axis_info[0].unit_conversion_factor).round(12)
    shapes = geometry.to_numpy()
    if (shapely.get_type_id(shapes) > 0).any():
        shapes = join_across_antimeridian(shapes)
    centres = _centres(shapes) * degrees
    off_earth = (np.abs(centres[:, 1]) > 90 + 1e-9) | (np.abs(centres[:, 0]) > 360 + 1e-9)
    if off_earth.any():
        x, y = centres[off_earth][0]
        raise ValueError(
            f"The CRS is in degrees, but ({x:g}, {y:g}) is no longitude and latitude. The axes "
            "may be swapped (x must be the longitude), or the coordinates are projected: then "
            "declare their CRS with set_crs(..., allow_override=True)."
        )
    return centres


def join_across_antimeridian(shapes: np.ndarray) -> np.ndarray:
    """Move the western part of each lon/lat shape that is split at 180 degrees next to the rest."""
    bounds = shapely.bounds(shapes)
    wide = np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180)
    moved = shapely.transform(shapes[wide], lambda xy: xy + [360, 0] * (xy[:, :1] < 0))
    moved_bounds = shapely.bounds(moved)
    # A cap around a pole has no narrow form, and collapses when its corners are moved.
    width = moved_bounds[:, 2] - moved_bounds[:, 0]
    narrower = (width > 0) & (width < 180)
    joined = shapes.copy()
    joined[wide[narrower]] = moved[narrower]
    return joined


def _sphere_coords(degrees: np.ndarray) -> np.ndarray:
    lon, lat = np.radians(degrees[:, 0]), np.radians(degrees[:, 1])
    ring = EARTH_RADIUS * np.cos(lat)
    return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), EARTH_RADIUS * np.sin(lat)])


def _degrees(coords: np.ndarray) -> np.ndarray:
    x, y, z = coords.T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))
