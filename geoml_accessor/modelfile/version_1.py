"""Migrating files of format version 1 into blocks.

Such a file holds every attribute of every object, under the object's class name. The constants that
its predictions used were in the code, so they are written out here, and must never change.
"""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from types import SimpleNamespace as Old
from typing import Any

import numpy as np
import pandas as pd

from geoml_accessor.clustering.assigner import ClusterAssigner
from geoml_accessor.features.location import Coordinates, DistanceProjection, Distances
from geoml_accessor.features.neighbourhood import NeighbourSummary, quantile_classes
from geoml_accessor.features.step import Derive, Select
from geoml_accessor.features.target import ClassDistances
from geoml_accessor.frame.schema import LOCATION
from geoml_accessor.frame.target import Target
from geoml_accessor.modelfile.migrations import make_block
from geoml_accessor.modelfile.registry import ESTIMATORS, block_class, make_estimator
from geoml_accessor.modelfile.version_1_intervals import BandedMargins, SymmetricIntervals
from geoml_accessor.modelfile.version_1_kriging import NearestRows
from geoml_accessor.models.base import ALWAYS_STORED, Model, StoredPart
from geoml_accessor.models.blocks import (
    AllClasses,
    Columns,
    Constant,
    Fade,
    Fitted,
    Linear,
    Link,
    Log,
    Named,
    Predictor,
    Rescale,
    WeightedSum,
    chain,
    link_for,
    mean_of,
)
from geoml_accessor.models.hybrid.neighbourhoods import KrigedTrend, Neighbourhoods
from geoml_accessor.models.hybrid.ratios import Ratios
from geoml_accessor.models.hybrid.space import Placing, Space
from geoml_accessor.models.kriging.ordinary import OrdinaryKriging
from geoml_accessor.models.linear.classifiers import Gaussians
from geoml_accessor.models.local.geo_forest import LocalModels
from geoml_accessor.models.local.gwr import LocalRegression
from geoml_accessor.models.local.linear import LocalDesign
from geoml_accessor.models.local.mgwr import MultiscaleRegression
from geoml_accessor.models.meta.calibration import Decision
from geoml_accessor.models.meta.stacking import Stacked
from geoml_accessor.models.meta.tuning import tuning_details
from geoml_accessor.models.meta.voting import Vote
from geoml_accessor.models.networks.backend import KerasNetwork
from geoml_accessor.models.networks.perceptron import Perceptrons
from geoml_accessor.models.networks.rbf import RadialBasis
from geoml_accessor.models.trees.adaboost import TreeVote
from geoml_accessor.models.trees.lightgbm import Boosters
from geoml_accessor.panel.cnn_lstm import PanelNetworks
from geoml_accessor.panel.forecaster import FromChange, PanelPredictor, QuietPlaces
from geoml_accessor.panel.linear import LogAmounts

# The classes that were plain data: each one's tag, and the fields that it lacked.
_DATA: dict[str, Any] = {
    "Anchors": ("anchors", {"reach": 0.999}),
    "Area": (
        "area",
        {
            "fewest_partners": 20,
            "whisker": 1.5,
            "fence_rows": 2_000,
            "held_out_threshold": None,
            "limits": None,
            "penalty": 0.0,
            "least_penalty": 0.0,
        },
    ),
    "Basis": ("basis", {"rise": 0.5}),
    "Covariance": ("covariance", {"jitter": 1e-10, "mean_precision": 0.0}),
    "GaussianShares": ("gaussian mixture", {}),
    "GeoMix": ("mix", {}),
    "InsideCircle": ("circles", {}),
    "PanelRecipe": (
        "panel recipe",
        {"half_lives": (1, 3, 10), "column_half_lives": (2, 10), "many_columns": 30},
    ),
    "Scaling": ("platt scaling", {}),
    "SlidingWindows": ("sliding windows", {"most_deviations": 50.0}),
    "Uncertainty": ("uncertainty", {"least_threshold": 1e-6}),
    "VariogramModel": ("variogram", {}),
} | {
    tag.title().replace(" ", ""): (tag, {})
    for tag in [
        "calendar",
        "cluster space",
        "density reach",
        "encoding",
        "error scale",
        "feature",
        "fuzzy centres",
        "layout",
        "nearest centre",
        "nearest core",
        "nearest in mix",
        "nearest member",
        "panel history",
        "sites",
        "smoothed centre",
        "table",
        "target scale",
        "territory",
        "trees",
        "trend",
    ]
}
_RENAMED = {"traits": "embedding", "seats": "window", "intervals": "errors"}
_SOFTNESS = 0.01

