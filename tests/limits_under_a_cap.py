"""Run by test_limits.py: asks for every job past its limit, with little memory to do it in."""

import json
import resource
import time

import geopandas as gpd
import numpy as np

import geoml_accessor  # noqa: F401

MOST_BYTES = 1_500_000_000
resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))

rng = np.random.default_rng(0)
large = gpd.GeoDataFrame(
    {name: rng.normal(size=100_001) for name in "abcdefgy"},
    geometry=gpd.points_from_xy(*rng.uniform(0, 100_000, (2, 100_001)), crs=32632),
)
large["cases"], large["people"] = rng.integers(2, size=len(large)), 10


def cluster(n, method, columns=None, **options):
    return large[:n].sml.cluster(method, columns, **options)


def fit(n, model, **params):
    return large[:n].sml.fit(model, "y", [], cv=None, **params)


def gwr(n, levels):
    labels = {f"use{i}": rng.integers(count, size=n) for i, count in enumerate(levels)}
    frame = large[:n].assign(**labels).astype(dict.fromkeys(labels, "category"))
    return frame.sml.fit("gwr", "y", list(labels), cv=None)


def panel(n_places, periods):
    period, place = np.divmod(np.arange(100_000), n_places)
    frame = large[:100_000].assign(place=place, t=period if periods is None else periods)
    return frame.set_geometry(large.geometry.array[place]).sml.panel("place", "t")


JOBS = {
    "k": lambda: large.sml.moran("y", k=1_000),
    "choose_k": lambda: large.sml.choose_k("y", 1_000),
    "radius": lambda: large.sml.lisa("y", weights={"radius": 3_000}),
    "lags": lambda: large.sml.add_features("lags", "a", k=1_000),
    "features": lambda: large[:2_000].sml.add_features("buffer_distances", n=501),
    "pam": lambda: cluster(30_001, "pam"),
    "clara": lambda: cluster(30_001, "clara", n_clusters=2, sample_size=30_001),
    "average": lambda: cluster(26_001, "hierarchical", linkage="average"),
    "ward": lambda: cluster(50_001, "hierarchical"),
    "clustgeo": lambda: cluster(50_001, "clustgeo", "a"),
    "redcap": lambda: cluster(50_001, "redcap", "a", linkage="complete"),
    "hdbscan": lambda: cluster(100_001, "hdbscan", list("abcdefg")),
    "optics": lambda: cluster(100_001, "optics"),
    "st_dbscan": lambda: (
        found := cluster(45_000, "st_dbscan", time="a", radius=200_000, window=99)
    ).sml.predict(found),
    "labels": lambda: (
        large[:999].assign(use=[f"u{i % 101}" for i in range(999)]).sml.cluster("kmeans", "use")
    ),
    "scan": lambda: large[:30_001].sml.scan("cases", "people"),
    "kriging": lambda: fit(15_001, "kriging", k=None),
    "kriging k": lambda: fit(600, "kriging", k=501),
    "hybrid k": lambda: fit(600, "kriging_boost", k=201),
    "gpboost": lambda: fit(10_001, "gpboost", vecchia=False),
    "mgwr": lambda: fit(30_001, "mgwr", fixed=True),
    "coefficients": lambda: gwr(2_000, [80] * 4),
    "products": lambda: gwr(20_000, [90] * 2),
    "grid": lambda: fit(50, "boost", n_estimators=1).sml.predict_grid(40),
    "panel": lambda: panel(50_000, np.arange(100_000) // 40),
    "history": lambda: panel(2_500, None).fit("y", features=list("abcde"), lags=1_000, cv=None),
    "all pairs": lambda: np.ones((20_000, 20_000)),
}

if __name__ == "__main__":
    outcomes = {}
    for name, job in JOBS.items():
        started = time.process_time()
        try:
            job()
            outcome = ["nothing raised", ""]
        except (ValueError, MemoryError) as error:
            outcome = [type(error).__name__, str(error)]
        outcomes[name] = [*outcome, time.process_time() - started]
    print(json.dumps(outcomes))
