import geopandas as gpd
import numpy as np
import pytest
import shapely


def kriged(frame):
    return frame.sml.fit("kriging", "y", [], cv=None, nugget=1, partial_sill=1, range=2000)


@pytest.mark.parametrize("crs", [32632, 4326, 3857, "+proj=utm +zone=32 +units=us-ft"])
def test_cells_are_in_metres_and_fill_the_hull(field, crs):
    frame = field(60)
    fitted = kriged(frame.to_crs(crs))
    grid = fitted.sml.predict_grid(500)
    assert grid.crs == fitted.crs
    np.testing.assert_allclose(grid.to_crs(32632).area, 500**2, rtol=0.01)
    assert len(grid) * 500**2 == pytest.approx(frame.union_all().convex_hull.area, rel=0.04)
    np.testing.assert_allclose(grid["sml_pred"], fitted.sml.model.predict(grid))
    assert (grid["sml_var"] > 0).all()


def test_default_size_and_a_given_area(field):
    fitted = kriged(field(60))
    assert len(fitted.sml.predict_grid(cells="points")) == pytest.approx(10_000, rel=0.1)
    square = shapely.box(500_000, 5_000_000, 503_000, 5_002_000)
    grid = fitted.sml.predict_grid(1000, area=square)
    assert grid.union_all().equals(square)
    assert grid[["sml_row", "sml_col"]].to_numpy().tolist()[:2] == [[0, 0], [0, 1]]
    elsewhere = gpd.GeoSeries([square], crs=32632).to_crs(4326)
    assert len(fitted.sml.predict_grid(700, area=elsewhere)) == 15


def test_polygons_give_their_area_and_features(g5):
    frame = g5.assign(y=np.sin(g5["v"])).drop(index=12)
    fitted = frame.sml.fit("gwr", "y", cv=None)
    assert fitted.sml.predict_grid(0.5)["v"].value_counts().to_dict() == dict.fromkeys(
        frame["v"], 4
    )
    zones = gpd.GeoDataFrame({"v": [1, 2]}, geometry=shapely.box([0, 4], 0, [4, 5], 5))
    grid = fitted.sml.predict_grid(1, features_from=zones)
    assert (grid["v"] == np.where(grid["sml_col"] < 4, 1, 2)).all()
    with pytest.raises(ValueError, match="lack columns"):
        fitted.sml.predict_grid(1, features_from=zones[["geometry"]])


def test_across_the_antimeridian():
    points = gpd.points_from_xy([179, -179, 179, -179], [0, 0, 1, 1], crs=4326)
    grid = kriged(gpd.GeoDataFrame({"y": [1.0, 2, 3, 5]}, geometry=points)).sml.predict_grid(28_000)
    assert len(grid) == 32
    assert (grid.bounds["minx"].abs() > 178).all()


def test_refusals(field):
    with pytest.raises(ValueError, match="in metres"):
        kriged(field(30)).sml.predict_grid(0.01)
    with pytest.raises(ValueError, match="no area"):
        kriged(field(2)).sml.predict_grid()
    with pytest.raises(ValueError, match="no model"):
        field(30).sml.predict_grid()
