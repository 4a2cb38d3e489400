"""CPU time and peak memory of each fold, feature and diagnostic call, each in its own process.

python benchmarks/spatial_scale.py [rows] [part of a call's text]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from timing import made_points

from geoml_accessor.features.spatial import KINDS, SpatialFeatures
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.validation import block_bootstrap


def calls(n: int, folder: Path) -> dict[str, Callable[[], Any]]:
    frame = made_points(n)
    frame = frame.assign(high=frame["y"] > 1, people=1000, cases=(frame["y"] ** 2).round())
    sml, y = frame.sml, frame["y"].to_numpy()
    ends = frame.get_coordinates().to_numpy()[:10_000, None] + [[0, 0], [400, 300], [900, 200]]
    roads = gpd.GeoSeries(shapely.linestrings(ends), crs=frame.crs)
    plots = frame.set_geometry(shapely.buffer(frame.geometry, 150, quad_segs=2))
    lon_lat = frame.to_crs(4326)
    grid = {"width": 4000, "height": 4000, "count": 1, "dtype": "float32", "crs": frame.crs}
    path, corner = folder / "grid.tif", rasterio.Affine(25, 0, 450_000, 0, -25, 5_100_000)
    with rasterio.open(path, "w", transform=corner, **grid) as file:
        file.write(np.random.default_rng(0).random((4000, 4000), "float32"), 1)
    wider = shapely.box(440_000, 4_990_000, 560_000, 5_110_000)
    free = [kind for kind, maker in KINDS.items() if not maker.needs_target]
    from_target = SpatialFeatures(["target_lag", "target_distances"])
    return {
        "folds kmeans": sml.folds,
        "folds kmeans, equal sizes": lambda: sml.folds(balance="size"),
        "folds blocks, buffered": lambda: sml.folds("blocks", buffer=1000),
        "folds knndm": lambda: sml.folds("knndm", domain=wider),
        "folds distances": sml.fold_distances,
        "block_bootstrap": lambda: block_bootstrap(frame, lambda rows: y[rows].mean()),
        **{
            f"add_features {kind}": lambda kind=kind: sml.add_features(kind, list("abcd"))
            for kind in free
        },
        "features from the target": lambda: from_target.learn(Table.read(frame), Target(y)),
        "distance_to points": lambda: sml.distance_to(frame[:10_000], 1000),
        "distance_to lines": lambda: sml.distance_to(roads, 1000),
        "distance_to lines, lon/lat": lambda: lon_lat.sml.distance_to(roads, 1000),
        "sample_raster points": lambda: sml.sample_raster(path),
        "sample_raster polygons": lambda: plots.sml.sample_raster(path),
        "hotspots": lambda: sml.hotspots("y"),
        "hotspots, distance band": lambda: sml.hotspots("y", weights="distance_band"),
        "hotspots, kernel": lambda: sml.hotspots("y", weights="kernel"),
        "correlogram by k": lambda: sml.correlogram("y"),
        "correlogram by distance": lambda: sml.correlogram("y", "distance"),
        "variogram": lambda: sml.variogram("y"),
        "moran_scatter": lambda: sml.moran_scatter("y").savefig(folder / "scatter.png"),
        "geary": lambda: sml.geary("y"),
        "join_counts": lambda: sml.join_counts("high"),
        "bivariate_moran": lambda: sml.bivariate_moran("y", "a"),
        "rate_moran": lambda: sml.rate_moran("cases", "people"),
        "losh": lambda: sml.losh("y"),
        "ols_moran": lambda: sml.ols_moran("y", list("abcd")),
    }


def report(name: str, call: Callable[[], Any]) -> None:
    started = time.process_time()
    call()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name:32}{time.process_time() - started:6.1f} CPU s {megabytes:7.0f} MB", flush=True)


def main(n: str = "200000", only: str = "") -> None:
    import esda  # noqa: F401  (its import is not what is measured)

    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(int(n), Path(folder)).items():
            if only in name:
                child = multiprocessing.get_context("fork").Process(
                    target=report, args=(name, call)
                )
                child.start()
                child.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
