"""Write the model files that every later release must open, each with rows that it has predicted.

Run ``python tests/storage/make_fixtures.py FOLDER [CASE ...]`` with the release that is to write
them. It never replaces a file: a released fixture that fails means that users' files would too.
"""

import json
import sys
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from geoml_accessor import models, validation
from geoml_accessor.datasets import make_panel
from geoml_accessor.features.spatial import KINDS

FEATURES = ["a", "b", "soil"]
FEW = {"n_estimators": 5}
QUICK = {"learning_rate": 0.9}
CNN = {"filters": 2, "units": 4, "epochs": 2}
TARGETS = {"Regressor": "y", "Classifier": "high"}


def plots(n, seed):
    rng = np.random.default_rng(seed)
    lon, lat = rng.uniform(0, 0.2, (2, n))
    a, b = rng.normal(size=(2, n))
    soil = rng.choice(["clay", "sand", "peat"], n)
    y = 2 * a - b + (soil == "peat") + 2 * np.sin(20 * lon) + rng.normal(0, 0.3, n)
    rooms = rng.lognormal(2, 0.6, n)
    columns = {
        "a": a,
        "b": np.where(np.arange(n) % 9, b, np.nan),
        "soil": soil,
        "y": y,
        "high": np.where(y > 1.5, "yes", "no"),
        "grade": np.array(["low", "middle", "top"])[np.digitize(y, [0.5, 3])],
        "price": np.exp(5 + y / 3),
        "placeless": np.abs(a) * b + rng.normal(0, 0.1, n),
        "east": np.where(lon > 0.06, "yes", "no"),
        "rooms": rooms,
        "area": rooms * rng.lognormal(3, 0.2, n),
        "lon": lon + 9,
        "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(30, size=n), "D"),
        "cases": rng.poisson(np.where(lon < 0.05, 30, 5)),
    }
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(lon + 9, lat + 50, crs=4326))


def near_and_far():
    """Return rows amid the plots, then ever further beyond their edge and their range of ``a``."""
    rows = plots(24, 1)
    beyond = np.r_[np.zeros(12), 0.2 + np.geomspace(0.001, 5, 12)]
    lon = np.where(beyond > 0, 9 + beyond, rows.geometry.x)
    rows["a"] += np.r_[np.zeros(10), 4, 9, np.zeros(12)]
    return rows.set_geometry(gpd.points_from_xy(lon, rows.geometry.y, crs=4326))


def fit(model, target, features=FEATURES, n=60, **options):
    fitted = plots(n, 0).sml.fit(model, target, features, **{"cv": None} | options)
    return fitted.sml.model, near_and_far()


def fit_without_location(model, target):
    rows = pd.DataFrame(plots(60, 0))
    return model.fit(rows[FEATURES], rows[target]), near_and_far()


def fit_with_a_class_unseen():
    rows = plots(60, 0)
    weight = 1.0 * (rows["grade"] != "middle")
    model = models.BoostClassifier(**FEW).fit(rows[[*FEATURES, "geometry"]], rows["grade"], weight)
    return model, near_and_far()


def fit_with_a_layer():
    wells = plots(3, 2)
    rows, new = (each.sml.distance_to(wells, 5_000) for each in (plots(60, 0), near_and_far()))
    return rows.sml.fit("boost", "y", ["sml_dist", "sml_count"], cv=None, **FEW).sml.model, new


def fit_to_stations():
    rng = np.random.default_rng(0)
    place, day = np.divmod(np.flatnonzero(rng.random(25 * 30) < 0.4), 30)
    rows = plots(25, 0).iloc[place].reset_index(drop=True)
    rows = rows.assign(date=pd.to_datetime(day, unit="D"), y=rows["y"] + 9 * np.sin(day**2))
    lost = np.arange(len(rows)) % 15 == 0
    new = pd.concat([rows[lost], near_and_far().assign(date=rows["date"][3])], ignore_index=True)
    return rows[~lost].sml.fit_hybrid("y", ["date"], cv=None, **QUICK).sml.model, new


def cluster(method, columns=("a", "y"), n_clusters=3, **options):
    return plots(60, 0).sml.cluster(
        method, columns, n_clusters, **options
    ).sml.model, near_and_far()


def scan():
    return plots(60, 0).assign(people=1000).sml.scan("cases", "people").sml.model, near_and_far()


