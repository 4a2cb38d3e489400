"""Score GeoParquet to GeoParquet on two worker processes, and watch each one's memory.

python benchmarks/dask_scoring.py [rows]
"""

import sys
import tempfile
from pathlib import Path

import dask_geopandas
import geopandas as gpd
from distributed import Client, LocalCluster
from memory import peak_gigabytes
from timing import made_points, timed

import geoml_accessor.dask  # noqa: F401

PARTITION_ROWS = 250_000


def write_partition(number: int, folder: Path) -> None:
    made_points(PARTITION_ROWS, number + 1).to_parquet(folder / f"part.{number}.parquet")


def main(n: int) -> None:
    light = {"n_estimators": 30, "num_leaves": 15, "learning_rate": 0.3}
    model = made_points(20_000).sml.fit("boost", "y", cv="holdout", **light).sml.model
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **loopback) as cluster,
        Client(cluster) as client,
    ):
        source, result = Path(folder, "in"), Path(folder, "out")
        source.mkdir()
        client.gather(client.map(write_partition, range(n // PARTITION_ROWS), folder=source))
        workers = set(client.nthreads())
        rows = dask_geopandas.read_parquet(source)
        seconds, _ = timed(lambda: rows.sml.predict_with(model).to_parquet(result))
        peaks = client.run(peak_gigabytes)
        scored = dask_geopandas.read_parquet(result, columns=["sml_pred"])["sml_pred"].count()
        print(f"{scored.compute():,} rows in {seconds:.1f} s")
        print("peak memory by worker, GB:", [round(peak, 2) for peak in peaks.values()])
        print("workers restarted:", len(set(peaks) - workers))
        local = gpd.read_parquet(source / "part.0.parquet").sml.predict_with(model)
        first = gpd.read_parquet(result / "part.0.parquet").reset_index(drop=True)
        print("equal to a local run:", first.filter(like="sml_").equals(local.filter(like="sml_")))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
