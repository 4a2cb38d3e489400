"""Agglomerative clustering, and cutting its tree."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from geoml_accessor.clustering.partition import Divider, Partition
from geoml_accessor.clustering.rows import ClusterRows
from geoml_accessor.clustering.rules import NearestMember
from geoml_accessor.clustering.space import STRAIGHT_METRICS
from geoml_accessor.clustering.ward import MOST_ROWS, ward_merges
from geoml_accessor.frame.names import check_option
from geoml_accessor.runtime.threads import chunks

MOST_ROWS_IN_MEMORY = 26_000
_BRANCHES_SHOWN = 40


def hierarchical(rows: ClusterRows, *, linkage: str | None = None) -> Divider:
    """Merge the nearest clusters in turn: by Ward where the metric allows, else by average."""
    straight = rows.space.metric in STRAIGHT_METRICS
    linkage = linkage or ("ward" if straight else "average")
    check_option("linkage", linkage, ("ward", "average", "complete", "single"))
    if linkage == "ward" and not straight:
        raise ValueError(
            f"Ward's linkage works with means, which the {rows.space.metric} distance does not "
            'suit. Use linkage="average", "complete" or "single".'
        )
    scales = '"kmeans"' if straight else '"clara"'
    if linkage in ("ward", "single"):
        rows.limit(MOST_ROWS, '"hierarchical"', "time", scales)
        merges = ward_merges(rows.points) if linkage == "ward" else _single_merges(rows)
    else:
        rows.limit(MOST_ROWS_IN_MEMORY, f"{linkage} linkage", "memory", scales)
        merges = _matrix_merges(rows, linkage)

    def divide(n_clusters: int) -> Partition:
        labels = cut(merges, n_clusters)
        return Partition(labels, NearestMember(rows.points, labels), {"linkage": linkage}, merges)

    return divide


def cut(merges: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each row's cluster when exactly ``n_clusters`` are left, tied heights or not."""
    return _components(merges, n_clusters)[: len(merges) + 1]


def crown(merges: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Return the last merges as a linkage of their own, with each branch's size and cluster."""
    n = len(merges) + 1
    shown = min(n, _BRANCHES_SHOWN)
    last, first_new = merges[n - shown :, :3].copy(), 2 * n - shown
    nodes = last[:, :2].astype(np.intp)
    branches = np.sort(nodes[nodes < first_new])
    last[:, :2] = np.where(
        nodes < first_new, np.searchsorted(branches, nodes), nodes - first_new + shown
    )
    component = _components(merges, shown)
    members = [labels[component[:n] == component[branch]] for branch in branches]
    return {
        "merges": last,
        "sizes": [len(each) for each in members],
        "clusters": [each[0] if (each == each[0]).all() else -1 for each in members],
    }


def _components(merges: np.ndarray, n_clusters: int) -> np.ndarray:
    """Label every node of the tree, rows first, by the merges that leave ``n_clusters``."""
    n = len(merges) + 1
    children = merges[: n - n_clusters, :2].astype(np.intp).ravel()
    parents = n + np.arange(len(children)) // 2
    links = sparse.coo_array((np.ones(len(children)), (children, parents)), (2 * n - 1,) * 2)
    return connected_components(links, directed=False)[1]


def _single_merges(rows: ClusterRows) -> np.ndarray:
    from sklearn.cluster import AgglomerativeClustering

    names = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
    if rows.space.p not in names:
        rows.limit(MOST_ROWS_IN_MEMORY, "single linkage", "memory", '"clara"')
        return _matrix_merges(rows, "single")
    tree = AgglomerativeClustering(
        1, metric=names[rows.space.p], linkage="single", compute_distances=True
    ).fit(rows.points)
    return np.column_stack([tree.children_, rows.space.to_distance(tree.distances_)])


def _matrix_merges(rows: ClusterRows, method: str) -> np.ndarray:
    from scipy.cluster.hierarchy import linkage

    distances = pdist(rows.points, "minkowski", p=rows.space.p)
    for part in chunks(len(distances), 1_000_000):
        distances[part] = rows.space.to_distance(distances[part])
    return linkage(distances, method)
