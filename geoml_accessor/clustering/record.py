"""Keeping a clustering with its frame, for as long as it belongs to the rows."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoml_accessor.clustering.assigner import CLUSTER_COLUMNS, Clustering
from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.columns import attach
from geoml_accessor.frame.state import State, fingerprint
from geoml_accessor.frame.steps import ClusterRecord
from geoml_accessor.frame.table import Table
from geoml_accessor.runtime.lazy import Deferred


def attach_clusters(
    frame: gpd.GeoDataFrame,
    table: Table,
    n_used: int,
    clustering: Clustering,
    columns: dict[str, np.ndarray],
    summary: dict[str, Any],
) -> gpd.GeoDataFrame:
    """Return the frame with the cluster columns, and their record and model in its state.

    ``summary`` holds those fields of the :class:`ClusterRecord` that depend on the method.
    """
    labels, n_located = columns["sml_clust"], int(table.located.sum())
    record = ClusterRecord(
        method=clustering.method,
        n_clusters=len(np.unique(labels[labels >= 0])),
        n_rows=len(frame),
        n_no_geometry=len(frame) - n_located,
        n_gaps=n_located - n_used,
        n_outside=n_used - int((labels >= 0).sum()),
        unit=table.require_sites("Clustering").unit,
        rows=fingerprint(labels),
        **summary,
    )
    state = State.of(frame).record("cluster", record, Deferred(clustering.model))
    return attach(frame, columns, outdated=CLUSTER_COLUMNS, keep=table.names, state=state)


def stored_clusters(frame: pd.DataFrame) -> ClusterRecord | None:
    """Return the stored summary, unless rows or clusters have changed since it was made."""
    entry = State.of(frame).cluster
    if entry is None or "sml_clust" not in frame.columns:
        return None
    return entry if entry.rows == fingerprint(as_numbers(frame["sml_clust"])) else None
