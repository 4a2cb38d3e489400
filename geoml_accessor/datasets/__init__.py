"""Data to try the library on."""

from geoml_accessor.datasets.california import load_california

__all__ = ["load_california"]
