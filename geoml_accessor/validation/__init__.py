"""Splitters for spatial cross-validation. They take a GeoDataFrame as ``X``."""

from geoml_accessor.validation.bootstrap import block_bootstrap
from geoml_accessor.validation.kmeans import SpatialKMeans
from geoml_accessor.validation.random import Holdout, RandomFolds

__all__ = ["Holdout", "RandomFolds", "SpatialKMeans", "block_bootstrap"]
