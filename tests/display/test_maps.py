import io
import itertools
import pickle

import folium
import geopandas as gpd
import mapclassify
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from geoml_accessor.autocorrelation.palette import LISA_CLASSES
from geoml_accessor.display.maps.content import Content
from geoml_accessor.display.maps.outlines import for_page, for_screen
from geoml_accessor.display.maps.quantities import quantity_legend
from geoml_accessor.display.sections import autocorrelation


def legend(name, values, **options):
    n = len(values)
    frame = gpd.GeoDataFrame({name: values}, geometry=gpd.points_from_xy(range(n), range(n)))
    return Content.read(frame, name, **options).themes[0].legend


def shown(name, values, what="label", **options):
    found = legend(name, values, **options)
    return [getattr(found.entries[code], what) for code in found.codes]


def warmth(colour):
    red, _, blue = to_rgb(colour)
    return red - blue


def page(m):
    return m.get_root().render()


@pytest.fixture
def long(g5):
    parts = [g5.assign(year=year, v=g5["v"] * year, fixed=g5["v"]) for year in (2002, 2003, 2001)]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    "name", ["sml_resid", "sml_sresid", "sml_b_x", "sml_t_x", "sml_sh_x", "residual"]
)
def test_signed_columns_diverge_about_zero_however_lopsided(name):
    values = np.append(np.random.default_rng(0).normal(3, 3, 200), 0)
    if name == "sml_t_x":
        values = values[np.abs(values) > 1.96]
    heat = np.array([warmth(colour) for colour in shown(name, values, "colour")])
    assert (np.sign(heat) == np.sign(values))[values != 0].all()
    assert (np.abs(heat[values == 0]) < 0.06).all()


def test_a_coefficient_of_one_sign_keeps_its_hue_and_its_detail():
    colours = shown("sml_b_x", np.linspace(-2.5, -2, 50), "colour")
    assert len(set(colours)) == 5
    assert max(map(warmth, colours)) < 0


@pytest.mark.parametrize("scheme", ["Quantiles", "equal_interval", "StdMean", "headtail_breaks"])
def test_schemes_class_as_mapclassify_does(scheme):
    values = np.random.default_rng(0).lognormal(size=300)
    expected = mapclassify.classify(values, scheme.replace("_", ""), k=5).yb
    found = legend("v", values, scheme=scheme).codes
    assert (pd.factorize(found)[0] == pd.factorize(expected)[0]).all()


def test_natural_breaks_leave_global_random_state_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    codes = legend("v", [1, 2, 3, 50, 51, 99, 100.5], scheme="natural_breaks", n_classes=3).codes
    assert codes.tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@given(
    st.lists(st.integers(-30, 30) | st.floats(-1e9, 1e9, width=32), min_size=1, max_size=40),
    st.sampled_from([None, 0.0]),
    st.integers(2, 9),
)
def test_labels_tell_the_truth_about_their_rows(values, center, n_classes):
    values = np.array(values, dtype=float)
    found = quantity_legend(values, n_classes=n_classes, center=center)
    assert (np.diff(found.codes[np.argsort(values)]) >= 0).all()
    for value, code in zip(values, found.codes, strict=True):
        label = found.entries[code].label.replace("\N{MINUS SIGN}", "-").replace(",", "")
        ends = [float(end) for end in label.split(" to ")]
        slack = max(0.03 * (ends[-1] - ends[0]), 1e-5 * abs(value))
        assert ends[0] - slack <= value <= ends[-1] + slack


def test_mostly_zero_counts_still_get_all_classes():
    labels = [entry.label for entry in legend("n", [0] * 900 + list(range(1, 101))).entries]
    assert labels == ["0", "1 to 25", "26 to 50", "51 to 75", "76 to 100"]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("sml_clust", [10, -1, 2], ["Cluster 10", "No cluster", "Cluster 2"]),
        ("sml_fold", pd.array([0, None]), ["Fold 0", "Missing"]),
        ("sml_aoa", [1.0, 0.0, np.nan], ["Inside", "Outside", "Missing"]),
        ("sml_hot", ["cold", "ns"], ["Cold spot", "Not significant"]),
        ("sml_emerge", ["new cold spot", "no pattern"], ["New cold spot", "No pattern"]),
        ("sml_lisa_left", ["HL", "missing", None], ["High-low (HL)", "Missing", "Missing"]),
        ("v", ["Inland", "inland ", "Bay"], ["Inland", "Inland", "Bay"]),
        ("v", [True, False], ["True", "False"]),
        ("v", [" 3.5", "", "10"], ["3.5", "Missing", "10"]),
        ("v", [np.nan, np.inf], ["Missing", "Missing"]),
        ("v", [7.25, 7.25], ["7.25", "7.25"]),
        ("v", pd.to_datetime(["2020-01-31", None]), ["2020-01-31", "Missing"]),
    ],
)
def test_each_kind_of_column_is_labelled(name, values, expected):
    assert shown(name, values) == expected


