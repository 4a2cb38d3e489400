import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import geopandas as gpd
import pyogrio
import pytest

from geoml_accessor.autocorrelation.palette import LISA_CLASSES
from geoml_accessor.storage import geopackage

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(g5, tmp_path):
    """A GeoPackage with a user's layer in it."""
    path = tmp_path / "project.gpkg"
    g5.set_crs(32632).to_file(path, layer="roads", layer_metadata={"owner": "me"})
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def metadata(path, layer):
    return json.loads(pyogrio.read_info(path, layer=layer)["layer_metadata"]["geoml_accessor"])


def test_other_layers_stay_and_ours_is_replaced(g5, path):
    g5.sml.to_file(path, layer="Cells")
    g5[:4].sml.to_file(path, layer="cells")
    g5[:2].sml.to_file(path)
    sizes = {name: len(gpd.read_file(path, layer=name)) for name, _ in pyogrio.list_layers(path)}
    assert sizes == {"roads": 25, "cells": 4, "project": 2}
    assert pyogrio.read_info(path, layer="roads")["layer_metadata"] == {"owner": "me"}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "sql",
    [
        "BEGIN EXCLUSIVE",
        "BEGIN IMMEDIATE",
        "PRAGMA journal_mode=WAL; SELECT * FROM roads",
    ],
)
def test_a_file_that_another_process_has_locked_is_left_alone(g5, path, sql, monkeypatch):
    monkeypatch.setattr(geopackage, "_WAIT_SECONDS", 0.01)
    hold = (
        "import sqlite3, sys; database = sqlite3.connect(sys.argv[1], isolation_level=None);"
        "database.executescript(sys.argv[2]); print(flush=True); sys.stdin.read(); database.close()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, path, sql], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(PermissionError, match="locked"):
            g5.sml.to_file(path)
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["roads"]
    assert len(gpd.read_file(path)) == 25


def test_edits_left_in_a_write_ahead_log_are_kept(g5, path):
    crash = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]); database.executescript("
        "'PRAGMA journal_mode=WAL; CREATE TABLE notes (n INT); INSERT INTO notes VALUES (7)');"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash, path], check=True)
    assert path.with_suffix(".gpkg-wal").stat().st_size
    g5.sml.to_file(path)
    assert list(path.parent.iterdir()) == [path]
    assert query(path, "SELECT n FROM notes") == [(7,)]


def test_a_file_of_another_kind_is_not_overwritten(g5, tmp_path):
    (tmp_path / "notes.gpkg").write_text("my notes")
    with pytest.raises(OSError, match="cannot be changed as a GeoPackage"):
        g5.sml.to_file(tmp_path / "notes.gpkg")
    assert (tmp_path / "notes.gpkg").read_text() == "my notes"


def test_a_raster_stays(g5, tmp_path):
    import rasterio

    path, grid = tmp_path / "dem.gpkg", rasterio.Affine(1, 0, 5, 0, -1, 5)
    with rasterio.open(path, "w", "GPKG", 2, 2, 1, "EPSG:32632", grid, "uint8") as raster:
        raster.write(g5[["v"]][:4].to_numpy("uint8").reshape(1, 2, 2))
    g5.sml.to_file(path, layer="cells")
    with pytest.raises(ValueError, match="layer="):
        g5.sml.to_file(path)
    with rasterio.open(path) as raster:
        assert raster.read(1).tolist() == [[0, 1], [2, 3]]


def test_the_summary_is_layer_metadata(field, path):
    name = 'y <&> "é"'
    frame = field(60).rename(columns={"y": name})
    result = frame.sml.fit("boost", name, cv="random", n_estimators=5).sml.residual_moran()
    result.sml.to_file(path, layer="all")
    result[:30].sml.to_file(path, layer="some")
    entry = metadata(path, "all")
    assert entry["version"] == 1
    assert entry["summary"]["fit"]["target"] == name
    assert entry["summary"]["moran"]["result"]["I"] == result.sml.moran("sml_resid").I
    assert "moran" not in metadata(path, "some")["summary"]
    frame.sml.to_file(path, layer="all")
    assert metadata(path, "all")["summary"] == {}


@pytest.mark.parametrize("symbol", ["fill", "line", "marker"])
def test_a_lisa_layer_has_a_default_style_in_the_lisa_colours(g5, tmp_path, symbol):
    shapes = {"fill": g5.geometry, "line": g5.boundary, "marker": g5.centroid}[symbol]
    for _ in range(2):
        g5.set_geometry(shapes).sml.lisa("v").sml.to_file(tmp_path / "it's.gpkg")
    assert pyogrio.list_layers(tmp_path / "it's.gpkg")[:, 0].tolist() == ["it's", "layer_styles"]
    (style,) = gpd.read_file(tmp_path / "it's.gpkg", layer="layer_styles").itertuples()
    assert (style.f_table_name, style.f_geometry_column, style.useAsDefault) == ("it's", "geom", 1)
    renderer = ElementTree.fromstring(style.styleQML).find("renderer-v2[@attr='sml_lisa']")
    colours = {}
    for category in renderer.iter("category"):
        drawn = renderer.find(f"symbols/symbol[@name='{category.get('symbol')}'][@type='{symbol}']")
        rgba = drawn.find("layer/Option/Option").get("value").split(",")
        colours[category.get("value")] = "#" + bytes(map(int, rgba[:3])).hex()
    assert colours == {value: colour for value, (_, colour) in LISA_CLASSES.items()}


def test_a_users_own_default_style_stays_and_an_outdated_one_goes(g5, path):
    styles = "SELECT styleName, useAsDefault FROM layer_styles ORDER BY id"
    g5.sml.lisa("v").sml.to_file(path)
    query(path, "UPDATE layer_styles SET styleName = 'mine'")
    g5.sml.lisa("v").sml.to_file(path)
    assert query(path, styles) == [("mine", 1), ("sml_lisa", 0)]
    g5.sml.to_file(path)
    assert query(path, styles) == [("mine", 1)]
