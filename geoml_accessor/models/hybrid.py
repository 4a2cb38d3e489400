"""Stacking: base learners, then a top model on the features and their held-out predictions."""

from collections.abc import Mapping
from typing import Any

from geoml_accessor.frame.schema import Feature
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Classifier, Model, Regressor
from geoml_accessor.models.names import make_model
from geoml_accessor.validation.crossfit import Outputs


class Stack(Model):
    """The one shape of every hybrid. A subclass says which learners, in :meth:`_learners`.

    Attributes
    ----------
    base_
        The fitted base learners by name.
    top_
        The fitted top model.
    """

    def _learners(self, table: Table, target: Target) -> tuple[dict[str, Model], Model]:
        """Return the unfitted base learners and top model."""
        raise NotImplementedError

    def _learn_base(self, table: Table, target: Target) -> dict[str, Outputs]:
        """Train the base learners, and return their outputs for rows that they did not see."""
        return {name: model.learn_held_out(table, target) for name, model in self.base_.items()}

    def _learn(self, table: Table, target: Target) -> None:
        self.base_, self.top_ = self._learners(table, target)
        self.top_.learn(self.stacked(table, self._learn_base(table, target)), target)

    def _infer(self, table: Table) -> Outputs:
        base = {name: model.infer(table) for name, model in self.base_.items()}
        parts = {f"part:{name}": outputs["value"] for name, outputs in base.items()}
        return self.top_.infer(self.stacked(table, base)) | parts

    def stacked(self, table: Table, base: Mapping[str, Outputs]) -> Table:
        """Return the top model's table: the features, then what each base learner says."""
        sources = tuple(table.names)
        for name, outputs in base.items():
            value = outputs["value"].reshape(len(table), -1)
            value = value[:, 1:] if value.shape[1] == 2 else value
            made = [Feature(f"sml_{name}_{j}", sources=sources) for j in range(value.shape[1])]
            table = table.extend(value, made)
            if "derived" in outputs:
                table = table.extend(outputs["derived"], self.base_[name].derived_)
        return table

    def details(self) -> dict[str, Any]:
        return {
            f"{name} {key}": value
            for name, model in {**self.base_, "top": self.top_}.items()
            for key, value in model.details().items()
        }


class Hybrid(Stack):
    """Base learners, then boosted trees on the features and the base predictions.

    Parameters
    ----------
    base
        The base learners: names or estimators, in a list or a dict by name.
    top
        The top model, a name or an estimator.
    random_state
        The seed.
    """

    folds_in_threads = True

    def __init__(self, base: Any = None, top: Any = None, random_state: int = 0) -> None:
        self.base = base
        self.top = top
        self.random_state = random_state

    def _learners(self, table: Table, target: Target) -> tuple[dict[str, Model], Model]:
        base = self.base or {}
        if not isinstance(base, Mapping):
            base = {
                f"{each if isinstance(each, str) else type(each).__name__}": each for each in base
            }
        made = {name: make_model(each, self.task, self.random_state) for name, each in base.items()}
        return made, make_model(
            "boost" if self.top is None else self.top, self.task, self.random_state
        )


class HybridRegressor(Regressor, Hybrid):
    __doc__ = Hybrid.__doc__


class HybridClassifier(Classifier, Hybrid):
    __doc__ = Hybrid.__doc__
