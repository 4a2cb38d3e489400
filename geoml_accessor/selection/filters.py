"""Selection that looks at one feature at a time."""

import numpy as np
import pandas as pd

from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.runtime.threads import in_threads
from geoml_accessor.selection.ranking import best_by_feature, ranking


def variance(table: Table, threshold: float = 0.0) -> pd.DataFrame:
    """Keep features whose variance exceeds ``threshold``. A category's is its best 0/1 column's."""
    encoding = Encoding.learn(table)
    found = best_by_feature(table, encoding, encoding.apply(table).var(axis=0))
    numbers = ~table.categorical & (found > 0)
    found[numbers] = np.nanvar(table.values[:, numbers], axis=0)
    return ranking(table, found, found > threshold)


def mutual_info(
    table: Table, target: Target, random_state: int, threshold: float | None = None
) -> pd.DataFrame:
    """Keep features that share more than ``threshold`` nats with the target.

    By default that is more than any shuffled feature does. Labels get a shuffled copy's score
    taken off, since counting makes many levels look informative.
    """
    from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

    estimate = mutual_info_classif if target.n_classes else mutual_info_regression
    width = len(table.features)
    k = int(np.clip(len(table) // 25, 1, 30))  # The usual 3 is too noisy to rank weak features.

    def shared(job: tuple[int, int]) -> float:
        j, shuffle = job
        column, discrete = _filled(table.values[:, j], table.features[j].kind == "category")
        if np.ptp(column) == 0 or (discrete and len(np.unique(column)) == len(column)):
            return 0.0
        rng = np.random.default_rng([random_state, j, shuffle])
        options = {"discrete_features": discrete, "n_neighbors": k, "random_state": random_state}

        def of(values: np.ndarray) -> float:
            return float(estimate(values[:, None], target.y, **options)[0])

        bias = of(rng.permutation(column)) if discrete and target.n_classes else 0.0
        return max(of(rng.permutation(column) if shuffle else column) - bias, 0.0)

    found = np.array(in_threads(shared, [(j, 0) for j in range(width)]))
    if threshold is None:
        shuffles = range(1, int(np.clip(width, 20, 200)) + 1)
        threshold = max(in_threads(shared, [(i % width, i) for i in shuffles]))
    return ranking(table, found, found > threshold, cut=threshold)


def _filled(column: np.ndarray, category: bool) -> tuple[np.ndarray, bool]:
    """Return the column without gaps, and whether to count its values instead of measuring them."""
    known = column[~np.isnan(column)]
    if category or len(np.unique(known)) <= 2:
        return pd.factorize(column, sort=True)[0] + 1, True
    return np.where(np.isnan(column), np.median(known), column), False
