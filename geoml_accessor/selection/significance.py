"""Selection by tests of what a feature adds to a linear or logistic model of others."""

import numpy as np
import pandas as pd
from scipy import linalg, special

from geoml_accessor.autocorrelation.significance import adjust, check_level
from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.selection.ranking import best_by_feature, ranking

_COLLINEAR = 1e-9


def stepwise(
    table: Table,
    target: Target,
    alpha: float = 0.05,
    correction: str | None = "bonferroni",
    n_features: int | None = None,
) -> pd.DataFrame:
    """Add the feature with the lowest p-value for as long as that is below ``alpha``.

    Numbers get the partial F test, and classes the score test of a logistic model. p-values are
    corrected for the number of candidates, since the best of many is small by chance.
    """
    check_level(alpha, correction)
    encoding = Encoding.learn(table, "standard")
    matrix, outcomes, width = encoding.apply(table), target.as_columns().T, len(table.features)
    test = _score_test if target.n_classes else _f_test
    step, score, p = np.full(width, np.nan), np.zeros(width), np.ones(width)
    for number in range(1, width + 1):
        waiting = np.flatnonzero(np.isnan(step))
        controls = np.c_[np.ones(len(table)), matrix[:, ~np.isnan(step[encoding.columns])]]
        if controls.shape[1] > len(table) - 3:
            break
        statistics, raw = np.array([test(matrix, y, controls) for y in outcomes]).swapaxes(0, 1)
        score[waiting] = best_by_feature(table, encoding, statistics.max(axis=0))[waiting]
        p[waiting] = _by_feature(table, encoding, raw)[waiting]
        best = np.lexsort((-score[waiting], p[waiting]))[0]
        significant = adjust(p[waiting], correction)[best] < alpha
        if not (significant if n_features is None else number <= n_features):
            break
        step[waiting[best]] = number
    found = ranking(table, score, ~np.isnan(step), p_value=p, step=pd.array(step, dtype="Int64"))
    return found.sort_values("step", kind="stable")


def partial_correlation(
    table: Table,
    target: Target,
    alpha: float = 0.05,
    correction: str | None = "fdr",
    threshold: float | None = None,
) -> pd.DataFrame:
    """Keep features whose correlation with the target, given the others, is significant.

    ``threshold`` cuts by its absolute value instead. With fewer than two rows a column, the others
    are those that :func:`stepwise` picks. Of columns that are sums of each other, one scores 0.
    """
    check_level(alpha, correction)
    encoding = Encoding.learn(table, "standard", drop_first=True)
    matrix, outcomes, n = encoding.apply(table), target.as_columns(), len(table)
    given = np.arange(matrix.shape[1])
    if 2 * len(given) > n:
        picked = stepwise(table, target)["selected"].loc[table.names].to_numpy()
        given = np.flatnonzero(picked[encoding.columns])
    given = given[_independent(matrix[:, given])]
    others = np.setdiff1d(np.arange(matrix.shape[1]), given)
    controls = np.c_[np.ones(n), matrix[:, given]]
    inverse = np.linalg.inv(controls.T @ controls)
    freedom = np.full(matrix.shape[1], max(n - len(given) - 2, 1))
    freedom[given] += 1
    squares = np.zeros((outcomes.shape[1], matrix.shape[1]))
    for square, y in zip(squares, outcomes.T, strict=True):
        coefficients = inverse @ (controls.T @ y)
        left = max(np.square(y - controls @ coefficients).sum(), _COLLINEAR * n * y.var())
        explained = np.square(coefficients[1:]) / np.diag(inverse)[1:]
        square[given] = explained / (explained + left)
        f = _f_test(matrix[:, others], y, controls)[0]
        square[others] = f / (f + freedom[others])
    size = best_by_feature(table, encoding, np.sqrt(squares.max(axis=0)))
    p = _by_feature(table, encoding, special.betainc(freedom / 2, 0.5, 1 - squares))
    kept = adjust(p, correction) < alpha if threshold is None else size > threshold
    return ranking(table, size, kept, p_value=p)


def _independent(matrix: np.ndarray) -> np.ndarray:
    """Return as many of the standardised columns as are linearly independent."""
    if not matrix.size:
        return np.arange(0)
    _, order, rank, _ = linalg.lapack.dpstrf(matrix.T @ matrix / len(matrix), _COLLINEAR)
    return np.sort(order[:rank] - 1)


def _by_feature(table: Table, encoding: Encoding, p: np.ndarray) -> np.ndarray:
    """Return each feature's lowest p-value over its columns and the classes, times their number."""
    lowest = np.ones(len(table.features))
    np.minimum.at(lowest, encoding.columns, p.min(axis=0))
    tests = np.bincount(encoding.columns, minlength=len(lowest)) * len(p)
    return np.minimum(lowest * np.maximum(tests, 1), 1)


def _gains(matrix: np.ndarray, residual: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the drop in squared ``residual`` from each column, beyond an orthonormal basis."""
    whole = np.einsum("ij,ij->j", matrix, matrix)
    own = whole - np.square(basis.T @ matrix).sum(axis=0)
    usable = own > _COLLINEAR * whole
    return np.divide(np.square(residual @ matrix), own, out=np.zeros(len(own)), where=usable)


def _basis(controls: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(controls.T @ controls)
    kept = values > _COLLINEAR**1.5 * values[-1] * len(values)
    return controls @ (axes[:, kept] / np.sqrt(values[kept]))


def _f_test(matrix: np.ndarray, y: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return F and its p-value for adding each column to a linear model."""
    basis, y = _basis(controls), y - y.mean()
    residual = y - basis @ (basis.T @ y)
    gains, freedom = _gains(matrix, residual, basis), max(len(y) - basis.shape[1] - 1, 1)
    f = freedom * gains / np.maximum(residual @ residual - gains, _COLLINEAR * (y @ y) + 1e-300)
    return f, special.fdtrc(1, freedom, f)


def _score_test(matrix: np.ndarray, y: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return Rao's statistic and its p-value for adding each column to a logistic model."""
    from sklearn.linear_model import LogisticRegression

    # The slight penalty keeps the fit finite where the controls separate the classes.
    model = LogisticRegression(C=1e3, solver="newton-cholesky", tol=1e-8).fit(controls, y)
    fitted = model.predict_proba(controls)[:, 1]
    root = np.sqrt(np.maximum(fitted * (1 - fitted), 1e-10))
    basis, residual = _basis(controls * root[:, None]), (y - fitted) / root
    gains = _gains(matrix * root[:, None], residual - basis @ (basis.T @ residual), basis)
    return gains, special.chdtrc(1, gains)
