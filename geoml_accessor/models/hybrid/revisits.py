"""Filling a gap in a known place's own series of dates or depths.

A row's neighbours lie at its own date, so they miss what sets its place apart. That shows in the
errors of kriging from the other places alone, which come back from date to date.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from geoml_accessor.features.step import Select
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.blocks import Predictor, WeightedSum, chain
from geoml_accessor.models.hybrid.kriging import FeatureKriging
from geoml_accessor.models.hybrid.members import Member
from geoml_accessor.models.meta.blend_weights import correction_weight
from geoml_accessor.runtime.records import block
from geoml_accessor.weights.nearest import distinct_places


@block
class AtKnownPlaces:
    """The ``usual`` prediction, moved a ``share`` of the way to ``own`` in ``reach`` of a place."""

    usual: Predictor
    own: Predictor
    share: float
    places: np.ndarray
    reach: float

    def __call__(self, table: Table) -> np.ndarray:
        value, sites = self.usual(table), table.require_sites("Kriging")
        place = self._tree.query(sites.coords, distance_upper_bound=self.reach)[1]
        if len(rows := np.flatnonzero(place < len(self.places))):
            there = replace(sites[rows], coords=self.places[place[rows]])
            value[rows] += self.share * (self.own(replace(table[rows], sites=there)) - value[rows])
        return value

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.places)


def with_own_series(usual: Member, first: FeatureKriging, table: Table, target: Target) -> Member:
    """Mix in the other places' kriging plus its kriged errors, as far as that helps hidden rows."""
    others, held_out, hidden_alone = first.others_
    errors = replace(target, values=target.values - held_out[:, 0])
    second = FeatureKriging(k=16, random_state=first.seed, within_places=True)
    kriged = second.learn_held_out(table.select(first.axes_), errors)["value"][:, None]
    alone = (hidden_alone & ~second.whole_)[:, None]
    change = np.where(alone, np.nan_to_num(held_out + kriged - usual.held_out), 0)
    share = correction_weight(change, target.as_columns() - usual.held_out, target.weight)
    own = WeightedSum((others, chain(Select(first.axes_), second.predictor_)), (1.0, 1.0))
    coords = table.require_sites("Kriging").coords
    places = coords[distinct_places(coords)[0]]
    reach = 1e-3 * float(np.median(cKDTree(places).query(places, [2])[0]))
    mixed = AtKnownPlaces(usual.predictor, own, share, places, reach)
    return Member(mixed, usual.held_out + share * change) if share else usual
