"""The calls that width.py times, each with its peer. Nothing heavy is imported until one runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoml_accessor
from geoml_accessor.runtime.threads import thread_count

Frame = gpd.GeoDataFrame
FEATURES, NUMBERS = ["a", "b", "c", "area", "use"], ["a", "b", "c"]
PERIODS = 40
POLYGONS = ("polygons",)
_FITTED: dict[str, Any] = {}

# The calls that the default run repeats on polygons in lon/lat: one for each use of geometry.
ON_POLYGONS = (
    "lisa", "weights queen", "folds kmeans", "distance_to lines", "sample_raster", "fit boost",
    "cluster skater", "map", "to_file gpkg",
)  # fmt: skip
# The largest size of the default run, for calls and peers that would take long on the next one.
_MOST_ROWS = {
    1_000: r"map_raster|fit (mgwr|geo_forest|gpboost|cnn|rf_cnn|tabnet)|peer of (variogram"
    r"|fit (gwr|lag|error|kriging.*)|cluster (hierarchical|optics|pam|skater))",
    20_000: r"fit_hybrid.*|fit (?!boost$|ols).*|compare|predict (areas|quantiles)|predict_grid"
    r"|simulate|explain|shap_summary|comparables|report.*|scan|panel\.fit|forecast|importance"
    r"|dependence|model.*|correlogram|join_counts|select_features (mutual_info|mda|rfe)"
    r"|cluster (pam|clustgeo)|peer of (.*moran|geary|hotspots|fit.*|cluster h?dbscan|map)",
}


def most_rows(name: str) -> float:
    """Return the most rows that the default run gives a call, or the "peer of" a call."""
    return next((n for n, names in _MOST_ROWS.items() if re.fullmatch(names, name)), np.inf)


@dataclass(frozen=True)
class Call:
    """``run(prepare(frame))``, of which only ``run`` is timed. The peer gets the first shape."""

    run: Callable[[Any], Any]
    prepare: Callable[[Frame], Any] = lambda frame: frame
    peer: tuple[str, Callable[[Any], Any]] | None = None
    shapes: tuple[str, ...] = ("points", "polygons")


def sml(name: str, *arguments: Any, **options: Any) -> Callable[[Frame], Any]:
    return lambda frame: getattr(frame.sml, name)(*arguments, **options)


def knn_graph(frame: Frame) -> Any:
    from libpysal.graph import Graph

    return Graph.build_knn(frame, 5, coplanar="jitter").transform("r")


def queen_graph(frame: Frame) -> Any:
    from libpysal.graph import Graph

    return Graph.build_contiguity(frame, rook=False).transform("r")


def esda(test: Callable[[Any, Frame, Any], Any]) -> tuple[str, Callable[[Frame], Any]]:
    return "libpysal + esda", lambda frame: test(import_module("esda"), frame, knn_graph(frame))


def sklearn(name: str, *arguments: Any, **options: Any) -> tuple[str, Callable[[Frame], Any]]:
    module, kind = name.split(".")

    def run(frame: Frame) -> np.ndarray:
        made = getattr(import_module(f"sklearn.{module}"), kind)(*arguments, **options)
        return made.fit_predict(frame.get_coordinates().to_numpy())

    return f"scikit-learn {kind}", run


def in_pygeoda(frame: Frame, test: str) -> Any:
    import pygeoda

    weights = pygeoda.knn_weights(pygeoda.open(frame), 5)
    options = {"permutation_method": "lookup-table", "cpu_threads": thread_count()}
    return getattr(pygeoda, test)(weights, frame["y"].tolist(), **options).lisa_clusters()


def pygeoda_skater(frame: Frame) -> Any:
    import pygeoda

    weights, values = pygeoda.queen_weights(pygeoda.open(frame)), frame[["b", "c"]].T.to_numpy()
    return pygeoda.skater(8, weights, values.tolist(), cpu_threads=thread_count())["Clusters"]


def pykrige(frame: Frame) -> np.ndarray:
    """Fit ordinary kriging, and predict 1,000 places from their 30 nearest rows."""
    from pykrige.ok import OrdinaryKriging

    xy = frame.get_coordinates().drop_duplicates()
    model = OrdinaryKriging(xy["x"], xy["y"], frame["y"][xy.index], variogram_model="exponential")
    return model.execute("points", *xy.to_numpy()[:1_000].T + 1, backend="C", n_closest_points=30)


def ordinary_kriging(frame: Frame) -> Frame:
    return frame.sml.fit("kriging", "y", [], cv=None).sml.predict(frame[:1_000])


def design(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return the target and the features as arrays, with the category as 0/1 columns."""
    return frame[["y"]].to_numpy(), pd.get_dummies(frame[FEATURES], drop_first=True).to_numpy(float)


