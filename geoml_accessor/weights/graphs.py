"""To and from libpysal's Graph and W."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geoml_accessor.frame.names import listing
from geoml_accessor.frame.sites import Sites


def to_graph(matrix: sparse.csr_array, index: pd.Index) -> Any:
    """Return a Graph in frame order. Ids are the index if it can name rows, else positions."""
    from libpysal.graph import Graph

    ids = index if index.is_unique and index.nlevels == 1 else pd.RangeIndex(len(index))
    # libpysal marks a row with no neighbours by a link to itself of weight zero.
    links = (matrix + sparse.diags_array((np.diff(matrix.indptr) == 0) * 1.0)).tocsr()
    links.sort_indices()
    focal = np.repeat(np.arange(len(ids)), np.diff(links.indptr))
    pairs = pd.MultiIndex([ids, ids], [focal, links.indices], names=["focal", "neighbor"])
    adjacency = pd.Series(links.data * (focal != links.indices), pairs, name="weight")
    return Graph(adjacency, transformation="R", is_sorted=True)


def from_graph(graph: Any, index: pd.Index, sites: Sites) -> sparse.csr_array:
    """Return a user's weights in frame order, without links from a row to itself."""
    ids = getattr(graph, "unique_ids", getattr(graph, "id_order", None))
    if ids is None:
        raise TypeError(
            'weights must be a name such as "queen", or a libpysal Graph or W, '
            f"not a {type(graph).__name__}."
        )
    ids, matrix = pd.Index(ids), sparse.csr_array(graph.sparse, dtype=float)
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise ValueError("The weights hold negative or infinite values. Rebuild them without.")
    readings = [ids.get_indexer(index.to_flat_index())] if index.is_unique else []
    if len(ids) == len(index):
        readings.append(
            np.arange(len(ids)) if ids.equals(index) else ids.get_indexer(range(len(ids)))
        )
    matches = [matrix[rows][:, rows] for rows in readings if (rows >= 0).all()]
    if not matches:
        raise ValueError(
            f"The weights are for {len(ids):,} rows with ids {listing(ids[:3].tolist())}, which "
            f"match neither the index nor the positions of these {len(index):,} rows. Build them "
            "from this frame."
        )
    # Ids 0..n-1 beside a shuffled index may be labels or positions: true neighbours lie close.
    best = min(matches, key=lambda each: np.nansum(link_lengths(each, sites)) / max(each.nnz, 1))
    best = (best - sparse.diags_array(best.diagonal())).tocsr()
    best.eliminate_zeros()
    return best


def link_lengths(matrix: sparse.csr_array, sites: Sites) -> np.ndarray:
    """Return the straight-line length of each stored link."""
    counts = np.diff(matrix.indptr)
    return np.sqrt(sum((np.repeat(x, counts) - x[matrix.indices]) ** 2 for x in sites.coords.T))
