"""Write the model files that every later release must open, each with rows that it has predicted.

Run ``python tests/storage/make_fixtures.py``. It adds the cases that have no file yet, and never
replaces one: a released fixture that fails means that users' files would too.
"""

from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np

from geoml_accessor import models
from geoml_accessor.datasets import make_panel
from geoml_accessor.features.spatial import KINDS
from geoml_accessor.models.names import STEMS
from geoml_accessor.models.packing import FORMAT_VERSION

FOLDER = Path(__file__).parent / f"version_{FORMAT_VERSION}"
FEATURES = ["a", "b", "soil"]
FEW = {"n_estimators": 5}


def plots(n, seed):
    rng = np.random.default_rng(seed)
    lon, lat = rng.uniform(0, 0.2, (2, n))
    a, b = rng.normal(size=(2, n))
    soil = rng.choice(["clay", "sand", "peat"], n)
    y = 2 * a - b + (soil == "peat") + 2 * np.sin(20 * lon) + rng.normal(0, 0.3, n)
    b[::9] = np.nan
    columns = {"a": a, "b": b, "soil": soil, "y": y, "high": np.where(y > 1.5, "yes", "no")}
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(lon + 9, lat + 50, crs=4326))


def small(name, task):
    """Return the parameters that keep a named model's file small and its fit quick."""

    def part(stem, **params):
        return getattr(models, stem + task)(**params)

    cnn = {"filters": 2, "units": 4, "epochs": 2}
    stack = {"forest": part("Forest", **FEW), "top": part("Boost", **FEW)}
    return {
        "kriging_boost": {"learning_rate": 0.9},
        "boost": FEW,
        "forest": FEW,
        "gpboost": FEW,
        "cnn": cnn,
        "tabnet": {"width": 2, "n_steps": 1, "epochs": 2},
        "rf_cnn": {**stack, "cnn": part("CNN", **cnn)},
        "rf_rbf": stack,
        "geo_forest": {"estimator": part("Forest", **FEW), "bandwidth": 30, "local_weight": 0.5},
    }.get(name, {})


def fit(name, target, **options):
    fitted = plots(60, 0).sml.fit(name, target, FEATURES, **{"cv": None} | options)
    return fitted.sml.model, plots(12, 1)


def fit_named(name, task):
    return fit(name, "y" if task == "Regressor" else "high", **small(name, task))


def cluster(method):
    return plots(60, 0).sml.cluster(method, ["a", "y"], 3).sml.model, plots(12, 1)


def panel():
    events = make_panel(side=3, periods=20)
    fitted = events.sml.panel("place", "month").fit("event", "boost", cv=None, **FEW)
    return fitted.sml.model, events[events["month"] == events["month"].max()]


CASES = {
    f"{name}_{task.lower()}": partial(fit_named, name, task)
    for name, stem in STEMS.items()
    for task in ("Regressor", "Classifier")
    if stem + task in models.__all__
} | {
    "intervals": partial(fit, "boost", "y", cv="both", n_folds=3, **FEW),
    "steps": partial(fit, "boost", "y", tune=2, spatial_features=[*KINDS], select="lasso", **FEW),
    "kmeans": partial(cluster, "kmeans"),
    "gmm": partial(cluster, "gmm"),
    "skater": partial(cluster, "skater"),
    "panel": panel,
}
"""Each returns a fitted model and rows to predict."""


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for case, make in CASES.items():
        if not (path := FOLDER / f"{case}.sml").exists():
            model, rows = make()
            rows.sml.predict_with(model).sml.to_file(path.with_suffix(".parquet"))
            model.save(path)
            print(f"{path.name}: {path.stat().st_size:,} bytes")
