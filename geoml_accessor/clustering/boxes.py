"""A binary tree of bounding boxes over points in which near ones lie together."""

import numba
import numpy as np

LEAF = 16


def by_box(reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Reduce values over each box. Box ``i`` holds ``2i`` and ``2i + 1``, and 0 is unused."""
    level = reduction.reduceat(values, np.arange(0, len(values), LEAF))
    leaves = 1 << (len(level) - 1).bit_length()
    levels = [level[np.minimum(np.arange(leaves), len(level) - 1)]]
    while len(levels[-1]) > 1:
        levels.append(reduction(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *reversed(levels)])


@numba.njit(inline="always")
def plus(total: float, step: float, p: float) -> float:
    """Add one axis's ``step`` to a norm raised to the power ``p``."""
    if p == 2:
        return total + step * step
    return max(total, step) if p == np.inf else total + (step if p == 1 else step**p)
