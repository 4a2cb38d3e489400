"""Size, build time and load time of maps, beside ``GeoDataFrame.explore``.

Run ``python benchmarks/maps.py``. It needs the browser set-up of the tests.
"""

import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
from timing import dataset, made_points, timed

import geoml_accessor  # noqa: F401

OFFLINE = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "display" / "offline.py"))
_MAP = "Object.values(window).find((each) => each instanceof L.Map)"


def fitted_points(n: int) -> gpd.GeoDataFrame:
    """Return points with the columns of a fit and a LISA, so that the map has all five layers."""
    points = made_points(n)
    prediction = 1.5 * points["a"] + 0.5 * points["c"]
    return points.assign(
        sml_pred=prediction,
        sml_resid=points["y"] - prediction,
        sml_fold=(points.geometry.x // 20_000).astype(int) % 5,
        sml_aoa=points["d"].abs() < 2,
    ).sml.lisa("sml_resid")


def measure(page: object, name: str, frame: gpd.GeoDataFrame, path: Path) -> None:
    """Print the cost of building and saving a LISA map, and of using it."""
    built, _ = timed(lambda: frame.sml.lisa_map(tooltip=frame.columns[0]).save(path), 2)
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("canvas[data-ready]")
    loaded = time.perf_counter() - started
    zoomed, _ = timed(lambda: page.evaluate(f"void {_MAP}.zoomIn(1, {{animate: false}})"))
    started = time.perf_counter()
    for x in range(500, 700, 5):
        page.mouse.move(x, 310)
        if page.locator(".sml-tooltip").count():
            break
    hovered = time.perf_counter() - started
    assert page.locator(".sml-tooltip").count()
    print(
        f"{name}: {path.stat().st_size / 1e6:.2f} MB, built {built:.2f} s, loaded {loaded:.2f} s, "
        f"zoom {zoomed:.2f} s, tooltip {hovered:.2f} s"
    )


def beside_explore(name: str, frame: gpd.GeoDataFrame, column: str, path: Path) -> None:
    """Print size and build time for one column, which is all that either map is given."""
    alone = frame[[column, "geometry"]]
    for label, draw in (("map", alone.sml.map), ("explore", alone.explore)):
        seconds, _ = timed(lambda draw=draw: draw(column).save(path), 2)
        print(f"{name}, {label}: {path.stat().st_size / 1e6:.2f} MB, built {seconds:.3f} s")


def first_call(n: int, path: Path) -> None:
    """Print the time to build and save in a fresh process, the import of folium included."""
    fitted_points(n).to_parquet(path.with_suffix(".parquet"))
    script = (
        "import sys, time, geopandas, geoml_accessor; f = geopandas.read_parquet(sys.argv[1]);"
        "t = time.perf_counter(); f.sml.lisa_map().save(sys.argv[2]);"
        "print(f'{len(f):,} points, first call: built {time.perf_counter() - t:.2f} s')"
    )
    subprocess.run([sys.executable, "-c", script, path.with_suffix(".parquet"), path], check=True)


if __name__ == "__main__":
    sizes = np.array(sys.argv[1:] or [20_000, 200_000, 1_000_000], dtype=int)
    counties = dataset("ncovr")
    with tempfile.TemporaryDirectory() as folder, OFFLINE["offline_page"]() as page:
        path = Path(folder) / "map.html"
        beside_explore("20,000 points", made_points(20_000), "y", path)
        beside_explore("3,085 counties", counties, "HR90", path)
        measure(page, "3,085 counties, LISA", counties.sml.lisa("HR90", weights="queen"), path)
        for n in sizes:
            measure(page, f"{n:,} points, five layers", fitted_points(n), path)
        first_call(sizes[len(sizes) // 2], path)
