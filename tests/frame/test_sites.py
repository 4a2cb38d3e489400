import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geoml_accessor.frame.sites import EARTH_RADIUS, Sites, in_crs


def points(xy, crs=None):
    return gpd.GeoSeries(shapely.points(np.array(xy, dtype=float)), crs=crs)


def apart(sites):
    return sites.to_ground(np.linalg.norm(sites.coords[0] - sites.coords[1]))


@given(st.floats(-179, 179), st.floats(-80, 80), st.floats(-179, 179), st.floats(-80, 80))
def test_lon_lat_and_web_mercator_are_measured_on_the_sphere(x0, y0, x1, y1):
    pair = points([(x0, y0), (x1, y1)], 4326)
    expected = pyproj.Geod(a=EARTH_RADIUS, b=EARTH_RADIUS).inv(x0, y0, x1, y1)[2]
    assert apart(Sites.read(pair)) == pytest.approx(expected, abs=1)
    assert apart(Sites.read(pair.to_crs(3857))) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("crs", "distance", "unit"), [(2263, 304.8006, "m"), (32632, 1000, "m"), (None, 1000, "units")]
)
def test_distances_are_metres_when_the_crs_is_known(crs, distance, unit):
    sites = Sites.read(points([(0, 0), (600, 800)], crs))
    assert (apart(sites), sites.unit) == (pytest.approx(distance), unit)


@pytest.mark.parametrize("crs", [4326, 3857])
def test_a_shape_split_at_180_degrees_is_centred_there(crs):
    parts = shapely.MultiPolygon([shapely.box(178, -1, 180, 1), shapely.box(-180, -1, -178, 1)])
    sites = Sites.read(gpd.GeoSeries([parts], crs=4326).to_crs(crs))
    assert abs(sites.points().to_crs(4326).x[0]) == pytest.approx(180)


def test_swapped_axes_are_named():
    with pytest.raises(ValueError, match="swapped"):
        Sites.read(points([(37.8, -122.2)], 4326))
    with pytest.raises(ValueError, match="swapped"):
        in_crs(points([(37.8, -122.2)], 4326), "EPSG:3310")


@pytest.mark.parametrize(("own", "other"), [(None, "EPSG:4326"), (4326, None)])
def test_a_crs_on_one_side_only_names_set_crs(own, other):
    with pytest.raises(ValueError, match="set_crs"):
        in_crs(points([(0, 0)], own), other)


def test_every_kind_of_geometry_has_a_site_or_a_gap():
    line, square = shapely.LineString([(0, 0), (4, 0)]), shapely.box(0, 0, 2, 2)
    shapes = [
        shapely.Point(1, 2, 9),
        None,
        line,
        shapely.Polygon(),
        square,
        shapely.Point(np.nan, 0),
    ]
    gap = (np.nan, np.nan)
    coords = Sites.read(gpd.GeoSeries(shapes)).coords
    np.testing.assert_array_equal(coords, [(1, 2), gap, (2, 0), gap, (1, 1), gap])


def test_the_flat_view_keeps_distance_and_direction_from_the_centre():
    sites = Sites.read(points([(10, 50), (10, 60)], 4326))
    north = np.radians(10) * EARTH_RADIUS
    np.testing.assert_allclose(sites.planar(sites.coords[0]), [(0, 0), (0, north)], atol=1e-3)