Converted = tuple[Predictor, dict[str, Any]]
"""A predictor, and what ``details()`` said of it."""


def migrated(value: Any) -> Any:
    """Return a stored value with blocks and today's estimators in place of its objects."""
    if isinstance(value, list | tuple):
        return type(value)(map(migrated, value))
    if isinstance(value, dict):
        return {key: migrated(item) for key, item in value.items()}
    if not isinstance(value, Old):
        return value
    stored = {_RENAMED.get(key, key): migrated(item) for key, item in vars(value).items()}
    if value.CLASS in _DATA:
        tag, constants = _DATA[value.CLASS]
        names = {each.name for each in fields(block_class(tag))}
        return make_block(tag, {k: v for k, v in (stored | constants).items() if k in names})
    old = Old(**stored)
    if intervals := getattr(getattr(value, "uncertainty_", None), "intervals", None):
        old.coverage_ = intervals.coverage
    if old.CLASS == "Intervals":
        return _intervals(old)
    if "layout_" in stored:
        return _fitted(old)
    # A fitted step stays as it is, for the model that holds it.
    learned = any(key.endswith("_") for key in stored)
    return make_estimator(old.CLASS, stored) if old.CLASS in ESTIMATORS and not learned else old


def _fitted(old: Old) -> Model:
    stored = vars(old)
    old.task = stored.get("task", "classification" if "classes_" in stored else "regression")
    predictor, details = _CONVERTERS[re.sub("(Regressor|Classifier)$", "", old.CLASS)](old)
    if old.task == "classification" and len(old.seen_classes_) < len(old.classes_):
        predictor = chain(predictor, AllClasses(old.seen_classes_, len(old.classes_)))
    model = make_estimator(old.CLASS if old.CLASS in ESTIMATORS else "StoredPart", stored)
    if "n_features_in_" not in stored:
        old.feature_names_in_ = np.array([each.name for each in old.layout_.features], object)
        old.n_features_in_ = len(old.feature_names_in_)
    kept = {name: stored[name] for name in (*ALWAYS_STORED, *model.stored) if name in stored}
    predictor = predictor if old.CLASS == "Clusterer" else chain(predictor)
    return model.restore(Fitted(old.layout_, predictor, stored.get("uncertainty_"), details, kept))


def _intervals(old: Old) -> SymmetricIntervals:
    places, widths = old.surroundings, old.widths
    known = places.places, places.spacing, places.counts, places.totals, (5, 10)
    half_width = widths.scale, widths.offsets, widths.quantile, widths.far
    return SymmetricIntervals(*known, *half_width, np.array([(1.3, 3), (1, 3)]), old.limits)


def _boost(old: Old) -> Converted:
    trees = Columns(None, old.centre_, False), Boosters((old.booster_,))
    return chain(*trees, Rescale(old.shift_, old.scale_), link_for(old.task)), {}


def _adaboost(old: Old) -> Converted:
    vote = TreeVote(old.trees_, old.says_, old.task == "regression", 0.5)
    return chain(old.encoding_, vote, link_for(old.task)), {}


def _gaussian(old: Old) -> Converted:
    normals = Gaussians(*map(np.array, (old.means_, old.whiteners_, old.offsets_)))
    return chain(old.encoding_, normals), {}


