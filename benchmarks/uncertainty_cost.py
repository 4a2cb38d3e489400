"""The time that intervals and the area of applicability add to a fit and to a prediction.

python benchmarks/uncertainty_cost.py [scale]
"""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import geopandas as gpd
import numpy as np
import pandas as pd
from timing import made_points, timed

from geoml_accessor.uncertainty.assessment import Uncertainty

# Rows, features, and cv. Independent normal features are the worst case for the index.
CASES = [
    (1_000_000, 12, "holdout"),
    (20_000, 8, "both"),
    (5_000, 300, "random"),
    (50_000, 12, None),
]


def made(n: int, width: int, seed: int) -> gpd.GeoDataFrame:
    noise = np.random.default_rng(seed + 100).normal(size=(n, width - 4))
    return made_points(n, seed).join(pd.DataFrame(noise).add_prefix("x"))


def measure(n: int, width: int, cv: str | None) -> str:
    seconds: Counter[str] = Counter()

    def counted(name: str) -> Callable[..., Any]:
        method = getattr(Uncertainty, name)

        def call(*args: Any) -> Any:
            took, result = timed(lambda: method(*args))
            seconds[name] += took  # type: ignore[assignment]
            return result

        return call

    frame, new = made(n, width, 0), made(n, width, 1)
    with patch.multiple(Uncertainty, learn=counted("learn"), __call__=counted("__call__")):
        fit, fitted = timed(lambda: frame.sml.fit("boost", "y", cv=cv))
        predict, _ = timed(lambda: fitted.sml.predict(new))
    return (
        f"{n:>9,} x {width:<3} cv={cv!s:<8} fit: {seconds['learn']:.2f} of {fit:.1f} s, "
        f"predict: {seconds['__call__']:.2f} of {predict:.2f} s"
    )


if __name__ == "__main__":
    scale = float(sys.argv[1]) if sys.argv[1:] else 1.0
    measure(200, 5, "random")
    for n, width, cv in CASES:
        print(measure(int(n * scale), width, cv), flush=True)
