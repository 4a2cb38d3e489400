"""The main chain with cv="holdout" on many points: python benchmarks/scale.py [rows ...]"""

import sys
import time

from memory import peak_gigabytes
from timing import made_points

import geoml_accessor  # noqa: F401


def chain(n: int) -> str:
    frame, started = made_points(n), time.perf_counter()
    lisa = frame.sml.fit_hybrid("y", cv="holdout").sml.residual_moran(k=5).sml.lisa_map()
    lisa.get_root().render()
    seconds = time.perf_counter() - started
    peak = peak_gigabytes()
    rmse = lisa.sml.report().scores.loc["holdout", "rmse"]
    return f"{n:,} points: {seconds:.1f} s, peak {peak:.2f} GB, RMSE {rmse:.3f} (noise 0.5)"


if __name__ == "__main__":
    chain(1_000)  # Imports and compiling would flatter the growth from one size to the next.
    for rows in map(int, sys.argv[1:] or (100_000, 1_000_000)):
        print(chain(rows), flush=True)
