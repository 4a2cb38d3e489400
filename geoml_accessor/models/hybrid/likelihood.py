"""Fitting a covariance over location and feature space, by the likelihood of hidden rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geoml_accessor.models.adam import Adam
from geoml_accessor.models.hybrid.neighbourhoods import Hidden
from geoml_accessor.models.kriging.gradient import leave_one_out_gradient
from geoml_accessor.models.kriging.kernel import Covariance, kriging_weights, most_alike
from geoml_accessor.runtime.sampling import some_rows
from geoml_accessor.weights.nearest import distinct_places

_STEPS, _BATCH, _RATE = 64, 128, 0.25
_NEAR_ROWS, _FAR_SHARE = 3_000, 0.25
# The precision of a log-normal prior around the start, which keeps few rows from fitting noise.
_PRIOR = 3.0
# Errors this small beside the field's variance hint at a smoother field than the exponential's.
_SMOOTH = 0.1
# Places are revisited if they number under this share of the rows.
_REVISITED = 0.6


def fit_covariance(
    points: np.ndarray,
    counts: tuple[int, int, int],
    values: np.ndarray,
    weight: np.ndarray,
    near: Sequence[Hidden],
    far: Sequence[Hidden],
    k: int,
    seed: int,
) -> Covariance:
    """Return the covariance under which rows hidden in small and large gaps are best kriged.

    ``counts`` are those of the first columns of ``points``: of the map and of further axes, in
    units of a neighbourhood's radius, and of features with unit variance. The rest are directions.
    """
    local = np.concatenate(
        [values[h.rows] - values[h.found.rows[:, :10]].mean(axis=1) for h in near]
    )
    sills = float(local.var()) + 1e-9, float(values.var()) + 1e-9
    kinds = np.repeat(np.arange(4), [*counts, points.shape[1] - sum(counts)])
    extent = points.var(axis=0) + 1
    extent[kinds != 1] = extent[kinds == 0].sum()
    starts = [_start(*sills, extent, kinds, family) for family in ("exponential", "matern32")]
    if len(distinct_places(points[:, kinds == 0])[0]) < _REVISITED * len(points):
        starts.insert(1, _with_own_level(starts[0], kinds == 0))
    # Each hidden row is laid out with its own copy of its neighbours, as cells differ by fold.
    data, share = [], min(_NEAR_ROWS / len(local), 1)
    for hidden, part in [(h, share) for h in near] + [(h, _FAR_SHARE) for h in far]:
        some = some_rows(len(hidden.rows), int(np.ceil(part * len(hidden.rows))), seed)
        rows, found = hidden.rows[some], hidden.found.part(some)
        used = np.column_stack(
            [rows, most_alike(points, points[rows], found.rows, starts[0], k), found.cells]
        )
        both = hidden.view.with_cells(np.column_stack([values, points]))[used]
        noise = np.where(used < 0, -1, hidden.view.noise[used])
        noise[:, 0] = 1 / weight[rows]
        data.append((both, noise))
    both, noise = map(np.concatenate, zip(*data, strict=True))
    slots = np.where(noise < 0, -1, np.arange(noise.size).reshape(noise.shape))
    both, rows, used = both.reshape(noise.size, -1), slots[:, 0], slots[:, 1:]
    laid_out = np.ascontiguousarray(both[:, 1:]), both[:, 0].copy(), noise.ravel()
    fits = []
    for start in starts:
        fitted = _descend(*laid_out, rows, used, kinds, start, np.random.default_rng(seed))
        weights = kriging_weights(laid_out[0], laid_out[0][rows], used, fitted, laid_out[2])[0]
        error = np.square(both[rows, 0] - (weights * both[used, 0]).sum(axis=1)).mean()
        fits.append((error, fitted))
        if start is starts[-2] and counts[2] and min(e for e, _ in fits) > _SMOOTH * sills[1]:
            break
    return min(fits, key=lambda fit: fit[0])[1]


def _start(
    local: float, whole: float, extent: np.ndarray, kinds: np.ndarray, family: str
) -> Covariance:
    """Return four terms: near rows at any time, near and alike rows, alike rows, and the region."""
    by_kind = np.array(
        [[2.0, 1.0, 0, 0.2], [4.0, 4.0, 1.0, 0], [0.05, 0.05, 0.3, 0], [1.0, 0.05, 0, 0.1]]
    )
    rates = by_kind[:, kinds] / np.where(kinds == 2, (kinds == 2).sum(), 1)
    rates[0, kinds == 1] /= extent[kinds == 1]
    rates[3, kinds != 1] /= extent[kinds != 1]
    sills, regional = (
        local * np.array([0.5, 0.3, 0.5, 0]),
        np.array([0, 0, 0, max(whole - local, 0.1 * whole)]),
    )
    if family == "exponential":
        return Covariance(sills + regional, rates, 0.4 * local, mean_precision=1e12)
    return Covariance(
        sills * [2, 0.3, 6, 0] + regional, 4 * rates, 0.2 * local, family, mean_precision=1e12
    )


def _with_own_level(start: Covariance, on_map: np.ndarray) -> Covariance:
    """Add a term of next to no range, for what a place's rows share with no neighbour."""
    sills, rates = np.r_[start.sills, start.nugget], np.vstack([start.rates, 1e6 * on_map])
    return replace(start, sills=sills, rates=rates)


def _descend(
    points: np.ndarray,
    values: np.ndarray,
    noise: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    kinds: np.ndarray,
    start: Covariance,
    rng: np.random.Generator,
) -> Covariance:
    """Run Adam on the logarithms of the parameters, with one rate for the map's axes."""
    terms, tied = len(start.sills), kinds == 0
    alike = np.r_[np.zeros(terms + 1, bool), ((start.rates > 0) & (kinds == 2)).ravel()]

    def moved(shift: np.ndarray) -> Covariance:
        sills, nugget, rates = np.split(np.exp(shift), [terms, terms + 1])
        rates = start.rates * rates.reshape(start.rates.shape)
        sills, nugget = start.sills * sills, start.nugget * nugget[0]
        jitter = 1e-5 if nugget > 1e-3 * sills.sum() else start.jitter  # If the nugget dwarfs it.
        return replace(start, sills=sills, nugget=nugget, rates=rates, jitter=jitter)

    shift = np.zeros(terms + 1 + start.rates.size)
    adam = Adam(shift, _RATE, _STEPS, warm_up=0, cool_down=0.4, memory=(0.8, 0.9))
    for _ in range(_STEPS):
        batch = rng.permutation(len(rows))[:_BATCH]
        slope = leave_one_out_gradient(
            points, values, rows[batch], neighbours[batch], moved(shift), noise
        )
        slope.rates[:, tied] = slope.rates[:, tied].sum(axis=1, keepdims=True)
        gradient = np.r_[slope.sills, slope.nugget, slope.rates.ravel()]
        # The prior leaves the features' rates free to rise or fall together.
        common = alike * shift[alike].sum() / (alike.sum() + 0.02)
        adam.step(gradient + _PRIOR * (shift - common) / len(rows))
    return moved(shift)
