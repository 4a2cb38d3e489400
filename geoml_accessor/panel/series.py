"""Summaries of the past, on arrays of periods by places. None of them looks ahead."""

import numpy as np
from scipy import sparse

from geoml_accessor.weights.lag import weighted_mean


def shifted(values: np.ndarray, periods: int) -> np.ndarray:
    """Return the values of ``periods`` earlier."""
    result = np.full_like(values, np.nan)
    result[periods:] = values[: max(len(values) - periods, 0)]
    return result


def last_known(values: np.ndarray) -> np.ndarray:
    """Fill each gap with the place's latest value."""
    gaps = np.isnan(values)
    return np.take_along_axis(values, np.maximum(_latest(~gaps), 0), 0) if gaps.any() else values


def periods_since(happened: np.ndarray) -> np.ndarray:
    """Count the periods since ``happened`` was last true, or NaN if it never was."""
    latest = _latest(happened)
    return np.where(latest < 0, np.nan, np.arange(len(happened))[:, None] - latest)


def fading_mean(values: np.ndarray, half_life: float) -> np.ndarray:
    """Return the mean so far, with weights that halve every ``half_life`` periods."""
    keep, means = 0.5 ** (1 / half_life), np.empty_like(values)
    mean, weight = np.zeros(values.shape[1]), np.zeros(values.shape[1])
    known = ~np.isnan(values)
    for period, row in enumerate(np.where(known, values, 0)):
        weight = keep * weight + known[period]
        mean += known[period] * (row - mean) / np.maximum(weight, 1)
        means[period] = mean
    means[~np.logical_or.accumulate(known)] = np.nan
    return means


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Return the mean of the last ``window`` periods, once there have been that many."""
    means = np.full_like(values, np.nan)
    for end in range(window, len(values) + 1):
        means[end - 1] = known_mean(values[end - window : end], 0)
    return means


def around(values: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
    """Return the mean over each place's neighbours that have a value."""
    return weighted_mean(matrix, np.ascontiguousarray(values.T)).T


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the mean that skips gaps, and NaN without a warning where there are only gaps."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.count_nonzero(~np.isnan(values), axis)


def everywhere(values: np.ndarray) -> np.ndarray:
    """Return each period's mean over all places, at each place."""
    return np.broadcast_to(known_mean(values, 1)[:, None], values.shape)


def _latest(mask: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask))[:, None], -1))
