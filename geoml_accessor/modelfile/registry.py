"""What a model file may hold: the blocks by tag, and the estimators by name.

A tag is for ever. Its class may move or be renamed. If its fields or their meaning change, raise
its version, and add a step to ``migrations.UPGRADES``.
"""

import hashlib
import inspect
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from geoml_accessor import validation
from geoml_accessor.models.registry import MODELS, class_modules

FORMAT = "geoml_accessor model"
FORMAT_VERSION = 2
MANIFEST = "model.json"
CHECKSUM_BYTES = 64

BLOCKS: dict[str, tuple[str, int]] = {
    # Reading rows
    "fitted": ("models.blocks.Fitted", 1),
    "layout": ("frame.table.Layout", 1),
    "feature": ("frame.schema.Feature", 1),
    "table": ("frame.table.Table", 1),
    "sites": ("frame.sites.Sites", 1),
    "encoding": ("frame.encoding.Encoding", 1),
    "columns": ("models.blocks.Columns", 1),
    # Putting predictors together
    "chain": ("models.blocks.Chain", 1),
    "weighted sum": ("models.blocks.WeightedSum", 1),
    "named": ("models.blocks.Named", 1),
    "fade": ("models.blocks.Fade", 1),
    "stack": ("models.meta.stacking.Stacked", 1),
    "times exposure": ("models.meta.exposure.TimesExposure", 1),
    "vote": ("models.meta.voting.Vote", 1),
    # Arithmetic and links
    "constant": ("models.blocks.Constant", 1),
    "linear": ("models.blocks.Linear", 1),
    "rescale": ("models.blocks.Rescale", 1),
    "not negative": ("models.amounts.NotNegative", 1),
    "log": ("models.blocks.Log", 1),
    "link": ("models.blocks.Link", 1),
    "all classes": ("models.blocks.AllClasses", 1),
    "platt scaling": ("models.meta.calibration.PlattScaling", 1),
    "decision": ("models.meta.calibration.Decision", 1),
    # Learners
    "trees": ("models.trees.arrays.Trees", 1),
    "tree vote": ("models.trees.adaboost.TreeVote", 1),
    "boosters": ("models.trees.lightgbm.Boosters", 1),
    "gaussians": ("models.linear.classifiers.Gaussians", 1),
    "radial basis": ("models.networks.rbf.RadialBasis", 1),
    "at_known_places": ("models.hybrid.revisits.AtKnownPlaces", 1),
    "other_places": ("models.hybrid.cells.OtherPlaces", 1),
    "perceptrons": ("models.networks.perceptron.Perceptrons", 1),
    "keras network": ("models.networks.backend.KerasNetwork", 1),
    "boosted process": ("models.kriging.gpboost.BoostedProcess", 1),
    # Kriging
    "variogram": ("autocorrelation.variogram.VariogramModel", 1),
    "covariance": ("models.kriging.kernel.Covariance", 1),
    "ordinary kriging": ("models.kriging.ordinary.OrdinaryKriging", 1),
    "axes": ("models.kriging.axes.Axes", 1),
    "co-kriging": ("models.kriging.cokriging.CoKriging", 1),
    "covariable": ("models.kriging.cokriging.Covariable", 1),
    "kriged trend": ("models.hybrid.neighbourhoods.KrigedTrend", 1),
    "neighbourhoods": ("models.hybrid.neighbourhoods.Neighbourhoods", 1),
    "cells": ("models.hybrid.cells.Cells", 1),
    "nearest rows": ("modelfile.version_1_kriging.NearestRows", 1),
    "space": ("models.hybrid.space.Space", 1),
    "placing": ("models.hybrid.space.Placing", 1),
    "trend": ("models.hybrid.trend.Trend", 1),
    "basis": ("models.hybrid.basis.Basis", 1),
    "ratios": ("models.hybrid.ratios.Ratios", 1),
    "target scale": ("models.hybrid.scale.TargetScale", 1),
    # Spatial regression
    "trend and signal": ("models.linear.regression.TrendAndSignal", 1),
    "distance links": ("weights.links.DistanceLinks", 1),
    "border links": ("weights.links.BorderLinks", 1),
    "given links": ("weights.links.GivenLinks", 1),
    # Local models
    "local design": ("models.local.linear.LocalDesign", 1),
    "local regression": ("models.local.gwr.LocalRegression", 1),
    "local glm": ("models.local.glm.LocalGLM", 1),
    "multiscale regression": ("models.local.mgwr.MultiscaleRegression", 1),
    "local models": ("models.local.geo_forest.LocalModels", 1),
    "anchors": ("models.local.anchors.Anchors", 1),
    # Features
    "select": ("features.step.Select", 1),
    "derive": ("features.step.Derive", 1),
    "coordinates": ("features.location.Coordinates", 1),
    "distances": ("features.location.Distances", 1),
    "distance projection": ("features.location.DistanceProjection", 1),
    "neighbour summary": ("features.neighbourhood.NeighbourSummary", 1),
    "class distances": ("features.target.ClassDistances", 1),
    "layer": ("features.layers.Layer", 1),
    # Uncertainty
    "uncertainty": ("uncertainty.assessment.Uncertainty", 1),
    "area": ("uncertainty.area.Area", 1),
    "area limits": ("uncertainty.limits.Limits", 1),
    "error model": ("uncertainty.distribution.ErrorModel", 1),
    "error sample": ("uncertainty.error_sample.ErrorSample", 1),
    "error scale": ("uncertainty.scale.ErrorScale", 1),
    "spacing": ("uncertainty.surroundings.Spacing", 1),
    "local error": ("uncertainty.surroundings.LocalError", 1),
    "with bounds": ("uncertainty.intervals.WithBounds", 1),
    "symmetric intervals": ("modelfile.version_1_intervals.SymmetricIntervals", 1),
    "banded margins": ("modelfile.version_1_intervals.BandedMargins", 1),
    # Panels
    "panel predictor": ("panel.forecaster.PanelPredictor", 1),
    "panel recipe": ("panel.recipe.PanelRecipe", 1),
    "panel history": ("panel.history.PanelHistory", 1),
    "calendar": ("panel.calendar.Calendar", 1),
    "from change": ("panel.forecaster.FromChange", 1),
    "quiet places": ("panel.forecaster.QuietPlaces", 1),
    "log amounts": ("panel.linear.LogAmounts", 1),
    "panel networks": ("panel.cnn_lstm.PanelNetworks", 1),
    "sliding windows": ("panel.windows.SlidingWindows", 1),
    # Clusterings
    "cluster assigner": ("clustering.assigner.ClusterAssigner", 1),
    "cluster space": ("clustering.space.ClusterSpace", 1),
    "nearest centre": ("clustering.rules.NearestCentre", 1),
    "nearest member": ("clustering.rules.NearestMember", 1),
    "nearest core": ("clustering.dbscan.NearestCore", 1),
    "density reach": ("clustering.dbscan.DensityReach", 1),
    "smoothed centre": ("clustering.kmeans.SmoothedCentre", 1),
    "fuzzy centres": ("clustering.soft.FuzzyCentres", 1),
    "gaussian mixture": ("clustering.soft.GaussianMemberships", 1),
    "nearest in mix": ("clustering.clustgeo.NearestInMix", 1),
    "mix": ("clustering.clustgeo.GeoMix", 1),
    "circles": ("clustering.scan.InsideCircle", 1),
    "territory": ("clustering.regions.territory.Territory", 1),
}
"""Each tag's class within this package, and its version."""

