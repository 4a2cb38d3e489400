"""The forests of moran_sampling_study.py, whose full run grows six million small trees.

They are Breiman's regression forests, as in scikit-learn: bootstrap samples, exact splits, full
depth. scikit-learn spends most of its time between such small trees, so one compiled loop grows a
whole forest here. The features must be continuous, with no ties and no gaps.
"""

import numba
import numpy as np

from geoml_accessor.models.trees.arrays import Trees


def grow_forest(
    x: np.ndarray, y: np.ndarray, n_trees: int, max_features: int, seed: int
) -> tuple[Trees, float]:
    """Return a forest, which predicts when called on a matrix, and its out-of-bag RMSE."""
    columns = np.ascontiguousarray(x.T)
    order = np.argsort(columns).astype(np.uint32)
    rng = np.random.default_rng(seed)
    *nodes, starts, out_of_bag = _grow(columns, order, np.array(y), n_trees, max_features, rng)
    return Trees(*nodes, starts), float(np.sqrt(np.nanmean((out_of_bag - y) ** 2)))


@numba.njit(cache=True, error_model="numpy")
def _grow(
    x: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    n_trees: int,
    max_features: int,
    rng: np.random.Generator,
) -> tuple:
    """A node's rows are ``rows[j, start:end]``, sorted by feature ``j``."""
    (p, n), one = x.shape, np.uint64(1)
    size = 2 * n * n_trees
    feature, children = np.empty(size, np.int32), np.empty((size, 2), np.int32)
    threshold, value, cover = np.empty(size), np.empty((size, 1)), np.empty(size, np.float32)
    starts, spans = np.zeros(n_trees + 1, np.int64), np.empty((2 * n, 2), np.uint64)
    rows, spare, goes_left = np.empty_like(order), np.empty(n, np.uint32), np.empty(n, np.uint64)
    tried, unseen, times = np.arange(p), np.zeros(n), np.zeros(n)
    for tree in range(n_trees):
        weight = np.bincount((rng.random(n) * n).astype(np.int64), minlength=n) * 1.0
        weighted = weight * y
        for j in range(p):
            kept = 0
            for row in order[j]:
                rows[j, kept] = row
                kept += weight[row] > 0
        root, node, used = starts[tree], 0, 1
        spans[0, 0], spans[0, 1], cover[root], value[root, 0] = 0, kept, n, weighted.sum() / n
        while node < used:
            at, start, end = root + node, spans[node, 0], spans[node, 1]
            node += 1
            feature[at], threshold[at], children[at, 0], children[at, 1] = -1, 0, -1, -1
            if end - start == 1:
                continue
            whole, mean, pair = float(cover[at]), value[at, 0], end - start == 2
            best, chosen, cut, left_weight, left_sum = -1.0, 0, start, 0.0, 0.0
            for drawn in range(1 if pair else max_features):
                other = drawn + int(rng.random() * (p - drawn))
                tried[drawn], tried[other] = tried[other], tried[drawn]
                j, mass, total = tried[drawn], 0.0, 0.0
                for i in range(start, end - one):
                    mass += weight[rows[j, i]]
                    total += weighted[rows[j, i]]
                    gain = (total - mass * mean) ** 2 / (mass * (whole - mass))
                    if gain > best:
                        best, chosen, cut, left_weight, left_sum = gain, j, i + one, mass, total
            below, above = rows[chosen, cut - one], rows[chosen, cut]
            feature[at], threshold[at] = chosen, (x[chosen, below] + x[chosen, above]) / 2
            for side in range(2):
                children[at, side] = used
                spans[used, 0], spans[used, 1] = (cut, end) if side else (start, cut)
                mass = whole - left_weight if side else left_weight
                cover[root + used] = mass
                value[root + used, 0] = (mean * whole - left_sum if side else left_sum) / mass
                used += 1
            if pair:
                continue
            for i in range(start, end):
                goes_left[rows[chosen, i]] = i < cut
            for j in range(p):
                if j != chosen:
                    left, right = start, np.uint64(0)
                    for i in range(start, end):
                        row = rows[j, i]
                        rows[j, left] = spare[right] = row
                        left += goes_left[row]
                        right += one - goes_left[row]
                    for i in range(right):
                        rows[j, cut + i] = spare[i]
        starts[tree + 1] = root + used
        for left_out in np.flatnonzero(weight == 0):
            at = root
            while feature[at] >= 0:
                at = root + children[at, int(x[feature[at], left_out] > threshold[at])]
            unseen[left_out] += value[at, 0]
            times[left_out] += 1
    last = starts[-1]
    nodes = feature[:last], threshold[:last], children[:last], value[:last], cover[:last]
    return (*nodes, starts, unseen / times)
