"""Gi* (Ord and Getis 1995): is the mean of a row and its neighbours unusually high or low?"""

from typing import Any

import numpy as np
from scipy import sparse

from geoml_accessor.autocorrelation.conditional import lag_p_values
from geoml_accessor.autocorrelation.sample import Sample
from geoml_accessor.autocorrelation.significance import adjust, check_level

HOTSPOT_CLASSES = ("hot", "cold", "ns", "isolated", "missing")


def gi_star(values: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
    """Return the z of Gi* for ``(n,)`` values, or for each column of ``(n, m)``, with no gaps.

    ``matrix`` has no diagonal and no empty row, and may be scaled row by row in any way. A row
    weighs as much as its heaviest neighbour. A constant column gets 0.
    """
    n, starts = len(values), matrix.indptr[:-1]
    columns = values.reshape(n, -1)
    centred = np.where(np.ptp(columns, axis=0) > 0, columns - columns.mean(axis=0), 0)
    own = np.maximum.reduceat(matrix.data, starts)
    total = own + np.add.reduceat(matrix.data, starts)
    squares = own**2 + np.add.reduceat(matrix.data**2, starts)
    variance = (n * squares - total**2) / (n - 1)
    # A row that has all others as equal neighbours always sees the overall mean.
    scale = np.sqrt(np.where(variance > 1e-12 * squares, variance, 0))[:, None] * centred.std(0)
    excess = matrix @ centred + own[:, None] * centred
    return (excess / np.where(scale > 0, scale, np.inf)).reshape(values.shape)


def hotspot_columns(
    sample: Sample,
    alpha: float = 0.05,
    correction: str | None = "fdr",
    permutations: int = 99_999,
    random_state: int = 0,
) -> dict[str, Any]:
    """Return the Gi* columns for the whole frame."""
    check_level(alpha, correction)
    z = gi_star(sample.z, sample.matrix)
    order = sample.neighbours.canonical_order(sample.values, z)
    p = lag_p_values(sample.z, sample.matrix, order, permutations, random_state, alpha, correction)
    adjusted = adjust(p, correction)
    # The test is of the neighbours, so a peak among significantly low values is no hot spot.
    found = (adjusted <= alpha) & (z * (sample.matrix @ sample.z) > 0)
    return {
        "sml_gi_z": sample.column(z),
        "sml_gi_p": sample.column(p),
        "sml_gi_adj": sample.column(adjusted),
        "sml_hot": sample.label(HOTSPOT_CLASSES, np.where(found, z < 0, 2)),
    }
