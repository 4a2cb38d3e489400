"""Assigning rows to the clusters of a finished clustering."""

from typing import Any, NamedTuple, Self

import numpy as np

from geoml_accessor.clustering.partition import Partition
from geoml_accessor.clustering.rows import ClusterRows
from geoml_accessor.clustering.rules import ClusterRule, MembershipRule
from geoml_accessor.clustering.space import ClusterSpace
from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.table import Layout, Table
from geoml_accessor.runtime.records import block

CLUSTER_COLUMNS = r"sml_(clust|m_\d+|entr|medoid|stable|scan_p|rr)"


@block
class ClusterAssigner:
    """Assigns rows to clusters by a rule. ``numbers`` holds the final number of each of its own."""

    space: ClusterSpace
    rule: ClusterRule
    numbers: np.ndarray

    def columns(self, rows: ClusterRows, labels: np.ndarray) -> dict[str, np.ndarray]:
        """Return the frame's columns, given the rule's labels for its usable rows."""
        n = len(rows.frame)
        numbered = np.append(self.numbers, -1)[labels]
        columns = {"sml_clust": spread(numbered, rows.positions, n, -1)}
        if isinstance(self.rule, MembershipRule):
            from geoml_accessor.clustering.soft import membership_columns

            memberships = self.rule.memberships(rows.points)[:, np.argsort(self.numbers)]
            columns |= membership_columns(spread(memberships, rows.positions, n))
        return columns

    def __call__(self, frame: Any, table: Table, chosen: np.ndarray) -> dict[str, np.ndarray]:
        """Return the frame's cluster columns, with the rule applied to the ``chosen`` rows."""
        positions = np.flatnonzero(chosen)
        table = table[positions]
        rows = ClusterRows(frame, positions, table, self.space, self.space.place(table))
        return self.columns(rows, self.rule.assign(rows) if len(rows) else positions)


class Clustering(NamedTuple):
    """What a clustering's model is made of. Unlike the model, it needs no scikit-learn."""

    method: str
    missing: str
    layout: Layout
    assigner: ClusterAssigner

    @classmethod
    def of(
        cls, method: str, missing: str, rows: ClusterRows, partition: Partition, numbers: np.ndarray
    ) -> Self:
        """Keep a partition's rule. ``numbers`` holds the final number of each of its clusters."""
        table, space = rows.table, rows.space
        if not partition.rule.needs_values:
            space = ClusterSpace.learn(table := table.select([]))
        return cls(method, missing, table.layout, ClusterAssigner(space, partition.rule, numbers))

    def model(self) -> Any:
        """Return the estimator that predicts new rows and can be saved."""
        from geoml_accessor.clustering.model import Clusterer

        model = Clusterer(self.method, self.missing)
        model.layout_, model.predictor_, model.details_ = self.layout, self.assigner, {}
        model.n_clusters_ = len(self.assigner.numbers)
        return model