def _rbf(old: Old) -> Converted:
    bumps = Rescale(0.0, 1.0, 0.0, 1.0), RadialBasis(old.stretch_, old.centres_, old.widths_)
    limits = Rescale(0.0, 1.0, *old.range_ if old.task == "regression" else ())
    output = Linear(old.output_, old.bias_), limits, link_for(old.task, "softmax")
    return chain(old.encoding_, *bumps, *output), {
        "centres": len(old.widths_),
        "penalty": old.penalty_,
    }


def _neural(architecture: str, settings: str, old: Old) -> Converted:
    old.networks_ = []
    for each in old.members_:
        sizes = len(each.encoding.names), len(getattr(old, "seen_classes_", [0]))
        shape = *sizes, *(getattr(old, name) for name in settings.split())
        network = Rescale(0.0, 1.0, -6, 6), KerasNetwork(architecture, shape, each.weights, 512)
        output = Rescale(each.shift, each.scale), link_for(old.task, "softmax")
        old.networks_.append(chain(each.encoding, *network, *output))
    old.feature_importances_ = pd.Series(getattr(old, "shares_", {}), name="importance")
    epochs = round(np.mean([each.epochs for each in old.members_]))
    return chain(mean_of(old.networks_), link_for(old.task)), {"epochs": epochs}


def _kriging(old: Old) -> Converted:
    trend = old.trend_ and old.trend_.predictor_
    kriging = OrdinaryKriging(
        old.sites_.coords, old.residuals_, old.variogram_, old.k, trend, 1e-10
    )
    return kriging, kriging.details(old.trend_.label if trend else "constant", old.sites_.unit)


def _gpboost(old: Old) -> Converted:
    scaling = {
        name: getattr(old, f"{name}_") for name in ("text", "centre", "extent", "shift", "scale")
    }
    process = make_block("boosted process", scaling | {"classifies": old.task != "regression"})
    kind = f"Vecchia, {old.k} neighbours" if old.vecchia_ else "exact"
    details = process.details(old.parameters_, old.covariance, old.unit_)
    return process, {"trees": old.n_estimators_, "process": kind} | details


def _local_linear(old: Old) -> Converted:
    rows = old.encoding_, old.terms_, old.sites_, old.design_, old.y_, old.weight_, old.mean_
    faded = {"bisquare": 1.0, "gaussian": 3.0, "exponential": 5.0}[old.kernel]
    design = LocalDesign(*rows, old.kernel, old.fixed, 2 * len(old.terms_) + 2, faded)
    details = {
        "kernel": f"{'fixed' if old.fixed else 'adaptive'} {old.kernel}",
        "training R²": old.r2_,
    }
    if old.CLASS == "MGWRRegressor":
        details["bandwidths"] = {term: design.describe(b) for term, b in old.bandwidths_.items()}
        return MultiscaleRegression(
            design, [*old.bandwidths_.values()], old.surfaces_, 1024
        ), details
    passed = {term: np.mean(old.columns_[f"sml_loc_p_{term}"] < old.alpha) for term in old.terms_}
    return LocalRegression(design, old.global_, old.bandwidth_, old.sigma2_, None), details | {
        "bandwidth": design.describe(old.bandwidth_),
        "AICc": old.aicc_,
        "effective parameters": old.trace_,
        "critical t": old.critical_t_,
        "share significant": {term: round(float(share), 3) for term, share in passed.items()},
    }


def _geo_forest(old: Old) -> Converted:
    old.local_ = [fit.model.predictor_ if fit.model else Constant(fit.mean) for fit in old.local_]
    parts = old.anchors_, old.local_, old.global_.predictor_, old.local_weight_, old.importance_
    return LocalModels(*parts, old.global_.folds_in_threads, 0.25), {
        "bandwidth": f"{old.bandwidth_:,.6g} {old.anchors_.sites.unit if old.fixed else 'rows'}",
        "local models": len(old.local_),
        "local weight": old.local_weight_,
    }