def spreg(name: str) -> tuple[str, Callable[[Frame], Any]]:
    def run(frame: Frame) -> Any:
        return getattr(import_module("spreg"), name)(*design(frame), knn_graph(frame).to_W())

    return f"spreg {name}", run


def mgwr(frame: Frame) -> Any:
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW

    # It cannot fit a level that is absent from a window, so it gets only the numbers.
    arrays = frame.get_coordinates().to_numpy(), design(frame)[0], design(frame)[1][:, :4]
    return GWR(*arrays, Sel_BW(*arrays, n_jobs=1).search(), n_jobs=1).fit()


def gstools(frame: Frame) -> Any:
    xy, edges = frame.get_coordinates().to_numpy().T, np.linspace(0, 47_000, 16)
    return import_module("gstools").vario_estimate(xy, frame["y"].to_numpy(), edges)


def kmedoids(frame: Frame) -> Any:
    from sklearn.metrics import pairwise_distances

    matrix = pairwise_distances(frame[["b", "c"]].to_numpy("float32"))
    return import_module("kmedoids").fasterpam(matrix, 8, random_state=0)


def trained(name: str) -> Callable[[Frame], Any]:
    """Return a model of accuracy.py, trained on all rows."""
    return lambda frame: getattr(import_module("accuracy"), name)(
        frame[[*FEATURES, "y", "geometry"]], frame[:10]
    )


def with_model(frame: Frame) -> Frame:
    """Return the rows, carrying a default hybrid that was fitted once, on 1,000 rows."""
    if not _FITTED:
        _FITTED.update(frame[:1_000].sml.fit_hybrid("y", FEATURES, cv="holdout").attrs)
    carrier = frame.copy()
    carrier.attrs = _FITTED
    return carrier


def boosted(frame: Frame) -> Frame:
    return frame.sml.fit("boost", "y", FEATURES, cv="holdout", n_estimators=30)


def with_residuals(frame: Frame) -> Frame:
    return frame.assign(sml_resid=frame["y"] - frame["b"].abs())


