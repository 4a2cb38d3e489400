import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models import BoostRegressor, HybridClassifier, HybridRegressor
from geoml_accessor.models.hybrid import kriging as learner
from geoml_accessor.models.kriging import gradient, kernel
from geoml_accessor.models.meta.blend_weights import blend_weights


def rmse(model, train, test):
    return np.sqrt(np.mean((model.fit(train, train["y"]).predict(test) - test["y"]) ** 2))


def test_california_by_rows(dataset):
    houses = dataset("california")
    train, test = train_test_split(houses, test_size=0.3, random_state=0)
    model = HybridRegressor().fit(train, train["median_house_value"])
    assert model.score(test, test["median_house_value"]) > 0.875


def test_a_rows_target_never_reaches_its_own_prediction(field):
    # Enough rows in each fold for the networks, and an interaction that calls for slow trees.
    frame = field(660).assign(y=lambda f: f["y"] + 3 * f["a"] * f["b"])
    changed = frame.assign(y=frame["y"] + 6 * (frame.index == 7))
    before, after = (each.sml.fit_hybrid("y", n_folds=2) for each in (frame, changed))
    columns = ["sml_pred", "sml_spred"]
    assert before.loc[7, columns].tolist() == after.loc[7, columns].tolist()
    assert (before["sml_pred"] != after["sml_pred"]).mean() > 0.4


def test_a_shuffled_target_is_not_predicted(field):
    frame = field(900).assign(y=lambda f: np.random.default_rng(0).permutation(f["y"]))
    assert frame.sml.fit_hybrid("y", cv=3).sml.report().scores["r2"].item() < 0.01


def test_copies_of_a_row_do_not_give_each_other_away(field):
    frame = pd.concat([field(300).assign(y=np.random.default_rng(1).normal(size=300))] * 2)
    table, target = Table.read(frame, ["a", "b"]), Target.read(frame["y"])
    assert r2_score(frame["y"], HybridRegressor().learn_held_out(table, target)["value"]) < 0.05


@pytest.mark.parametrize("n", [60, 300])
def test_neighbourhood_means_do_not_tell_the_top_model_a_rows_target(field, n):
    table, noises = Table.read(field(n), ["a", "b"]), np.random.default_rng(9).normal(size=(6, n))
    held_out = [HybridRegressor().learn_held_out(table, Target(y))["value"] for y in noises]
    assert r2_score(noises.ravel(), np.ravel(held_out)) < 0.05


def test_features_that_interact_are_learned_beside_a_surface(field):
    train, test = (
        f.assign(y=f["y"] - 2 * f["a"] + f["b"] + 4 * ((f["a"] > 0.5) ^ (f["b"] > -0.5)))
        for f in (field(1_000), field(500, seed=1))
    )
    model = HybridRegressor()
    assert rmse(model, train, test) < rmse(BoostRegressor(), train, test)


def test_a_smooth_interaction_is_learned_where_place_does_not_matter(field):
    train, test = (
        f.assign(y=np.sin(2 * f["a"]) * f["b"]) for f in (field(600), field(500, seed=1))
    )
    model = HybridRegressor()
    assert rmse(model, train, test) < 0.7 * rmse(BoostRegressor(), train, test)


def test_it_comes_close_to_the_noise_and_beats_boosting(field):
    train, test = field(600), field(500, seed=1)
    assert rmse(HybridRegressor(), train, test) < min(0.38, rmse(BoostRegressor(), train, test))


def test_sampling_rows_for_the_trend_costs_little(field, monkeypatch):
    monkeypatch.setattr(learner, "_TREND_ROWS", 200)
    assert rmse(HybridRegressor(), field(600), field(500, seed=1)) < 0.4


def test_in_a_new_region_it_does_no_worse_than_trees_on_the_features(field):
    # A steep rise to the east that turns down beyond the training rows misleads any neighbour.
    frame = field(1_600)
    east = frame.geometry.x.rank(pct=True)
    frame["y"] = 2 * frame["a"] * frame["b"] + frame["a"] + 2 * np.sin(12 * east)
    train, test = frame[east < 0.65], frame[east > 0.75]
    trees = rmse(BoostRegressor(coordinates=False), train, test)
    assert rmse(HybridRegressor(), train, test) < 1.1 * trees < rmse(BoostRegressor(), train, test)


def test_a_prediction_does_not_depend_on_the_other_rows_or_the_training_order(field):
    train, new = field(400), field(50, seed=1)
    together = HybridRegressor().fit(train, train["y"]).predict(new)
    model = HybridRegressor().fit(train[::-1], train["y"][::-1])
    np.testing.assert_allclose(model.predict(new[3:4]), together[3:4], rtol=1e-6)


def test_threads_do_not_change_the_result(field, monkeypatch):
    frame = field(1_500)
    alone = HybridRegressor().fit(frame, frame["y"]).predict(frame[:50])
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    np.testing.assert_allclose(HybridRegressor().fit(frame, frame["y"]).predict(frame[:50]), alone)


@pytest.mark.parametrize("n", [3, 8, 40])
@pytest.mark.parametrize("features", [None, []])
def test_a_few_rows_give_finite_predictions(field, n, features):
    fitted = field(n).sml.fit_hybrid("y", features, n_folds=min(n, 5))
    assert np.isfinite(fitted[["sml_pred", "sml_spred"]]).all(axis=None)