def _feature_kriging(old: Old) -> Converted:
    n, k, radius = len(old.coords_), old.k, old.radius_
    rows: Any = NearestRows(old.coords_, min(3 * k, n - 1)), np.ones(n), old.points_, old.values_
    windows, axes = (
        tuple(count for count in (3, 10, k, 3 * k) if count * 40 <= n),
        old.coords_.shape[1],
    )
    sizes: Any = (
        old.covariance_,
        k,
        10,
        radius,
        radius / 4,
        old.reach_,
        windows,
        (axes + 1, axes + 9),
        (1e-12, 0.05),
    )
    around = Neighbourhoods(*rows, *sizes)
    placing = Placing(old.coords_[0], 1.8 * radius, np.zeros((axes, 0)))
    link = link_for(old.task, softness=_SOFTNESS)
    return KrigedTrend(
        Ratios(old.ratios_.pairs_), Space(), placing, old.trend_, around, old.residuals_, link
    ), {}


def _blend(old: Old) -> Converted:
    features, parts = old.layout_.features, {}
    names = [each.name for each in features]
    for name in old.bases:
        positions = np.array([names.index(f"sml_{name}_{j}") for j in range(len(old.mean_))])
        parts[name] = chain(Columns(positions), Rescale(-old.shift_ / old.scale_, 1 / old.scale_))
    base = mean_of([*parts.values()] or [Constant(old.mean_)])
    own = Select(tuple(each.name for each in features if LOCATION not in each.sources))

    def member(part: Old) -> Predictor:
        if part.CLASS == "TreeMember":
            trees = chain(
                Columns(part.columns_, part.centre_, True), Boosters(tuple(part.trees_.boosters))
            )
            return WeightedSum((trees, base), (1.0, part.lean_))
        if part.CLASS == "KrigedTrees":
            kriged = chain(Select(()), part.kriging_.predictor_)
            return WeightedSum((member(part.trees), kriged), (1.0, part.trust_))
        layers = [each.astype(float) for each in part.networks_.layers]
        network = chain(part.basis_, Rescale(0.0, 2.0, -4, 4), Perceptrons(layers))
        pair = (
            (Constant(part.mean_), chain(own, network))
            if part.CLASS == "PlainNetwork"
            else (base, network)
        )
        return WeightedSum(pair, (1.0, part.trust_ * part.networks_.scale))

    parts |= {name: member(part) for name, part in old.members_.items()}
    near, far = (tuple(side.get(name, 0.0) for name in parts) for side in (old.near_, old.far_))
    blend: Predictor = WeightedSum(tuple(parts.values()), near)
    if "sml_remoteness" in names:
        span = old.fade_from_, 1.5 * old.fade_from_
        blend = Fade(
            tuple(parts.values()), np.column_stack([near, far]), names.index("sml_remoteness"), span
        )
    floor = old.floor_ if old.task == "regression" else -np.inf
    output = Rescale(old.shift_, old.scale_, floor), link_for(old.task, softness=_SOFTNESS)
    outputs: dict[str, Predictor] = {"value": chain(blend, *output)}
    if old.spread_:
        least = Rescale(0.0, old.scale_, old.scale_ * old.least_spread_)
        outputs["spread"] = chain(old.spread_.predictor_, least)
    return Named(outputs), {
        f"shares {where}": {name: round(share, 2) for name, share in shares.items() if share}
        for where, shares in (("near the data", old.near_), ("far from it", old.far_))
    }


