"""The default hybrid's base learner: an additive trend, and kriging from near, similar rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from geoml_accessor.features.step import Select
from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.schema import LOCATION, Feature
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.models.blocks import Predictor, chain, link_for
from geoml_accessor.models.family import directions
from geoml_accessor.models.hybrid.cells import Cells, OtherPlaces
from geoml_accessor.models.hybrid.gaps import Gaps, folds_among
from geoml_accessor.models.hybrid.hiding import GAP_FOLDS, blocks, hide_rows, small_gaps
from geoml_accessor.models.hybrid.likelihood import fit_covariance
from geoml_accessor.models.hybrid.neighbourhoods import (
    DISTANCE,
    DISTANCE_COLUMN,
    Hidden,
    KrigedTrend,
    Neighbourhoods,
    View,
    smoother,
    weighted_sums,
)
from geoml_accessor.models.hybrid.ratios import learn_ratios
from geoml_accessor.models.hybrid.space import Placing, learn_space, within_places
from geoml_accessor.models.hybrid.trend import Trend, leading
from geoml_accessor.runtime.records import parameters
from geoml_accessor.runtime.sampling import some_rows
from geoml_accessor.runtime.threads import in_threads, thread_count
from geoml_accessor.validation.assign_folds import sampling_units
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.validation.inner import inner_regions
from geoml_accessor.weights.nearest import distinct_places

SOFTNESS = 0.01
TREND = "sml_trend"
_CLOSE, _COMPARED, _FEW_FEATURES = 10, 8, 4
_WINDOWS = 3, 10, 32, 64
_TREND_ROWS, _GAP_ROWS = 25_000, 3_000


@parameters
class FeatureKriging(Model):
    """Regression kriging whose covariance falls with distance on the map, in time and in features.

    Classes are kriged as 0/1 columns. ``within_places`` makes every feature an axis within a place.

    Attributes
    ----------
    derived_, axes_
        What it tells the top model besides its prediction, and its axes beside the map.
    whole_
        Which rows were hidden with their whole place.
    far_, others_
        Only ``for_blend``: its results in blocks and regions, and where places are revisited, the
        predictor from other places alone, its held-out values, and which rows were hidden alone.
    """

    task: str = "regression"
    k: int = 32
    family: str = "auto"
    monotone: Any = None
    random_state: int = 0
    for_blend: bool = False
    within_places: bool = False

    own_folds = "any"

    def _learn_held_out(self, table: Table, target: Target) -> tuple[Predictor, Outputs]:
        signs, y = directions(self.monotone, table), target.as_columns()
        place = sampling_units(table)
        table = table if table.units is not None else replace(table, units=place)
        space = (
            within_places(table)
            if self.within_places
            else learn_space(table, place, leading(y), signs == 0)
        )
        ratios = learn_ratios(table, signs == 0)
        tree, order = Cells.learn(space(table), 2 * self.k, self.k // 4)
        table, y, n = ratios(table[order]), y[order], len(table)
        weight = (
            np.ones(n) if target.weight is None else target.weight[order] / target.weight.mean()
        )
        every, (splits, whole) = View(tree, weight), small_gaps(table, place.max() + 1, self.seed)
        near, rows = hide_rows(every, splits), np.concatenate([test for _, test in splits])
        some, asked = (some_rows(len(rows), most, self.seed) for most in (_TREND_ROWS, _GAP_ROWS))
        places = distinct_places(table.require_sites("Kriging").coords[rows[some]])[0]
        wide = len(places) >= 4 * GAP_FOLDS
        far = hide_rows(every, blocks(n, self.seed), rows[asked]) if wide else []

        nearest = np.concatenate([each.found.rows[:, :24] for each in near])[some]
        means = smoother(nearest, np.array(1 / nearest.shape[1]), n)
        family = "gaussian" if target.n_classes else self.family
        signs = np.pad(signs, (0, len(ratios.pairs)))
        trend = Trend.learn(table, y, weight, rows[some], means, family, signs)
        values = trend.scale.forward(y)
        placing, around = self._surround(table, values, trend, every, near, far)

        used, weights, variance, context = zip(*in_threads(around.solve_hidden, near), strict=True)
        among = smoother(np.concatenate(used)[some], np.concatenate(weights)[some], n)
        variance = np.concatenate(variance) + around.covariance.nugget * (1 / weight[rows] - 1)
        trend, level, leverage = trend.refit(
            table, values, weight, rows[some], among, variance[some]
        )
        residuals = values - level

        def kriged(each: Hidden, *kriging: np.ndarray) -> np.ndarray:
            return level[each.rows] + weighted_sums(each.view.with_cells(residuals), *kriging)

        # A row's target also reaches its prediction through the slopes. That path is linear, so it
        # can be taken out.
        found, own = np.concatenate(list(map(kriged, near, used, weights))), np.zeros_like(values)
        own[rows[some]] = (values[rows] - found)[some] * leverage / (1 - leverage)
        found -= own[rows]
        trend = replace(trend, scale=trend.scale.unbiased(found, y[rows], weight[rows]))

        def in_gap(each: Hidden) -> tuple[np.ndarray, np.ndarray]:
            *kriging, _, context = around.solve_hidden(each)
            value = trend.scale.back(kriged(each, *kriging) - own[each.rows])
            return value, context[:, DISTANCE_COLUMN]

        self.far_, back = None, np.argsort(order)
        if self.for_blend and wide:
            regions, known = inner_regions(table, GAP_FOLDS, self.seed), np.isin(back, rows)
            far += hide_rows(every, regions, rows[asked])
            value, distance = map(np.concatenate, zip(*in_threads(in_gap, far), strict=True))
            tried = [each.split(order) for each in far]
            self.far_ = Gaps(
                tried, value, distance, known, folds_among(regions, table, back[known])
            )
        link = link_for(self.task, softness=SOFTNESS)
        predictor = KrigedTrend(ratios, space, placing, trend, around, residuals, link)
        outputs = predictor.outputs(table[rows], found, level[rows], np.concatenate(context))
        made = table.features[len(table.features) - len(ratios.pairs) :]
        self.derived_ = (*made, *_described(context[0].shape[1], y.shape[1]))
        self.whole_ = whole[back]
        self.axes_ = tuple(table.names[j] for j in space.columns)
        self.others_: Any = ()
        if self.axes_:
            self.details_["axes beside the map"] = list(self.axes_)
        if self.axes_ and self.for_blend and not (whole.all() or target.n_classes):
            on_map = tree.coords.shape[1] - len(self.axes_)
            search = OtherPlaces(tree.coords, tree.depth, tree.rows, 0, on_map=on_map)
            hidden = hide_rows(View(search, weight), splits)
            value = np.concatenate([each[0] for each in in_threads(in_gap, hidden)])
            others = replace(predictor, neighbourhoods=replace(around, tree=search))
            select, sort = Select(tuple(self.feature_names_in_)), order[rows].argsort()
            self.others_ = chain(select, others), value[sort], ~whole[rows][sort]
        return predictor, {key: spread(each, order[rows], n) for key, each in outputs.items()}

    def _surround(
        self,
        table: Table,
        values: np.ndarray,
        trend: Trend,
        view: View,
        near: list[Hidden],
        far: list[Hidden],
    ) -> tuple[Placing, Neighbourhoods]:
        """Place the rows in the joint space, and fit the covariance of the trend's residuals."""
        coords, k, (embedded, level) = view.tree.coords, self.k - self.k // 4, trend.apply(table)
        close = np.concatenate([each.found.distances[:, :_CLOSE][:, -1] for each in near])
        radius = float(np.median(close[close > 0])) if close.any() else 1.0
        search, rank = cKDTree(coords, balanced_tree=False), min(_CLOSE + 1, len(coords))
        reach = search.query(coords, [rank], workers=thread_count())[0][:, 0]
        on_map, features = table.require_sites("Kriging").coords, embedded.shape[1]
        placing = Placing(coords[0], 1.8 * radius, _directions(on_map, features))
        points, residuals = placing(coords, embedded), values - level
        residuals = leading(residuals - np.average(residuals, axis=0, weights=view.weight))
        counts = on_map.shape[1], coords.shape[1] - on_map.shape[1], features
        covariance = fit_covariance(points, counts, residuals, view.weight, near, far, k, self.seed)
        first = coords.shape[1] + 1
        compared = first, first + int(np.clip(features - 1, 0, _COMPARED))
        # The mean of nearly all other rows would tell the top model a row's own target.
        windows = tuple(count for count in _WINDOWS if 4 * count <= len(coords))
        sizes = _CLOSE, radius, radius / 4, reach + radius / 4, windows, compared
        return placing, Neighbourhoods(
            view.tree, view.weight, points, values, covariance, k, *sizes
        )


def _directions(coords: np.ndarray, features: int) -> np.ndarray:
    """Return four directions on the map, unless features leave the covariance no room for them."""
    some = coords[some_rows(len(coords), 500)]
    axes = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)[2][:2]
    turns = np.pi / 4 * np.arange(4 * (features <= _FEW_FEATURES))
    return axes.T @ np.array([np.cos(turns), np.sin(turns)])


def _described(context: int, targets: int) -> list[Feature]:
    """Name the columns of a row's neighbourhood, then of its trend and kriged residual."""
    names = [DISTANCE if j == DISTANCE_COLUMN else f"sml_near_{j}" for j in range(context)]
    names += [f"{part}_{j}" for part in (TREND, "sml_kriged") for j in range(targets)]
    return [Feature(name, sources=(LOCATION,)) for name in names]
