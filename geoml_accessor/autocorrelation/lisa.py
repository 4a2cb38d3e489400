"""Local Moran's I (Anselin 1995)."""

from typing import Any

import numpy as np

from geoml_accessor.autocorrelation.conditional import lag_p_values
from geoml_accessor.autocorrelation.sample import Sample
from geoml_accessor.autocorrelation.significance import adjust, check_level
from geoml_accessor.frame.columns import labels

LISA_CLASSES = ("HH", "LH", "LL", "HL", "ns", "isolated", "missing")
_NS = LISA_CLASSES.index("ns")
_AT_MEAN = 1e-12


def lisa_columns(
    sample: Sample,
    alpha: float = 0.05,
    correction: str | None = "fdr",
    permutations: int = 99_999,
    random_state: int = 0,
    against: Sample | None = None,
) -> dict[str, Any]:
    """Return the LISA columns for the whole frame. Local I averages to the global I.

    The neighbours' values come from ``against``, if it is given.
    """
    check_level(alpha, correction)
    z, around = sample.z, against or sample
    lag = sample.matrix @ around.z
    order = sample.neighbours.canonical_order(sample.values, around.values, lag)
    p = lag_p_values(around.z, sample.matrix, order, permutations, random_state, alpha, correction)
    p[np.abs(z) <= _AT_MEAN] = 1  # Local I is then 0 whoever the neighbours are.
    adjusted = adjust(p, correction)
    high, high_lag = z > _AT_MEAN, lag > _AT_MEAN
    quadrant = np.where(high_lag, np.where(high, 0, 1), np.where(high, 3, 2))
    return {
        "sml_lag": sample.column(sample.matrix @ around.values),
        "sml_lisa_i": sample.column(z * lag),
        "sml_lisa_p": sample.column(p),
        "sml_p_adj": sample.column(adjusted),
        "sml_quad": labels(LISA_CLASSES, sample.column(quadrant, -1)),
        "sml_lisa": sample.label(LISA_CLASSES, np.where(adjusted <= alpha, quadrant, _NS)),
    }