def test_rows_on_one_spot_and_plain_arrays_are_fitted_from_their_features(field):
    frame = field(400).assign(y=lambda f: 2 * f["a"] - f["b"])
    for x in (frame.set_geometry(frame.geometry.values[[0] * 400]), frame[["a", "b"]].to_numpy()):
        model = HybridRegressor().fit(x[:300], frame["y"][:300])
        assert model.score(x[300:], frame["y"][300:]) > 0.9


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_form(field, classes):
    frame = field(700)
    label = pd.qcut(frame.pop("y"), classes, labels=list("xyz"[:classes]))
    model = HybridClassifier().fit(frame[:500], label[:500])
    np.testing.assert_allclose(model.predict_proba(frame[500:]).sum(axis=1), 1)
    assert model.score(frame[500:], label[500:]) > 0.8


def test_the_top_model_trains_on_held_out_base_predictions(field):
    # One nearest neighbour repeats its training targets, and would get all the weight.
    frame = field(400)
    base = {"memory": KNeighborsRegressor(1), "line": Ridge()}
    top = HybridRegressor(base, LinearRegression()).fit(frame, frame["y"]).top_
    assert abs(dict(zip(top.feature_names_in_, top.coef_, strict=True))["sml_memory_0"]) < 0.3


def test_blend_weights_by_hand():
    # Errors that are uncorrelated, with variances 1 and 4, are best mixed 4 to 1.
    estimates = {"good": np.array([[1.0], [1.0]]), "poor": np.array([[2.0], [-2.0]])}
    even = {"good": 1, "poor": 1}
    assert blend_weights(estimates, np.zeros((2, 1)), even, 0)["good"] == pytest.approx(0.8)
    assert blend_weights(estimates, np.zeros((2, 1)), even, 1e6)["good"] == pytest.approx(0.5, 1e-3)


@pytest.mark.parametrize("family", ["exponential", "matern32", "matern52"])
@pytest.mark.parametrize("precision", [0.0, 1e9])
def test_the_likelihood_gradient_equals_finite_differences(family, precision):
    rng = np.random.default_rng(0)
    points, values, rows = rng.random((90, 3)), rng.normal(size=90), np.arange(40)
    neighbours = np.array([40 + rng.permutation(50)[:7] for _ in rows])

    noise = rng.lognormal(size=90)

    def covariance(logs):
        sills, nugget, rates = np.split(np.exp(logs), [2, 3])
        return kernel.Covariance(
            sills, rates.reshape(2, 3), nugget[0], family, mean_precision=precision
        )

    def loss(logs):
        weights, variance = kernel.kriging_weights(
            points, points[rows], neighbours, covariance(logs), noise
        )
        variance += covariance(logs).nugget * (noise[rows] - 1)
        error = values[rows] - (weights * values[neighbours]).sum(axis=1)
        return np.mean(np.log(variance) + error**2 / variance) / 2

    at = rng.normal(size=9)
    slope = gradient.leave_one_out_gradient(points, values, rows, neighbours, covariance(at), noise)
    expected = [(loss(at + step) - loss(at - step)) / 2e-5 for step in 1e-5 * np.eye(9)]
    np.testing.assert_allclose([*slope.sills, slope.nugget, *slope.rates.flat], expected, atol=1e-6)


def test_a_target_that_is_never_negative_is_never_predicted_so(field):
    train = field(400)
    predicted = HybridRegressor().fit(train, train["y"].clip(lower=0)).predict(field(seed=1))
    assert 0 <= predicted.min() < 0.01


def test_boosting_finds_an_interaction_of_its_only_two_features(field):
    x = field(600)[["a", "b"]]
    y = x["a"] * x["b"]
    assert BoostRegressor().fit(x[:500], y[:500]).score(x[500:], y[500:]) > 0.7


def test_columns_that_repeat_the_geometry_change_nothing(field):
    frame = field(320)
    degrees = frame.geometry.to_crs(4326)
    repeated = frame.assign(east=frame.geometry.x, lat=degrees.y.round(5))
    plain, model = (HybridRegressor().fit(f[:300], f["y"][:300]) for f in (frame, repeated))
    assert model.details()["read as location"] == ["east", "lat"]
    np.testing.assert_array_equal(model.predict(repeated[300:]), plain.predict(frame[300:]))


def test_classes_in_patches_are_not_copied_from_the_next_patch(field):
    # Patches of 5 x 5 pixels with a gap of one, each with a class that only feature a hints at.
    rng = np.random.default_rng(0)
    patch, pixel = np.divmod(np.arange(64 * 25), 25)
    east, north = 6 * (patch % 8) + pixel % 5, 6 * (patch // 8) + pixel // 5
    label = rng.integers(2, size=64)[patch]
    frame = field(len(patch)).drop(columns="y").assign(a=lambda f: f["a"] + 4 * label)
    frame = frame.set_geometry(gpd.points_from_xy(east, north))
    new = patch % 5 == 0
    frame = frame.assign(label=label, patch=patch)
    fitted = frame[~new].sml.fit_hybrid("label", ["a", "b"], groups="patch", cv=None)
    assert fitted.sml.model.score(frame[new], label[new]) > 0.94


def test_many_useless_features_do_not_spoil_a_small_sample(field):
    frame = field(700).assign(y=lambda f: 2 * f["a"] - f["b"])
    frame = frame.join(pd.DataFrame(np.random.default_rng(5).normal(size=(700, 150))))
    frame["y"] += np.random.default_rng(6).normal(0, 0.5, 700)
    assert rmse(HybridRegressor(), frame[:200], frame[200:]) < 0.6
