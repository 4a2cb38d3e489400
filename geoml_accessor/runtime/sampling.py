"""Capping the rows that an estimate is made from."""

import numpy as np


def some_rows(n: int, most: int, seed: int = 0) -> np.ndarray:
    """Return all ``n`` positions, or a random ``most`` of them, in ascending order."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(seed).choice(n, most, replace=False))