def with_clusters(frame: Frame) -> Frame:
    return frame.assign(sml_clust=frame["people"] // 300)


def with_layer(frame: Frame, lines: bool) -> tuple[Frame, gpd.GeoSeries]:
    """Return the rows, and another layer with a twentieth as many shapes."""
    xy = np.random.default_rng(0).uniform(0, 1e5, (len(frame) // 20, 1, 2)) + np.array([45e4, 5e6])
    bends = np.array([[0, 0], [400, 300], [900, 200]])
    shapes = shapely.linestrings(xy + bends) if lines else shapely.points(xy[:, 0])
    return frame, gpd.GeoSeries(shapes, crs=32632)


def with_raster(frame: Frame) -> Frame:
    import rasterio

    grid = {"width": 2_000, "height": 2_000, "count": 1, "dtype": "float32", "crs": "EPSG:32632"}
    corner = rasterio.Affine(50, 0, 450_000, 0, -50, 5_100_000)
    with rasterio.open("grid.tif", "w", transform=corner, **grid) as file:
        file.write(np.random.default_rng(0).random((2_000, 2_000), "float32"), 1)
    return frame


def predict_grid(frame: Frame) -> Frame:
    return frame.sml.predict_grid(1e5 / len(frame) ** 0.5, features_from=frame[len(frame) // 50 :])


def predict_raster(frame: Frame) -> Any:
    """Predict about as many cells as the frame has rows."""
    import xarray as xr

    side = int(len(frame) ** 0.5)
    along = (np.arange(side) + 0.5) * 1e5 / side
    codes, labels = pd.factorize(frame["use"])
    bands = frame.assign(use=codes)
    cells = {n: (("y", "x"), bands[n].to_numpy()[: side**2].reshape(side, side)) for n in FEATURES}
    stack = xr.Dataset(cells, {"y": 51e5 - along, "x": 45e4 + along})
    import_module("rioxarray")
    return frame.sml.predict_raster(
        stack.rio.write_crs(frame.crs), categories={"use": dict(enumerate(labels))}
    )


def over_areas(frame: Frame) -> Frame:
    """Predict the mean of a square kilometre around one row in a hundred."""
    some = frame[::100]
    squares = some.set_geometry(some.to_crs(32632).centroid.buffer(500, cap_style="square"))
    return frame.sml.predict(squares, support="area")


def in_partitions(frame: Frame) -> Frame:
    import_module("geoml_accessor.dask")
    rows = import_module("dask_geopandas").from_geopandas(frame[[*FEATURES, "geometry"]], 4)
    return rows.sml.predict_with(frame.sml.model).compute()


def rasterio_sample(frame: Frame) -> list:
    with import_module("rasterio").open("grid.tif") as raster:
        return list(raster.sample(frame.get_coordinates().to_numpy()))


def as_long(frame: Frame) -> Frame:
    """Return as many rows, as a fortieth of the places over 40 months."""
    month, place = np.divmod(np.arange(len(frame)), len(frame) // PERIODS)
    months = pd.date_range("2020-01", periods=PERIODS + 1, freq="MS")[month]
    shapes = frame.geometry.array[place]
    return frame[[*NUMBERS, "cases"]].assign(place=place, month=months).set_geometry(shapes)


def as_panel(frame: Frame) -> Any:
    return as_long(frame).sml.panel("place", "month")


def saved_and_loaded(frame: Frame) -> Any:
    frame.sml.model.save("model.sml")
    return geoml_accessor.load_model("model.sml")


def block_bootstrap(frame: Frame) -> pd.DataFrame:
    values = frame["b"].to_numpy()
    return geoml_accessor.validation.block_bootstrap(frame, lambda rows: values[rows].mean())


def _statistics() -> dict[str, Call]:
    local_moran = "pygeoda", partial(in_pygeoda, test="local_moran")
    g_star = "pygeoda", partial(in_pygeoda, test="local_gstar")
    return {
        "weights": Call(sml("weights"), peer=("libpysal", knn_graph)),
        "weights queen": Call(
            sml("weights", "queen"), peer=("libpysal", queen_graph), shapes=POLYGONS
        ),
        "lag": Call(sml("lag", "y"), peer=("libpysal", lambda f: knn_graph(f).lag(f["y"]))),
        "moran": Call(sml("moran", "y"), peer=esda(lambda e, f, w: e.Moran(f["y"], w))),
        "lisa": Call(sml("lisa", "y"), peer=local_moran),
        "lisa queen": Call(sml("lisa", "y", weights="queen"), shapes=POLYGONS),
        "lisa rates": Call(sml("lisa", "cases", population="people")),
        "lisa bivariate": Call(sml("lisa", "y", against="a")),
        "residual_moran": Call(sml("residual_moran"), with_residuals),
        "hotspots": Call(sml("hotspots", "y"), lambda f: f.eval("y = y + 99"), g_star),
        "hotspots kernel": Call(sml("hotspots", "y", weights="kernel")),
        "hotspots band": Call(sml("hotspots", "y", weights={"radius": 50})),
        "geary": Call(sml("geary", "y"), peer=esda(lambda e, f, w: e.Geary(f["y"], w))),
        "join_counts": Call(sml("join_counts", "high")),
        "bivariate_moran": Call(
            sml("bivariate_moran", "y", "a"),
            peer=esda(lambda e, f, w: e.Moran_BV(f["y"], f["a"], w)),
        ),
        "rate_moran": Call(sml("rate_moran", "cases", "people")),
        "rates": Call(sml("rates", "cases", "people", "spatial_empirical_bayes")),
        "losh": Call(sml("losh", "y")),
        "ols_moran": Call(sml("ols_moran", "y", FEATURES)),
        "correlogram": Call(sml("correlogram", "y")),
        "correlogram distance": Call(sml("correlogram", "y", "distance")),
        "variogram": Call(sml("variogram", "y"), peer=("GSTools", gstools)),
        "variogram directions": Call(sml("variogram", "y", directions=[0, 45, 90, 135])),
        "choose_k": Call(sml("choose_k", "y")),
    }


def _folds_and_features() -> dict[str, Call]:
    kinds = "coordinates distance_fields buffer_distances distance_pca eigenvectors lags entropy"
    nearest = (
        "sjoin_nearest",
        lambda pair: pair[0].sjoin_nearest(pair[1].to_frame("geometry"), distance_col="d"),
    )
    return {
        **{f"folds {name}": Call(sml("folds", name)) for name in ("kmeans", "random", "knndm")},
        "folds equal": Call(sml("folds", balance="size")),
        "folds blocks buffered": Call(sml("folds", "blocks", buffer=1_000)),
        "fold_distances": Call(sml("fold_distances")),
        "block_bootstrap": Call(block_bootstrap),
        **{f"add_features {k}": Call(sml("add_features", k, NUMBERS)) for k in kinds.split()},
        **{
            f"distance_to {name}": Call(
                lambda pair: pair[0].sml.distance_to(pair[1]),
                partial(with_layer, lines=name == "lines"),
                nearest,
            )
            for name in ("points", "lines")
        },
        "sample_raster": Call(
            sml("sample_raster", "grid.tif"), with_raster, ("rasterio", rasterio_sample)
        ),
    }


def _models() -> dict[str, Call]:
    names = "boost forest adaboost gwr mgwr geo_forest kriging gpboost rbf rf_rbf cnn rf_cnn tabnet"
    names += " ols lag error durbin"
    peers = {
        "forest": ("scikit-learn, 200 trees", trained("forest")),
        "gwr": ("mgwr, without the category", mgwr),
        "lag": spreg("ML_Lag"),
        "error": spreg("ML_Error"),
    }
    lagged = {"cv": None, "spatial_features": ["target_lag", "target_distances"]}
    return {
        "fit_hybrid": Call(sml("fit_hybrid", "y", FEATURES)),
        "fit_hybrid once": Call(
            sml("fit_hybrid", "y", FEATURES, cv=None), peer=("CatBoost", trained("catboost"))
        ),
        **{
            f"fit {name}": Call(sml("fit", name, "y", FEATURES, cv=None), peer=peers.get(name))
            for name in names.split()
        },
        "fit kriging ordinary": Call(ordinary_kriging, peer=("PyKrige", pykrige)),
        "fit kriging covariables": Call(sml("fit", "kriging", "y", [], cv=None, covariables="b")),
        "fit voting": Call(sml("fit", "voting", "high", FEATURES, cv=None)),
        "fit boost target features": Call(sml("fit", "boost", "y", FEATURES, **lagged)),
        "compare": Call(sml("compare", ["boost", "forest"], "y", FEATURES, cv="holdout")),
    }


def _predictions() -> dict[str, Call]:
    methods = (
        "gain variance mutual_info stepwise partial_correlation lasso bootstrap_lasso mda boruta "
        "rfe spatial_forward pca"
    )
    return {
        "predict": Call(lambda f: f.sml.predict(f), with_model),
        "predict quantiles": Call(lambda f: f.sml.predict(f, quantiles=0.9, exceed=5), with_model),
        "predict areas": Call(over_areas, with_model),
        "simulate": Call(lambda f: f.sml.simulate(f, 10), with_model),
        "predict_with": Call(lambda f: f.sml.predict_with(f.sml.model), boosted),
        "predict_with on Dask": Call(in_partitions, boosted),
        "predict_grid": Call(predict_grid, with_model),
        "predict_raster": Call(predict_raster, with_model),
        "model saved and loaded": Call(saved_and_loaded, boosted),
        "applicability": Call(sml("applicability", FEATURES)),
        "importance": Call(sml("importance"), boosted),
        "explain": Call(sml("explain"), boosted),
        "comparables": Call(
            lambda f: f.sml.comparables(f[:1000]), sml("fit", "forest", "y", FEATURES, cv=None)
        ),
        "dependence": Call(sml("dependence", "a"), boosted),
        **{
            f"select_features {name}": Call(sml("select_features", "y", name, features=FEATURES))
            for name in methods.split()
        },
    }


def _clusters() -> dict[str, Call]:
    on_places = {
        "kmeans": ({"n_clusters": 8}, sklearn("cluster.KMeans", 8, n_init=10, random_state=0)),
        "hierarchical": ({"n_clusters": 8}, sklearn("cluster.AgglomerativeClustering", 8)),
        "gmm": ({"n_clusters": 8}, sklearn("mixture.GaussianMixture", 8, random_state=0)),
        "dbscan": ({"radius": 100}, sklearn("cluster.DBSCAN", 100)),
        "hdbscan": ({"min_size": 20}, sklearn("cluster.HDBSCAN", 20, copy=True)),
        "optics": ({"min_size": 20}, sklearn("cluster.OPTICS", min_samples=20)),
        "st_dbscan": ({"time": "people"}, None),
    }
    on_values = "clara fuzzy redcap clustgeo spatial_kmeans"
    return {
        **{
            f"cluster {name}": Call(sml("cluster", name, **options), peer=peer)
            for name, (options, peer) in on_places.items()
        },
        **{f"cluster {n}": Call(sml("cluster", n, ["b", "c"], 8)) for n in on_values.split()},
        "cluster pam": Call(sml("cluster", "pam", ["b", "c"], 8), peer=("kmedoids", kmedoids)),
        "cluster skater": Call(
            sml("cluster", "skater", ["b", "c"], 8),
            peer=("pygeoda", pygeoda_skater),
            shapes=("polygons", "points"),
        ),
        "scan": Call(sml("scan", "cases", "people", radius=200)),
        "cluster_report": Call(sml("cluster_report"), sml("cluster", "kmeans", None, 8)),
        "cluster_agreement": Call(lambda f: f.sml.cluster_agreement(f[::2]), with_clusters),
    }


def _panels() -> dict[str, Call]:
    names = "moran moran_by_period lisa emerging_hotspots lags lag_order fit"
    return {
        "panel": Call(sml("panel", "place", "month"), as_long),
        **{
            f"panel.{name}": Call(lambda panel, name=name: getattr(panel, name)("cases"), as_panel)
            for name in names.split()
        },
        "forecast": Call(sml("forecast"), lambda f: as_panel(f).fit("cases", cv=None)),
    }


def _pages_and_files() -> dict[str, Call]:
    def alone(frame: Frame) -> Frame:
        return frame[["y", "geometry"]]

    def drawn(call: Callable[[Frame], Any]) -> Callable[[Frame], None]:
        return lambda frame: call(frame).savefig("plot.png")

    explore = "explore", lambda f: f.explore("y").save("map.html")
    return {
        "map": Call(lambda f: f.sml.map("y").save("map.html"), alone, explore),
        "map static": Call(
            drawn(sml("map", "y", static=True)),
            peer=("plot", drawn(lambda f: f.plot("y", scheme="quantiles", legend=True).figure)),
        ),
        "map_raster": Call(
            lambda _: geoml_accessor.map_raster("grid.tif").save("map.html"), with_raster
        ),
        "lisa_map": Call(lambda f: f.sml.lisa_map("y").save("map.html")),
        "moran_scatter": Call(drawn(sml("moran_scatter", "y"))),
        "plot_folds": Call(drawn(sml("plot_folds"))),
        "shap_summary": Call(drawn(sml("shap_summary")), lambda f: boosted(f).sml.explain()),
        "report": Call(lambda f: f.sml.report().save("report.html"), boosted),
        "report.ratios": Call(
            lambda f: f.sml.report().ratios("use"), lambda f: boosted(f.eval("y = y + 99"))
        ),
        "report.intervals": Call(lambda f: f.sml.report().intervals(), boosted),
        **{
            f"to_file {suffix}": Call(
                sml("to_file", f"layer.{suffix}"),
                peer=("GeoPandas", lambda f, s=suffix: f.to_file(f"layer.{s}", use_arrow=True)),
            )
            for suffix in ("gpkg", "shp", "geojson")
        },
        "to_file parquet": Call(
            sml("to_file", "layer.parquet"), peer=("GeoPandas", lambda f: f.to_parquet("l.parquet"))
        ),
    }


TOPICS = {
    "Weights and autocorrelation": _statistics(),
    "Folds and features": _folds_and_features(),
    "Fits": _models(),
    "Predictions, explanations and selection": _predictions(),
    "Clusters": _clusters(),
    "Panels": _panels(),
    "Maps, reports and files": _pages_and_files(),
}
