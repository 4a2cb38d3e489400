"""What every model shares: scikit-learn's interface outside, tables inside.

A model supplies ``_learn`` or ``_learn_held_out``, which return its predictor: a tree of blocks.
Mixing in :class:`Regressor` or :class:`Classifier` gives its two forms.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from geoml_accessor.frame.columns import labels, spread
from geoml_accessor.frame.state import row_hashes
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.amounts import NotNegative
from geoml_accessor.models.blocks import AllClasses, Fitted, Predictor, as_outputs, chain
from geoml_accessor.models.inputs import read_new, read_training
from geoml_accessor.models.patches import in_patches
from geoml_accessor.models.wild_values import tamed
from geoml_accessor.runtime.progress import progress
from geoml_accessor.runtime.records import parameters
from geoml_accessor.runtime.sampling import as_seed, some_rows
from geoml_accessor.runtime.threads import chunks
from geoml_accessor.validation.crossfit import HeldOut, Outputs, cross_fit
from geoml_accessor.validation.inner import inner_folds
from geoml_accessor.validation.scores import predicted_codes
from geoml_accessor.validation.splitter import Split

CHUNK_ROWS = 50_000
INNER_FOLDS = 5
# The training rows that explain() compares a row with.
_BACKGROUND_ROWS = 1_000
ALWAYS_STORED = (
    "target_name_",
    "classes_",
    "feature_names_in_",
    "n_features_in_",
    "background_",
    "coverage_",
    "row_hashes_",
    "layers_",
)


class Model(BaseEstimator):
    """A model of a table.

    Attributes
    ----------
    layout_, predictor_
        How new rows are read, and the blocks that predict them.
    classes_
        For a classifier, the labels.
    uncertainty_, background_
        After a fit through the accessor: the intervals and area of applicability, and the
        training rows that ``explain()`` compares a row with.
    layers_
        The layers behind its ``distance_to`` features, by feature, to measure a raster's cells.
    """

    task = "regression"
    folds_in_threads = False
    """Whether folds may be fitted side by side in threads."""
    by_patches = False
    """Whether many rows are predicted faster in compact patches, side by side."""
    own_folds: str | None = None
    """How ``_learn_held_out`` holds rows out, if it is supplied: "random", "forward" or "any"."""
    held_out_is_free = False
    """Whether :meth:`learn_held_out` costs no more than :meth:`learn`."""
    tuned_in_stages = False
    """Whether ``tune=`` searches a learner at a time, through the model's ``tuned_by``."""
    takes_exposure = False
    """Whether it reads ``table.exposure`` itself. Any other model is given the rates."""
    built_in = True
    """Whether it is ours. Anyone else's estimator gets the target as given, and is not bounded."""
    is_linear = False
    """Whether its predictions must follow from its coefficients, even below 0 for an amount."""
    is_panel = False
    """Whether its features come from a panel's history."""
    takes_windows = False
    """Whether it reads a window of single periods of a panel, and not means over the past."""
    row_by_row = True
    """Whether rows can be predicted apart. A panel's need each other, or earlier rows."""
    stored: tuple[str, ...] = ()
    """The learned attributes that a model file keeps for the user. No prediction reads them."""

    classes_: np.ndarray
    row_hashes_: np.ndarray
    predictor_: Any
    layers_: dict[str, Any]
    uncertainty_: Any = None
    gaps_: Sequence[HeldOut] = ()
    """Predictions for training rows that the fit hid in large gaps, which shape the intervals."""
    background_: Table | None = None

    def _learn(self, table: Table, target: Target) -> Predictor:
        """Return the predictor for rows that all have a target and a location."""
        return self._learn_held_out(table, target)[0]

    def _learn_held_out(self, table: Table, target: Target) -> tuple[Predictor, Outputs]:
        """Return the predictor, and outputs for rows held out as ``own_folds`` says."""
        raise NotImplementedError

    def learn(self, table: Table, target: Target) -> Self:
        """Learn from a table. This is :meth:`fit` for input that has been read already."""
        target, widen = self._begin(table, target)
        self.predictor_ = chain(self._learn(table, target), *widen)
        return self

    def learn_held_out(
        self, table: Table, target: Target, splits: list[Split] | None = None
    ) -> Outputs:
        """Learn from a table, and return outputs for rows as if they had been left out.

        A model that holds no rows out itself, or not forward in time where the table has times, is
        fitted on ``splits``: by default, its inner folds. Rows that no fold tests get NaN.
        """
        if self.own_folds not in ("any", "random" if table.time is None else "forward"):
            splits = splits or inner_folds(table, target, INNER_FOLDS, self.seed)
            self.learn(table, target)  # First, so that too many rows are refused at once.
            return cross_fit(self, table, target, splits, "Inner folds").pooled()
        target, widen = self._begin(table, target)
        predictor, held_out = self._learn_held_out(table, target)
        self.predictor_ = chain(predictor, *widen)
        return chain(*widen)(held_out)

    def _begin(self, table: Table, target: Target) -> tuple[Target, list[Predictor]]:
        """Forget any earlier fit. Return the target to learn, and the predictor's last blocks.

        Numbers lose their wild values, and the blocks keep an amount from going below 0. Of
        classes only those that occur are left, and the blocks put the others back.
        """
        self._forget()
        self.layout_, self.target_name_ = table.layout, target.name
        self.details_: dict[str, Any] = {}
        self.feature_names_in_, self.n_features_in_ = (
            np.array(table.names, object),
            len(table.names),
        )
        if target.classes is None:
            if not (target.observed and self.built_in):
                return target, []
            target = replace(tamed(table, target), observed=False)
            return target, [] if self.is_linear or target.values.min() < 0 else [NotNegative()]
        self.classes_ = target.classes
        seen, codes = np.unique(target.codes, return_inverse=True)
        if len(seen) < 2:
            raise ValueError(
                f"The training rows hold only one class of {target.name!r}. If this is a fold, "
                'the other classes lie in too few places: use cv="random" or fewer folds.'
            )
        widen: list[Predictor] = [AllClasses(seen, target.n_classes)]
        target = replace(target, values=codes * 1.0, classes=target.classes[seen])
        return target, widen if len(seen) < len(self.classes_) else []

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def add_uncertainty(
        self, uncertainty: Any, coverage: float, table: Table, target: Target
    ) -> None:
        """Keep what a cross-validated fit on these rows found out, until the next fit."""
        self.uncertainty_, self.coverage_ = uncertainty, coverage
        self.background_ = replace(
            table[some_rows(len(table), _BACKGROUND_ROWS, self.seed)], units=None
        )
        self.row_hashes_ = np.sort(_hashes(table, target))

    def was_trained_on(self, table: Table, target: Target) -> np.ndarray:
        """Return whether each row, with its target, is one of the training rows."""
        known, hashes = vars(self).get("row_hashes_"), _hashes(table, target)
        if known is None:
            return np.zeros(len(table), dtype=bool)
        return known.take(np.searchsorted(known, hashes), mode="clip") == hashes

    def infer(self, table: Table) -> Outputs:
        """Return the outputs for a table, in chunks. Rows with no location get NaN."""
        rows, n = np.flatnonzero(table.located), len(table)
        size = CHUNK_ROWS if self.row_by_row else max(n, 1)
        if len(rows) == n and 0 < n <= size:
            whole = chain(self.predictor_, as_outputs)
            return in_patches(whole, table) if self.by_patches else whole(table)
        width = (len(self.classes_),) if self.task == "classification" else ()
        outputs = {"value": np.full((n, *width), np.nan)}
        for part in progress(chunks(len(rows), size), "Predicting", -(-n // size)):
            for key, values in self.infer(table[rows[part]]).items():
                if key not in outputs:
                    outputs[key] = spread(values[:0].astype(float), rows[:0], n)
                outputs[key][rows[part]] = values
        return outputs

    def to_block(self) -> Fitted:
        """Return what the fit learned, as a model file holds it."""
        own = {
            name: vars(self)[name] for name in (*ALWAYS_STORED, *self.stored) if name in vars(self)
        }
        return Fitted(self.layout_, self.predictor_, self.uncertainty_, self.details_, own)

    def restore(self, fitted: Fitted) -> Self:
        """Take up a fit that :meth:`to_block` returned."""
        self.layout_, self.predictor_ = fitted.layout, fitted.predictor
        self.uncertainty_, self.details_ = fitted.uncertainty, fitted.details
        self.__dict__.update({k: v for k, v in fitted.attributes.items() if k.endswith("_")})
        return self

    @property
    def seed(self) -> int:
        """``random_state`` as a whole number."""
        return as_seed(getattr(self, "random_state", 0))

    @property
    def label(self) -> str:
        """The model's name in reports."""
        return type(self).__name__

    def details(self) -> dict[str, Any]:
        """Return what the fit chose, in a few JSON values, for the report."""
        check_is_fitted(self)
        return dict(self.details_)

    def training_columns(self, table: Table) -> Outputs:
        """Return ``sml_*`` columns that describe the fit at the rows it was trained on.

        Under ``"residual"`` may come in-sample residuals, which a fit with no folds gives to test.
        """
        return {}

    def search_space(self) -> dict[str, list[Any]]:
        """Return the parameter values that ``tune=True`` tries."""
        return {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows that have a target and a location.

        Parameters
        ----------
        X
            A GeoDataFrame, DataFrame or array. A column of geometry is the location. A column that
            is ``y`` itself, or a transform of it such as its logarithm, is not used.
        y
            The target.
        sample_weight
            A weight for each row.

        Returns
        -------
        Model
            The model itself.

        Examples
        --------
        >>> from geoml_accessor.models import BoostRegressor
        >>> BoostRegressor().fit(houses, houses["median_house_value"])
        BoostRegressor()
        """
        self._forget()
        table, target = read_training(self, X, y, sample_weight)
        seen = dict(vars(self))  # The columns of X, as scikit-learn counts and names them.
        self.learn(table, target)
        del self.feature_names_in_
        self.__dict__.update(seen, row_hashes_=np.sort(_hashes(table, target)))
        return self

    def outputs(self, X: Any) -> Outputs:
        """Return all that the model says about new rows."""
        check_is_fitted(self)
        return self.infer(read_new(self, X))

    def predict(self, X: Any) -> np.ndarray:
        """Predict new rows. A row with no location gets a missing value.

        Parameters
        ----------
        X
            Rows with the training features, in any column order and CRS.

        Returns
        -------
        numpy.ndarray
            Numbers, or class labels.

        Examples
        --------
        >>> from geoml_accessor.models import BoostRegressor
        >>> model = BoostRegressor().fit(houses, houses["median_house_value"])
        >>> model.predict(houses.head(3)).shape
        (3,)
        """
        outputs = self.outputs(X)
        if self.task != "classification":
            return outputs["value"]
        codes = predicted_codes(outputs)
        if np.isnan(codes).any():
            return np.asarray(labels(self.classes_, codes), dtype=object)
        return self.classes_[codes.astype(int)]

    @available_if(lambda self: self.task == "classification")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of ``classes_``.

        Parameters
        ----------
        X
            Rows with the training features.

        Returns
        -------
        numpy.ndarray
            One column for each class.

        Examples
        --------
        >>> from geoml_accessor.models import BoostClassifier
        >>> old = houses["housing_median_age"] > 30
        >>> BoostClassifier().fit(houses, old).predict_proba(houses).shape
        (300, 2)
        """
        return self.outputs(X)["value"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, all or nothing.

        A spatial model's file holds its training locations and values.

        Parameters
        ----------
        path
            Where to write. :func:`geoml_accessor.load_model` reads it back.

        Examples
        --------
        >>> fitted = houses.sml.fit("boost", "median_house_value", cv=None)
        >>> fitted.sml.model.save(folder / "houses.sml")
        """
        from geoml_accessor.modelfile.write import write_model

        write_model(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return "predictor_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _hashes(table: Table, target: Target) -> np.ndarray:
    coords = [] if table.sites is None else [table.sites.coords]
    return row_hashes(target.values, table.values[:, :20], *coords)


class AnyTask(Model):
    """A model whose task follows from its parameters, such as the model that it holds."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² or accuracy, as scikit-learn's estimators do."""
        mixin = RegressorMixin if self.task == "regression" else ClassifierMixin
        return mixin.score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


@parameters
class StoredPart(AnyTask):
    """An inner model of a loaded model. It predicts, but its training code is not public."""

    task: str = "regression"

    stored = ("model_",)


class Regressor(RegressorMixin):
    """Makes a model predict numbers."""

    task = "regression"


class Classifier(ClassifierMixin):
    """Makes a model predict classes."""

    task = "classification"
