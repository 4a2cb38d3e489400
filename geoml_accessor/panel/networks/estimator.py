"""Training the CNN + LSTM networks on a panel."""

from typing import Any

import numpy as np
from scipy.special import softmax

from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.names import check_option
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Classifier, Regressor
from geoml_accessor.models.networks.backend import Network, Weights, network
from geoml_accessor.panel.networks import architectures
from geoml_accessor.panel.networks.windows import SlidingWindows, in_samples
from geoml_accessor.panel.table import PanelTable, PeriodModel, as_panel, recent_split
from geoml_accessor.validation.crossfit import Outputs

_LOSSES = {"f1": architectures.soft_f1_loss, "log": architectures.log_loss}


class CnnLstm(PeriodModel):
    """Convolutions along neighbouring places, then LSTMs along a window of past periods.

    The latest quarter of the training periods is watched and not trained on. After 3 epochs with
    no gain there the rate falls to a fifth, and after ``patience`` epochs training stops.

    Parameters
    ----------
    form
        ``"plain"`` is an encoder-decoder, and ``"skip"`` adds skip connections. ``"branched"`` has
        a flat and two recurrent branches. ``"two_headed"`` has a second head for the places with
        both classes. ``"split"`` is one skip network for high-rate places and one for the rest.
    units
        Filters in each convolution, and units in each LSTM.
    loss
        For classes, ``"f1"`` (soft F1) or ``"log"`` (cross-entropy). Numbers use squared error.
    epochs, patience, learning_rate
        The most epochs, the epochs to wait for a gain, and Adam's first rate.
    high_share
        The share of places that ``"split"`` counts as high-rate.
    random_state
        The seed.
    """

    def __init__(
        self,
        form: str = "skip",
        units: int = 16,
        loss: str = "f1",
        epochs: int = 20,
        patience: int = 6,
        learning_rate: float = 0.005,
        high_share: float = 0.1,
        random_state: int = 0,
    ) -> None:
        self.form = form
        self.units = units
        self.loss = loss
        self.epochs = epochs
        self.patience = patience
        self.learning_rate = learning_rate
        self.high_share = high_share
        self.random_state = random_state

    @property
    def label(self) -> str:
        return f"CNN + LSTM ({self.form.replace('_', '-')})"

    def _learn_held_out(self, table: Table, target: Target) -> Outputs:
        check_option("form", self.form, [*architectures.FORMS, "split"])
        check_option("loss", self.loss, _LOSSES)
        if not 0 < self.high_share < 1:
            raise ValueError(f"high_share must lie between 0 and 1, not {self.high_share!r}.")
        table, split = as_panel(table), recent_split(table, target)
        recent = np.isin(np.arange(len(table)), split[1] if split else [])
        self.windows_, self.width_ = SlidingWindows.learn(table), target.n_classes or 1
        self.busy_ = self._busy_places(table.place, target)
        self.shift_, self.scale_ = float(target.values.mean()), float(target.values.std()) or 1.0
        goal = (target.values[:, None] - self.shift_) / self.scale_
        if target.n_classes:
            goal = np.eye(target.n_classes)[target.codes]
        goal = np.column_stack(
            [goal, np.ones(len(goal)) if target.weight is None else target.weight]
        )
        trained = [
            self._train(table[rows], goal[rows], recent[rows]) for rows in self._groups(table)
        ]
        self.weights_, self.epochs_ = map(list, zip(*trained, strict=True))
        return {"value": spread(self._infer(table[recent])["value"], recent, len(table))}

    def _busy_places(self, place: np.ndarray, target: Target) -> np.ndarray:
        """Return the high-rate places for a split, and else those with more than one class."""
        places, place = np.unique(place, return_inverse=True)
        values = target.values
        if target.n_classes:
            values = target.codes != np.bincount(target.codes).argmax()
        rate = np.bincount(place, values) / np.bincount(place)
        if self.form == "split":
            count = np.clip(round(self.high_share * len(places)), 1, len(places) - 1)
            return places[np.argsort(-rate, kind="stable")[:count]]
        return places[(rate > 0) & (rate < 1) if target.n_classes else rate > np.median(rate)]

    def _groups(self, table: PanelTable) -> list[np.ndarray]:
        """Return a mask of rows for each network."""
        if self.form != "split":
            return [np.ones(len(table), dtype=bool)]
        busy = np.isin(table.place, self.busy_)
        return [busy, ~busy]

    def _network(self) -> Network:
        shape = self.windows_.seats.shape, len(self.windows_.extras), self.units, self.width_
        loss = _LOSSES[self.loss] if self.task == "classification" else architectures.squared_loss
        form = "skip" if self.form == "split" else self.form
        return network(architectures.build, form, *shape, loss=loss, predict_rows=16)

    def _samples(self, table: PanelTable) -> tuple[list[np.ndarray], np.ndarray]:
        slots = self.windows_.slots(table)
        busy = in_samples(np.isin(table.place, self.busy_), slots)
        return [*self.windows_.inputs(table, slots), busy], slots

    def _train(
        self, table: PanelTable, goal: np.ndarray, recent: np.ndarray
    ) -> tuple[Weights, int]:
        inputs, slots = self._samples(table)
        goals = in_samples(goal, slots).reshape(len(inputs[0]), -1)
        watched = in_samples(recent & ~recent.all(), slots).max(axis=1) > 0
        return self._network().train(
            inputs,
            goals,
            watched=watched,
            epochs=self.epochs,
            batch_size=int(np.clip(len(goals) // 30, 2, 32)),
            learning_rate=self.learning_rate,
            patience=self.patience,
            decay=0.2,
            decay_patience=3,
            random_state=self.random_state,
        )

    def infer(self, table: Table) -> Outputs:
        """Return the outputs in one piece, since a period's places are convolved together."""
        return self._with_all_classes(self._infer(table))

    def _infer(self, table: Table) -> Outputs:
        table = as_panel(table)
        value = np.full((len(table), self.width_), np.nan)
        for rows, weights in zip(self._groups(table), self.weights_, strict=True):
            if (rows := rows & table.located).any():
                inputs, slots = self._samples(table[rows])
                scores = self._network().predict(weights, inputs)[0]
                value[rows] = scores.reshape(-1, self.width_)[slots]
        if self.task == "classification":
            return {"value": softmax(value, axis=1)}
        return {"value": self.shift_ + self.scale_ * value[:, 0]}

    def details(self) -> dict[str, Any]:
        return {"best epoch": self.epochs_, "window": len(self.windows_.seats)}

    def search_space(self) -> dict[str, list[Any]]:
        return {"units": [8, 16, 32], "learning_rate": [0.002, 0.005, 0.01]}


class CnnLstmRegressor(Regressor, CnnLstm):
    __doc__ = CnnLstm.__doc__


class CnnLstmClassifier(Classifier, CnnLstm):
    __doc__ = CnnLstm.__doc__
