"""Every public call by size: seconds, peak memory, the first call, and the peer.

python benchmarks/width.py [pattern] [--rows ...] [--inputs ...] [--cap seconds] [--all-sizes]
                           [--cpu] [--no-peers]

It prints the tables of docs/benchmarks.md. Each line comes from a process of its own, which has
imported only the package. It makes the call once on the fewest rows, which is the first call, and
then once on each size.
"""

import argparse
import multiprocessing
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import cache
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import shapely
from memory import peak_gigabytes
from width_calls import ON_POLYGONS, TOPICS, Call, most_rows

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


def _measure(
    call: Call,
    frames: list[gpd.GeoDataFrame],
    cap: float,
    clock: Callable[[], float],
    results: Connection,
) -> None:
    """Send the seconds and the added gigabytes for each frame."""
    at_start = peak_gigabytes()
    with redirect_stdout(sys.stderr):
        for number, frame in enumerate([frames[0], *frames]):
            given = call.prepare(frame)
            # This timer counts CPU seconds, and its signal ends even a compiled loop.
            signal.setitimer(signal.ITIMER_PROF, cap + _SECONDS_TO_START * (number == 0))
            started = clock()
            try:
                call.run(given)
            except SizeLimitError:
                return results.send(("refused", peak_gigabytes() - at_start))
            results.send((clock() - started, peak_gigabytes() - at_start))
            signal.setitimer(signal.ITIMER_PROF, 0)


def measure(
    call: Call, frames: list[gpd.GeoDataFrame], cap: float, cpu: bool
) -> tuple[list[float | str], float]:
    """Return the seconds of the first call and of each frame, or why not, and the added GB."""
    context = multiprocessing.get_context("fork")
    received, results = context.Pipe(duplex=False)
    clock = time.process_time if cpu else time.perf_counter
    child = context.Process(target=_measure, args=(call, frames, cap, clock, results))
    with TemporaryDirectory() as folder, chdir(folder):
        child.start()
        child.join()
    cells, added = [], 0.0
    while received.poll():
        seconds, added = received.recv()
        cells.append(seconds)
    if child.exitcode:
        cells.append(f"over {cap:g}" if child.exitcode == -signal.SIGPROF else "failed")
    return cells, added


def line(label: str, cells: list, added: float, width: int, ours: list | None = None) -> str:
    """Return a line of the table. A peer's also holds its times as multiples of ``ours``."""
    texts = [
        cell if isinstance(cell, str) else f"{cell:.{(cell < 10) + (cell < 1) + (cell < 0.1)}f}"
        for cell in cells
    ]
    for at, (theirs, own) in enumerate(zip(cells, ours or [], strict=False)):
        if isinstance(theirs, float) and isinstance(own, float):
            texts[at] += f" ({theirs / own:.{1 if theirs < 10 * own else 0}f}x)"
    texts += ["-"] * (width - len(texts))
    return f"| {label} | {' | '.join(texts)} | {1_000 * added:.0f} |"


def lines(name: str, call: Call, kind: str, options: argparse.Namespace) -> Iterator[str]:
    """Yield a call's line and its peer's. Peers get projected rows, with the gaps filled."""

    def frames(name: str) -> list[gpd.GeoDataFrame]:
        sizes = [n for n in options.rows if options.all_sizes or n <= most_rows(name)]
        return [made_towns(n, kind) for n in sizes or options.rows[:1]]

    def filled(frame: gpd.GeoDataFrame) -> object:
        return call.prepare(frame.fillna(frame.median(numeric_only=True)))

    width, usual = len(options.rows) + 1, kind == call.shapes[0]
    ours, added = measure(call, frames(name), options.cap, options.cpu)
    yield line(f"`{name}`" + ("" if usual else f", {kind}"), ours, added, width)
    if options.peers and call.peer and usual:
        label, run = call.peer
        found = measure(Call(run, filled), frames(f"peer of {name}"), options.cap, options.cpu)
        yield line(f"*{label}*", *found, width, ours)


def tables(options: argparse.Namespace) -> Iterator[str]:
    """Yield the lines of a Markdown table for each topic."""
    sizes = " | ".join(f"{n:,} rows" for n in options.rows)
    unit = "CPU seconds" if options.cpu else "Seconds"
    for topic, calls in TOPICS.items():
        chosen = {name: call for name, call in calls.items() if re.search(options.pattern, name)}
        if chosen:
            yield f"\n### {topic}\n"
            yield f"| {unit} | First call | {sizes} | Added MB |"
            yield "|---" * (len(options.rows) + 3) + "|"
        for name, call in chosen.items():
            usual = [call.shapes[0], *["polygons-lonlat"] * (name in ON_POLYGONS)]
            for kind in options.inputs or usual:
                if kind.startswith(call.shapes):
                    yield from lines(name, call, kind, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names")
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, 20_000, 200_000])
    parser.add_argument("--inputs", nargs="+", choices=INPUTS)
    parser.add_argument("--cap", type=float, default=120, help="the most CPU seconds for one call")
    parser.add_argument("--all-sizes", action="store_true", help="slow calls get large sizes too")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, in place of wall time")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    started = time.perf_counter()
    for each in tables(parser.parse_args()):
        print(each, flush=True)
    print(f"\nThe run took {(time.perf_counter() - started) / 60:.1f} minutes.")
