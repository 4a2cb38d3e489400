"""Shapley values of any model, by sampling orders of its inputs (Strumbelj and Kononenko 2014)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geoml_accessor.frame.schema import LOCATION
from geoml_accessor.frame.table import Table
from geoml_accessor.models.base import Model
from geoml_accessor.runtime.progress import progress
from geoml_accessor.runtime.threads import chunks

FEWEST_BACKGROUND = 10
_PREDICTIONS, _CELLS_A_CALL, _ROWS_TO_CENTRE = 2_000_000, 4_000_000, 1_000


def sampled_shares(
    model: Model,
    table: Table,
    players: Sequence[str],
    background: Table | None,
    permutations: int | None,
    random_state: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``(n, players, outputs)`` shares and the ``(outputs,)`` baseline that they add to.

    A background row is turned into each row one player at a time, in a random order and in its
    reverse. Centring the shares on the background then makes them exact for an additive model.
    """
    rng = np.random.default_rng(random_state)
    usual = table if background is None else background
    if len(usual) < FEWEST_BACKGROUND:
        raise ValueError(
            f"{model.label} is explained by comparison with other rows, and {len(usual)} are too "
            "few. Pass the training rows: explain(background=fitted)."
        )
    if permutations is None:
        permutations = int(np.clip(_PREDICTIONS // (len(table) * len(players)), 16, 128))
    value = _value(model, usual)
    ordered = np.lexsort((usual.ranks(), value[:, -1]))
    starts = _evenly(ordered, -(-permutations // 2))
    orders = [rng.permutation(len(players)) for _ in starts]

    def shares(rows: Table) -> np.ndarray:
        total = np.zeros((len(rows), len(players), value.shape[1]))
        whole = _value(model, rows)
        for start, order in progress(zip(starts, orders, strict=True), "Explaining", len(starts)):
            for turn in (order, order[::-1]):
                names = [players[i] for i in turn]
                for part in chunks(
                    len(rows), _CELLS_A_CALL // (len(names) * rows.values[0].size + 1)
                ):
                    between = _walk(model, usual[[start]], rows[part], names)
                    first = np.broadcast_to(value[start], whole[part].shape)
                    path = np.concatenate([first[None], between, whole[None, part]])
                    total[part, turn] += np.diff(path, axis=0).swapaxes(0, 1)
        return total / (2 * len(starts))

    found = shares(table)
    typical = (
        found if background is None else shares(usual[_evenly(ordered, _ROWS_TO_CENTRE, True)])
    )
    centre = typical.mean(axis=0)
    return found - centre, value[starts].mean(axis=0) + centre.sum(axis=0)


def _evenly(ordered: np.ndarray, count: int, at_most: bool = False) -> np.ndarray:
    count = min(count, len(ordered)) if at_most else count
    return ordered[((np.arange(count) + 0.5) * len(ordered) / count).astype(int)]


def _value(model: Model, table: Table) -> np.ndarray:
    return model.infer(table)["value"].reshape(len(table), -1)


def _walk(model: Model, start: Table, rows: Table, names: list[str]) -> np.ndarray:
    """Predict the rows with their own first name and the rest from ``start``, then two, and on."""
    steps, n = len(names) - 1, len(rows)
    if not steps:
        return np.empty((0, n, _value(model, start).shape[1]))
    place = {name: i for i, name in enumerate(names)}
    own = np.arange(steps)[:, None, None] >= [place.get(name, 0) for name in rows.names]
    values = np.where(own, rows.values, start.values).reshape(steps * n, len(rows.features))
    mixed = replace(rows, values=values)
    if rows.sites is not None and start.sites is not None:
        own = np.arange(steps)[:, None, None] >= place[LOCATION]
        coords = np.where(own, rows.sites.coords, start.sites.coords).reshape(steps * n, -1)
        mixed = replace(mixed, sites=replace(rows.sites, coords=coords))
    return _value(model, mixed).reshape(steps, n, -1)
