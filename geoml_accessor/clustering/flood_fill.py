"""DBSCAN's core points and their clusters, without listing the pairs within reach.

A count stops at ``min_samples``, and a point leaves the tree once its cluster has reached it. So
the time hardly grows with the number of neighbours.
"""

import numpy as np

from geoml_accessor.clustering.boxes import LEAF, by_box, plus
from geoml_accessor.runtime.compiler import compiled


def core_clusters(
    points: np.ndarray, weight: np.ndarray, min_samples: int, norm: float, p: float, timed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return which points are core points, and their clusters, numbered as they first appear.

    It is fast if near points lie together. If ``timed``, the last axis is no part of the p-norm,
    and must lie within ``norm`` by itself.
    """
    points = np.ascontiguousarray(points)
    tree = points, by_box(np.minimum, points), by_box(np.maximum, points)
    reach = float(norm), float(p), points.shape[1] - timed
    labels = _clusters(*tree, weight.astype(np.int64), int(min_samples), *reach)
    return labels >= 0, np.unique(labels[labels >= 0], return_inverse=True)[1]


@compiled
def _clusters(
    points: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    weight: np.ndarray,
    min_samples: int,
    norm: float,
    p: float,
    width: int,
) -> np.ndarray:
    """Return each core point's cluster, and -1 for the others.

    The first pass counts neighbours, and the second joins cores. Both search the points that are
    ``present``, of which each box holds ``held``.
    """
    n, leaves, limit = len(points), len(low) // 2, plus(0.0, norm, p)
    labels, present, core = np.full(n, -1), np.ones(n, np.bool_), np.zeros(n, np.bool_)
    queue, waiting = np.empty(n, np.int64), np.empty(64, np.int64)
    for joining in (False, True):
        held = np.zeros(2 * leaves, np.int64)
        for i in range(n):
            present[i] = core[i] or not joining
            held[leaves + i // LEAF] += present[i]
        for box in range(leaves - 1, 0, -1):
            held[box] = held[2 * box] + held[2 * box + 1]
        for seed in range(n):
            queue[0], queued = seed, int(present[seed])
            while queued:
                queued -= 1
                i, count, top, waiting[0] = queue[queued], 0, 1, 1
                while top and count < min_samples:
                    top -= 1
                    box, gap = waiting[top], 0.0
                    if not held[box]:
                        continue
                    for d in range(points.shape[1]):
                        step = max(low[box, d] - points[i, d], points[i, d] - high[box, d], 0.0)
                        gap = plus(gap, step, p) if d < width else max(gap, plus(0.0, step, p))
                    if gap > limit:
                        continue
                    if box < leaves:
                        # The child on the side of the point's own leaf is opened first.
                        own = leaves + i // LEAF
                        while own >= 4 * box:
                            own //= 2
                        first = 2 * box + (own > 2 * box)
                        waiting[top], waiting[top + 1], top = first ^ 1, first, top + 2
                        continue
                    for j in range((box - leaves) * LEAF, min((box - leaves + 1) * LEAF, n)):
                        if not present[j]:
                            continue
                        gap = 0.0
                        for d in range(points.shape[1]):
                            step = abs(points[i, d] - points[j, d])
                            gap = plus(gap, step, p) if d < width else max(gap, plus(0.0, step, p))
                        if gap <= limit and not joining:
                            count += weight[j]
                        elif gap <= limit:
                            labels[j], present[j], queue[queued] = seed, False, j
                            queued, above = queued + 1, box
                            while above:
                                held[above] -= 1
                                above //= 2
                core[i] |= count >= min_samples
    return labels