def test_colours_stay_put_when_classes_are_absent():
    assert shown("sml_lisa", ["LH", "ns"], "colour") == [LISA_CLASSES[k][1] for k in ("LH", "ns")]
    assert shown("sml_clust", [3], "colour") == shown("sml_clust", [0, 1, 2, 3], "colour")[3:]
    assert len(set(shown("sml_clust", range(60), "colour"))) == 60


def test_many_labels_are_pooled():
    labels = shown("v", [f"name {i}" for i in range(100)] + ["name 99"])
    assert labels[-1] == "name 99"
    assert labels.count("88 other values") == 88


def test_a_panel_shows_its_last_period_with_a_value(long):
    long.loc[long["year"] == 2003, "v"] = np.nan
    for frame in (long, long.set_index("year"), long.set_geometry(long.centroid)):
        places = Content.read(frame, "v").places
        assert (len(places.geometry), places.periods[places.first]) == (25, "year = 2002")
    as_typed = long.assign(year=(long["year"] - 1992).astype(str))
    assert Content.read(as_typed, "v").places.periods == ["year = 9", "year = 10", "year = 11"]
    assert long.sml.map("v", period=2001, static=True).axes[0].get_title("left") == "v, year = 2001"
    with pytest.raises(ValueError, match=r"no period 1999.*'2003'"):
        long.sml.map("v", period=1999)


def test_a_panels_residuals_are_tested_period_by_period(long):
    long = long.assign(place=long["fixed"], sml_resid=long["v"])
    tested = long.sml.panel("place", "year").lisa("v", by_period=True, permutations=9)
    m = tested.drop(columns="sml_lisa").sml.lisa_map(weights="rook", permutations=99)
    np.testing.assert_allclose(m.frame.groupby("year")["sml_lisa_i"].mean(), 0.84)
    assert "Each period is tested alone" in page(m)


def test_repeated_shapes_are_counted_once(long):
    constant = Content.read(long, "fixed")
    assert (constant.counts(constant.themes[0]).sum(), constant.places.notes) == (25, [])
    undated = Content.read(long.drop(columns="year"), "v").places
    assert sorted(undated.rows) == list(range(50, 75))
    assert "75 rows share 25 shapes" in undated.notes[0]


def test_outlines_in_any_crs():
    places = gpd.GeoSeries.from_xy([-122.0, -121.5], [37.0, 38.0], crs=4326)
    for crs in (2227, 3857, 32610):
        np.testing.assert_allclose(for_screen(places.to_crs(crs)).xy, places.get_coordinates())
        flat = for_page(places.to_crs(crs))
        assert np.hypot(*np.ptp(flat.xy, axis=0)) * flat.metres == pytest.approx(119_460, rel=2e-3)
    split = shapely.MultiPolygon([shapely.box(178, 0, 180, 1), shapely.box(-180, 0, -179, 1)])
    assert for_screen(gpd.GeoSeries([split], crs=4326)).box[:, 0].tolist() == [178, 181]
    pole = for_screen(gpd.GeoSeries.from_xy([0, 90, -170], [-89, -86, -88], crs=4326))
    assert not pole.in_degrees


def test_the_map_carries_the_chain_and_only_what_it_shows(field):
    frame = field(50).assign(sml_resid=lambda rows: rows["y"], private="hush")
    m = frame.sml.lisa_map()
    assert isinstance(m, folium.Map)
    assert "sml_lisa" not in frame
    pd.testing.assert_frame_equal(m.frame, frame.sml.residual_moran())
    assert m.sml.lisa_map(k=7).sml.report().moran.weights == "7 nearest neighbours"
    assert "private" not in page(m)
    assert "private" in page(frame.sml.lisa_map(tooltip="private"))
    assert len(page(frame.sml.lisa_map(tooltip=False))) < len(page(m))
    (south, west), (north, east) = m.get_bounds()
    np.testing.assert_allclose([west, south, east, north], frame.to_crs(4326).total_bounds)


