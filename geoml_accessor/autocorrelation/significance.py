"""Which of many local tests count as significant."""

import numpy as np

from geoml_accessor.frame.names import check_option
from geoml_accessor.runtime.checks import check_count


def check_level(alpha: float, correction: str | None) -> None:
    """Refuse a level or correction that makes no sense."""
    check_option("correction", correction, ("fdr", "bonferroni", "none", None))
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")


def check_permutations(permutations: int, at_least: int = 0) -> None:
    """Refuse a number of permutations that is too small or not whole."""
    check_count("permutations", permutations, at_least)


def adjust(p: np.ndarray, correction: str | None) -> np.ndarray:
    """Correct p-values for their number. ``"fdr"`` is Benjamini and Hochberg (1995)."""
    if correction == "bonferroni":
        return np.minimum(p * len(p), 1)
    if correction != "fdr":
        return p
    descending = np.argsort(-p)
    adjusted = np.empty_like(p)
    adjusted[descending] = np.minimum.accumulate(p[descending] * len(p) / np.arange(len(p), 0, -1))
    return adjusted
