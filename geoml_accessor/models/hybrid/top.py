"""A blend whose shares change with the distance from the training rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.models.blocks import (
    Columns,
    Fade,
    Named,
    Predictor,
    Rescale,
    WeightedSum,
    chain,
    link_for,
    mean_of,
)
from geoml_accessor.models.columns import target_scaling
from geoml_accessor.models.family import POWERS, choose_family, objective
from geoml_accessor.models.hybrid.kriging import SOFTNESS
from geoml_accessor.models.hybrid.members import (
    Member,
    mean_member,
    network_member,
    own_features,
    part_due_to_place,
    tree_member,
    with_kriged_errors,
)
from geoml_accessor.models.hybrid.neighbourhoods import DISTANCE
from geoml_accessor.models.hybrid.revisits import with_own_series
from geoml_accessor.models.meta.blend_weights import blend_weights
from geoml_accessor.models.meta.stacking import base_columns
from geoml_accessor.models.trees.boost import BoostRegressor
from geoml_accessor.runtime.records import parameters
from geoml_accessor.runtime.sampling import some_rows
from geoml_accessor.runtime.threads import in_threads
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.validation.inner import inner_folds
from geoml_accessor.validation.splitter import Split

# What members count for before any rows are seen (others, 1), and how many rows that is worth.
_PRIOR, _PRIOR_ROWS = {"kriging": 3.0, "plain trees": 0.3}, 100
# Fewer rows than this cannot train a network.
_FEW_ROWS = 300
# Slow trees are grown if quick ones come within this factor of the best squared error.
_PROMISING = 1.25
# Place does not matter if it explains less than this share of what the features leave.
_PLACELESS = 0.02


@parameters
class Blend(Model):
    """Averages boosted trees, a network and the base predictions, by their held-out errors.

    ``signs`` are the monotone directions by name. The gaps that the base ``kriging`` made teach the
    plain trees' share far from the training rows, and ``gaps_`` is how that did.
    """

    bases: tuple[str, ...]
    learning_rate: float
    random_state: int
    task: str = "regression"
    family: str = "auto"
    signs: Any = None
    kriging: Any = None

    own_folds = "any"

    def _learn_held_out(self, table: Table, target: Target) -> tuple[Predictor, Outputs]:
        y, width = target.values, target.as_columns().shape[1]
        given = {
            name: Columns(np.array([table.names.index(c) for c in base_columns(name, width)]))
            for name in self.bases
        }
        mean, floor = mean_of([*given.values()] or [mean_member(target).predictor])(table), -np.inf
        self.power_ = 0.0
        if not target.n_classes:
            self.details_["family"] = family = choose_family(
                self.family, y, mean[:, 0], target.weight
            )
            self.power_ = POWERS[family]
            if y.min() >= 0:  # No amount is put under the least seen, nor at 0 under a log link.
                floor = float(y.min() or 1e-3 * y.mean() * bool(self.power_))
        raw, (shift, scale) = target, target_scaling(target)
        shift *= not self.power_  # A log link needs the target's own zero.
        target = replace(target, values=(target.values - shift) / scale)
        observed, standard = (
            target.as_columns(),
            Rescale(-shift / scale, 1 / scale, (floor - shift) / scale),
        )
        members = {
            name: Member(chain(c, standard), standard(c(table))) for name, c in given.items()
        }
        base = Member(
            mean_of([m.predictor for m in members.values() or [mean_member(target)]]),
            standard(mean),
        )
        splits, gaps = _folds(table, target, self.seed), getattr(self.kriging, "far_", None)
        # The plain trees are for new regions, so they are tested in some.
        regions = (gaps.regions if gaps and table.time is None else []) or splits
        members |= _run(self._quick_members(table, target, splits, base, regions))
        members |= _run(self._slow_members(table, target, splits, members))

        estimates = {name: member.held_out for name, member in members.items()}
        prior = dict.fromkeys(members, 1.0) | _PRIOR
        near = blend_weights(estimates, observed, prior, _PRIOR_ROWS / len(table), target.weight)
        plain, trees = np.zeros(1), members.get("plain trees")
        if gaps:
            column = table.names.index(DISTANCE)
            start = float(np.quantile(table.values[:, column], 0.99))
            knots, plain, self.gaps_ = gaps.weigh(
                trees and shift + scale * trees.held_out, raw, start
            )
        shares = {
            name: w * (1 - plain) + plain * (name == "plain trees") for name, w in near.items()
        }
        shares = {name: each for name, each in shares.items() if each.any()}
        for where, band in ("near the data", 0), ("far from it", -1):
            self.details_[f"shares {where}"] = {
                k: round(float(w[band]), 2) for k, w in shares.items() if w[band]
            }
        parts, weights = (
            tuple(members[name].predictor for name in shares),
            np.array([*shares.values()]),
        )
        blend = (
            Fade(parts, weights, column, knots)
            if gaps
            else WeightedSum(parts, tuple(weights[:, 0].tolist()))
        )
        blended = sum(weight * estimates[name] for name, weight in near.items())
        result = Member(chain(blend, Rescale(shift, scale)), shift + scale * np.asarray(blended))
        if getattr(self.kriging, "others_", ()):
            result = with_own_series(result, self.kriging, table, raw)
        output = chain(Rescale(low=floor), link_for(self.task, softness=SOFTNESS))
        predictors: dict[str, Predictor] = {"value": chain(result.predictor, output)}
        if not target.n_classes:
            predictors["spread"] = self._spread(table, np.abs(y - result.held_out[:, 0]))
        return Named(predictors), {"value": output(result.held_out)}

    def _trees(
        self, table: Table, target: Target, splits: list[Split], base: Member, **settings: Any
    ) -> Member:
        usual: Any = {"seed": self.seed, "learning_rate": self.learning_rate, "rounds": 1_000}
        return tree_member(table, target, splits, base, self.signs or {}, **usual | settings)

    def _quick_members(
        self, table: Table, target: Target, splits: list[Split], base: Member, regions: list[Split]
    ) -> dict[str, Callable[[], Member]]:
        """Return a job for each member that this table allows, the slowest first."""
        jobs: dict[str, Callable[[], Member]] = {}
        rows = table, target, splits, base
        if self.bases:
            jobs["stacked trees"] = partial(self._trees, *rows, neighbours=True, coordinates=True)
        if table.features and len(table) >= _FEW_ROWS and not self.signs:
            jobs["network"] = partial(network_member, *rows, least_steps=60, seed=self.seed)
        if own_features(table[:1]).features or not self.bases:
            own = {"coordinates": not self.bases} | (objective(self.power_) if self.power_ else {})
            if self.power_:  # A log link cannot start from a fold of nothing but zeros.
                target = replace(target, values=np.maximum(target.values, 1e-6))
            jobs["plain trees"] = partial(self._trees, table, target, regions, base, **own)
        return jobs

    def _slow_members(
        self, table: Table, target: Target, splits: list[Split], members: dict[str, Member]
    ) -> dict[str, Callable[[], Member]]:
        """Return jobs for careful members, if the features matter most."""
        if len(table) < _FEW_ROWS or "plain trees" not in members:
            return {}
        observed = target.as_columns()
        errors = observed - members["plain trees"].held_out
        kriged = DISTANCE in table.names and not target.n_classes
        place = part_due_to_place(table, errors) if kriged else 0 * errors
        best = min(np.square(observed - each.held_out).mean() for each in members.values())
        if np.square(errors - place).mean() > _PROMISING * best:
            return {}

        def slow_trees() -> Member:
            # The trees learn what place does not explain, which is far less noisy than the target.
            trees = self._trees(
                table,
                replace(target, values=target.values - place[:, 0]),
                splits,
                mean_member(target),
                learning_rate=self.learning_rate * np.clip(len(table) / 50_000, 0.4, 1),
                rounds=2_000,
                num_leaves=int(np.clip(len(table) ** 0.5 / 8, 8, 63)),
                min_data_in_leaf=5,
                max_bin=255,
                feature_fraction=np.clip(4 / len(table.features) ** 0.4, 0.55, 1),
                bagging_fraction=0.6,
                bagging_freq=1,
            )
            return (
                with_kriged_errors(trees, table, target, self.seed)
                if kriged and place.any()
                else trees
            )

        jobs: dict[str, Callable[[], Member]] = {"slow trees": slow_trees}
        if place.var() < _PLACELESS * errors.var() and not self.signs:
            rows = own_features(table), target, splits, mean_member(target)
            jobs["plain network"] = partial(network_member, *rows, least_steps=600, seed=self.seed)
        return jobs

    def _spread(self, table: Table, errors: np.ndarray) -> Predictor:
        """Learn where the held-out errors are large, which shapes the intervals."""
        rows = some_rows(len(table), 10_000, self.seed)
        trees = BoostRegressor(
            n_estimators=int(np.clip(len(table) / 30, 10, 60)),
            learning_rate=0.08,
            num_leaves=12,
            params={"extra_trees": True, "max_bin": 31, "feature_fraction": 0.3},
            random_state=self.seed,
        ).learn(table[rows], Target(errors[rows]))
        return chain(trees.predictor_, Rescale(low=0.3 * float(errors.mean())))


def _run(jobs: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    return dict(zip(jobs, in_threads(lambda job: job(), jobs.values()), strict=True))


def _folds(table: Table, target: Target, seed: int) -> list[Split]:
    """Return fewer folds for more rows, where each costs more and matters less.

    The bases have looked only back in time. The members' folds are then periods, so that they
    learn from the latest rows too.
    """
    own = table.select(feature.name for feature in table.features if not feature.sources)
    if table.time is not None:
        periods = np.searchsorted(np.quantile(table.time, np.arange(1, 10) / 10), table.time)
        own = replace(own, time=None, units=periods)
    return inner_folds(
        own,
        target,
        5 if len(table) < 5_000 else 4 if len(table) < 60_000 else 2,
        seed,
    )