def test_the_caption_never_gives_other_rows_test(g5):
    tested = g5.sml.lisa("v", weights="rook")
    assert "I of v = 0.840" in page(tested.sml.lisa_map())
    assert "I of v" not in page(tested.iloc[:10].sml.lisa_map())
    tested.attrs = {}
    assert "averages 0.840" in page(tested.sml.lisa_map())


def test_tiles(houses):
    assert "tile_layer_" not in page(houses.sml.map("population", tiles=None))
    assert "arcgisonline" not in page(houses.sml.map("population"))
    assert "opentopomap" in page(houses.sml.map("population", tiles="OpenTopoMap"))


def test_a_failed_save_leaves_the_old_file(g5, tmp_path):
    path, m = tmp_path / "map.html", g5.sml.map("v")
    m.save(path)
    before = path.read_bytes()
    m.get_root().html.add_child(folium.Element("{{ 1 / 0 }}"))
    with pytest.raises(ZeroDivisionError):
        m.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_the_static_form_has_the_same_classes_and_order():
    frame = gpd.GeoDataFrame(
        {"sml_lisa": ["HH", "ns", "ns"]},
        geometry=gpd.points_from_xy([0, 0, 1], [0, 0, 1]),
        crs=4326,
    )
    axes = frame.sml.lisa_map(static=True).axes[0]
    assert to_hex(axes.collections[0].get_facecolors()[-1]) == LISA_CLASSES["HH"][1]
    assert axes.get_legend().get_texts()[4].get_text() == "Not significant:  2"


def test_the_static_form_takes_any_shape_and_text():
    shapes = [shapely.box(0, 0, 1, 1), shapely.LineString([(2, 0), (2, 1)]), None]
    shapes.append(shapely.MultiPoint([(3, 0), (3, 1)]))
    frame = gpd.GeoDataFrame({"$a_$": ["$x^$", "_b", "c", r"$\frac$"]}, geometry=shapes)
    figure = Figure()
    assert frame.sml.map("$a_$", ax=figure.subplots()) is figure
    figure.savefig(io.BytesIO(), format="svg")
    areas, lines, dots = figure.axes[0].collections
    assert (len(areas.get_paths()), len(lines.get_paths())) == (1, 1)
    assert dots.get_offsets().tolist() == [[3, 0], [3, 1]]
    assert len(figure.axes[0].get_legend().get_texts()) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.sml.map("V"), "Did you mean 'v'"),
        (lambda g: g.sml.map("v", scheme="quantile"), "Did you mean 'quantiles'"),
        (lambda g: g.sml.map("v", cmap="virdis"), "Did you mean 'viridis'"),
        (lambda g: g.sml.map("v", n_classes=1), "2 or more"),
        (lambda g: g.sml.map("v", period=3), "needs time="),
        (lambda g: g.sml.map("v", m=folium.Map()), "set_crs"),
        (lambda g: g.sml.map("geometry"), "neither numbers"),
        (lambda g: g.iloc[:0].sml.map("v"), "nothing to map"),
        (lambda g: g.sml.lisa_map(), "fitted = gdf.sml.fit_hybrid"),
        (lambda g: g.set_crs(4326).sml.map("v", tiles="nowhere"), "folium.TileLayer"),
        (lambda g: g.set_geometry(g.translate(0, 100).set_crs(4326)).sml.map("v"), "swapped"),
    ],
)
def test_errors_name_the_remedy(g5, call, message):
    with pytest.raises(ValueError, match=message):
        call(g5)


def test_titles_name_the_variable(field, long):
    def title(frame, column):
        return Content.read(frame, column).themes[0].title

    rows = field(60)
    fitted = rows.sml.fit("boost", "y", n_estimators=5, n_folds=2).sml.residual_moran()
    assert [theme.title for theme in Content.read(fitted, "sml_lisa").themes][:5] == [
        "LISA clusters of y residuals, random folds",
        "Predicted y, random folds",
        "Residual of y, random folds",
        "Residual of y, spatial folds",
        "Folds, spatial",
    ]
    once = rows.sml.fit("boost", "y", n_estimators=5, n_folds=2, cv="random")
    assert [title(once, "sml_resid"), title(once, "sml_fold")] == ["Residual of y", "Folds, random"]
    labelled = rows.assign(y=np.where(rows["y"] > rows["y"].median(), "Yes", "no"))
    classed = labelled.sml.fit("boost", "y", n_estimators=5, n_folds=2, cv="random")
    assert title(classed, "sml_prob") == "Probability that y is Yes"
    assert title(rows.sml.lisa("a"), "sml_lisa") == "LISA clusters of a"
    assert title(rows.sml.hotspots("a"), "sml_hot") == "Hot spots of a"


