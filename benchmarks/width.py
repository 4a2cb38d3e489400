"""Every public call by size, shape and CRS: seconds, peak memory, first call and the peer.

python benchmarks/width.py [pattern] [--rows ...] [--inputs ...] [--cap seconds] [--no-peers]

Each line of the table comes from a process of its own, which has imported only the package. It
makes the call once on the fewest rows, which is the first call, and then once on each size.
"""

import argparse
import multiprocessing
import re
import signal
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import cache
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import shapely
from memory import peak_gigabytes
from width_calls import CALLS, Call

from geoml_accessor.runtime.checks import SizeLimitError

INPUTS = ("points", "points-lonlat", "polygons", "polygons-lonlat")
# Imports do not count against the cap.
_SECONDS_TO_START = 30


@cache
def made_towns(n: int, kind: str) -> gpd.GeoDataFrame:
    """Return rows crowded into towns of unlike size, with a category, skew and gaps.

    One point in fifty is stacked on another. The polygons are the Voronoi cells of the points.
    """
    if kind.endswith("-lonlat"):
        return made_towns(n, kind.removesuffix("-lonlat")).to_crs(4326)
    rng = np.random.default_rng(11)
    centres, (sizes, widths) = rng.uniform(1e4, 9e4, (40, 2)), rng.lognormal(0, 1, (2, 40))
    town = rng.choice(40, n, p=sizes / sizes.sum())
    xy = (centres[town] + 1_500 * widths[town, None] * rng.standard_t(3, (n, 2))) % 1e5
    a, b, c = rng.normal(size=(3, n))
    use, area = rng.zipf(1.6, n) % 12, rng.lognormal(4, 0.8, n)
    y = np.sin(xy[:, 0] / 4_000) + np.log(sizes[town]) / 2 + a * (1 + xy[:, 1] / 1e5) + np.abs(b)
    y += np.log(area) / 2 + use % 3 / 2 + rng.standard_t(4, n) / 2
    people = rng.integers(100, 3_000, n)
    columns = {"a": a, "b": b, "c": c, "area": area, "y": y}
    for name, share in {"a": 0.03, "area": 0.1, "y": 0.01}.items():
        columns[name] = np.where(rng.random(n) < share, np.nan, columns[name])
    columns |= {
        "use": np.array(list("ABCDEFGHIJKL"))[use],
        "high": y > np.quantile(y, 0.8),
        "people": people,
        "cases": rng.poisson(people * np.where(town == 0, 0.004, 0.002)),
    }
    shapes = shapely.points(xy + np.array([450_000, 5_000_000]))
    if kind == "polygons":
        cells = shapely.voronoi_polygons(shapely.multipoints(shapes), ordered=True).geoms
        shapes = shapely.clip_by_rect(list(cells), 450_000, 5_000_000, 550_000, 5_100_000)
    else:
        shapes[: n // 50] = shapes[-(n // 50) :]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=32632)


def _measure(call: Call, frames: list[gpd.GeoDataFrame], cap: float, results: Connection) -> None:
    """Send the CPU seconds, wall seconds and added gigabytes for each frame, or why not."""
    at_start, seen = peak_gigabytes(), []
    for number, frame in enumerate([frames[0], *frames]):
        if number > 2 and np.polyval(np.polyfit(*np.transpose(seen[-2:]), 1), len(frame)) > cap:
            return results.send("not run")  # A line through the last two sizes passes the cap.
        given = call.prepare(frame)
        # This timer counts CPU seconds, and its signal ends even a compiled loop.
        signal.setitimer(signal.ITIMER_PROF, cap + _SECONDS_TO_START * (number == 0))
        cpu, wall = time.process_time(), time.perf_counter()
        try:
            call.run(given)
        except SizeLimitError:
            return results.send("refused")
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        signal.setitimer(signal.ITIMER_PROF, 0)
        results.send((cpu, wall, peak_gigabytes() - at_start))
        seen.append((len(frame), cpu))


def _work(folder: str, *arguments: object) -> None:
    with chdir(folder):
        _measure(*arguments)


def line(name: str, call: Call, frames: list[gpd.GeoDataFrame], cap: float) -> str:
    """Measure a call in a new process, and return its line of the table."""
    context = multiprocessing.get_context("fork")
    received, results = context.Pipe(duplex=False)
    with TemporaryDirectory() as folder:
        child = context.Process(target=_work, args=(folder, call, frames, cap, results))
        child.start()
        child.join()
    cells, added = [], 0.0
    while received.poll():
        if isinstance(found := received.recv(), str):
            cells.append(found)
        else:
            cells.append(f"{found[0]:.3f} ({found[1]:.2f})")
            added = found[2]
    if child.exitcode:
        cells.append(f"over {cap:g}" if child.exitcode == -signal.SIGPROF else "failed")
    cells += [""] * (len(frames) + 1 - len(cells))
    return f"| {name} | {' | '.join(cells)} | {1_000 * added:.0f} |"


def table(
    pattern: str, rows: list[int], inputs: list[str], cap: float, peers: bool
) -> Iterator[str]:
    """Yield the lines of a Markdown table. Peers run on projected rows, less those with gaps."""
    sizes = " | ".join(f"{n:,} rows" for n in rows)
    yield f"| CPU (wall) seconds | Input | First call | {sizes} | Added MB |"
    yield "|---" * (len(rows) + 4) + "|"
    for name, call in CALLS.items():
        for kind in inputs:
            if re.search(pattern, name) and kind.startswith(call.shapes):
                frames = [made_towns(n, kind) for n in rows]
                yield line(f"{name} | {kind}", call, frames, cap)
                if peers and call.peer and kind == call.shapes[0]:
                    label, run = call.peer
                    peer = Call(run, lambda f, call=call: call.prepare(f.dropna(ignore_index=True)))
                    yield line(f"- {label} | {kind}", peer, frames, cap)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names")
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, 20_000, 200_000])
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--cap", type=float, default=120, help="the most CPU seconds for one call")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    for each in table(**vars(parser.parse_args())):
        print(each, flush=True)
