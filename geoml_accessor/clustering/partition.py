"""What every clustering method returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from geoml_accessor.clustering.rules import ClusterRule


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows divided into clusters.

    Attributes
    ----------
    labels
        Each row's cluster from 0, or -1 for none.
    rule
        How new rows are assigned.
    details
        What the method chose, in a few JSON values.
    merges
        For a hierarchy, its linkage matrix in SciPy's form.
    points
        Where the method placed the rows, if not at ``rows.points``.
    columns
        Further ``sml_*`` columns.
    """

    labels: np.ndarray
    rule: ClusterRule
    details: dict[str, Any] = field(default_factory=dict)
    merges: np.ndarray | None = None
    points: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)


Divider: TypeAlias = Callable[[int], Partition]
"""Divides the rows into a given number of clusters. Work that all numbers share is done once."""


class ClusterCountError(ValueError):
    """The rows cannot be divided into that number of clusters."""
