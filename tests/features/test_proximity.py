import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

DEGREE = 111_195.08


def layer(*shapes, crs=None):
    return gpd.GeoDataFrame(geometry=list(shapes), crs=crs)


def mixed(rng, n):
    centres = rng.uniform(0, 100, (n, 1, 2))
    points = shapely.points(centres[:, 0])
    lines = shapely.linestrings(centres + rng.normal(0, 6, (n, 4, 2)))
    discs = shapely.buffer(points, rng.uniform(4, 12, n), quad_segs=2)
    rings = shapely.difference(discs, shapely.buffer(points, 3))
    bags = shapely.geometrycollections(np.column_stack([points[::-1], lines]))
    return np.choose(rng.integers(5, size=n), [points, lines, discs, rings, bags])


@given(st.integers(0, 1000), st.integers(1, 30))
def test_equals_shapely_on_any_mix_of_shapes(seed, n):
    rng = np.random.default_rng(seed)
    own, other = mixed(rng, 25), mixed(rng, n)
    found = layer(*own).sml.distance_to(layer(*other), radius=15)
    expected = shapely.distance(own[:, None], other)
    np.testing.assert_allclose(found["sml_dist"], expected.min(axis=1), atol=1e-9)
    assert found["sml_count"].tolist() == (expected <= 15).sum(axis=1).tolist()


def test_points_in_feet_against_a_layer_in_degrees():
    own = layer(*shapely.points([1e6, 1e6 + 1000], 2e5), None, crs=2263)
    other = layer(*shapely.points([1e6 + 100, 1e6 + 200], 2e5), None, crs=2263).to_crs(4326)
    found = own.sml.distance_to(other, 100, name="shops")
    np.testing.assert_allclose(found["sml_dist_shops"], [30.48, 243.84, np.nan], rtol=1e-5)
    assert found["sml_count_shops"].fillna(-1).tolist() == [2, 0, -1]


@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_sphere_decides(crs):
    own = layer(*shapely.points([(0, 70), (179.5, 0), (21, 1), (30, -3)]), crs=4326).to_crs(crs)
    other = layer(
        shapely.Point(0, 71),
        shapely.LineString([(2, 70), (3, 70)]),
        shapely.box(-179.5, -1, -178, 1),
        shapely.box(20, 0, 40, 5),
        crs=4326,
    )
    found = own.sml.distance_to(other, radius=1.1 * DEGREE)
    np.testing.assert_allclose(found["sml_dist"] / DEGREE, [0.68401, 1, 0, 3], atol=1e-5)
    assert found["sml_count"].tolist() == [2, 1, 1, 0]


def test_a_polygon_split_at_the_antimeridian_holds_points_on_both_sides():
    island = shapely.MultiPolygon([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -179, 1)])
    own = layer(*shapely.points([179.5, -179.5, -178], 0.001), crs=4326)
    np.testing.assert_allclose(own.sml.distance_to(island)["sml_dist"], [0, 0, DEGREE], rtol=1e-6)


def test_a_repeat_without_a_radius_drops_the_old_count(g5):
    assert "sml_count" not in g5.sml.distance_to(g5, 1).sml.distance_to(g5)


def test_bad_input(g5):
    with pytest.raises(ValueError, match="set_crs"):
        g5.sml.distance_to(g5.set_crs(3857))
    with pytest.raises(ValueError, match="no geometry"):
        g5.sml.distance_to(g5[:0])
    with pytest.raises(ValueError, match="0 or more"):
        g5.sml.distance_to(g5, -1)
