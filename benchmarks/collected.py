"""The default hybrid on data as it is collected: dated, gappy, small and skewed.

python benchmarks/collected.py [stations] [cloud] [few_rows] [coverage] [amounts] [chile] [speed]
"""

import sys
import time

import geopandas as gpd
import numpy as np
import pandas as pd
from accuracy import catboost, columns, errors, forest, ours, show_rmse
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import mean_poisson_deviance, mean_tweedie_deviance
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, train_test_split
from timing import SHARED, dataset, made_field, made_points, regression, timed

from geoml_accessor import sml
from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table

Frame = gpd.GeoDataFrame


def stations() -> None:
    frame = dataset("pm10").rename(columns={"PM10": "y"})
    folds = GroupKFold(5, shuffle=True, random_state=0).split(frame, groups=frame.pop("station"))
    rmse = (errors(frame, folds, {"ours": ours}) ** 2).mean().item() ** 0.5
    print(f"pm10, whole stations held out: RMSE {rmse:.2f}")


def cloud() -> None:
    frame = dataset("satellite")
    hidden = frame.pop("test")
    seconds, new = timed(
        lambda: sml(frame[~hidden]).fit_hybrid("temperature", cv=None).sml.predict(frame[hidden]),
        clock=time.process_time,
    )
    y, low, high = new["temperature"], new["sml_lo"], new["sml_hi"]
    score = (high - low + 20 * (y - y.clip(low, high)).abs()).mean()
    print(
        f"satellite: RMSE {(new['sml_resid'] ** 2).mean() ** 0.5:.3f}, interval score {score:.2f}, "
        f"held {y.between(low, high).mean():.1%}, width {(high - low).mean():.2f}, "
        f"{seconds:.0f} CPU s"
    )


def gaussian_process(train: Frame, test: Frame) -> np.ndarray:
    """An exact process: Matérn in place, linear in the features, and noise."""
    table = Table.read(train, exclude=["y"])
    encoding, centre = Encoding.learn(table, "standard"), table.sites.centre()
    unit = table.sites.planar(centre).std()
    # So large a length scale switches the features off in the Matérn term.
    x, new = (
        np.hstack([t.sites.planar(centre) / unit, encoding.apply(t) / 1e4])
        for t in (table, table.layout.read(test))
    )
    line = kernels.ConstantKernel(0.1) * OnFeatures(1.0, "fixed")
    kernel = (
        kernels.ConstantKernel(0.5) * kernels.Matern(0.5, (1e-2, 20), nu=1.5)
        + line
        + kernels.WhiteKernel(0.2)
    )
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, train["y"]).predict(new)


class OnFeatures(kernels.DotProduct):
    def __call__(
        self, X: np.ndarray, Y: np.ndarray | None = None, eval_gradient: bool = False
    ) -> object:
        return super().__call__(
            1e4 * X[:, 2:], None if Y is None else 1e4 * Y[:, 2:], eval_gradient
        )


def few_rows() -> None:
    models = {"ours": ours, "process": gaussian_process, "forest": forest}
    jura = dataset("jura")
    real = {"meuse": regression("meuse")}
    real |= {
        f"jura {m}": jura[["Landuse", "Rock", "geometry"]].assign(y=np.log(jura[m]))
        for m in ("Cd", "Zn")
    }
    for name, frame in real.items():
        show_rmse(
            name,
            errors(
                frame, RepeatedKFold(n_splits=5, n_repeats=2, random_state=1).split(frame), models
            ),
        )
    ratios = []
    for seed, n in enumerate([100, 200, 500] * 4, 100):
        rows = np.arange(n + 400)
        rmse = (
            errors(made_field(n + 400, seed), [(rows[:n], rows[n:])], models) ** 2
        ).mean() ** 0.5
        ratios.append(rmse["ours"] / rmse.drop("ours").min())
    print(f"made fields: mean ratio {np.mean(ratios):.3f}, worst {max(ratios):.3f}")


