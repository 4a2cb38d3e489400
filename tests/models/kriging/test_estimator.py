import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.tree import DecisionTreeRegressor

from geoml_accessor.models.kriging import estimator
from geoml_accessor.models.kriging.kernel import FAMILIES

GSTAT = {"nugget": 0.05, "partial_sill": 0.6, "range": 400}


@pytest.fixture
def meuse(dataset):
    return dataset("meuse").assign(y=lambda frame: np.log(frame["zinc"]))


def krige(frame, **params):
    return frame.sml.fit("kriging", "y", [], **{"cv": None} | params)


@pytest.mark.parametrize(("k", "suffix"), [(None, ""), (155, ""), (20, "_nmax20")])
def test_equals_gstat(meuse, dataset, shared, k, suffix):
    expected = pd.read_csv(shared / "reference/meuse_ordinary_kriging.csv")
    found = krige(meuse, k=k, **GSTAT).sml.predict(dataset("meuse_grid")[:200])
    np.testing.assert_allclose(found["sml_pred"], expected[f"pred{suffix}"], atol=1e-8)
    np.testing.assert_allclose(found["sml_var"], expected[f"var{suffix}"], atol=1e-8)


def test_leave_one_out_equals_gstat(meuse, shared):
    expected = pd.read_csv(shared / "reference/meuse_kriging_loo.csv")
    found = krige(meuse, cv="random", n_folds=155, k=None, **GSTAT)
    np.testing.assert_allclose(found[["sml_pred", "sml_var"]], expected[["pred", "var"]], atol=1e-8)


def test_the_variogram_method_is_near_gstats_fit(meuse, shared):
    expected = json.loads((shared / "reference/meuse_variogram_fit.json").read_text())
    model = krige(meuse, method="variogram").sml.model.variogram_
    assert model.partial_sill == pytest.approx(expected["partial_sill"], rel=0.05)
    assert model.range == pytest.approx(expected["range"], rel=0.15)


def test_a_known_covariance_is_recovered(field):
    frame = field(900)
    coords = frame.get_coordinates()
    matrix = 2 * np.exp(-cdist(coords, coords) / 600) + 0.5 * np.eye(900)
    frame["y"] = np.linalg.cholesky(matrix) @ np.random.default_rng(1).normal(size=900)
    model = krige(frame).sml.model.variogram_
    assert (model.nugget, model.partial_sill, model.range) == pytest.approx((0.5, 2, 600), rel=0.35)
    assert krige(frame[:99], range=123).sml.model.variogram_.range == 123


def test_auto_takes_a_smooth_family_for_a_smooth_surface(field):
    frame = field(150)
    frame["y"] = np.sin(frame.geometry.x / 1500) + 0.01 * frame["a"]
    assert krige(frame, covariance="auto").sml.model.variogram_.family in ("gaussian", "matern52")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [None, 3])
def test_two_values_on_one_spot_with_no_nugget(family, k):
    points = gpd.points_from_xy([0, 0, 5, 0, 9], [0, 0, 0, 7, 9])
    frame = gpd.GeoDataFrame({"y": [1.0, 3, 8, 4, 6]}, geometry=points)
    for rows in (frame, frame[:2]):
        found = krige(rows, nugget=0, covariance=family, k=k).sml.predict(frame)
        assert found["sml_pred"][0] == pytest.approx(2, abs=1e-4)
        assert (found["sml_var"] >= 0).all()


def test_a_crowd_larger_than_k_gives_its_mean(field):
    frame = field(100)
    frame.loc[:49, "geometry"] = frame.geometry[0]
    found = krige(frame, k=10, nugget=0).sml.predict(frame[:1])
    assert found["sml_pred"][0] == pytest.approx(frame["y"][:50].mean())


def test_regression_kriging_uses_held_out_residuals(field):
    train, new = field(300), field(200, seed=1)
    # A full tree has no residuals at all on its own rows.
    fitted = train.sml.fit("kriging", "y", cv=None, trend=DecisionTreeRegressor(), n_passes=1)
    assert fitted.sml.model.residuals_.std() > 1
    errors = []
    for n_passes in (1, 3):
        outputs = train.sml.fit("kriging", "y", cv=None, n_passes=n_passes).sml.model.outputs(new)
        errors.append((outputs["value"] - new["y"]).std())
    assert errors[1] < errors[0] < (outputs["part:trend"] - new["y"]).std()


def test_variance_matches_the_errors_on_clustered_data(houses):
    fitted = houses.sml.fit("kriging", "median_house_value", [], cv="random")
    assert (fitted["sml_resid"] ** 2 / fitted["sml_var"]).mean() == pytest.approx(1, abs=0.25)


def test_refusals(field, monkeypatch):
    monkeypatch.setattr(estimator, "MOST_ROWS_AT_ONCE", 20)
    for params, message in [
        ({"k": None}, "k=30"),
        ({"k": 0}, "whole number"),
        ({"range": 0}, "range must"),
        ({"nugget": -1}, "nugget must"),
        ({"covariance": "matern"}, "Did you mean"),
    ]:
        with pytest.raises(ValueError, match=message):
            krige(field(40), **params)
