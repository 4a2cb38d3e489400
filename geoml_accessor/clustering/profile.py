"""What the report says about a partition."""

from typing import Any

import numpy as np

from geoml_accessor.clustering.quality import (
    EXACT_ROWS,
    explained,
    inertias,
    separation,
)
from geoml_accessor.clustering.rows import ClusterRows
from geoml_accessor.frame.sites import Sites
from geoml_accessor.weights.regions import group_means


def describe(rows: ClusterRows, labels: np.ndarray) -> dict[str, Any]:
    """Return the scores and each cluster's profile. Rows in no cluster take no part."""
    rows, labels = rows[labels >= 0], labels[labels >= 0]
    if not len(rows):
        return {"scores": {}, "profile": [], "n_scored": 0}
    numbers, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    some = rows.sample(EXACT_ROWS)
    widths, dunn = separation(rows.points[some], labels[some], rows.space)
    within = inertias(rows.points, labels)
    profile = [
        ("cluster", numbers),
        ("rows", sizes),
        ("silhouette", _known_means(widths, labels[some], len(sizes))),
        ("inertia", within),
    ]
    for column, name in enumerate(rows.table.names):
        profile.append((name, _typical(rows, column, labels, len(sizes))))
    if rows.space.encoding is None:
        centres = Sites(group_means(rows.sites.coords, labels), rows.sites.crs).points()
        profile += [("x", centres.x.to_numpy()), ("y", centres.y.to_numpy())]
    scores = {
        "silhouette": widths.mean(),
        "inertia": within.sum(),
        "explained": explained(rows.points, labels),
        "dunn": dunn,
    }
    return {"scores": scores, "profile": profile, "n_scored": len(some)}


def _typical(rows: ClusterRows, column: int, labels: np.ndarray, n_clusters: int) -> Any:
    """Return each cluster's mean, mean date or commonest label as it was typed."""
    feature, values = rows.table.features[column], rows.table.values[:, column]
    if feature.kind == "category":
        levels = np.nan_to_num(values, nan=-1).astype(int)
        counts = np.zeros((n_clusters, len(feature.levels) + 1))
        np.add.at(counts, (labels, levels), 1)
        example = np.zeros(counts.shape[1], dtype=int)
        example[levels] = rows.positions
        cells = next(cells for name, cells in rows.frame.items() if str(name) == feature.name)
        return cells.iloc[example[counts.argmax(axis=1)]].to_numpy(object, na_value=None)
    means = _known_means(values, labels, n_clusters)
    if feature.kind == "date":
        return np.datetime_as_string(np.round(means * 1440).astype("datetime64[m]")).tolist()
    return means


def _known_means(values: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(labels[known], values[known], n_clusters) / np.bincount(
            labels[known], minlength=n_clusters
        )
