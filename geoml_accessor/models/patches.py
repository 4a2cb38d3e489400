"""Predicting many rows in compact patches, side by side."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from geoml_accessor.frame.table import Table
from geoml_accessor.runtime.threads import in_threads, one_blas_thread
from geoml_accessor.validation.crossfit import Outputs

_PATCH_ROWS = 6_400


def in_patches(work: Callable[[Table], Outputs], table: Table) -> Outputs:
    """Return ``work(table)``, for work that treats each row on its own.

    Every step then runs on all cores, and searches for rows that lie together take half the time.
    """
    if len(table) < 2 * _PATCH_ROWS or table.sites is None or not table.located.all():
        return work(table)
    order = cKDTree(table.sites.coords, 32, balanced_tree=False, compact_nodes=False).indices
    with one_blas_thread():
        patches = np.array_split(order, -(-len(table) // _PATCH_ROWS))
        parts = in_threads(lambda rows: work(table[rows]), patches)
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return {key: np.concatenate([part[key] for part in parts])[back] for key in parts[0]}
