"""Clusters around real rows: PAM, and CLARA for large frames (Kaufman and Rousseeuw 1990)."""

import numpy as np

from geoml_accessor.clustering.partition import Divider, Partition
from geoml_accessor.clustering.rows import ClusterRows
from geoml_accessor.clustering.rules import NearestCentre
from geoml_accessor.runtime.checks import check_count
from geoml_accessor.runtime.extras import require
from geoml_accessor.runtime.threads import chunks, in_threads
from geoml_accessor.weights.nearest import distinct_places

MOST_ROWS = 30_000
_CELLS_PER_CHUNK = 1_000_000
_CELLS_FOR_STARTS = 50_000_000


def pam(rows: ClusterRows) -> Divider:
    """The medoids with the least total distance, by FasterPAM (Schubert and Rousseeuw 2021)."""
    rows.limit(MOST_ROWS, '"pam"', "memory", '"clara"')
    matrix = _distance_matrix(rows)
    starts = int(np.clip(_CELLS_FOR_STARTS // matrix.size, 1, 20))

    def divide(n_clusters: int) -> Partition:
        rng = np.random.default_rng(rows.random_state)
        return _around(rows, _best_medoids(matrix, n_clusters, starts, rng))

    return divide


def clara(rows: ClusterRows, *, n_resamples: int = 5, sample_size: int = 1_000) -> Divider:
    """PAM on samples, each holding the best medoids so far, judged on all rows."""
    check_count("n_resamples", n_resamples)
    check_count("sample_size", sample_size, 2)
    different = distinct_places(rows.points)[0]

    def divide(n_clusters: int) -> Partition:
        rng, tried = np.random.default_rng(rows.random_state), []
        size = min(max(sample_size, 40 + 2 * n_clusters), len(rows))
        medoids = different[:n_clusters]  # A sample alone might hold too few different rows.
        for _ in range(n_resamples):
            some = np.union1d(medoids, rng.choice(len(rows), size, replace=False))
            rows[some].limit(MOST_ROWS, "a sample", "memory", "a smaller sample_size")
            found = some[_best_medoids(_distance_matrix(rows[some]), n_clusters, 3, rng)]
            tried.append((_around(rows, found), found))
            best, medoids = min(tried, key=lambda each: each[0].details["mean_distance"])
        return best

    return divide


def _distance_matrix(rows: ClusterRows) -> np.ndarray:
    matrix = np.empty((len(rows), len(rows)), dtype=np.float32)

    def fill(part: slice) -> None:
        matrix[part] = rows.space.to_distance(rows.space.norms(rows.points[part], rows.points))

    in_threads(fill, chunks(len(rows), _CELLS_PER_CHUNK // len(rows)))
    return matrix


def _best_medoids(
    matrix: np.ndarray, n_clusters: int, starts: int, rng: np.random.Generator
) -> np.ndarray:
    kmedoids = require("kmedoids", 'Clustering with "pam" or "clara"')
    results = [
        kmedoids.fasterpam(
            matrix, rng.choice(len(matrix), n_clusters, replace=False).astype(np.uintp), n_cpu=1
        )
        for _ in range(starts)
    ]
    return np.sort(min(results, key=lambda result: result.loss).medoids).astype(np.intp)


def _around(rows: ClusterRows, medoids: np.ndarray) -> Partition:
    rule = NearestCentre(rows.points[medoids])
    labels = rule.assign(rows)
    norms = np.linalg.norm(rows.points - rule.centres[labels], ord=rows.space.p, axis=1)
    is_medoid = np.zeros(len(rows), dtype=bool)
    is_medoid[medoids] = True
    details = {"mean_distance": rows.space.to_distance(norms).mean()}
    return Partition(labels, rule, details, columns={"sml_medoid": is_medoid})
