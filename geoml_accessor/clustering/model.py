"""A finished clustering, which assigns new rows and can be saved."""

from typing import Any, Self

import geopandas as gpd
import numpy as np

from geoml_accessor.clustering.assigner import CLUSTER_COLUMNS
from geoml_accessor.clustering.rows import usable_rows
from geoml_accessor.frame.columns import attach
from geoml_accessor.frame.state import State
from geoml_accessor.models.base import Model
from geoml_accessor.models.inputs import read_new
from geoml_accessor.runtime.records import parameters


@parameters
class Clusterer(Model):
    """The model that ``cluster`` and ``scan`` leave on a frame.

    Parameters
    ----------
    method
        The name of the method.
    missing
        Whether rows with a gap in a number are left out (``"drop"``) or imputed.

    Attributes
    ----------
    n_clusters_
        The number of clusters.

    Examples
    --------
    >>> model = houses.sml.cluster("kmeans", n_clusters=3).sml.model
    >>> model.n_clusters_, model.predict(houses).shape
    (3, (300,))
    """

    task = "clustering"
    stored = ("n_clusters_",)

    method: str = "kmeans"
    missing: str = "drop"

    @property
    def label(self) -> str:
        return self.method

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Refuse: a clustering is made by the accessor."""
        raise TypeError(
            "A clustering is not fitted again. Call gdf.sml.cluster(...) for a new one."
        )

    def outputs(self, X: Any) -> dict[str, np.ndarray]:
        """Return the cluster columns for new rows."""
        table = read_new(self, X)
        return self.predictor_(X, table, usable_rows(table, self.missing))

    def predict(self, X: Any) -> np.ndarray:
        """Return each new row's cluster, or -1 for none.

        Parameters
        ----------
        X
            A GeoDataFrame with the clustered columns, in any column order and CRS.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> clustered = houses.sml.cluster("kmeans", n_clusters=3)
        >>> bool((clustered.sml.model.predict(houses) == clustered["sml_clust"]).all())
        True
        """
        return self.outputs(X)["sml_clust"]

    def assign(self, frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Return new rows with their clusters, in place of any that they had."""
        return attach(
            frame,
            self.outputs(frame),
            outdated=CLUSTER_COLUMNS,
            keep=[feature.name for feature in self.layout_.features],
            state=State.of(frame).forget("cluster"),
        )
