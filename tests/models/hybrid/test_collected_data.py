"""The default hybrid on dated, skewed and gappy data, against the truth that made it."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models import HybridClassifier, HybridRegressor, patches
from geoml_accessor.models.hybrid import hiding


def stations(axis, n=40, steps=40):
    """A plane that tilts anew at each step of time or depth, with noise of 0.1."""
    rng = np.random.default_rng(0)
    place, step = np.divmod(np.arange(n * steps), steps)
    xy, tilt = rng.random((n, 2))[place], rng.normal(size=(steps, 3))[step]
    y = tilt[:, 0] + (tilt[:, 1:] * xy).sum(axis=1) + rng.normal(0, 0.1, len(place))
    along = (
        pd.Timestamp("2024-01-01") + pd.to_timedelta(step, "D") if axis == "date" else step * 0.5
    )
    frame = gpd.GeoDataFrame({axis: along, "y": y}, geometry=gpd.points_from_xy(*(1e5 * xy).T))
    return frame, place


def error(model, test):
    return np.sqrt(np.mean((model.predict(test) - test["y"]) ** 2))


@pytest.mark.parametrize("axis", ["date", "depth"])
def test_any_date_or_depth_is_predicted_at_an_unmonitored_place(axis):
    frame, place = stations(axis)
    model = HybridRegressor().fit(frame[place >= 8], frame["y"][place >= 8])
    assert model.details()["kriging axes beside the map"] == [axis]
    assert error(model, frame[place < 8]) < 0.16


@pytest.mark.parametrize("run", [1, 8])
def test_missing_dates_at_a_known_place_take_that_places_own_level(run):
    frame, place = stations("date")
    rng = np.random.default_rng(1)
    frame["y"] += rng.normal(size=40)[place]
    # That date's other places alone would err by 1, and the place's own mean by 1.3.
    missing = (rng.random(len(frame) // run) < 0.2).repeat(run)
    frame = frame.set_geometry(frame.translate(4e5, 5e6)).set_crs(32632)
    model = HybridRegressor().fit(frame[~missing], frame["y"][~missing])
    assert error(model, frame[missing]) < 0.4
    assert error(model, frame[missing].to_crs(4326)) < 0.4


def test_a_places_own_series_does_not_tell_a_row_its_own_noise():
    frame, place = stations("date")
    noise, level = np.split(np.random.default_rng(1).normal(size=len(frame) + 40), [-40])
    target = Target(frame.pop("y").to_numpy() + 2 * level[place] + noise)
    model = HybridRegressor()
    held_out = model.learn_held_out(Table.read(frame), target)
    known = ~held_out["at a new place"]
    assert 1 < np.std((held_out["value"] - target.values)[known]) < 1.4
    assert abs(np.corrcoef(held_out["value"][known], noise[known])[0, 1]) < 0.1


def test_a_places_own_level_does_not_spread_to_its_neighbours():
    def visits(seed, n, times):
        rng = np.random.default_rng(seed)
        east, north, a, own = rng.normal(size=(4, n)).repeat(times, axis=1)
        y = a + own + rng.normal(0, 0.3, len(a))
        return gpd.GeoDataFrame(
            {"a": a, "y": y}, geometry=gpd.points_from_xy(1e3 * east, 1e3 * north)
        )

    train = visits(0, 150, 4)
    assert error(HybridRegressor().fit(train, train["y"]), visits(1, 1_000, 1)) < 1.06 * np.hypot(
        1, 0.3
    )


def test_a_date_that_says_nothing_is_no_axis(field):
    days = pd.to_timedelta(np.random.default_rng(0).integers(900, size=250), "D")
    frame = field(250).assign(date=pd.Timestamp("2024-01-01") + days)
    assert "kriging axes beside the map" not in HybridRegressor().fit(frame, frame["y"]).details()


def test_intervals_in_a_cloud_hold_and_widen_with_distance():
    rng = np.random.default_rng(0)
    xy = np.indices((70, 70)).reshape(2, -1).T * 1.0
    waves = rng.normal(size=(2, 300)) / 12 / np.abs(rng.normal(size=300))
    y = np.cos(xy @ waves + rng.uniform(0, 7, 300)).sum(axis=1) / 12
    frame = gpd.GeoDataFrame({"y": y}, geometry=gpd.points_from_xy(*(xy + 100).T))
    depth = 6 - np.hypot(*(xy % 23 - 11).T)
    new = frame[depth < 0].sml.fit_hybrid("y", cv=None).sml.predict(frame[depth >= 0])
    width, depth = new["sml_hi"] - new["sml_lo"], depth[depth >= 0]
    assert 0.8 < new["y"].between(new["sml_lo"], new["sml_hi"]).mean() < 0.97
    assert width[depth > 3].mean() > 1.2 * width[depth < 1].mean()


@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_holds_near_and_far(field, sign):
    train = field(500).assign(y=lambda f: f["y"] + 2 * np.sin(3 * f["a"]))
    model = HybridRegressor(monotone={"a": sign}).fit(train, sign * train["y"])
    new = field(20, seed=1)
    new = pd.concat([new, new.set_geometry(new.translate(20_000))])
    curves = np.array([model.predict(new.assign(a=a)) for a in np.linspace(-4, 4, 25)])
    assert (sign * np.diff(curves, axis=0)).min() > -1e-6
    assert (sign * (curves[-1] - curves[0])).min() > 3


def test_monotone_raises_the_chance_of_the_positive_class(field):
    train = field(300)
    label = np.where(train.pop("y") > 0, "Yes", "no")
    model = HybridClassifier(monotone={"a": 1}).fit(train, label)
    low, high = (model.predict_proba(train.assign(a=a))[:, 0] for a in (-2, 2))
    assert (high - low).min() > 0
    assert (high - low).mean() > 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson"}, "least value"),
        ({"family": "posson"}, "poisson"),
        ({"monotone": {"aa": 1}}, "'aa'"),
        ({"monotone": {"a": 2}}, "direction"),
        ({"monotone": {"a": 1}, "top": "boost"}, "default base and top"),
    ],
)
def test_what_cannot_be_honoured_is_refused(field, options, message):
    with pytest.raises(ValueError, match=message):
        HybridRegressor(**options).fit(frame := field(60), frame["y"])


@pytest.mark.parametrize("family", ["auto", "gaussian", "lognormal", "poisson", "tweedie"])
def test_every_family_predicts_the_mean_of_a_skewed_amount(field, family):
    frame = field(2_290)
    mean = np.exp(0.25 * frame.pop("y"))
    amount = mean * np.random.default_rng(2).lognormal(-0.125, 0.5, len(frame))
    model = HybridRegressor(family=family).fit(frame[:290], amount[:290])
    assert model.predict(frame[290:]).mean() == pytest.approx(mean[290:].mean(), rel=0.1)
    assert (model.details()["top family"] == "gaussian") == (family == "gaussian")


def test_a_large_table_holds_out_only_some_of_its_rows(field, monkeypatch):
    monkeypatch.setattr(hiding, "_MOST_ROWS", 250)
    fitted = field(1_000).sml.fit_hybrid("y", cv="holdout")
    assert fitted.sml.report().scores["rmse"].item() < 0.42


def test_it_names_the_rows_that_it_leaned_on(field):
    train = field(200)
    model = HybridRegressor().fit(train, train["y"])
    kriging, table = model.base_["kriging"].predictor_.steps[0], model.layout_.read(train)
    heaviest = kriging.leaned_on(table[:20]).argmax(axis=1)
    assert kriging.matching(table)[heaviest].tolist() == list(range(20))


def test_many_rows_are_predicted_as_each_would_be_alone(field, monkeypatch):
    fitted, new = field(400).sml.fit_hybrid("y", cv=None), field(500, seed=1)
    expected = fitted.sml.predict(new, quantiles=[0.2])
    monkeypatch.setattr(patches, "_PATCH_ROWS", 70)
    pd.testing.assert_frame_equal(fitted.sml.predict(new, quantiles=[0.2]), expected, rtol=1e-9)
    np.testing.assert_allclose(fitted.sml.model.predict(new), expected["sml_pred"], rtol=1e-9)


@pytest.mark.parametrize("family", ["auto", "poisson", "tweedie"])
def test_counts_that_occur_in_one_corner_only(field, family):
    frame = field(400)
    x, y = (frame.get_coordinates().rank(pct=True) < 0.25).T.to_numpy()
    counts = (x & y) * np.random.default_rng(0).poisson(5, 400)
    predicted = HybridRegressor(family=family).fit(frame.drop(columns="y"), counts).predict(frame)
    assert predicted[x & y].mean() > 3 > 0.3 > predicted[~(x | y)].mean()


def test_groups_that_span_the_map_stay_whole_for_the_plain_trees(field):
    frame, rng = field(600), np.random.default_rng(0)
    observer = rng.integers(30, size=600)
    table = replace(Table.read(frame.assign(a=rng.random(30)[observer]), ["a"]), units=observer)
    bias = rng.normal(size=30)[observer]
    held_out = HybridRegressor().learn_held_out(table, Target(bias))["value"]
    assert np.std(held_out - bias) > 0.7 * bias.std()
