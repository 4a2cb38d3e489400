"""What the networks on a feature table share: scaling, early stopping and inner folds."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.models.columns import check_positive, learn_encoding, target_scaling
from geoml_accessor.models.networks.backend import Weights, keras_model, network
from geoml_accessor.runtime.jobs import run_jobs
from geoml_accessor.validation.crossfit import HeldOut, Outputs
from geoml_accessor.validation.random import Holdout, RandomFolds

_INNER_FOLDS = 3
_WATCHED_SHARE = 0.1
_STEPS = 1200
_MOST_DEVIATIONS = 6


@dataclass(eq=False)
class Trained:
    """One trained network, with the scaling of its inputs and target."""

    encoding: Encoding
    shift: float
    scale: float
    weights: Weights
    epochs: int


class Neural(Model):
    """A subclass says how to build its network, in :meth:`_design`.

    Attributes
    ----------
    members_
        The trained network. After :meth:`learn_held_out` there is one for each inner fold, and
        their mean is the prediction: that is more accurate than training another, and free.
    """

    folds_in_threads = True
    epochs: int | None
    batch_size: int | None
    learning_rate: float
    patience: int
    random_state: int

    def _design(self) -> tuple[Callable[..., Any], tuple[Hashable, ...]]:
        """Return ``build(keras, inputs, outputs, *settings)``, and the settings."""
        raise NotImplementedError

    def _recipe(self, encoding: Encoding) -> tuple[Any, ...]:
        build, settings = self._design()
        units = len(self.seen_classes_) if self.task == "classification" else 1
        return build, len(encoding.names), units, *settings

    def _learn(self, table: Table, target: Target) -> None:
        self.members_ = [self._train(table, target)]

    def _learn_held_out(self, table: Table, target: Target) -> Outputs:
        n_splits = min(_INNER_FOLDS, int(table.ranks().max()) + 1)
        splits = RandomFolds(n_splits, random_state=self.random_state or 0).splits(table, target)

        def train(number: int) -> Trained:
            rows = splits[number][0]
            return self._train(table[rows], target[rows], number)

        self.members_ = run_jobs(train, range(len(splits)), "Inner folds", threads=True)
        by_fold = [
            {"value": self._value(member, table[test])}
            for member, (_, test) in zip(self.members_, splits, strict=True)
        ]
        return HeldOut(len(table), splits, by_fold).pooled()

    def _train(self, table: Table, target: Target, number: int = 0) -> Trained:
        check_positive(self, "epochs", "batch_size", "learning_rate", "patience")
        encoding, n = learn_encoding(self, table, "standard"), len(table)
        shift, scale = target_scaling(target)
        seed, watched = (self.random_state or 0) + number, np.zeros(n, dtype=bool)
        if table.ranks().max() >= 5 / _WATCHED_SHARE:
            watched = Holdout(_WATCHED_SHARE, random_state=seed).assign(table, target) == 0
        batch_size = self.batch_size or int(np.clip(n // 40, 32, 512))
        weights, epochs = network(*self._recipe(encoding)).train(
            _inputs(encoding, table),
            target.codes if target.n_classes else (target.values - shift) / scale,
            target.weight,
            watched=watched,
            epochs=self.epochs or int(np.clip(_STEPS * batch_size / n, 20, 100)),
            batch_size=batch_size,
            learning_rate=self.learning_rate,
            patience=self.patience,
            random_state=seed,
        )
        return Trained(encoding, shift, scale, weights, epochs)

    def _forward(self, member: Trained, table: Table) -> list[np.ndarray]:
        compiled = network(*self._recipe(member.encoding))
        return compiled.predict(member.weights, _inputs(member.encoding, table))

    def _value(self, member: Trained, table: Table) -> np.ndarray:
        output = self._forward(member, table)[0]
        if self.task == "classification":
            return softmax(output, axis=1)
        return member.shift + member.scale * output[:, 0]

    def _infer(self, table: Table) -> Outputs:
        return {"value": np.mean([self._value(each, table) for each in self.members_], axis=0)}

    def to_keras(self) -> Any:
        """Return the trained network (the first, if there are several) as a new Keras model.

        Returns
        -------
        keras.Model
            It maps standardised, one-hot columns to the standardised target, or to logits.

        Examples
        --------
        >>> fitted = houses.sml.fit("cnn", "median_house_value", cv=None, epochs=2)
        >>> fitted.sml.model.to_keras().output_shape
        (None, 1)
        """
        member = self.members_[0]
        return keras_model(*self._recipe(member.encoding), weights=member.weights)

    def details(self) -> dict[str, Any]:
        return {"epochs": round(np.mean([member.epochs for member in self.members_]))}


def _inputs(encoding: Encoding, table: Table) -> np.ndarray:
    """A network extends its slopes without end, so one wild cell would give a wild prediction."""
    return np.clip(encoding.apply(table), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
