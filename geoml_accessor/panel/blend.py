"""The default forecaster: boosted trees beside a linear model, weighed on the latest periods."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Classifier, Model, Regressor
from geoml_accessor.models.names import make_model
from geoml_accessor.panel.table import PeriodModel, recent_split
from geoml_accessor.validation.crossfit import Outputs

_TREES = (100, 200, 600)
_PENALTIES = (1.0, 0.1, 0.01, 1e-4)
_SHARES = np.linspace(0, 1, 11)


class PanelBoost(PeriodModel):
    """Boosted trees with random cuts, blended with a penalised linear model of the same history.

    Trees find thresholds and interactions. The linear model is steadier on short, noisy panels, and
    follows a series beyond its past range. The latest quarter of the training periods sets the
    number of trees, the penalty and the blend; then both are trained on all periods.

    Parameters
    ----------
    n_estimators
        The number of trees. By default 100, 200 or 600.
    learning_rate, num_leaves, min_child_samples
        As in LightGBM.
    linear_share
        The linear model's weight, from 0 to 1. By default it is learned.
    random_state
        The seed.
    """

    folds_in_threads = True

    def __init__(
        self,
        n_estimators: int | None = None,
        learning_rate: float = 0.05,
        num_leaves: int = 16,
        min_child_samples: int | None = None,
        linear_share: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.linear_share = linear_share
        self.random_state = random_state

    def _learn_held_out(self, table: Table, target: Target) -> Outputs:
        if self.linear_share is not None and not 0 <= self.linear_share <= 1:
            raise ValueError(f"linear_share must lie from 0 to 1, not {self.linear_share!r}.")
        self.n_trees_, self.penalty_ = self.n_estimators or _TREES[1], _PENALTIES[1]
        self.share_ = 0.5 if self.linear_share is None else self.linear_share
        value = np.full((len(table), target.n_classes or 1), np.nan)
        if split := recent_split(table, target):
            train, test = split
            scores = self._choose(table[train], target[train], table[test], target[test])
            value = spread(scores, test, len(table))
        self.trees_ = self._trees(len(table), self.n_trees_).learn(table, target)
        self.linear_ = PanelLinear(self.task, self.penalty_).learn(table, target)
        return {"value": self._value(value)}

    def _choose(self, table: Table, target: Target, later: Table, truth: Target) -> np.ndarray:
        """Set the three choices, and return the blend's scores for the later rows."""

        def loss(scores: np.ndarray) -> float:
            if truth.n_classes:
                losses = -log_softmax(scores, axis=1)[np.arange(len(truth)), truth.codes]
            else:
                losses = np.square(scores[:, 0] - truth.values)
            return float(np.average(losses, weights=truth.weight))

        def best(candidates: Any, make: Any) -> tuple[Any, np.ndarray]:
            """Go from simple to flexible while the loss falls, and the last step was worth 1%."""
            chosen, kept, lowest = None, np.empty(0), np.inf
            for candidate in candidates:
                scores = self._scores(make(candidate).learn(table, target).infer(later))
                gain = 1 - loss(scores) / lowest if lowest else 0
                if gain > 0:
                    chosen, kept, lowest = candidate, scores, loss(scores)
                if gain < 0.01:
                    break
            return chosen, kept

        counts = [self.n_estimators] if self.n_estimators else _TREES
        self.n_trees_, trees = best(counts, lambda count: self._trees(len(table), count))
        self.penalty_, linear = best(_PENALTIES, lambda penalty: PanelLinear(self.task, penalty))
        if self.linear_share is None:
            losses = [loss(trees + share * (linear - trees)) for share in _SHARES]
            self.share_ = float(_SHARES[np.argmin(losses)])
        return trees + self.share_ * (linear - trees)

    def _trees(self, n_rows: int, count: int) -> Model:
        return make_model(
            "boost",
            self.task,
            self.random_state,
            n_estimators=count,
            learning_rate=self.learning_rate,
            num_leaves=self.num_leaves,
            min_child_samples=self.min_child_samples or int(np.clip(n_rows // 100, 3, 30)),
            params={
                "extra_trees": True,
                "feature_fraction": 0.4,
                "lambda_l2": float(np.clip(n_rows / 1000, 1, 20)),
                "max_bin": 63,
            },
        )

    def _scores(self, outputs: Outputs) -> np.ndarray:
        """Return a model's outputs on the scale where they are blended: log probabilities."""
        value = outputs["value"]
        return np.log(value + 1e-9) if self.task == "classification" else value[:, None]

    def _value(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1) if self.task == "classification" else scores[:, 0]

    def _infer(self, table: Table) -> Outputs:
        trees, linear = (self._scores(each.infer(table)) for each in (self.trees_, self.linear_))
        return {"value": self._value(trees + self.share_ * (linear - trees))}

    def details(self) -> dict[str, Any]:
        return {"trees": self.n_trees_, "linear share": self.share_, "penalty": self.penalty_}

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "learning_rate": [0.025, 0.05, 0.1],
            "num_leaves": [4, 8, 16, 31, 63],
            "min_child_samples": [5, 30, 100],
        }


class PanelBoostRegressor(Regressor, PanelBoost):
    __doc__ = PanelBoost.__doc__


class PanelBoostClassifier(Classifier, PanelBoost):
    __doc__ = PanelBoost.__doc__


class PanelLinear(Model):
    """Ridge or logistic regression. ``penalty`` is relative to the information in the rows."""

    def __init__(self, task: str = "regression", penalty: float = 0.1) -> None:
        self.task = task
        self.penalty = penalty

    def _learn(self, table: Table, target: Target) -> None:
        from sklearn.linear_model import LogisticRegression, Ridge

        # Log odds rise with the logarithm of a count, not with the count.
        self.softening_ = softening(table) if target.n_classes else np.zeros(len(table.features))
        table = softened(table, self.softening_)
        self.encoding_ = Encoding.learn(table, "standard")
        if target.n_classes:
            information = len(table) * target.as_columns().var(axis=0).mean()
            model = LogisticRegression(C=1 / (self.penalty * information), solver="newton-cholesky")
        else:
            model = Ridge(self.penalty * len(table), solver="cholesky")
        model.fit(self.encoding_.apply(table), target.y, target.weight)
        self.coef_, self.intercept_ = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)

    def _infer(self, table: Table) -> Outputs:
        matrix = self.encoding_.apply(softened(table, self.softening_))
        # Unlike BLAS, einsum rounds a row alike however many others there are.
        scores = np.einsum("ij,kj->ik", np.ascontiguousarray(matrix), self.coef_) + self.intercept_
        if self.task == "regression":
            return {"value": scores[:, 0]}
        return {"value": softmax(np.c_[0 * scores, scores] if len(self.coef_) == 1 else scores, 1)}


def softening(table: Table) -> np.ndarray:
    """Return the mean of each column of numbers that is never negative, and 0 for the others."""
    values = np.nan_to_num(table.values)
    return np.where((values.min(axis=0) >= 0) & ~table.categorical, values.mean(axis=0), 0)


def softened(table: Table, scales: np.ndarray) -> Table:
    """Return the table with ``log(1 + x / scale)`` for each column whose scale is above 0."""
    values, some = table.values.copy(), scales > 0
    values[:, some] = np.log1p(np.maximum(values[:, some], 0) / scales[some])
    return replace(table, values=values)
