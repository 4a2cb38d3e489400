"""cluster() and scan() beside R's figures, pygeoda and scikit-learn, from frame to column.

python benchmarks/clustering.py [reference] [regions] [large] [libraries] [level] [scan]
"""

import sys
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from memory import peak_gigabytes
from timing import SHARED, dataset, made_points, timed

import geoml_accessor  # noqa: F401

COUNTY_COLUMNS = ["RD90", "PS90", "UE90", "DV90"]


def sum_of_squares(frame: gpd.GeoDataFrame, columns: list[str], labels: object) -> float:
    z = (frame[columns] - frame[columns].mean()) / frame[columns].std()
    return float(np.square(z - z.groupby(np.asarray(labels)).transform("mean")).sum().sum())


def reference() -> None:
    from sklearn.metrics import adjusted_rand_score

    guerry, from_r = dataset("guerry"), pd.read_csv(SHARED / "reference/guerry_clusters_k5.csv")
    columns = ["Crm_prs", "Crm_prp", "Litercy", "Donatns", "Infants", "Suicids"]
    for alpha in (0, 0.2, 0.5, 1):
        ours = guerry.sml.cluster("clustgeo", columns, 5, alpha=alpha)["sml_clust"]
        same = adjusted_rand_score(ours, from_r[f"hclustgeo_alpha_{alpha}"])
        print(f"ClustGeo, alpha {alpha}: adjusted Rand index with R {same:.3f}")
    for name, labels in {
        "ours": guerry.sml.cluster("skater", columns, 5)["sml_clust"],
        "spdep": from_r["skater"],
    }.items():
        print(f"SKATER on guerry, {name}: {sum_of_squares(guerry, columns, labels):.2f}")
    pam = dataset("baltimore").sml.cluster("pam", n_clusters=5).sml.cluster_report()
    print(f"PAM on baltimore: mean distance {pam.details['mean_distance']:.4f}")


def regions() -> None:
    import pygeoda

    counties = dataset("ncovr")[[*COUNTY_COLUMNS, "geometry"]]

    def with_pygeoda(method: str) -> object:
        weights = pygeoda.queen_weights(pygeoda.open(counties))
        values = [counties[name].tolist() for name in COUNTY_COLUMNS]
        linkage = ["fullorder-wardlinkage"] * (method == "redcap")
        return getattr(pygeoda, method)(10, weights, values, *linkage, cpu_threads=2)["Clusters"]

    for method in ("skater", "redcap"):
        ours, found = timed(partial(counties.sml.cluster, method, COUNTY_COLUMNS, 10), 4)
        peer, labels = timed(partial(with_pygeoda, method), 2)
        within = [sum_of_squares(counties, COUNTY_COLUMNS, x) for x in (found["sml_clust"], labels)]
        print(
            f"{method} on ncovr: ours {ours:.3f} s, sum of squares {within[0]:.1f}; "
            f"pygeoda {peer:.2f} s ({peer / ours:.1f}x), {within[1]:.1f}"
        )


def large() -> None:
    points = made_points(100_000)
    y, x = np.divmod(np.arange(100_000), 400)
    cells = points.set_geometry(shapely.box(x, y, x + 1, y + 1))
    for name, frame in {"points": points, "polygons": cells}.items():
        for method in ("skater", "redcap"):
            seconds = timed(partial(frame.sml.cluster, method, list("abcy"), 10))[0]
            peak = peak_gigabytes()
            print(f"{method}, 100,000 {name}: {seconds:.1f} s, the process's peak {peak:.2f} GB")


def libraries() -> None:
    from sklearn import cluster

    sales = dataset("lucas")
    many = made_points(200_000)
    for frame, method, options, peer in [
        (many, "kmeans", {"n_clusters": 10}, cluster.KMeans(10, n_init=10, random_state=0)),
        (sales[:15_000], "hierarchical", {"n_clusters": 10}, cluster.AgglomerativeClustering(10)),
        (many, "dbscan", {"radius": 400}, cluster.DBSCAN(400)),
        (sales, "hdbscan", {"min_size": 20}, cluster.HDBSCAN(20, copy=True)),
        (sales[:5_000], "optics", {"min_size": 20}, cluster.OPTICS(min_samples=20)),
    ]:
        frame[:200].sml.cluster(method, **options)
        ours = timed(partial(frame.sml.cluster, method, **options))[0]
        theirs = timed(partial(peer.fit_predict, frame.get_coordinates().to_numpy()))[0]
        print(
            f"{method}, {len(frame):,} locations: ours {ours:.2f} s; "
            f"scikit-learn {theirs:.2f} s ({theirs / ours:.1f}x)"
        )


def level() -> None:
    from geoml_accessor.frame.sites import Sites

    rng, counties = np.random.default_rng(0), dataset("nc_sids")
    frame = Sites.read(counties).points().to_frame("geometry").assign(births=counties["BIR74"])
    coords = Sites.read(frame).coords
    for model in ("poisson", "bernoulli"):

        def run(risk: object, model: str = model) -> np.ndarray:
            drawn = frame.assign(cases=rng.binomial(frame["births"].astype(int), 0.002 * risk))
            options = {"model": model, "permutations": 199, "random_state": rng.integers(2**31)}
            return drawn.sml.scan("cases", "births", **options)["sml_clust"].to_numpy() == 0

        alarms, hits = np.mean([run(1).any() for _ in range(1_000)]), []
        for centre in coords:
            planted = np.argsort(np.argsort(np.linalg.norm(coords - centre, axis=1))) < 8
            hits.append((run(1 + 1.5 * planted) & planted).any())
        print(f"scan, {model}: {alarms:.1%} of noise maps flagged, {np.mean(hits):.0%} of planted")


def scan() -> None:
    murders = dataset("ncovr").eval("cases = HC90 // 1")
    print(f"scan on ncovr: {timed(lambda: murders.sml.scan('cases', 'PO90'), 2)[0]:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reference, large, regions, libraries, level, scan)}
    for name in sys.argv[1:] or parts:
        parts[name]()
