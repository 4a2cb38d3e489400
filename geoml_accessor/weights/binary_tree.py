"""A complete binary tree in one array: node ``i`` holds ``2i`` and ``2i + 1``, and 0 is unused."""

import numpy as np


def join_upwards(join: np.ufunc, leaves: np.ndarray) -> np.ndarray:
    """Return a value for every node, by joining the leaves' values two at a time."""
    levels = [leaves]
    while len(levels[0]) > 1:
        levels.insert(0, join(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])
