"""A first call of lisa, kriging and SKATER beside each peer's, in CPU seconds.

python benchmarks/first_call.py [lisa kriging skater]

Each figure is a fresh process that has imported GeoPandas and read the rows. The clock then runs
over the library's import and the call, weights included. Compiled code is cached.
"""

import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from timing import made_points

CAP = 30
PROGRAM = """
import signal, sys, time, warnings
import geopandas
frame = geopandas.read_parquet(sys.argv[1])
warnings.simplefilter("ignore")
signal.setitimer(signal.ITIMER_PROF, {cap})
started = time.process_time()
{code}
print(started, time.process_time() - started)
"""
OURS = "import geoml_accessor\n"
JOBS = {
    "lisa": {
        "ours": OURS + "frame.sml.lisa('y')",
        "pygeoda": """import pygeoda
weights = pygeoda.knn_weights(pygeoda.open(frame), 5)
pygeoda.local_moran(weights, frame['y'].tolist(), permutation_method='lookup-table', cpu_threads=1)
""",
        "libpysal + esda": """import esda, libpysal
esda.Moran_Local(frame['y'], libpysal.graph.Graph.build_knn(frame, 5), keep_simulations=False)
""",
    },
    "kriging": {
        "ours": OURS + "frame.sml.fit('kriging', 'y', [], cv=None).sml.predict(frame)",
        "PyKrige": """from pykrige.ok import OrdinaryKriging
x, y = frame.get_coordinates().to_numpy().T
model = OrdinaryKriging(x, y, frame['y'], variogram_model='exponential')
model.execute('points', x, y, backend='C', n_closest_points=30)
""",
    },
    "skater": {
        "ours": OURS + "frame.sml.cluster('skater', ['a', 'y'], 8)",
        "pygeoda": """import pygeoda
weights = pygeoda.queen_weights(pygeoda.open(frame))
pygeoda.skater(8, weights, [frame[name].tolist() for name in 'ay'], cpu_threads=1)
""",
        "libpysal + spopt": """import libpysal, spopt.region
weights = libpysal.weights.Queen.from_dataframe(frame, use_index=False)
spopt.region.Skater(frame, weights, ['a', 'y'], 8).solve()
""",
    },
}


def seconds(code: str, path: Path) -> tuple[float, float]:
    """Return the time before the clock and on it: the best of three processes, or of a slow one."""
    command, found = [sys.executable, "-c", PROGRAM.format(cap=CAP, code=code), path], []
    while len(found) < 3 and not (found and found[-1][1] > 5):
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode == -signal.SIGPROF:
            return np.nan, np.inf
        done.check_returncode()
        found.append([float(word) for word in done.stdout.split()[-2:]])
    return tuple(np.min(found, axis=0))


def compare(job: str, n: int, path: Path) -> str:
    frame = made_points(n)
    if job == "skater":
        cells = shapely.voronoi_polygons(shapely.multipoints(frame.geometry), ordered=True).geoms
        frame = frame.set_geometry(
            shapely.clip_by_rect(list(cells), *frame.total_bounds), crs=32632
        )
    frame.to_parquet(path)
    (before, ours), texts = seconds(JOBS[job]["ours"], path), []
    for name, code in list(JOBS[job].items())[1:]:
        peer = seconds(code, path)[1]
        found = f"{peer:.2f} s ({peer / ours:.2g}x)" if peer < np.inf else f"over {CAP} s"
        texts.append(f"{name} {found}")
    return f"{job}, {n:,} rows, after {before:.2f} s: ours {ours:.2f} s; {'; '.join(texts)}"


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for name in sys.argv[1:] or JOBS:
            for rows in (1_000, 20_000):
                print(compare(name, rows, Path(folder) / "rows.parquet"), flush=True)
