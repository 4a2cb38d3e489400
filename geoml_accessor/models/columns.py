"""The way in and out of models that work on a matrix of numbers."""

from typing import Any

import numpy as np

from geoml_accessor.frame.encoding import Encoding, Scaling
from geoml_accessor.frame.table import Table


def learn_encoding(model: Any, table: Table, scaling: Scaling = None) -> Encoding:
    """Learn the encoding for a model that has a ``coordinates`` parameter."""
    encoding = Encoding.learn(table, scaling, coordinates=model.coordinates)
    if not encoding.names:
        raise ValueError(f"{model.label} needs features, or locations with coordinates=True.")
    return encoding


def as_value(columns: np.ndarray, task: str) -> np.ndarray:
    """Turn estimates of ``Target.as_columns`` into predictions or class probabilities."""
    if task == "regression":
        return columns[:, 0]
    shares = np.clip(columns, 0, 1)
    if shares.shape[1] == 1:
        return np.column_stack([1 - shares, shares])
    return (shares + 1e-300) / (shares + 1e-300).sum(axis=1, keepdims=True)


def check_positive(model: Any, *names: str) -> None:
    """Raise unless each named parameter is None or above zero."""
    for name in names:
        value = getattr(model, name)
        if value is not None and (isinstance(value, str) or not value > 0):
            raise ValueError(f"{name} must be a number above 0, not {value!r}.")
