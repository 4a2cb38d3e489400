"""Boosted trees grown on each fold's training rows, and stopped together."""

from typing import Any

import numpy as np

from geoml_accessor.frame.target import Target
from geoml_accessor.models.trees.lightgbm import Boosters, lightgbm_settings
from geoml_accessor.runtime.threads import check_cancelled
from geoml_accessor.validation.splitter import Split

_PATIENCE = 20
_WORTHWHILE = 0.002
_CATCH_UP = 0.05
# Classes that separate cleanly would go on gaining the same share of next to nothing.
_NEARLY_SURE = 5e-4


def boost_in_folds(
    x: np.ndarray,
    categorical: np.ndarray,
    target: Target,
    splits: list[Split],
    rival: float,
    rounds: int,
    **settings: Any,
) -> tuple[Boosters, np.ndarray]:
    """Return the folds' mean booster, and the held-out estimates of ``target.as_columns()``.

    Trees are added until the pooled held-out loss stops falling by a worthwhile share, or
    falls too slowly to reach the loss of a ``rival``.
    """
    import lightgbm

    settings = lightgbm_settings(target, x.size) | {"metric": "None"} | settings
    if not categorical.any():  # A sample is enough to find the bins, but could miss a level.
        settings["bin_construct_sample_cnt"] = max(len(x) // 8, 4_000)
    columns = np.flatnonzero(categorical).tolist()
    rows = lightgbm.Dataset(
        x, target.values, weight=target.weight, categorical_feature=columns, params=settings
    ).construct()
    boosters = []
    for train, test in splits:
        boosters.append(lightgbm.Booster(settings, rows.subset(train.tolist())))
        boosters[-1].add_valid(rows.subset(test.tolist()), "test")
    observed = target.as_columns()
    estimates, losses = np.full(observed.shape, np.nan), []
    best, kept = estimates, 0
    for grown in range(_PATIENCE // 2, rounds + 1, _PATIENCE // 2):
        for booster, (_, test) in zip(boosters, splits, strict=True):
            for _ in range(_PATIENCE // 2):
                check_cancelled()
                booster.update()
            estimates[test] = _held_out(booster).reshape(len(test), -1)
        losses.append(
            np.average(np.square(observed - estimates).sum(axis=1), weights=target.weight)
        )
        if losses[-1] <= min(losses):
            best, kept = estimates.copy(), grown
        needed = _WORTHWHILE * min(losses) + _CATCH_UP * max(min(losses) - rival, 0)
        needed = max(needed, _NEARLY_SURE if target.n_classes else 0)
        if len(losses) > 2 and min(losses[:-2]) - min(losses[-2:]) <= needed:
            break
    texts = [booster.model_to_string(num_iteration=kept) for booster in boosters]
    return Boosters(tuple(lightgbm.Booster(model_str=text) for text in texts)), best


def _held_out(booster: Any) -> np.ndarray:
    """Return the running predictions for the validation rows, which only a metric is shown."""
    return booster.eval_valid(lambda predicted, _: ("", predicted, False))[0][2]
