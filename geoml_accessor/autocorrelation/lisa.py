"""Local Moran's I (Anselin 1995)."""

from typing import Any

import numpy as np

from geoml_accessor.autocorrelation.conditional import lag_p_values
from geoml_accessor.autocorrelation.sample import Sample
from geoml_accessor.autocorrelation.significance import adjust, check_level
from geoml_accessor.frame.columns import labels, spread

LISA_CLASSES = ("HH", "LH", "LL", "HL", "ns", "isolated", "missing")
_NS = LISA_CLASSES.index("ns")
_AT_MEAN = 1e-12


def lisa_columns(
    sample: Sample,
    alpha: float = 0.05,
    correction: str | None = "fdr",
    permutations: int = 99_999,
    random_state: int = 0,
) -> dict[str, Any]:
    """Return the LISA columns for the whole frame. Local I averages to the global I."""
    check_level(alpha, correction)
    z, rows, n = sample.z, sample.neighbours.rows, sample.n_rows
    lag = sample.matrix @ z
    order = sample.neighbours.canonical_order(sample.values)
    p = lag_p_values(z, sample.matrix, order, permutations, random_state)
    p[np.abs(z) <= _AT_MEAN] = 1  # Local I is then 0 whoever the neighbours are.
    adjusted = adjust(p, correction)
    high, high_lag = z > _AT_MEAN, lag > _AT_MEAN
    quadrant = np.where(high_lag, np.where(high, 0, 1), np.where(high, 3, 2))
    return {
        "sml_lag": spread(sample.matrix @ sample.values, rows, n),
        "sml_lisa_i": spread(z * lag, rows, n),
        "sml_lisa_p": spread(p, rows, n),
        "sml_p_adj": spread(adjusted, rows, n),
        "sml_quad": labels(LISA_CLASSES, spread(quadrant, rows, n, -1)),
        "sml_lisa": sample.label(LISA_CLASSES, np.where(adjusted <= alpha, quadrant, _NS)),
    }
