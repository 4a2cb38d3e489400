"""A binary tree of bounding boxes over points in which near ones lie together."""

import numba
import numpy as np

from geoml_accessor.weights.binary_tree import join_upwards

LEAF = 16


def by_box(reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Reduce values over each box. Box ``i`` holds ``2i`` and ``2i + 1``, and 0 is unused."""
    level = reduction.reduceat(values, np.arange(0, len(values), LEAF))
    leaves = 1 << (len(level) - 1).bit_length()
    return join_upwards(reduction, level[np.minimum(np.arange(leaves), len(level) - 1)])


@numba.njit(inline="always")
def plus(total: float, step: float, p: float) -> float:
    """Add one axis's ``step`` to a norm raised to the power ``p``."""
    if p == 2:
        return total + step * step
    return max(total, step) if p == np.inf else total + (step if p == 1 else step**p)
