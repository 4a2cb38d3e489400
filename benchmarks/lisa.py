"""lisa() and moran(), from frame to result in CPU seconds, beside pygeoda and libpysal + esda."""

from time import process_time

import esda
import geopandas as gpd
import libpysal
import pygeoda
from timing import made_points, timed

import geoml_accessor  # noqa: F401


def with_pygeoda(frame: gpd.GeoDataFrame) -> object:
    weights = pygeoda.knn_weights(pygeoda.open(frame), 5)
    options = {"permutation_method": "lookup-table", "cpu_threads": 1}
    return pygeoda.local_moran(weights, frame["y"].tolist(), **options).lisa_clusters()


def with_esda(frame: gpd.GeoDataFrame) -> object:
    return esda.Moran(frame["y"], libpysal.graph.Graph.build_knn(frame, 5), permutations=999)


def compare(n: int) -> None:
    frame = made_points(n)
    for name, ours, peer_name, peer in (
        ("lisa", frame.sml.lisa, "pygeoda", with_pygeoda),
        ("moran", frame.sml.moran, "libpysal + esda", with_esda),
    ):
        seconds = timed(lambda: ours("y"), 3, process_time)[0]  # noqa: B023
        peer_seconds = timed(lambda: peer(frame), 1 if n > 20_000 else 3, process_time)[0]  # noqa: B023
        print(
            f"{name:6}{n:8,} rows: {seconds:.3f} s, "
            f"{peer_name} {peer_seconds:.2f} s, {peer_seconds / seconds:.1f}x"
        )


if __name__ == "__main__":
    for rows in (20_000, 200_000):
        compare(rows)
