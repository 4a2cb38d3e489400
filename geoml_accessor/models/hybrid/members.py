"""The members of the blend, and what each is shown."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from geoml_accessor.features.step import Select
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.blocks import (
    Columns,
    Constant,
    Predictor,
    Rescale,
    WeightedSum,
    as_matrix,
    chain,
)
from geoml_accessor.models.hybrid.basis import Basis
from geoml_accessor.models.hybrid.boosting import boost_in_folds
from geoml_accessor.models.hybrid.kriging import FeatureKriging
from geoml_accessor.models.meta.blend_weights import correction_weight
from geoml_accessor.models.networks.perceptron import train_perceptrons
from geoml_accessor.runtime.threads import chunks
from geoml_accessor.validation.splitter import Split
from geoml_accessor.weights.nearest import NeighbourSearch

_NARROW = 5
_SMOOTHED_OVER = 12


class Member(NamedTuple):
    """A predictor of the standardised ``Target.as_columns()``, and its held-out estimates."""

    predictor: Predictor
    held_out: np.ndarray

    def corrected(self, other: "Member", target: Target) -> "Member":
        """Return this member plus as much of another as helps the held-out rows."""
        errors = target.as_columns() - self.held_out
        weight = correction_weight(other.held_out, errors, target.weight)
        both = WeightedSum((self.predictor, other.predictor), (1.0, weight))
        return Member(both, self.held_out + weight * other.held_out)


def mean_member(target: Target) -> Member:
    """Return the member that predicts the mean."""
    mean = Constant(target.as_columns().mean(axis=0))
    return Member(mean, mean(target.values))


def tree_member(
    table: Table,
    target: Target,
    splits: list[Split],
    base: Member,
    signs: dict[str, int],
    *,
    neighbours: bool = False,
    coordinates: bool = False,
    **settings: Any,
) -> Member:
    """Boost trees, which see what was made from the ``neighbours`` and the ``coordinates`` if told.

    ``settings`` are LightGBM's, and the most ``rounds``.
    """
    used = np.flatnonzero(neighbours | ~table.from_location)
    centre = table.sites.centre() if coordinates and table.sites else None
    columns = Columns(None if neighbours else used, centre, diagonals=True)
    n, width = len(table), len(used) + 1
    # A tree needs several features at once to find that they interact.
    share = 1.0 if width <= _NARROW else np.clip(2 / width**0.5, 0.22, 0.6)
    settings = {
        "num_leaves": int(np.clip(n**0.5 / 3, 8, 63 if coordinates else 24)),
        "min_data_in_leaf": int(np.clip(n // 100, 2, 15)),
        "min_data_in_bin": 1,
        "min_data_per_group": int(np.clip(n // 50, 5, 100)),
        "max_bin": 63,
        "lambda_l2": 2.0,
        "enable_bundle": False,
        "is_enable_sparse": False,
        "feature_pre_filter": False,
        "extra_trees": coordinates and not (neighbours and n > 5_000),
        "feature_fraction": 0.3 if neighbours else share,
    } | settings
    if signs:
        held = [signs.get(table.names[j], 0) for j in used]
        settings["monotone_constraints"] = held + [0] * 4 * (centre is not None)
    # Trees that lag far behind the base are stopped early, where the time saved matters.
    behind = np.square(target.as_columns() - base.held_out).sum(axis=1)
    rival = np.average(behind, weights=target.weight) if n > 2_000 else np.inf
    trees, held_out = boost_in_folds(
        columns(table), table.categorical[used], target, splits, rival, **settings
    )
    return Member(chain(columns, trees), held_out)


def network_member(
    table: Table, target: Target, splits: list[Split], base: Member, *, least_steps: int, seed: int
) -> Member:
    """Train networks that correct the base prediction."""
    observed = target.as_columns()
    inputs = chain(Basis.learn(table, observed[:, 0]), Rescale(scale=2.0, low=-4.0, high=4.0))
    x = np.concatenate([inputs(table[p]).astype(np.float32) for p in chunks(len(table), 20_000)])
    errors = observed - base.held_out
    networks, held_out = train_perceptrons(x, errors, target.weight, splits, least_steps, seed)
    correction = Member(chain(Select(tuple(table.names)), inputs, networks), held_out)
    return base.corrected(correction, target)


def with_kriged_errors(member: Member, table: Table, target: Target, seed: int) -> Member:
    """Add a member's kriged errors to it: for features whose effects do not simply add up."""
    errors, kriging = target.as_columns() - member.held_out, FeatureKriging(random_state=seed)
    kriged = np.nan_to_num(
        as_matrix(kriging.learn_held_out(table.select([]), Target(errors[:, 0])))
    )
    return member.corrected(Member(chain(Select(()), kriging.predictor_), kriged), target)


def own_features(table: Table) -> Table:
    """Return the table without what was made from location."""
    return table.select(compress(table.names, ~table.from_location))


def part_due_to_place(table: Table, errors: np.ndarray) -> np.ndarray:
    """Return a quick estimate of ``(n, 1)`` errors from those of each row's neighbours."""
    search = NeighbourSearch(table.require_sites("Kriging").coords)
    around = errors[search.among_rows(min(_SMOOTHED_OVER, len(table) - 1))[1]].mean(axis=1)
    return correction_weight(around, errors) * around
