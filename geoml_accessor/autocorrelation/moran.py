"""Global Moran's I."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geoml_accessor.autocorrelation.conditional import two_sided
from geoml_accessor.autocorrelation.sample import Sample


@dataclass(frozen=True)
class Moran:
    """Moran's I with its test and its terms.

    Attributes
    ----------
    I, expected, variance, z
        The statistic, its moments under randomisation, and its standard score.
    p_value, p_sim
        Two-sided p-values from ``z`` and from ``permutations`` shuffles (NaN with none).
    n, n_isolated, n_missing
        Rows tested, and rows left out for want of a neighbour, or of a value or location.
    weights, median_distance, unit
        The weights, which are row-standardised, and the median distance to a neighbour.
    """

    I: float  # noqa: E741
    expected: float
    variance: float
    z: float
    p_value: float
    p_sim: float
    permutations: int
    column: str
    n: int
    n_isolated: int
    n_missing: int
    weights: str
    median_distance: float
    unit: str

    def __repr__(self) -> str:
        shuffled = f"; {self.p_sim:.3g} from {self.permutations:,} permutations"
        left_out = f" ({self.n_missing:,} missing and {self.n_isolated:,} isolated left out)"
        p = "p < 1e-300" if self.p_value < 1e-300 else f"p = {self.p_value:.3g}"
        return (
            f"Moran's I of {self.column} = {self.I:.4f} (z = {self.z:.2f}, {p}"
            f"{shuffled if self.permutations else ''})\n"
            f"n = {self.n:,}{left_out if self.n_missing or self.n_isolated else ''}; "
            f"{self.weights}, a median {round(self.median_distance, 2):,g} {self.unit} apart"
        )


def global_moran(sample: Sample, permutations: int = 999, random_state: int = 0) -> Moran:
    """Test Moran's I, with the moments of Cliff and Ord (1981)."""
    if permutations < 0:
        raise ValueError(f"permutations must be 0 or more, not {permutations}.")
    z, matrix, n = sample.z, sample.matrix, len(sample.z)
    statistic, expected = float((z * (matrix @ z)).mean()), -1 / (n - 1)
    s0, s1, s2 = weight_sums(matrix)
    kurtosis = float(np.square(z * z).mean())
    second_moment = (
        n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * s0**2)
        - kurtosis * ((n * n - n) * s1 - 2 * n * s2 + 6 * s0**2)
    ) / ((n - 1) * (n - 2) * (n - 3) * s0**2)
    variance = max(second_moment - expected**2, 0.0)
    # With no variance, every arrangement of the values gives the same I.
    score = (statistic - expected) / math.sqrt(variance) if variance > 1e-9 * expected**2 else 0.0
    p_sim = math.nan
    if permutations:
        from geoml_accessor.autocorrelation.shuffles import shuffled_cross_products

        order = sample.neighbours.canonical_order(sample.values)
        gap = shuffled_cross_products(z, matrix, order, permutations, random_state) / n - statistic
        p_sim = float(two_sided(np.sum(gap <= 1e-12), np.sum(gap >= -1e-12), permutations))
    p_value = math.erfc(abs(score) / math.sqrt(2))
    return Moran(
        statistic, expected, variance, score, p_value, p_sim, permutations, **sample.terms()
    )


def weight_sums(matrix: sparse.csr_array) -> tuple[float, float, float]:
    """Return S0, S1 and S2 of Cliff and Ord (1981)."""
    s1 = np.square(matrix.data).sum() + matrix.multiply(matrix.T).sum()
    s2 = np.square(matrix.sum(axis=0) + matrix.sum(axis=1)).sum()
    return float(matrix.data.sum()), float(s1), float(s2)