def _stack(old: Old) -> Converted:
    names = [
        each.name for each in old.layout_.features if each.name not in getattr(old, "repeats_", ())
    ]
    details = {"read as location": old.repeats_} if getattr(old, "repeats_", ()) else {}
    if old.CLASS.startswith("RfCnn"):
        names, details = (
            [name for name in names if name in old.selected_],
            {"selected": old.selected_},
        )
        mda = pd.DataFrame(old.decrease_).rename_axis("feature")
        old.mda_ = mda.sort_values("importance", ascending=False, kind="stable")
    for name, model in {**old.base_, "top": old.top_}.items():
        details |= {f"{name} {key}": value for key, value in model.details().items()}
    old.top_model_ = (
        getattr(old.top_, "model_", old.top_) if isinstance(old.top_, StoredPart) else old.top_
    )
    base = {name: model.predictor_ for name, model in old.base_.items()}
    stacked = Stacked(base, old.top_.layout_.features[len(names) :], old.top_.predictor_)
    return chain(Select(tuple(names)), stacked), details


def _from_blend(old: Old) -> Converted:
    last = Columns(np.arange(len(old.layout_.features))[-old.count :])
    both = WeightedSum(
        (chain(last, Linear(old.blend_[:, None])), old.model_.predictor_), (1.0, 1.0)
    )
    return chain(both, Link("identity")), {
        "blend": old.blend_.round(3).tolist()
    } | old.model_.details()


def _voting(old: Old) -> Converted:
    members = {name: model.predictor_ for name, model in old.members_.items()}
    weights = dict(zip(members, old.shares_.round(3).tolist(), strict=True))
    return Vote(members, old.shares_, old.voting == "hard", 1e-6), {
        "voting": old.voting,
        "members": weights,
    }


def _calibrated(old: Old) -> Converted:
    details = {"calibration rows": old.calibration_rows_}
    details |= {} if old.threshold_ is None else {"threshold": old.threshold_}
    if old.class_weight is not None:
        seen = old.classes_[old.seen_classes_].tolist()
        details["class weights"] = dict(zip(seen, old.class_weight_.round(3).tolist(), strict=True))
    decision = Decision(old.scaling_, old.threshold_, 1, old.class_weight_)
    return chain(old.model_.predictor_, decision), details


def _tuned(old: Old) -> Converted:
    staged = old.by_learner_ and old.tried_
    return old.model_.predictor_, {} if staged else tuning_details(
        old.cv, old.best_params_, len(old.tried_)
    )


def _prepared(old: Old) -> Converted:
    steps: list[Predictor] = []
    details: dict[str, Any] = {}
    old.steps = [_unfitted(step) for step in old.steps]
    for step in old.steps_:
        if step.CLASS == "SpatialFeatures":
            made = step.makers_.values()
            features = tuple(each for maker in made for each in maker.features_)
            steps.append(Derive(tuple(map(_maker, made)), features, True))
            counts = (f"{kind} ({len(maker.features_)})" for kind, maker in step.makers_.items())
            details["spatial features"] = ", ".join(counts)
        elif step.CLASS == "Components":
            components = chain(step.encoding_, Linear(step.axes_.T))
            steps.append(Derive((components,), old.model_.layout_.features, False))
            details |= {"components": len(step.axes_), "variance kept": float(step.shares_.sum())}
        else:
            steps.append(Select(tuple(step.features_)))
            details |= {"selection": str(_unfitted(step)), "selected": step.features_}
    return chain(*steps, old.model_.predictor_), details


def _unfitted(step: Any) -> Any:
    return make_estimator(step.CLASS, vars(step)) if isinstance(step, Old) else step


def _maker(old: Old) -> Predictor:
    match old.CLASS:
        case "Coordinates":
            return Coordinates(old.middle_)
        case "DistanceFields" | "BufferDistances":
            return Distances(
                old.anchors_, Coordinates(old.middle_) if hasattr(old, "middle_") else None
            )
        case "DistancePCA" | "Eigenvectors":
            return DistanceProjection(
                old.anchors_, getattr(old, "reach_", None), old.mean_, old.axes_
            )
        case "Lags" | "Entropy":
            k = min(old.k, len(old.coords_) - 1)
            return NeighbourSummary(old.coords_, old.values_, k, old.CLASS == "Entropy")
    target = Target(old.target_.values, old.target_.classes)
    if old.CLASS == "TargetLag":
        return NeighbourSummary(old.coords_, target.as_columns(), min(old.k, len(target)), False)
    classes = target.codes if target.n_classes else quantile_classes(target.values, old.bins)
    return ClassDistances(old.coords_, classes, len(old.features_))


