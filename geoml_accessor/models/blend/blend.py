"""One blend for rows amid the data, another for new regions, and a fade between them."""

from dataclasses import replace
from typing import Any

import numpy as np

from geoml_accessor.frame.order import canonical_ranks
from geoml_accessor.frame.schema import LOCATION
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model
from geoml_accessor.models.blend.members import Member, NetworkMember, TreeMember
from geoml_accessor.models.blend.weights import blend_weights
from geoml_accessor.models.boost import BoostRegressor
from geoml_accessor.models.kriging.learner import REMOTENESS, as_probabilities
from geoml_accessor.runtime.sampling import some_rows
from geoml_accessor.runtime.threads import in_threads
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.validation.kmeans import SpatialKMeans
from geoml_accessor.validation.random import RandomFolds

_NEAR_PRIOR = {"stacked trees": 3, "network": 2, "map trees": 1.5, "plain trees": 1}
_PRIOR_ROWS = 100
_NETWORK_ROWS = 300
_FADE = (1.5, 5.0)
_REGION_ROWS = 3_000
_REGIONS = 5
KP = 2
_FAR_PRIOR = 0.05


class Blend(Model):
    """Averages boosted trees, networks and the kriging prediction, by their held-out errors.

    Neighbours mislead once they are far away. So as a row gets remote, its prediction fades into
    that of trees that use none: with or without coordinates, as inner spatial folds advise.

    Attributes
    ----------
    near_, far_
        Each member's share amid the data, and far from it.
    """

    def __init__(
        self, bases: tuple[str, ...], task: str, learning_rate: float, random_state: int
    ) -> None:
        self.bases = bases
        self.task = task
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _members(self, table: Table, rounds: int, **settings: Any) -> dict[str, Member]:
        """Return the members that this table allows, the slowest first."""
        settings = {"seed": self.random_state, "learning_rate": self.learning_rate} | settings
        members: dict[str, Member] = {}
        if self.bases:
            members["stacked trees"] = TreeMember(True, True, rounds, settings)
        if table.features and len(table) >= _NETWORK_ROWS:
            members["network"] = NetworkMember(self.random_state)
        members["map trees"] = TreeMember(False, True, rounds, settings)
        if any(LOCATION not in feature.sources for feature in table.features):
            members["plain trees"] = TreeMember(False, False, rounds, settings)
        return members

    def _learn(self, table: Table, target: Target) -> None:
        self._learn_held_out(table, target)

    def _learn_held_out(self, table: Table, target: Target) -> Outputs:
        self.shift_ = 0.0 if target.n_classes else float(target.values.mean())
        self.scale_ = 1.0 if target.n_classes else float(target.values.std()) or 1.0
        target = replace(target, values=(target.values - self.shift_) / self.scale_)
        observed, n = target.as_columns(), len(table)
        self.mean_ = observed.mean(axis=0)
        given, base = self._bases(table)
        own = table.select(f.name for f in table.features if not f.sources)
        folds = min(NF(n), int(own.ranks().max()) + 1)
        splits = RandomFolds(max(folds, 2), random_state=self.random_state).splits(own, target)
        members = self._members(table, 1_000)

        def learn(name: str) -> Any:
            if name == "far":
                return self._far_shares(table, base, target)
            return members[name].learn(table, base, target, splits)

        *results, self.far_ = in_threads(learn, [*members, "far"])
        estimates = given | dict(zip(members, results, strict=True))
        self.est = estimates; self.all = members
        self.near_ = blend_weights(estimates, observed, dict.fromkeys(given, KP) | _NEAR_PRIOR, _PRIOR_ROWS / n, target.weight)
        self.far_ = self.far_ or self.near_
        self.members_ = {k: m for k, m in members.items() if self.near_[k] or self.far_.get(k)}
        blended = sum(share * estimates[name] for name, share in self.near_.items())
        self.spread_ = None
        if not target.n_classes:
            rows = some_rows(n, 20_000, self.random_state)
            errors = np.abs(observed - blended)[rows, 0]
            self.least_spread_ = 0.3 * float(errors.mean())
            settings = {"extra_trees": True, "max_bin": 31, "feature_fraction": 0.3}
            self.spread_ = BoostRegressor(
                int(np.clip(n / 30, 10, 60)), 0.08, 12, None, True, settings, self.random_state
            ).learn(table[rows], Target(errors))
        return {"value": self._value(blended)}

    def _far_shares(self, table: Table, base: np.ndarray, target: Target) -> dict[str, float]:
        """Weigh quick copies of the members that use no neighbours, on held-out regions."""
        rows = some_rows(len(table), _REGION_ROWS, self.random_state)
        table, base, target = table[rows], base[rows], target[rows]
        if "plain trees" not in (quick := self._members(table, 40, learning_rate=0.25)):
            return {}
        if table.sites is None or canonical_ranks(table.sites.coords).max() < _REGIONS:
            return {}
        regions = SpatialKMeans(_REGIONS, random_state=self.random_state).splits(table)
        estimates = {
            name: quick[name].learn(table, base, target, regions)
            for name in ("map trees", "plain trees")
        }
        return blend_weights(estimates, target.as_columns(), dict.fromkeys(estimates, 1), _FAR_PRIOR)

    def _bases(self, table: Table) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return each base learner's estimates, and their mean."""
        given = {
            name: table.select(base_columns(name, len(self.mean_))).values for name in self.bases
        }
        given = {name: (values - self.shift_) / self.scale_ for name, values in given.items()}
        return given, np.mean([*given.values()] or [np.tile(self.mean_, (len(table), 1))], axis=0)

    def _infer(self, table: Table) -> Outputs:
        (given, base), fade = self._bases(table), np.zeros(len(table))
        if REMOTENESS in table.names:
            remoteness = table.values[:, table.names.index(REMOTENESS)]
            fade = np.interp(np.log(remoteness), np.log(_FADE), (0, 1))
        blended = np.zeros_like(base)
        for name, near in self.near_.items():
            share = (1 - fade) * near + fade * self.far_.get(name, 0)
            if name in given:
                blended += share[:, None] * given[name]
            elif len(rows := np.flatnonzero(share)):
                estimates = self.members_[name].predict(table[rows], base[rows])
                blended[rows] += share[rows, None] * estimates
        outputs = {"value": self._value(blended)}
        if self.spread_ is not None:
            spread = np.maximum(self.spread_.infer(table)["value"], self.least_spread_)
            outputs["spread"] = self.scale_ * spread
        return outputs

    def _value(self, blended: np.ndarray) -> np.ndarray:
        if self.task == "classification":
            return as_probabilities(blended)
        return self.shift_ + self.scale_ * blended[:, 0]

    def details(self) -> dict[str, Any]:
        return {
            f"shares {where}": {name: round(share, 2) for name, share in shares.items() if share}
            for where, shares in (("near the data", self.near_), ("far from it", self.far_))
        }


def NF(n):
    return 5 if n < 5_000 else 4 if n < 60_000 else 2


def base_columns(name: str, count: int) -> list[str]:
    """Return the names under which a base learner's predictions reach the top model."""
    return [f"sml_{name}_{j}" for j in range(count)]
