"""Local models and kriging beside mgwr, spml and PyKrige, through the accessor with cv=None.

Run with any of: gwr mgwr geo_forest kriging large accuracy. spml asks for Python 3.12.
"""

import sys

import geopandas as gpd
import numpy as np
from memory import peak_gigabytes
from timing import dataset, made_points, timed

import geoml_accessor  # noqa: F401

FEATURES = list("abcd")
HOUSE = ["sqft_living", "grade", "waterfront", "view", "yr_built"]


def arrays(frame: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return frame.get_coordinates().to_numpy(), frame[["y"]].to_numpy(), frame[FEATURES].to_numpy()


def report(job: str, first: float, ours: float, peer: float) -> None:
    print(f"{job}: {ours:.2f} s (first call {first:.2f} s), peer {peer:.1f} s, {peer / ours:.0f}x")


def rmse(predicted: np.ndarray, observed: np.ndarray) -> float:
    return round(float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(observed)) ** 2))), 4)


def king_county(n: int) -> gpd.GeoDataFrame:
    sales = dataset("king_county").drop_duplicates("geometry").sample(n, random_state=0)
    return sales.assign(y=np.log(sales["price"])).reset_index(drop=True).to_crs(32610)


def gwr() -> None:
    frame = made_points(5000)
    first, fitted = timed(lambda: frame.sml.fit("gwr", "y", cv=None))
    ours, _ = timed(lambda: frame.sml.fit("gwr", "y", cv=None), 2)
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW

    peer, theirs = timed(lambda: GWR(*arrays(frame), Sel_BW(*arrays(frame)).search()).fit())
    report("GWR, 5,000 rows", first, ours, peer)
    print("  bandwidth", fitted.sml.model.bandwidth_, theirs.model.bw)
    print("  AICc", fitted.sml.model.aicc_, theirs.aicc)


def mgwr() -> None:
    frame, columns = made_points(1000), [*FEATURES, "y"]
    frame[columns] = (frame[columns] - frame[columns].mean()) / frame[columns].std(ddof=0)
    first, fitted = timed(lambda: frame.sml.fit("mgwr", "y", cv=None))
    ours, _ = timed(lambda: frame.sml.fit("mgwr", "y", cv=None), 2)
    from mgwr.gwr import MGWR
    from mgwr.sel_bw import Sel_BW

    selector = Sel_BW(*arrays(frame), multi=True)
    peer, theirs = timed(lambda: (selector.search(), MGWR(*arrays(frame), selector).fit())[1])
    report("MGWR, 1,000 rows", first, ours, peer)
    print("  bandwidths", list(fitted.sml.model.bandwidths_.values()), selector.bw[0])
    print("  AICc", fitted.sml.model.details()["AICc"], theirs.aicc)
    exact = frame.sml.fit("mgwr", "y", cv=None, n_probes=len(frame))
    error = (fitted.filter(like="sml_t_") / exact.filter(like="sml_t_") - 1).abs().to_numpy()
    print("  t-values against exact ones: median, 95%", np.quantile(error, [0.5, 0.95]))


def geo_forest() -> None:
    sales = king_county(1500)
    train, test = sales[:1000], sales[1000:]
    first, fitted = timed(lambda: train.sml.fit("geo_forest", "y", HOUSE, cv=None))
    ours, _ = timed(lambda: train.sml.fit("geo_forest", "y", HOUSE, cv=None))
    print("RMSE", rmse(fitted.sml.predict(test)["sml_pred"], test["y"]), ours, flush=True)
    from spml.ensemble import GWRandomForestRegressor

    theirs = GWRandomForestRegressor(bandwidth=100, keep_models=True, random_state=0)
    peer, _ = timed(lambda: theirs.fit(train[HOUSE], train["y"], geometry=train.geometry))
    report("Geographical forest, 1,000 rows", first, ours, peer)
    local, overall = theirs.predict(test[HOUSE], test.geometry), theirs.global_model.predict
    for share in (0, 0.25, 0.5):
        blend = (1 - share) * local + share * overall(test[HOUSE])
        print(f"  spml's RMSE with {share:.0%} of its global forest", rmse(blend, test["y"]))


def kriging() -> None:
    frame = made_points(55_000)
    frame["y"] -= frame["a"] + frame["b"].abs()
    train, test = frame[:5000], frame[5000:]

    def krige() -> gpd.GeoDataFrame:
        return train.sml.fit("kriging", "y", [], cv=None, k=30).sml.predict(test)

    first, found = timed(krige)
    ours, _ = timed(krige, 5)
    from pykrige.ok import OrdinaryKriging

    def krige_there() -> np.ndarray:
        model = OrdinaryKriging(*arrays(train)[0].T, train["y"], variogram_model="exponential")
        return model.execute("points", *arrays(test)[0].T, backend="C", n_closest_points=30)[0]

    peer, theirs = timed(krige_there)
    report("Kriging 5,000 to 50,000", first, ours, peer)
    print("  RMSE", rmse(found["sml_pred"], test["y"]), rmse(theirs, test["y"]))


def large() -> None:
    frame = made_points(100_000).to_crs(4326)
    # With no local pattern, the search must climb all the way to a window of every row.
    flat = frame.assign(y=frame["a"] + np.random.default_rng(1).normal(size=len(frame)))
    for label, rows in (("local pattern", frame), ("no local pattern", flat)):
        seconds, fitted = timed(lambda rows=rows: rows.sml.fit("gwr", "y", cv=None))
        peak = peak_gigabytes()
        bandwidth = fitted.sml.model.bandwidth_
        print(f"GWR, 100,000 lon/lat rows, {label}: {seconds:.1f} s, {peak:.2f} GB, {bandwidth}")
    seconds, _ = timed(lambda: frame[:20_000].sml.fit("mgwr", "y", cv=None))
    print(f"MGWR, 20,000 lon/lat rows: {seconds:.1f} s")


def accuracy() -> None:
    sales = king_county(8000)
    train, test = sales[:3000], sales[3000:]
    jobs = [(name, {}) for name in ("forest", "gwr", "mgwr", "geo_forest", "kriging", "gpboost")]
    for name, params in [*jobs, ("kriging", {"n_passes": 1})]:
        seconds, fitted = timed(lambda n=name, p=params: train.sml.fit(n, "y", HOUSE, cv=None, **p))
        error = rmse(fitted.sml.model.predict(test), test["y"])
        print(f"{name} {params}: RMSE {error}, {seconds:.1f} s")


if __name__ == "__main__":
    for job in sys.argv[1:]:
        globals()[job]()
        sys.stdout.flush()
