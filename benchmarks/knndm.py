"""How well each kind of fold estimates the true RMSE of a map, on simulated landscapes."""

import sys
from collections.abc import Iterator

import pandas as pd

import geoml_accessor  # noqa: F401
from geoml_accessor.datasets import sample_landscape, simulate_landscape
from geoml_accessor.validation import KNNDM

DESIGNS = {"clustered": {"n_clusters": 25, "radius": 5}, "random": {}}


def errors(seed: int) -> Iterator[dict[str, object]]:
    land = simulate_landscape(200, 50, random_state=seed)
    unseen = sample_landscape(land, 4_000, random_state=seed + 1_000)
    for design, options in DESIGNS.items():
        sample = sample_landscape(land, 400, random_state=seed, **options)
        for folds, cv in {
            "random": "random",
            "kmeans": "kmeans",
            "knndm": KNNDM(domain=land),
        }.items():
            fitted = sample.sml.fit("boost", "y", cv=cv)
            estimate = (fitted["sml_resid"] ** 2).mean() ** 0.5
            truth = ((fitted.sml.predict(unseen)["sml_pred"] - unseen["y"]) ** 2).mean() ** 0.5
            yield {"sample": design, "folds": folds, "error": 100 * (estimate / truth - 1)}


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    runs = pd.DataFrame([row for seed in range(repeats) for row in errors(seed)])
    summary = runs.assign(absolute=runs["error"].abs()).groupby(["sample", "folds"]).mean()
    print(f"Estimated against true RMSE, in percent, mean of {repeats} landscapes")
    print(summary.round(1))