def regions_of_polygons():
    cells = make_panel(side=5, periods=2)[:25]
    moved = cells.set_geometry(cells.translate(14_000, 3_000))
    return cells.sml.cluster("redcap", ["tension"], 3).sml.model, moved


def regression_on_polygons(given):
    cells = make_panel(side=5, periods=2)[:25].drop(columns="month")
    weights = cells.sml.weights("rook") if given else "queen"
    fitted = cells[:20].sml.fit("lag", "rainfall", ["tension"], weights=weights, cv=None)
    return fitted.sml.model, cells[10:]


def panel(target, model="panel_boost", side=4, **options):
    events = make_panel(side=side, periods=30)
    step = np.arange(len(events)) // side**2
    events["income"] = events["population"] * np.exp(0.05 * step + 0.01 * events["tension"])
    events["stock"] = events.groupby("place")["rainfall"].cumsum() + step
    events["level"] = np.array(["none", "one", "more"])[events["count"].clip(0, 2)]
    options = {"cv": None, "features": ["tension", "population"]} | options
    fitted = events.sml.panel("place", "month").fit(target, model, **options)
    return fitted.sml.model, events[events["month"] == events["month"].max()]


def small(name, task):
    """Return the parameters that keep a named model's file small and its fit quick."""
    forest, boost = (getattr(models, stem + task)(**FEW) for stem in ("Forest", "Boost"))
    stack = {"forest": forest, "top": boost}
    return {
        "kriging_boost": QUICK,
        "boost": FEW,
        "forest": FEW,
        "gpboost": FEW,
        "cnn": CNN,
        "tabnet": {"width": 2, "n_steps": 1, "epochs": 2},
        "rf_cnn": {**stack, "cnn": getattr(models, "CNN" + task)(**CNN)},
        "rf_rbf": stack,
        "geo_forest": {"estimator": forest, "bandwidth": 30, "local_weight": 0.5},
    }.get(name, {})


def _named_models():
    both = "kriging_boost boost forest gpboost cnn rbf tabnet rf_cnn rf_rbf geo_forest"
    for task, own in (
        ("Regressor", "gwr mgwr kriging ols lag error durbin"),
        ("Classifier", "voting gwr"),
    ):
        target, paper = TARGETS[task], {"forest": FEW, "cnn": CNN, "top": FEW}
        for name in f"{both} {own}".split():
            yield f"{name}_{task.lower()}", partial(fit, name, target, **small(name, task))
        yield f"rf_cnn_adaboost_{task.lower()}", partial(fit, "rf_cnn", target, **paper)


def _hybrids():
    hybrid = partial(fit, "kriging_boost", n=320, **QUICK)
    wide = [*FEATURES, "rooms", "area", "lon"]
    yield "hybrid_network", partial(hybrid, "y", cv="both", n_folds=2)
    yield "hybrid_logs", partial(hybrid, "price", wide, n=450, k=3)
    yield "hybrid_placeless", partial(hybrid, "placeless", learning_rate=0.5)
    yield "hybrid_exposure", partial(hybrid, "cases", n=100, exposure="rooms", monotone={"a": 1})
    yield "hybrid_stations", fit_to_stations
    yield "hybrid_no_features", partial(hybrid, "y", [], n=100)
    yield "hybrid_two_classes", partial(hybrid, "high")
    yield "hybrid_three_classes", partial(hybrid, "grade")
    bases = [models.ForestRegressor(**FEW), models.BoostRegressor(**FEW)]
    yield "hybrid_bases", partial(hybrid, "y", n=60, base=bases)
    yield "hybrid_top", partial(hybrid, "y", n=60, top=models.BoostRegressor(**FEW))
    yield "hybrid_no_location", partial(fit_without_location, models.HybridRegressor(**QUICK), "y")


def _panels():
    yield "panel", partial(panel, "event", "boost", **FEW)
    yield "panel_boost_events", partial(panel, "event", both_classes=True, side=6, **FEW)
    yield "panel_boost_counts", partial(panel, "count", side=12, known="rainfall", **FEW)
    yield "panel_boost_growth", partial(panel, "income", horizon=2, **FEW)
    yield "panel_boost_change", partial(panel, "stock", tune=1, select="gain", **FEW)
    yield "panel_boost_classes", partial(panel, "level", class_weight="balanced", **FEW)
    network = {"units": 2, "epochs": 1, "lags": 2}
    yield "cnn_lstm_counts", partial(panel, "count", "cnn_lstm", **network)
    for form in ("skip", "branched", "two_headed", "split"):
        yield f"cnn_lstm_{form}", partial(panel, "event", f"cnn_lstm_{form}", **network)