def coverage() -> None:
    for name in ("ames", "king_county", "lucas"):
        frame = regression(name).assign(y=lambda f: np.exp(f["y"]))
        train, test = train_test_split(frame, test_size=0.4, random_state=0)
        new = sml(train).fit_hybrid("y", cv=None).sml.predict(test)
        held = new["y"].between(new["sml_lo"], new["sml_hi"]).groupby(pd.qcut(new["sml_pred"], 5))
        print(
            name,
            "held by fifth",
            held.mean().round(3).tolist(),
            f"lower bounds of 0: {np.mean(new['sml_lo'] <= 0):.1%}",
        )


def amounts() -> None:
    from lightgbm import LGBMRegressor

    counties = dataset("ncovr")
    counts = regression("ncovr").assign(y=counties["HC90"], people=counties["PO90"])
    birds = dataset("fulmar").rename(columns={"fulmar": "y"})
    for name, frame, family in ("fulmar", birds, "tweedie"), ("ncovr", counts, "poisson"):
        size, found = frame.get("people", 0 * frame["y"] + 1), {}
        for rows in KFold(5, shuffle=True, random_state=1).split(frame):
            train, test = (frame.iloc[each] for each in rows)
            made, exposure = {}, "people" if name == "ncovr" else None
            for seed in range(3):
                fitted = sml(train).fit_hybrid("y", cv=None, exposure=exposure, random_state=seed)
                made[f"ours, seed {seed}"] = fitted.sml.predict(test)["sml_pred"]
            x, new = columns(
                *(each.drop(columns="people", errors="ignore") for each in (train, test))
            )
            for rate in (0.1, 0.03):
                peer = LGBMRegressor(objective=family, learning_rate=rate, verbose=-1)
                peer.fit(
                    x, train["y"] / size[train.index], sample_weight=size[train.index] / size.mean()
                )
                made[f"LightGBM {rate}"] = peer.predict(new) * size[test.index]
            found[len(found)] = pd.DataFrame(made)
        both = pd.concat(found.values()).sort_index()
        deviance = (
            mean_poisson_deviance
            if name == "ncovr"
            else lambda y, p: mean_tweedie_deviance(y, p, power=1.5)
        )
        print(
            name,
            family,
            "deviance",
            {key: round(deviance(frame["y"], p), 3) for key, p in both.items()},
        )


def chile() -> object:
    import rasterio

    with rasterio.open(path := SHARED / "chile_predictors.tif") as raster:
        plots = regression("splot")
        features = [name for name in raster.descriptions if name in plots]
    grid = sml(plots).fit_hybrid("y", features, cv="both").sml.predict_raster(path)
    cells = grid["sml_pred"].to_numpy()
    cells = cells[np.isfinite(cells)]
    print(
        f"Chile: least {cells.min():.1f}, "
        f"{np.mean(cells <= plots['y'].min()):.1%} at or under the least sample"
    )
    return grid


def speed() -> None:
    from sklearn.ensemble import RandomForestRegressor

    frame = regression("california")
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    ours(train[:3_000], test)
    seconds, fitted = timed(lambda: sml(frame).fit_hybrid("y").sml.residual_moran(k=5))
    peer = 11 * timed(lambda: catboost(train, test))[0]
    print(fitted.sml.report().scores, fitted.sml.report().moran, sep="\n")
    print(
        f"The default call: {seconds:.1f} s, "
        f"eleven CatBoost fits {peer:.1f} s ({peer / seconds:.1f}x)"
    )
    train, new = made_points(10_000), made_points(200_000, seed=1).drop(columns="y")
    fitted, (x, cells) = sml(train).fit_hybrid("y", cv=None), columns(train, new)
    trees = RandomForestRegressor(500, min_samples_leaf=5, max_features="sqrt", n_jobs=-1).fit(
        x, train["y"]
    )
    seconds, peer = (
        timed(lambda: fitted.sml.predict(new))[0],
        timed(lambda: trees.predict(cells))[0],
    )
    print(f"predict: {len(new) / seconds:,.0f} rows a second, {peer / seconds:.2f}x the forest's")


if __name__ == "__main__":
    PARTS = {
        part.__name__: part for part in (stations, cloud, few_rows, coverage, amounts, chile, speed)
    }
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
