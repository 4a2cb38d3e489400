"""hotspots() beside pygeoda and libpysal + esda, from frame to result, in CPU seconds."""

import sys
from time import process_time

import esda
import geopandas as gpd
import numpy as np
import pygeoda
from libpysal.graph import Graph
from timing import made_points, timed

import geoml_accessor  # noqa: F401


def with_pygeoda(frame: gpd.GeoDataFrame, method: str) -> object:
    weights = pygeoda.knn_weights(pygeoda.open(frame), 5)
    options = {"permutation_method": method, "cpu_threads": 1}
    return pygeoda.local_gstar(weights, frame["y"].tolist(), **options).lisa_pvalues()


def with_esda(frame: gpd.GeoDataFrame) -> np.ndarray:
    graph = Graph.build_knn(frame, 5)
    return esda.G_Local(frame["y"], graph, "B", star=True, keep_simulations=False, seed=0).Zs


def compare(n: int) -> str:
    frame = made_points(n)[["y", "geometry"]].eval("y = y + 20")  # The peers need positive values.
    ours, found = timed(lambda: frame.sml.hotspots("y"), 3, process_time)
    geoda = timed(lambda: with_pygeoda(frame, "lookup-table"), 2, process_time)[0]
    pysal, z = timed(lambda: with_esda(frame), 1, process_time)
    return (
        f"{n:>9,} rows: ours {ours:.3f} s; pygeoda {geoda:.2f} s ({geoda / ours:.1f}x); "
        f"libpysal + esda {pysal:.2f} s ({pysal / ours:.0f}x); "
        f"largest difference in z {np.abs(found['sml_gi_z'] - z).max():.0e}"
    )


if __name__ == "__main__":
    compare(200)  # esda compiles on its first call.
    for rows in sys.argv[1:] or (20_000, 200_000):
        print(compare(int(rows)), flush=True)