def _forecaster(old: Old) -> Converted:
    predictor = old.model_.predictor_
    details: dict[str, Any] = {}
    if old.task == "regression":
        predictor = FromChange(predictor, old.recipe_.form == "growth", old.floor_)
        predictor = (
            BandedMargins(predictor, old.bands_, old.margins_) if len(old.margins_) else predictor
        )
    else:
        rates = getattr(old, "quiet_rates_", np.empty((0, len(old.seen_classes_))))
        calibrated = chain(predictor, Decision(old.scaling_, None, 1, old.class_weight_))
        decision = Decision(None, old.threshold_, 1, old.class_weight_)
        predictor = chain(QuietPlaces(calibrated, old.quiet_places_, rates), decision)
        details |= {} if old.threshold_ is None else {"threshold": old.threshold_}
        details |= {"places with one class": len(rates)} if old.both_classes else {}
    return PanelPredictor(old.recipe_, old.history_, predictor), details


def _panel_boost(old: Old) -> Converted:
    parts: Any = old.trees_.predictor_, old.linear_.predictor_
    parts = parts if old.task == "regression" else tuple(chain(part, Log(1e-9)) for part in parts)
    blend = chain(WeightedSum(parts, (1 - old.share_, old.share_)), link_for(old.task, "softmax"))
    return blend, {"trees": old.n_trees_, "linear share": old.share_, "penalty": old.penalty_}


def _linear(old: Old) -> Converted:
    logs = [LogAmounts(old.logged_, old.scales_)] if old.CLASS == "PanelLinear" else []
    return chain(
        old.encoding_, *logs, Linear(old.coef_.T, old.intercept_), link_for(old.task, "softmax")
    ), {}


def _cnn_lstm(old: Old) -> Converted:
    windows, split = old.windows_, old.form == "split"
    shape = (
        "skip" if split else old.form,
        windows.window.shape,
        len(windows.extras),
        old.units,
        old.width_,
    )
    networks = tuple(KerasNetwork("cnn_lstm", shape, weights, 16) for weights in old.weights_)
    units = Rescale(old.shift_, old.scale_) if old.task == "regression" else Rescale()
    predictor = chain(
        PanelNetworks(windows, old.busy_, split, networks), units, link_for(old.task, "softmax")
    )
    return predictor, {"best epoch": old.epochs_, "window": len(windows.window)}


_CONVERTERS: dict[str, Callable[[Old], Any]] = {
    "AdaBoost": _adaboost,
    "Blend": _blend,
    "Boost": _boost,
    "Calibrated": _calibrated,
    "Clusterer": lambda old: (ClusterAssigner(old.space_, old.rule_, old.numbers_), {}),
    "CNN": partial(_neural, "cnn", "filters kernel_size pool_size dropout units"),
    "CnnLstm": _cnn_lstm,
    "Forecaster": _forecaster,
    "FromBlend": _from_blend,
    "Gaussian": _gaussian,
    "GeoForest": _geo_forest,
    "GPBoost": _gpboost,
    "Kriging": _kriging,
    "PanelBoost": _panel_boost,
    "Prepared": _prepared,
    "RBF": _rbf,
    "TabNet": partial(_neural, "tabnet", "width n_steps relaxation sparsity"),
    "TraitKriging": _feature_kriging,
    "Tuned": _tuned,
    "Voting": _voting,
    **dict.fromkeys(
        ["Forest", "Tree"], lambda old: (chain(old.encoding_, old.trees_, link_for(old.task)), {})
    ),
    **dict.fromkeys(["GWR", "MGWR"], _local_linear),
    **dict.fromkeys(["Hybrid", "RfCnn", "RfRbf"], _stack),
    **dict.fromkeys(["Logistic", "PanelLinear"], _linear),
}
