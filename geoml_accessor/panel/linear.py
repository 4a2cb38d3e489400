"""The linear half of the default forecaster."""

import numpy as np

from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.models.columns import from_logits
from geoml_accessor.validation.crossfit import Outputs


class PanelLinear(Model):
    """Ridge or logistic regression. ``penalty`` is relative to the information in the rows.

    Log odds rise with the logarithm of a count, not with the count. So for classes, a column that
    is never negative enters as ``log(1 + x / scale)``, at a small scale and a large one.
    """

    def __init__(self, task: str = "regression", penalty: float = 0.1) -> None:
        self.task = task
        self.penalty = penalty

    def _learn(self, table: Table, target: Target) -> None:
        from sklearn.linear_model import LogisticRegression, Ridge

        self.encoding_ = Encoding.learn(table)
        matrix = self.encoding_.apply(table)
        amounts = (matrix.min(axis=0) >= 0) & matrix.any(axis=0) & (self.encoding_.levels < 0)
        self.logged_ = amounts & bool(target.n_classes)
        some = matrix[:, self.logged_]
        self.scales_ = np.array([some.mean(axis=0), np.square(some).sum(axis=0) / some.sum(axis=0)])
        matrix = self._basis(matrix)
        mean, deviation = matrix.mean(axis=0), matrix.std(axis=0)
        deviation[deviation <= 1e-12 * np.abs(mean)] = np.inf
        matrix -= mean
        matrix /= deviation
        weight = np.ones(len(table)) if target.weight is None else target.weight
        if target.n_classes:
            totals = np.bincount(target.codes, weight)
            information = np.mean(totals * (1 - totals / weight.sum()))
            model = LogisticRegression(C=1 / (self.penalty * information), tol=3e-4, max_iter=1000)
        else:
            model = Ridge(self.penalty * weight.sum(), solver="cholesky", copy_X=False)
        model.fit(matrix, target.y, target.weight)
        self.coef_ = np.atleast_2d(model.coef_) / deviation
        self.intercept_ = model.intercept_ - self.coef_ @ mean

    def _basis(self, matrix: np.ndarray) -> np.ndarray:
        amounts = np.maximum(matrix[:, self.logged_], 0)
        logs = (np.log1p(amounts / scale) for scale in self.scales_)
        return np.ascontiguousarray(np.hstack([matrix[:, ~self.logged_], *logs]))

    def _infer(self, table: Table) -> Outputs:
        # Unlike BLAS, einsum rounds a row alike however many others there are.
        matrix = self._basis(self.encoding_.apply(table))
        scores = np.einsum("ij,kj->ik", matrix, self.coef_) + self.intercept_
        if self.task == "regression":
            return {"value": scores[:, 0]}
        return {"value": from_logits(scores)}
