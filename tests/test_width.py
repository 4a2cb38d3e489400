import re
import subprocess
import sys
from pathlib import Path

from geoml_accessor import SpatialML
from geoml_accessor.accessor.panel import Panel
from geoml_accessor.clustering.methods import METHODS as CLUSTERINGS
from geoml_accessor.models.registry import PUBLIC
from geoml_accessor.selection.methods import METHODS as SELECTIONS

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_the_width_benchmark_has_every_public_call(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from width_calls import ON_POLYGONS, TOPICS

    calls = {name for topic in TOPICS.values() for name in topic}
    wanted = {name for name in dir(SpatialML) if name[0] != "_"} | {*ON_POLYGONS}
    wanted |= {"map_raster", "report.ratios", "report.intervals"}
    on_panel = [name for name in dir(Panel) if name[0] != "_" and callable(getattr(Panel, name))]
    wanted |= {f"panel.{name}" for name in on_panel}
    wanted |= {f"fit {name}" for name in PUBLIC if name != "kriging_boost"}
    wanted |= {f"cluster {name}" for name in CLUSTERINGS}
    wanted |= {f"select_features {name}" for name in SELECTIONS}
    assert wanted - {*calls, *(name.split()[0] for name in calls)} == set()


def test_it_times_a_call_and_its_peer():
    arguments = ["^lag$", "--rows", "100", "200", "--inputs", "points", "polygons-lonlat"]
    printed = subprocess.check_output([sys.executable, BENCHMARKS / "width.py", *arguments])
    ours, peer, polygons = printed.decode().splitlines()[5:8]
    assert re.fullmatch(r"\| `lag` (\| [\d.]+ ){3}\| \d+ \|", ours)
    assert re.fullmatch(r"\| \*libpysal\* (\| [\d.]+ \([\d.]+x\) ){3}\| \d+ \|", peer)
    assert polygons.startswith("| `lag`, polygons-lonlat | ")
