"""How good some predictions are."""

import math

import numpy as np

from geoml_accessor.frame.target import Target
from geoml_accessor.validation.crossfit import Outputs


def predicted_codes(outputs: Outputs) -> np.ndarray:
    """Return each row's predicted class number, or NaN."""
    value = outputs["value"]
    return np.where(np.isnan(value[:, 0]), np.nan, outputs.get("label", value.argmax(axis=1)))


def residuals(target: Target, value: np.ndarray) -> np.ndarray:
    """Return observed minus predicted.

    For two classes that is the outcome minus its probability. For more, it is the probability
    that the model gave to classes other than the true one.
    """
    if target.n_classes > 2:
        return 1 - value[np.arange(len(value)), target.codes]
    return target.values - (value[:, 1] if target.n_classes else value)


def score(target: Target, outputs: Outputs) -> tuple[dict[str, float], list[str]]:
    """Return the scores over the rows that have a prediction, and why any is undefined."""
    errors = residuals(target, outputs["value"])
    tested = ~np.isnan(errors)
    errors, variance = errors[tested], target.values[tested].var()
    mse = float(np.square(errors).mean())
    defined = np.ptp(target.values[tested]) > 0
    scores = {
        "r2": float(1 - mse / variance) if defined else math.nan,
        "rmse": math.sqrt(mse),
        "mae": float(np.abs(errors).mean()),
    }
    return scores, [] if defined else ["r2 is undefined: the test rows all have the same target"]
