"""HDBSCAN's spanning tree, by Boruvka's rounds over a tree of boxes (McInnes and Healy 2017).

The mutual reachability of two points is the largest of their distance and their two core
distances. The compiled loops compare norms raised to the power p, which spares them the roots.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geoml_accessor.clustering.boxes import LEAF, by_box, plus
from geoml_accessor.models.local.tiles import tile_order
from geoml_accessor.runtime.compiler import compiled

# Stands for a length of 0, which a sparse array would read as no link.
_TOUCHING = 1e-300


def spanning_links(points: np.ndarray, core: np.ndarray, p: float) -> sparse.csr_array:
    """Return a few symmetric links that hold a minimum spanning tree of mutual reachability."""
    n, order = len(points), tile_order(points)
    points, core = points[order], core[order]
    floor = core ** (1 if p == np.inf else p)
    boxes = by_box(np.minimum, points), by_box(np.maximum, points), by_box(np.minimum, floor)

    at_least, part, count, rounds = floor.copy(), np.arange(n), n, []
    while count > 1:
        lowest, highest = by_box(np.minimum, part), by_box(np.maximum, part)
        sole_part = np.where(lowest == highest, lowest, -1)
        ends = _shortest_exits(points, floor, *boxes, sole_part, part, count, at_least, float(p))
        merged = sparse.coo_array((np.ones(count), part[ends]), (count, count))
        count, joined = connected_components(merged, directed=False)
        part = joined[part].astype(np.int64)
        rounds.append(ends)

    left, right = np.hstack(rounds)
    apart = np.linalg.norm(points[left] - points[right], p, axis=1)
    lengths = np.max([apart, core[left], core[right]], axis=0).clip(_TOUCHING)
    links = sparse.csr_array((lengths, order[[left, right]].astype(np.int32)), (n, n))
    return links.maximum(links.T)


@compiled
def _shortest_exits(
    points: np.ndarray,
    floor: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    box_floor: np.ndarray,
    sole_part: np.ndarray,
    part: np.ndarray,
    count: int,
    at_least: np.ndarray,
    p: float,
) -> np.ndarray:
    """Return the ``(2, count)`` ends of each component's shortest edge to another.

    ``at_least`` bounds each point's own shortest such link from below, and is raised in place.
    """
    (n, width), leaves = points.shape, len(low) // 2
    ends, shortest = np.zeros((2, count), np.int64), np.full(count, np.inf)
    waiting, gaps = np.empty(64, np.int64), np.empty(64)
    for i in range(n):
        own, best = part[i], shortest[part[i]]
        waiting[0], gaps[0], top = 1, 0.0, 1
        while top and at_least[i] < best:
            top -= 1
            box = waiting[top]
            if max(gaps[top], box_floor[box]) >= best or sole_part[box] == own:
                continue
            if box < leaves:
                for child in range(2 * box, 2 * box + 2):
                    gap = 0.0
                    for d in range(width):
                        x = points[i, d]
                        gap = plus(gap, max(low[child, d] - x, x - high[child, d], 0.0), p)
                    waiting[top], gaps[top], top = child, gap, top + 1
                if gaps[top - 1] > gaps[top - 2]:  # The nearer child is opened first.
                    waiting[top - 1], waiting[top - 2] = waiting[top - 2], waiting[top - 1]
                    gaps[top - 1], gaps[top - 2] = gaps[top - 2], gaps[top - 1]
                continue
            for j in range((box - leaves) * LEAF, min((box - leaves + 1) * LEAF, n)):
                if part[j] != own and floor[j] < best:
                    reach = 0.0
                    for d in range(width):
                        reach = plus(reach, abs(points[i, d] - points[j, d]), p)
                    reach = max(reach, floor[i], floor[j])
                    if reach < best:
                        best, ends[0, own], ends[1, own] = reach, i, j
        shortest[own], at_least[i] = best, max(at_least[i], best)
    return ends