def test_only_errors_without_pattern_are_good_news(g5):
    def read(name, values):
        tested = g5.assign(**{name: values}).sml.lisa(name, weights="rook", alpha=1e-6)
        content = Content.read(tested, "sml_lisa")
        return content.themes[content.opening].column, content.finding

    noise = np.random.default_rng(1).normal(size=25)
    assert read("v", noise) == ("v", "The LISA found no significant clusters.")
    assert read("v", g5["v"])[1].endswith("but the global test finds some pattern.")
    assert "good news" in read("sml_resid", noise)[1]
    assert "some pattern left" in read("sml_resid", g5["v"])[1]
    found = Content.read(g5.assign(sml_lisa="HH", sml_resid=noise), "sml_lisa")
    assert (found.opening, found.finding) == (0, "")


def test_the_report_calls_no_clusters_good_news_only_for_errors_without_pattern(g5):
    def is_good(name, values):
        tested = g5.assign(**{name: values}).sml.lisa(name, weights="rook", alpha=1e-6)
        blocks = autocorrelation.sections(tested)[0].blocks
        return any("good news" in block for block in blocks if isinstance(block, str))

    noise = np.random.default_rng(1).normal(size=25)
    assert is_good("sml_resid", noise)
    assert not is_good("sml_resid", g5["v"])
    assert not is_good("v", noise)


def test_a_continuous_bar_puts_values_at_their_ticks():
    found = legend("v", [*range(101), np.nan], scheme="continuous")
    assert found.bar.ticks == [(0, "0"), (0.5, "50"), (1, "100")]
    assert found.codes[[0, 50, 100, 101]].tolist() == [0, 63, 126, 127]
    assert [found.entries[code].label for code in found.listed()] == ["Missing"]
    signed = legend("sml_resid", [-1, 0, 4], scheme="continuous")
    assert (0.5, "0") in signed.bar.ticks
    assert signed.codes.tolist() == [47, 63, 126]
    wild = legend("v", [*range(999), 1e9], scheme="continuous")
    assert (wild.bar.beyond, wild.codes[500]) == ((True, True), 63)
    assert shown("v", [7, 7], scheme="continuous") == ["7", "7"]
    days = legend("v", pd.date_range("2020-01-01", periods=90), scheme="continuous")
    assert all(label.startswith("2020-0") and len(label) == 10 for _, label in days.bar.ticks)


@pytest.mark.parametrize(
    ("layout", "size"), [(None, (6.4, 4.8)), ("constrained", (7, 7)), ("tight", (11, 6))]
)
def test_four_print_maps_share_a_figure_and_nothing_collides(houses, g5, layout, size):
    figure = Figure(size, layout=layout)
    panels = figure.subplots(2, 2).ravel()
    houses.sml.lisa_map("median_house_value", ax=panels[0])
    houses.sml.map("median_house_value", scheme="continuous", ax=panels[1], title="A title " * 9)
    g5.sml.map("v", categorical=True, ax=panels[2], caption="Mine.")
    houses.set_geometry(houses.geometry.where(np.arange(300) > 0)).sml.lisa_map(
        "median_income", ax=panels[3]
    )
    figure.savefig(io.BytesIO())
    boxes = [axes.get_tightbbox() for axes in panels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
    for axes in panels[[0, 2, 3]]:
        assert not axes.get_legend().get_window_extent().overlaps(axes.texts[0].get_window_extent())
    assert panels[1].child_axes[0].get_yticklabels()[-1].get_text().endswith("00,000")
    assert panels[2].texts[0].get_text() == "Mine."
    assert "Not drawn: 1 row" in " ".join(panels[3].texts[0].get_text().split())


def test_a_print_map_can_be_drawn_over_trimmed_and_cleared(g5):
    figure = Figure()
    axes = figure.subplots()
    for caption in ("Under.", "Over."):
        g5.sml.map("v", ax=axes, caption=caption)
    assert [text.get_text() for text in axes.texts if text.get_visible()] == ["Over."]
    axes.get_legend().remove()
    pickle.loads(pickle.dumps(figure)).savefig(io.BytesIO(), format="pdf", bbox_inches="tight")
    axes.clear()
    axes.set_aspect("auto")
    figure.savefig(io.BytesIO())
    assert axes.get_position().bounds == axes.get_position(original=True).bounds
