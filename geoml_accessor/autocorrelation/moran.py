"""Global Moran's I."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geoml_accessor.autocorrelation.result import GlobalTest, normal_test
from geoml_accessor.autocorrelation.sample import Sample


@dataclass(frozen=True, repr=False)
class Moran(GlobalTest):
    """Moran's I, with the moments, p-values and terms of a :class:`GlobalTest`."""

    I: float  # noqa: E741

    def headline(self) -> str:
        return f"Moran's I of {self.column} = {self.I:.4f}"


def global_moran(sample: Sample, permutations: int = 999, random_state: int = 0) -> Moran:
    """Test Moran's I, with the moments of Cliff and Ord (1981)."""
    z, matrix, n = sample.z, sample.matrix, len(sample.z)
    statistic, expected = float((z * (matrix @ z)).mean()), -1 / (n - 1)
    s0, s1, s2 = weight_sums(matrix)
    kurtosis = float(np.square(z * z).mean())
    second_moment = (
        n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * s0**2)
        - kurtosis * ((n * n - n) * s1 - 2 * n * s2 + 6 * s0**2)
    ) / ((n - 1) * (n - 2) * (n - 3) * s0**2)
    return Moran(
        I=statistic,
        **normal_test(statistic, expected, second_moment - expected**2),
        p_sim=sample.shuffled_p_value(z, matrix, permutations, random_state),
        permutations=permutations,
        **sample.terms(),
    )


def weight_sums(matrix: sparse.csr_array) -> tuple[float, float, float]:
    """Return S0, S1 and S2 of Cliff and Ord (1981)."""
    s1 = np.square(matrix.data).sum() + matrix.multiply(matrix.T).sum()
    s2 = np.square(matrix.sum(axis=0) + matrix.sum(axis=1)).sum()
    return float(matrix.data.sum()), float(s1), float(s2)
