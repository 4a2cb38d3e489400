"""What each part of the default hybrid earns, on the data that it was designed on.

python benchmarks/ablation.py [part ...]
"""

import sys
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold, train_test_split
from timing import dataset, made_field, regression

from geoml_accessor.models import HybridRegressor
from geoml_accessor.models.hybrid import (
    basis,
    cells,
    gaps,
    kriging,
    likelihood,
    members,
    ratios,
    space,
    top,
    trend,
)
from geoml_accessor.validation import SpatialKMeans


def tasks() -> dict[str, list]:
    """Return training and test frames for each task."""
    houses, air, ground = regression("california"), dataset("pm10"), dataset("satellite")
    air, hidden = air.rename(columns={"PM10": "y"})[air["date"].dt.month <= 4], ground.pop("test")
    station = pd.factorize(air.pop("station"))[0]
    new, lost = station % 4 == 0, (station + air["date"].dt.dayofyear // 7) % 5 == 0
    ground = ground.rename(columns={"temperature": "y"})
    xy = ground.get_coordinates().to_numpy()
    mirrored = hidden.to_numpy()[cKDTree(xy).query(xy.min(axis=0) + xy.max(axis=0) - xy)[1]]
    x, y = make_friedman1(3_000, noise=1, random_state=1)
    placeless = made_field(3_000, 0)[["geometry"]].join(pd.DataFrame(x).add_prefix("x")).assign(y=y)
    crossed = made_field(1_200, 0).drop(columns="c")
    crossed["y"] += 4 * ((crossed["a"] > 0.5) ^ (crossed["b"] > -0.5))
    ridges = made_field(1_600, 0)
    along = ridges.geometry.x.rank(pct=True)
    ridges["y"] = ridges.eval("2 * a * b + a") + 2 * np.sin(12 * along)
    some = houses.sample(2_500, random_state=0)
    east = ~hidden & (ground.geometry.x > -93.5)

    def folds(name: str) -> list:
        frame = regression(name)
        return [
            (frame.iloc[a], frame.iloc[b])
            for a, b in KFold(4, shuffle=True, random_state=1).split(frame)
        ]

    return {
        "California": [train_test_split(houses, test_size=0.5, random_state=1)],
        "Ames": folds("ames")[:1],
        "Meuse": folds("meuse"),
        "sPlot": folds("splot"),
        "regions": [(some.iloc[a], some.iloc[b]) for a, b in SpatialKMeans(3).split(some)],
        "past a ridge": [(ridges[along < 0.65], ridges[along > 0.75])],
        "pm10": [(air[~new], air[new])],
        "pm10, lost weeks": [(air[~lost], air[lost])],
        "mirrored clouds": [(ground[east & ~mirrored], ground[east & mirrored][::3])],
        "wild fields": [(f[:400], f[400:]) for f in map(wild_field, range(3))],
        "interaction": [(crossed[:700], crossed[700:])],
        "Friedman": [(placeless[:1_500], placeless[1_500:])],
        "fields": [
            (f[:n], f[n:])
            for n in (100, 400)
            for f in (made_field(n + 400, n + i) for i in range(3))
        ],
    }


def wild_field(seed: int) -> pd.DataFrame:
    """Return a field with wild noise in its first 400 rows, and a date that says nothing."""
    rng, frame = np.random.default_rng(seed), made_field(800, seed)
    noise = rng.standard_t(2, 800) / 4 * (np.arange(800) < 400)
    return frame.assign(
        y=frame["y"] + noise, date=pd.to_datetime(rng.integers(900, size=800), unit="D")
    )


def without_member(stage: str, name: str) -> Any:
    jobs = getattr(top.Blend, stage)
    return patch.object(
        top.Blend, stage, lambda *a: {k: v for k, v in jobs(*a).items() if k != name}
    )


learn_cells, off = cells.Cells.learn, patch.object
PARTS = {
    "nothing, but another seed": off(HybridRegressor, "seed", 1),
    "stacked trees": without_member("_quick_members", "stacked trees"),
    "network": without_member("_quick_members", "network"),
    "slow trees": without_member("_slow_members", "slow trees"),
    "plain network": without_member("_slow_members", "plain network"),
    "plain trees in gaps": off(kriging, "Gaps", lambda *_: None),
    "time or depth axis": off(kriging, "learn_space", lambda *_: space.Space()),
    "a known place's own series": off(top, "with_own_series", lambda usual, *_: usual),
    "cells": off(cells.Cells, "learn", lambda coords, rows, _: learn_cells(coords, rows, 0)),
    "directions": off(kriging, "_FEW_FEATURES", -1),
    "ratios": off(ratios, "_MOST", 0),
    "broken lines in the trend": off(basis, "_MOST_BENT", 0),
    "margin for the logarithm": off(trend, "_MARGIN", 0),
    "margin for an axis": off(space, "_WORTHWHILE", 0),
    "prior on the covariance": off(likelihood, "_PRIOR", 0),
    "blocks in the likelihood": off(likelihood, "_FAR_SHARE", 1e-6),
    "a revisited place's own level": off(likelihood, "_REVISITED", 0),
    "neighbours' mean targets": off(kriging, "_WINDOWS", ()),
    "neighbours' features": off(kriging, "_COMPARED", 0),
    "all features on narrow tables": off(members, "_NARROW", 0),
    "prior on the blend": off(top, "_PRIOR_ROWS", 0),
    "that prior's lean to kriging": off(top, "_PRIOR", {}),
    "least rows for a network": off(top, "_FEW_ROWS", 0),
    "prior on the far shares": off(gaps, "_PRIOR_STRENGTH", 0),
    "bands of distance": off(gaps, "_BAND_ROWS", 1e9),
}


def rmse(pairs: list) -> float:
    errors = [HybridRegressor().fit(a, a["y"]).predict(b) - b["y"] for a, b in pairs]
    return float(np.sqrt(np.mean(np.square(np.concatenate(errors)))))


if __name__ == "__main__":
    TASKS = tasks()
    whole = pd.Series({name: rmse(pairs) for name, pairs in TASKS.items()})
    print("RMSE", whole.round(3).to_dict(), flush=True)
    for part in sys.argv[1:] or PARTS:
        with PARTS[part]:
            rise = 100 * (
                pd.Series({name: rmse(pairs) for name, pairs in TASKS.items()}) / whole - 1
            )
        print(f"| {part} |", " | ".join(f"{each:+.1f}" for each in rise), "|", flush=True)
