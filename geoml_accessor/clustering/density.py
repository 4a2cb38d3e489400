"""Clusters of varying density: HDBSCAN (Campello et al. 2013) and OPTICS (Ankerst et al. 1999)."""

from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from geoml_accessor.clustering.partition import Partition
from geoml_accessor.clustering.rows import ClusterRows, check_count, check_radius
from geoml_accessor.clustering.rules import NearestMember
from geoml_accessor.runtime.threads import thread_count
from geoml_accessor.weights.nearest import distinct_places

MOST_HDBSCAN_ROWS = 100_000
MOST_OPTICS_ROWS = 50_000


def hdbscan(
    rows: ClusterRows,
    *,
    min_size: int | None = None,
    min_samples: int | None = None,
    radius: float | None = None,
) -> Partition:
    """The most lasting clusters over all radii. Those closer than ``radius`` are not split."""
    from sklearn.cluster import HDBSCAN

    rows.limit(MOST_HDBSCAN_ROWS, '"hdbscan"', "time", '"dbscan"')
    details = _settings(rows, min_size, min_samples, radius)
    p = rows.space.p
    metric: dict[str, Any] = {} if p == 2 else {"metric": "minkowski", "metric_params": {"p": p}}
    estimator = HDBSCAN(
        details["min_size"],
        min_samples=details["min_samples"],
        cluster_selection_epsilon=0.0 if radius is None else rows.space.to_norm(radius),
        algorithm="kd_tree",
        copy=True,
        **metric,
    )
    return _with_rule(rows, estimator.fit_predict(rows.points), details)


def optics(
    rows: ClusterRows,
    *,
    min_size: int | None = None,
    min_samples: int | None = None,
    radius: float | None = None,
    xi: float = 0.05,
) -> Partition:
    """Valleys of reachability with sides steeper than ``xi``, looking as far as ``radius``."""
    from sklearn import config_context
    from sklearn.cluster import OPTICS

    rows.limit(MOST_OPTICS_ROWS, '"optics"', "time", '"dbscan"')
    details = _settings(rows, min_size, min_samples, radius)
    estimator = OPTICS(
        min_samples=details["min_samples"],
        min_cluster_size=details["min_size"],
        max_eps=np.inf if radius is None else rows.space.to_norm(radius),
        p=rows.space.p,
        xi=xi,
    )
    # Rows on one spot have a reachability of 0, by which the slopes are divided.
    with np.errstate(divide="ignore"), config_context(assume_finite=True):
        return _with_rule(rows, estimator.fit_predict(rows.points), details)


def _settings(
    rows: ClusterRows, min_size: int | None, min_samples: int | None, radius: float | None
) -> dict[str, Any]:
    min_size = min(max(5, round(len(rows) ** 0.5)), len(rows)) if min_size is None else min_size
    check_count("min_size", min_size, 2)
    min_samples = min(min_size, 20) if min_samples is None else min_samples
    check_count("min_samples", min_samples, 2)
    if max(min_size, min_samples) > len(rows):
        raise ValueError(f"min_size and min_samples must not exceed the {len(rows):,} rows.")
    if radius is not None:
        check_radius(radius)
    return {"min_size": min_size, "min_samples": min_samples, "radius": radius}


def _with_rule(rows: ClusterRows, labels: np.ndarray, details: dict[str, Any]) -> Partition:
    """Let a new row join its nearest row's cluster if it lies within that row's core distance."""
    first, place = distinct_places(rows.points)
    points, p = rows.points[first], rows.space.p
    # Rows on one spot share a cluster.
    shared = np.full(len(first), -1)
    np.maximum.at(shared, place, labels)
    shared[shared >= 0] = np.unique(shared[shared >= 0], return_inverse=True)[1]
    k = min(details["min_samples"], len(points))
    core = cKDTree(points).query(points, [k], p=p, workers=thread_count())[0].ravel()
    return Partition(shared[place], NearestMember(points, shared, core), details)