def _clusterings():
    for method in ("kmeans", "gmm", "skater", "fuzzy", "hierarchical", "clustgeo"):
        yield method, partial(cluster, method)
    yield "spatial_kmeans", partial(cluster, "spatial_kmeans")
    yield "pam", partial(cluster, "pam", FEATURES, metric="gower", missing="impute")
    yield "clara", partial(cluster, "clara", metric="mahalanobis")
    for method in ("dbscan", "optics", "hdbscan"):
        radius = {"radius": 2_500} if method == "dbscan" else {}
        yield method, partial(cluster, method, None, None, min_samples=3, **radius)
    window = {"time": "day", "radius": 4_000, "window": 8, "min_samples": 3}
    yield "st_dbscan", partial(cluster, "st_dbscan", None, None, **window)
    yield "redcap", regions_of_polygons
    yield "scan", scan


def _tuned_on(splitter):
    return fit("boost", "y", tune={"cv": splitter, "space": {"num_leaves": [2, 3]}}, **FEW)


CASES = {
    **dict([*_named_models(), *_hybrids(), *_panels(), *_clusterings()]),
    "intervals": partial(fit, "boost", "y", cv="both", n_folds=3, **FEW),
    "steps": partial(fit, "boost", "y", tune=2, spatial_features=[*KINDS], select="lasso", **FEW),
    "steps_classes": partial(
        fit, "forest", "grade", spatial_features=[*KINDS], select="lasso | gain", **FEW
    ),
    "pca": partial(fit, "boost", "high", select="pca", threshold="f1", **FEW),
    "layer": fit_with_a_layer,
    "class_unseen": fit_with_a_class_unseen,
    "voting_hard": partial(
        fit, "voting", "grade", estimators=["tree", "naive_bayes", "logistic"], voting="hard"
    ),
    "kriging_all_rows": partial(fit, "kriging", "y", [], k=None, covariance="spherical"),
    "lag_queen": partial(regression_on_polygons, False),
    "lag_given_graph": partial(regression_on_polygons, True),
    "error_kernel": partial(fit, "error", "y", weights={"kind": "kernel", "bandwidth": 4_000}),
    "cokriging": partial(
        fit,
        "kriging",
        "y",
        [],
        covariables="b",
        third_axis="a",
        anisotropy=(30, 0.5),
        sample_weight="rooms",
    ),
    "gwr_fixed": partial(fit, "gwr", "y", fixed=True, kernel="gaussian", cv="random"),
    "gwr_poisson": partial(fit, "gwr", "cases", family="poisson", exposure="rooms"),
    "mgwr_fixed": partial(fit, "mgwr", "y", ["a"], fixed=True, kernel="exponential"),
    "geo_forest_patches": partial(
        fit, "geo_forest", "east", estimator=models.ForestClassifier(2), bandwidth=20
    ),
    "rf_rbf_tuned": partial(fit, "rf_rbf", "y", forest=FEW, top=FEW, tune=1),
    "tuned_random": partial(_tuned_on, validation.RandomFolds(2)),
    "tuned_holdout": partial(_tuned_on, validation.Holdout()),
    "tuned_blocks": partial(_tuned_on, validation.SpatialBlocks(2)),
    "tuned_buffered": partial(_tuned_on, validation.Buffered(validation.SpatialKMeans(2), 500)),
    "tuned_knndm": partial(_tuned_on, validation.KNNDM(2)),
}
"""Each returns a fitted model and rows to predict."""


def write(case, path):
    """Write the model, its predictions, and beside them what it says of itself."""
    model, rows = CASES[case]()
    predicted = rows.sml.predict_with(model)
    said = {"repr": repr(model), "details": model.details()}
    predicted.attrs = {"model": json.loads(json.dumps(said, default=float))}
    predicted.sml.to_file(path.with_suffix(".parquet"))
    model.save(path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for case in sys.argv[2:] or CASES:
        if not (path := folder / f"{case}.sml").exists():
            write(case, path)
            print(f"{path.name}: {path.stat().st_size:,} bytes")
