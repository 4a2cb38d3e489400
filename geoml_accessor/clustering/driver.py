"""A whole clustering: from a frame and a method's name to the columns and summary it leaves."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np

from geoml_accessor.clustering.assigner import Clustering
from geoml_accessor.clustering.cluster_count import CRITERIA, choose_count
from geoml_accessor.clustering.hierarchy import crown
from geoml_accessor.clustering.methods import METHODS, ClusterMethod, load_method
from geoml_accessor.clustering.partition import Divider, Partition
from geoml_accessor.clustering.profile import describe
from geoml_accessor.clustering.record import attach_clusters
from geoml_accessor.clustering.rows import ClusterRows, read_table, usable_rows
from geoml_accessor.clustering.rules import MembershipRule
from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.names import check_option
from geoml_accessor.frame.sites import stray_shapes
from geoml_accessor.runtime.checks import check_count
from geoml_accessor.weights.nearest import distinct_places

_ROWS_FOR_CHOICE = {"silhouette": 3_000, "bic": 3_000, "gap": 1_000}


def cluster_frame(
    frame: gpd.GeoDataFrame,
    name: str,
    columns: Hashable | Iterable[Hashable] | None,
    n_clusters: int | None,
    *,
    metric: str,
    p: float,
    scale: bool,
    missing: str,
    criterion: str,
    max_clusters: int,
    random_state: int,
    **options: Any,
) -> gpd.GeoDataFrame:
    """Cluster the frame. The parameters are those of the accessor's ``cluster``."""
    if name == "st_dbscan":  # Its one column is the time, and its points are the locations.
        from geoml_accessor.clustering.dbscan import time_column

        columns = time_column(frame, columns, options.pop("time", None))
    prepare = partial(load_method(name, metric, options), **options)
    method = METHODS[name]
    check_option("missing", missing, ("drop", "impute"))
    check_option("criterion", criterion, CRITERIA if name == "gmm" else CRITERIA[:2])
    if method.needs_columns and columns is None:
        raise ValueError(f"{name!r} joins values with locations. Name the values with columns=.")
    if not method.counted and n_clusters is not None:
        raise ValueError(
            f"{name!r} finds the number of clusters itself. Leave out n_clusters, and steer it "
            "with radius= and min_samples=."
        )

    missing = "drop" if name == "st_dbscan" else missing
    table = read_table(frame, columns, as_labels=metric == "hamming")
    placing = {"metric": metric, "p": p, "scale": scale, "flat": method.flat}
    usable, strays = usable_rows(table, missing), np.zeros(len(frame), dtype=bool)
    if method.counted and (method.joint or not table.features):
        sites = table.require_sites("Clustering")
        strays[usable] = stray_shapes(frame.geometry.to_numpy()[usable], sites[usable])
    rows = ClusterRows.of(frame, table, usable & ~strays, random_state, **placing)
    summary: dict[str, Any] = {"columns": table.names, "left_out": table.left_out, "metric": metric}
    summary["random_state"] = random_state
    if name == "st_dbscan":
        rows = rows.by_location()
    if not method.counted:
        partition = prepare(rows)
    elif n_clusters is not None:
        check_count("n_clusters", n_clusters)
        _check_variety(rows, n_clusters, method.joint)
        partition = prepare(rows)(int(n_clusters))
    else:
        check_count("max_clusters", max_clusters, 2)
        partition, summary["candidates"] = _choose(rows, prepare, method, criterion, max_clusters)

    found = Clustering.of(name, missing, rows, partition, _by_size(rows, partition))
    added = found.assigner.columns(rows, partition.labels)
    if strays.any():
        summary["n_strays"] = int(strays.sum())
        for column, values in found.assigner(frame, table, strays).items():
            added[column][strays] = values[strays]
    for column, values in partition.columns.items():
        gap = False if values.dtype == bool else np.nan
        added[column] = spread(values, rows.positions, len(frame), gap)
    labels = added["sml_clust"][rows.positions]
    summary |= {"details": partition.details, **describe(rows, labels)}
    if partition.merges is not None:
        summary["tree"] = crown(partition.merges, labels)
    return attach_clusters(frame, table, int(usable.sum()), found, added, summary)


def _choose(
    rows: ClusterRows,
    prepare: Callable[[ClusterRows], Divider],
    method: ClusterMethod,
    criterion: str,
    max_clusters: int,
) -> tuple[Partition, dict[str, Any]]:
    divide = prepare(rows)
    some = rows[rows.sample(_ROWS_FOR_CHOICE[criterion])] if method.sampled else rows
    most = max(min(max_clusters, _check_variety(some, 2, method.joint), len(some) // 2), 2)
    counts = range(2 if criterion == "silhouette" else 1, most + 1)
    on_some = prepare(some) if len(some) < len(rows) else divide
    count, candidates = choose_count(some, on_some, prepare, counts, criterion)
    return divide(count), candidates


def _check_variety(rows: ClusterRows, n_clusters: int, joint: bool) -> int:
    """Return how many different rows there are, which must be at least ``n_clusters``."""
    points = np.hstack([rows.sites.coords, rows.points]) if joint else rows.points
    different = len(distinct_places(points)[0])
    if different < n_clusters:
        raise ValueError(
            f"{n_clusters} clusters need as many different rows, and there are {different}. "
            "Lower n_clusters."
        )
    return different


def _by_size(rows: ClusterRows, partition: Partition) -> np.ndarray:
    """Return the final number of each cluster: 0 for the largest, and so on."""
    labels, rule = partition.labels, partition.rule
    least = rule.memberships(rows.points[:1]).shape[1] if isinstance(rule, MembershipRule) else 0
    sizes = np.bincount(labels[labels >= 0], minlength=least)
    return np.argsort(np.argsort(-sizes, kind="stable"))
