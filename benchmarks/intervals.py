"""Coverage and width of 90% intervals, on unseen rows and in held-out regions.

python benchmarks/intervals.py [--model boost] [--rows 3000] [--regions 3] [--cv none] [data sets]
"""

import argparse
from typing import Any

import geopandas as gpd
import pandas as pd
from timing import regression

from geoml_accessor.validation import Holdout, SpatialKMeans

DATA = ["california", "lucas", "king_county", "ames", "berlin", "elect80"]


def trial(frame: gpd.GeoDataFrame, split: Any, model: str, cv: str | None) -> dict[str, float]:
    """Fit on one part, and score the other beside constant-width conformal intervals."""
    fitted = frame.iloc[split[0]].sml.fit(model, "y", cv=cv)
    found = fitted.sml.predict(frame.iloc[split[1]])
    covered = found["y"].between(found["sml_lo"], found["sml_hi"]).mean()
    if cv is None:
        return {"covered": covered}
    constant = fitted["sml_resid"].abs().quantile(0.9, interpolation="higher")
    return {
        "covered": covered,
        "constant covered": (found["y"] - found["sml_pred"]).abs().le(constant).mean(),
        "width ratio": (found["sml_hi"] - found["sml_lo"]).mean() / (2 * constant),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DATA)
    parser.add_argument("--model", default="kriging_boost")
    parser.add_argument("--rows", type=int, default=10**6, help="the most rows to use")
    parser.add_argument("--regions", type=int, default=5, help="how many of 5 to hold out in turn")
    parser.add_argument("--cv", default="random", type=lambda cv: None if cv == "none" else cv)
    options = parser.parse_args()
    for name in options.names:
        frame = regression(name).drop(columns="zipcode", errors="ignore")
        frame = frame.sample(min(options.rows, len(frame)), random_state=0)

        splits = {"unseen rows": next(Holdout(random_state=1).split(frame))}
        regions = list(SpatialKMeans(random_state=1).split(frame))[: options.regions]
        splits |= {f"region {number}": split for number, split in enumerate(regions)}
        rows = {
            key: trial(frame, split, options.model, options.cv) for key, split in splits.items()
        }
        print(name, pd.DataFrame(rows).T.round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
