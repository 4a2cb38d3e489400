"""The default hybrid's base learner: an additive trend, and kriging from near, similar rows."""

from functools import cached_property

import numpy as np
from scipy import sparse

from geoml_accessor.features.ratios import Ratios
from geoml_accessor.frame.schema import LOCATION, Feature
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.models.kriging.basis import Basis
from geoml_accessor.models.kriging.kernel import kriging_weights, most_alike
from geoml_accessor.models.kriging.likelihood import (
    fit_covariance,
    leave_one_out_errors,
    starting_covariance,
)
from geoml_accessor.runtime.sampling import some_rows
from geoml_accessor.runtime.threads import chunks, in_threads
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.weights.nearest import NeighbourSearch

REMOTENESS = "sml_remoteness"
"""A row's distance to its neighbours, over their distance to theirs. It is 1 amid the data."""

_CANDIDATES = 3  # times k
_CLOSE = 10
_TRAITS = 12
_COMPARED = 8
_TREND_ROWS = 25_000
_COVARIANCE_ROWS = 5_000
_CHUNK = 2_048
FAMS = ("exponential",)
WARP = (1.0, 0.1)


class TraitKriging(Model):
    """Regression kriging whose covariance grows with likeness as well as nearness.

    The trend is fitted on differences from the neighbours, so that it credits no feature with
    what is due to place. Classes are kriged as 0/1 columns. Besides its prediction, it describes
    each row's neighbourhood for the top model.
    """

    def __init__(self, task: str = "regression", k: int = 32, random_state: int = 0) -> None:
        self.task = task
        self.k = k
        self.random_state = random_state

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.coords_)

    def _learn(self, table: Table, target: Target) -> None:
        self._learn_held_out(table, target)

    def _learn_held_out(self, table: Table, target: Target) -> Outputs:
        # Twins become one row, or each would give away the other.
        _, first, twin, count = np.unique(table.ranks(), True, True, True)
        y = np.column_stack([np.bincount(twin, each) / count for each in target.as_columns().T])
        self.ratios_ = Ratios()
        table = self.ratios_.learn(table[first], target[first])
        self.coords_ = table.require_sites("Kriging").coords
        n = len(table)
        self.k_, close = min(self.k, n - 1), min(_CLOSE, n - 1)
        distances, nearest = self._search.among_rows(close)
        self.radius_ = float(np.median(distances[:, -1][distances[:, -1] > 0].tolist() or [1]))
        self.reach_ = distances[:, -1] + self.radius_ / 4
        sample = some_rows(n, _TREND_ROWS, self.random_state)
        self.basis_ = Basis.learn(table, _leading(y))
        self._learn_first_trend(table, y, sample, nearest[sample], warp=not target.n_classes)
        self.points_, trend = self._locate(table)
        self.residuals_ = self.values_ - trend
        self._learn_covariance()

        parts = [self._search.tree_order[part] for part in chunks(n, _CHUNK)]
        solved = in_threads(lambda rows: self._solve(self.points_[rows], *self._near(rows)), parts)
        back = np.argsort(self._search.tree_order)
        used, weights, variance, context = (np.concatenate(a)[back] for a in zip(*solved, strict=True))
        del solved
        kriged, trend = self._learn_last_trend(table, sample, used, weights, variance)
        if self.warp_ is not None:  # The mean of a log-normal is above its median.
            ratio = (y + self.warp_).sum() / np.exp(self.shift_ + self.scale_ * kriged).sum()
            self.smearing_ = float(ratio)
        outputs = self._outputs(table, kriged, trend, variance, context)
        made = outputs["derived"].shape[1] - len(self.ratios_.pairs_) - 1
        self.derived_ = (
            *table.features[len(self.layout_.features) :],
            Feature(REMOTENESS, sources=(LOCATION,)),
            *(Feature(f"sml_near_{j}", sources=(LOCATION,)) for j in range(made)),
        )
        return {key: values[twin] for key, values in outputs.items()}

    def _learn_first_trend(
        self, table: Table, y: np.ndarray, sample: np.ndarray, nearest: np.ndarray, warp: bool
    ) -> None:
        """Fit against plain neighbour means, to choose the target's scale and the traits."""
        mean = _smoother(nearest, np.full(nearest.shape, 1 / nearest.shape[1]), len(table))
        columns, differences = self._differences(table, sample, mean)
        best = np.inf
        for offset in (None, *(share * y.mean() for share in WARP if warp and y.min() >= 0 < y.max())):
            values = y if offset is None else np.log(y + offset)
            change = values[sample] - mean @ values
            slopes = self.basis_.ridge(differences, _leading(change)) @ (differences.T @ change)
            # The profile likelihood, with the Jacobian that makes scales comparable.
            loss = np.log(np.square(change - differences @ slopes).mean() + 1e-300) / 2
            loss += 0 if offset is None else values[sample].mean() + _WARP_MARGIN
            if loss < best:
                best, self.warp_, self.values_, self.slopes_ = loss, offset, values, slopes
        self.shift_, self.scale_ = self.values_.mean(axis=0), float(self.values_.std()) or 1.0
        self.values_ = (self.values_ - self.shift_) / self.scale_
        self.slopes_ /= self.scale_

        # A trait is a direction in the trend's columns: the whole trend, or one feature.
        owner, leading = self.basis_.owner, _leading(self.slopes_, columns @ self.slopes_)
        effects = leading[:, None] * (owner[:, None] == np.unique(owner))
        effects = effects[:, np.argsort(-(columns @ effects).std(axis=0), kind="stable")[:_TRAITS]]
        for trait in effects.T:
            line = np.abs(trait).argmax()
            if not table.categorical[owner[line]]:
                trait[:] = np.arange(len(owner)) == (owner == owner[line]).argmax()
        traits = np.column_stack([leading, effects])
        spread = (columns @ traits).std(axis=0)
        self.traits_ = traits[:, spread > 0] / spread[spread > 0]

    def _learn_covariance(self) -> None:
        rows = some_rows(len(self.points_), _COVARIANCE_ROWS, self.random_state)
        distances, candidates = self._near(rows)
        residuals, axes = _leading(self.residuals_), self.coords_.shape[1]
        variance = np.var(residuals[rows] - residuals[candidates[:, :_CLOSE]].mean(axis=1)) + 1e-9

        def fit(family: str) -> tuple[float, object]:
            start = starting_covariance(variance, axes, self.traits_.shape[1], family)
            used = most_alike(self.points_, self.points_[rows], candidates, start, self.k_)
            fitted = fit_covariance(self.points_, residuals, rows, used, start, axes, self.random_state)
            errors = leave_one_out_errors(self.points_, residuals, rows, used, fitted)
            return float(np.square(errors).mean()), fitted

        self.covariance_ = min(in_threads(fit, FAMS), key=lambda each: each[0])[1]

    def _learn_last_trend(
        self, table: Table, sample: np.ndarray, used: np.ndarray, weights: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Refit by generalised least squares. Return each row's prediction and trend without it."""
        smoother = _smoother(used, weights, len(table))
        among = smoother[sample]
        precision = np.sqrt(variance.mean() / variance[sample, None])
        columns, differences = self._differences(table, sample, among)
        scaled, change = differences * precision, (self.values_[sample] - among @ self.values_) * precision
        inverse = self.basis_.ridge(scaled, _leading(change))
        self.slopes_ = inverse @ (scaled.T @ change)
        trend = self._locate(table)[1]
        self.residuals_ = self.values_ - trend
        kriged = trend + smoother @ self.residuals_
        # A row's target also reaches its prediction through the slopes. That path is linear, so
        # it can be taken out exactly.
        pull = scaled * precision
        pull = (pull - among[:, sample].T @ pull) @ inverse
        leverage = np.minimum((differences * pull).sum(axis=1, keepdims=True), 0.99)
        error = (self.values_ - kriged)[sample] / (1 - leverage)
        kriged[sample] = self.values_[sample] - error
        trend[sample] -= (columns * pull).sum(axis=1, keepdims=True) * error
        return kriged, trend

    def _differences(
        self, table: Table, rows: np.ndarray, smoother: sparse.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the trend's columns at ``rows``, and the same less their smoothed values."""
        columns = self.basis_.expand(table[rows])
        if len(rows) == len(table):
            return columns, columns - smoother @ columns
        by_source, differences = smoother.tocsc(), columns.copy()
        sources = np.flatnonzero(np.diff(by_source.indptr))
        for part in chunks(len(sources), _TREND_ROWS):
            differences -= by_source[:, sources[part]] @ self.basis_.expand(table[sources[part]])
        return columns, differences

    def _locate(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's point in the joint space of place and traits, and its trend."""
        both = np.column_stack([self.traits_, self.slopes_])
        parts = in_threads(lambda p: self.basis_.expand(table[p]) @ both, chunks(len(table), _CHUNK))
        traits, trend = np.hsplit(np.concatenate(parts), [self.traits_.shape[1]])
        place = (table.require_sites("Kriging").coords - self.coords_[0]) / (1.8 * self.radius_)
        return np.hstack([place, traits]), trend

    def _near(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._search.among_rows(self._n_candidates, rows)

    @property
    def _n_candidates(self) -> int:
        return min(_CANDIDATES * self.k_, len(self.coords_) - 1)

    def _solve(
        self, points: np.ndarray, distances: np.ndarray, candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows kriged from, their weights, the variance, and the neighbourhood."""
        used = most_alike(self.points_, points, candidates, self.covariance_, self.k_)
        weights, variance = kriging_weights(self.points_, points, used, self.covariance_)
        n, close = len(self.points_), candidates[:, :_CLOSE]
        radius = distances[:, close.shape[1] - 1] + self.radius_ / 4
        traits = slice(self.coords_.shape[1] + 1, self.coords_.shape[1] + 1 + _COMPARED)
        smoother, around = _smoother(used, weights, n), candidates[:, : self.k_]
        values = self.values_[close]
        context = [
            radius / self.reach_[close].mean(axis=1),
            np.log(distances[:, [0, close.shape[1] // 2, self.k_ - 1]] / self.radius_ + 0.05),
            smoother @ self.values_,
            *(self.values_[candidates[:, :k]].mean(axis=1) for k in (3, _CLOSE, self.k_, None)),
            points[:, traits] - (smoother @ self.points_)[:, traits],
            (_smoother(around, np.full(around.shape, 1 / self.k_), n) @ self.points_)[:, traits],
        ]
        if values.shape[2] == 1:
            context += [values.std(axis=1), values.min(axis=1), values.max(axis=1)]
        return used, weights, variance + 1e-12, np.column_stack(context).astype(np.float32)

    def _infer(self, table: Table) -> Outputs:
        table = self.ratios_.apply(table)
        points, trend = self._locate(table)
        search, coords = self._search, table.require_sites("Kriging").coords

        def krige(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            near = search.nearest_to(coords[part], self._n_candidates)
            used, weights, variance, context = self._solve(points[part], *near)
            return _smoother(used, weights, len(self.points_)) @ self.residuals_, variance, context

        pieces = zip(*in_threads(krige, chunks(len(table), _CHUNK)), strict=True)
        residuals, variance, context = map(np.concatenate, pieces)
        return self._outputs(table, trend + residuals, trend, variance, context)

    def _outputs(
        self, table: Table, kriged: np.ndarray, trend: np.ndarray, variance: np.ndarray, context: np.ndarray
    ) -> Outputs:
        value = self.shift_ + self.scale_ * kriged
        if self.warp_ is not None:
            highest = self.shift_ + self.scale_ * self.values_.max()
            value = np.exp(np.minimum(value, highest)) * self.smearing_ - self.warp_
        ratios = table.values[:, len(self.layout_.features) :]
        derived = np.column_stack([ratios, context, trend, kriged - trend, np.log(variance)])
        value = as_probabilities(value) if self.task == "classification" else value[:, 0]
        return {"value": value, "derived": derived.astype(np.float32)}


_WARP_MARGIN = 0.02


def as_probabilities(columns: np.ndarray) -> np.ndarray:
    """Turn estimates of ``Target.as_columns`` into class probabilities."""
    columns = np.hstack([1 - columns, columns]) if columns.shape[1] == 1 else columns
    columns = np.clip(columns, 1e-4, 1)
    return columns / columns.sum(axis=1, keepdims=True)


def _smoother(neighbours: np.ndarray, weights: np.ndarray, n: int) -> sparse.csr_array:
    starts = np.arange(0, neighbours.size + 1, neighbours.shape[1])
    return sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (len(neighbours), n))


def _leading(columns: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Project several classes' columns on the first principal axis of themselves, or of ``like``."""
    if columns.shape[1] == 1:
        return np.ascontiguousarray(columns[:, 0])
    return columns @ np.linalg.eigh(np.cov((columns if like is None else like).T))[1][:, -1]
