"""lisa() and moran(), from frame to result, beside pygeoda and libpysal + esda."""

import subprocess
import sys

import esda
import geopandas as gpd
import libpysal
import pygeoda
from timing import made_points, timed

import geoml_accessor  # noqa: F401


def with_pygeoda(frame: gpd.GeoDataFrame) -> object:
    weights = pygeoda.knn_weights(pygeoda.open(frame), 5)
    options = {"permutation_method": "lookup-table", "cpu_threads": 2}
    return pygeoda.local_moran(weights, frame["y"].tolist(), **options).lisa_clusters()


def with_esda(frame: gpd.GeoDataFrame) -> object:
    return esda.Moran(frame["y"], libpysal.graph.Graph.build_knn(frame, 5), permutations=999)


def in_fresh_process(setup: str, call: str) -> float:
    code = f"import time; {setup}; t = time.perf_counter(); {call}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=sys.path[0]))


def compare(n: int) -> None:
    frame = made_points(n)
    for name, ours, peer_name, peer in (
        ("lisa", frame.sml.lisa, "pygeoda", with_pygeoda),
        ("moran", frame.sml.moran, "libpysal + esda", with_esda),
    ):
        seconds = timed(lambda: ours("y"), 3)[0]  # noqa: B023
        peer_seconds = timed(lambda: peer(frame), 1 if n > 20_000 else 3)[0]  # noqa: B023
        setup = f"import geoml_accessor, timing; frame = timing.made_points({n})"
        first = in_fresh_process(setup, f"frame.sml.{name}('y')")
        print(
            f"{name:6}{n:8,} rows: {seconds:.3f} s (first call {first:.2f} s), "
            f"{peer_name} {peer_seconds:.2f} s, {peer_seconds / seconds:.1f}x"
        )


if __name__ == "__main__":
    print(f"import adds {in_fresh_process('import geopandas', 'import geoml_accessor'):.3f} s")
    for rows in (20_000, 200_000):
        compare(rows)
