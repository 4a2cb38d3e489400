from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

pytestmark = pytest.mark.filterwarnings("error")


def points(crs=32632, **columns):
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy([3, 1], [1, 2], crs=crs))


def test_long_names_become_distinct_and_readable(tmp_path):
    expected = {
        "population_2010": "popul_2010",
        "population_2020": "popul_2020",
        "temperature_max": "temp_max_2",
        "temper_max": "temper_max",
        "Bevölkerungsdichte": "Bevölkeru",
        "人口密度の平均": "人口密",
        "人口密度の合計": "人口_2",
        "größe": "größe",
    }
    frame = points(**{name: [i, i] for i, name in enumerate(expected)})
    with pytest.warns(UserWarning, match="10 bytes") as caught:
        frame.sml.to_file(tmp_path / "out.shp")
    found = gpd.read_file(tmp_path / "out.shp").drop(columns="geometry")
    assert found.iloc[0].to_dict() == {name: i for i, name in enumerate(expected.values())}
    for old, new in expected.items():
        assert (f"{old!r} -> {new!r}" in str(caught[0].message)) == (old != new)


@pytest.mark.parametrize(
    "values",
    [["é" * 128, "a"], [1e30, 1], [-np.inf, 1], [2**62, 1], [3e-20, 4e-20], [b"a" * 200, b""]],
    ids=["text", "1e30", "infinity", "integer", "tiny", "bytes"],
)
def test_what_would_be_damaged_is_refused(tmp_path, values):
    with pytest.raises(ValueError, match=r"'a_long_column_name' holds.*GeoPackage"):
        points(a_long_column_name=values).sml.to_file(tmp_path / "out.shp")
    assert not list(tmp_path.iterdir())


def test_values_at_the_limits_are_kept(tmp_path):
    frame = points(text=["é" * 127, "a"], big=[-9.9e21, 1234567890.123], whole=[-(10**17) + 99, 1])
    frame.sml.to_file(tmp_path / "out.shp")
    assert gpd.read_file(tmp_path / "out.shp").to_dict("list") == frame.to_dict("list")


def test_values_that_round_to_zero_are_reported(tmp_path):
    with pytest.warns(UserWarning, match="smallest values of 'p' become 0") as caught:
        points(p=[1e-30, 0.5]).sml.to_file(tmp_path / "out.shp")
    assert caught[0].filename == __file__


def test_mixed_geometry_is_refused(tmp_path):
    frame = gpd.GeoDataFrame(geometry=[shapely.Point(0, 0), shapely.box(0, 0, 1, 1)])
    with pytest.raises(ValueError, match=r"'Point', 'Polygon'.*GeoPackage"):
        frame.sml.to_file(tmp_path / "out.shp")


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_the_old_crs_and_index_go_and_other_files_stay(tmp_path, case):
    path = tmp_path / case("out.v1.shp")
    points(v=[1, 2]).sml.to_file(path)
    for name in ("out.v1.qix", "out.v1.qml", "out.dbf"):
        (tmp_path / case(name)).write_text("old")
    points(crs=None, v=[3, 4]).sml.to_file(path)
    kept = {"out.dbf", *(f"out.v1.{suffix}" for suffix in ("shp", "shx", "dbf", "cpg", "qml"))}
    assert {file.name for file in tmp_path.iterdir()} == set(map(case, kept))
    assert gpd.read_file(path).crs is None


@pytest.mark.parametrize("failing", range(10))
def test_a_failure_while_the_files_are_swapped_is_undone(tmp_path, monkeypatch, failing):
    points(v=[1, 2]).sml.to_file(tmp_path / "out.shp")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    replace, calls = Path.replace, iter(range(100))

    def fail_once(source, destination):
        if next(calls) == failing:
            raise PermissionError("The file is in use")
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", fail_once)
    with pytest.raises(PermissionError):
        points(crs=4326, w=[3, 4]).sml.to_file(tmp_path / "out.shp")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
