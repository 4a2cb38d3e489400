"""Splitters for spatial cross-validation. They take a GeoDataFrame as ``X``."""

from geoml_accessor.validation.blocks import SpatialBlocks
from geoml_accessor.validation.bootstrap import block_bootstrap
from geoml_accessor.validation.buffer import Buffered
from geoml_accessor.validation.groups import LeaveGroupOut
from geoml_accessor.validation.kmeans import SpatialKMeans
from geoml_accessor.validation.knndm import KNNDM
from geoml_accessor.validation.random import Holdout, RandomFolds

__all__ = [
    "KNNDM",
    "Buffered",
    "Holdout",
    "LeaveGroupOut",
    "RandomFolds",
    "SpatialBlocks",
    "SpatialKMeans",
    "block_bootstrap",
]