_OTHER_ESTIMATORS = {
    "models": "Calibrated Tuned",
    "models.base": "StoredPart",
    "models.meta.wrapper": "Prepared",
    "models.meta.exposure": "PerExposure",
    "panel.forecaster": "Forecaster",
    "clustering.model": "Clusterer",
    "features.spatial": "SpatialFeatures",
    "selection.step": "OneMethod TwoMethods",
    "selection.pca": "Components",
    "validation": " ".join(validation.__all__),
    "validation.inner": "ForwardFolds",
}
ESTIMATORS = class_modules(MODELS) | {
    name: module for module, names in _OTHER_ESTIMATORS.items() for name in names.split()
}
"""The module of each model, step and splitter whose parameters a file keeps, to fit it again."""


def block_class(tag: str) -> Any:
    """Return the class of a tag."""
    module, _, name = BLOCKS[tag][0].rpartition(".")
    return getattr(import_module(f"geoml_accessor.{module}"), name)


def estimator_class(name: str) -> Any:
    """Return the class of an estimator's name."""
    return getattr(import_module(f"geoml_accessor.{ESTIMATORS[name]}"), name)


def make_estimator(name: str, given: Mapping[str, Any]) -> Any:
    """Return an estimator with those of the given parameters that it has today."""
    cls = estimator_class(name)
    return cls(**{key: given[key] for key in inspect.signature(cls).parameters if key in given})


def checksum(path: Path) -> bytes:
    """Return the SHA-256, in hexadecimal, of all the file before the zip comment that holds it."""
    digest, left = hashlib.sha256(), path.stat().st_size - CHECKSUM_BYTES
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest().encode()
