"""Models that hold another model."""

from typing import Any

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from geoml_accessor.features.step import Step
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import AnyTask, Model
from geoml_accessor.models.blocks import Predictor, chain
from geoml_accessor.models.meta.sklearn_adapter import adapted
from geoml_accessor.runtime.records import parameters
from geoml_accessor.validation.crossfit import Outputs


class Wrapper(AnyTask):
    """Holds ``model``, and its fitted copy ``model_``, whose learned attributes show through."""

    stored: tuple[str, ...] = ("model_",)
    model: Any
    model_: Model

    @property
    def inner(self) -> Model:
        """``model`` as one of our models, which anyone's estimator becomes in an adapter."""
        return adapted(self.model, self.seed)

    def training_columns(self, table: Table) -> Outputs:
        return self.model_.training_columns(table)

    def details(self) -> dict[str, Any]:
        check_is_fitted(self)
        return self.model_.details() | self.details_

    @property
    def task(self) -> str:  # type: ignore[override]
        return self.inner.task

    @property
    def folds_in_threads(self) -> bool:  # type: ignore[override]
        return self.inner.folds_in_threads

    @property
    def by_patches(self) -> bool:  # type: ignore[override]
        return self.inner.by_patches

    @property
    def built_in(self) -> bool:  # type: ignore[override]
        return self.inner.built_in

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        return self.inner.is_linear

    @property
    def row_by_row(self) -> bool:  # type: ignore[override]
        return self.inner.row_by_row

    @property
    def takes_windows(self) -> bool:  # type: ignore[override]
        return self.inner.takes_windows

    @property
    def label(self) -> str:
        return self.inner.label

    def __getattr__(self, name: str) -> Any:
        learned = name.endswith("_") and not name.startswith("_") and name != "feature_names_in_"
        if learned and "model_" in self.__dict__:
            return getattr(self.model_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


@parameters
class Prepared(Wrapper):
    """A model behind steps that add or select features, all learned from the same rows."""

    steps: list[Step]
    model: Model

    def _learn(self, table: Table, target: Target) -> Predictor:
        blocks = []
        for step in clone(self.steps):
            learned, table = step.learn(table, target)
            blocks.append(learned)
            self.details_ |= step.details()
        self.prepare_, self.model_ = chain(*blocks), clone(self.model).learn(table, target)
        return chain(self.prepare_, self.model_.predictor_)

    def training_columns(self, table: Table) -> Outputs:
        return self.model_.training_columns(self.prepare_(table))
