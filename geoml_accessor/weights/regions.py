"""Compact regions that hold equally many rows."""

import numpy as np

from geoml_accessor.frame.order import canonical_ranks

_ROUNDS = 10
_ADJACENT = 6


def ranked_places(coords: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the places, centred and in an order of their own, their row counts, and each row's."""
    _, first, place, counts = np.unique(canonical_ranks(coords), True, True, True)
    return coords[first] - coords[first].mean(axis=0), counts, place


def group_means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean point of each group. Groups are numbered from 0."""
    sums = np.column_stack([np.bincount(groups, axis) for axis in points.T])
    return sums / np.maximum(np.bincount(groups), 1)[:, None]


def equal_regions(places: np.ndarray, counts: np.ndarray, n_regions: int) -> np.ndarray:
    """Return each place's region, by cutting across the longest direction again and again."""
    region = np.zeros(len(places), dtype=np.int64)
    pending = [(np.arange(len(places)), 0, n_regions)]
    while pending:
        members, first, parts = pending.pop()
        region[members] = first
        if parts > 1:
            axis = np.linalg.eigh(np.cov(places[members].T))[1][:, -1]
            along = places[members] @ axis
            along = along if along[0] >= along.mean() else -along  # An eigenvector has no sign.
            half = parts // 2
            low, high = _cut(members, along, counts, half, parts - half)
            pending += [(low, first, half), (high, first + half, parts - half)]
    return region


def tighten(places: np.ndarray, counts: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Lower the k-means loss of equal regions, by cutting anew between adjacent centres."""
    members = [np.flatnonzero(region == number) for number in range(region.max() + 1)]
    centres = np.array([np.average(places[each], 0, counts[each]) for each in members])
    for _ in range(_ROUNDS):
        for a in range(len(members)):
            near = np.argsort(np.square(centres - centres[a]).sum(axis=1))[: _ADJACENT + 1]
            for b in near[near > a]:
                both = np.concatenate([members[a], members[b]])
                along = places[both] @ (centres[b] - centres[a])
                members[a], members[b] = _cut(both, along, counts, 1, 1)
                centres[[a, b]] = [
                    np.average(places[members[i]], 0, counts[members[i]]) for i in (a, b)
                ]
    tightened = np.empty_like(region)
    for number, each in enumerate(members):
        tightened[each] = number
    return tightened


def _cut(
    members: np.ndarray, along: np.ndarray, counts: np.ndarray, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    """Cut places, sorted by ``along``, so that their rows divide as ``low`` to ``high``."""
    # Rounding lets the places' own order settle ties, such as those along a lattice's row.
    members = members[np.argsort(np.round(along / (np.ptp(along) or 1), 9), kind="stable")]
    rows = np.cumsum(counts[members])
    size = np.abs(rows - rows[-1] * low / (low + high)).argmin() + 1
    size = np.clip(size, low, len(members) - high)
    return members[:size], members[size:]
