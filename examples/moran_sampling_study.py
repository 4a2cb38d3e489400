"""What does Moran's I of a model's residuals measure? The study of Nowosad and Meyer (2025).

Random forests are trained on samples of simulated landscapes. Their residuals are then measured on
the whole map, and on test samples of several sizes and designs.

    python examples/moran_sampling_study.py           # 12 repeats, small forests: under a minute
    python examples/moran_sampling_study.py --full    # 100 repeats, 2,400 tuned forests: 35 minutes
"""

import argparse
from itertools import product
from operator import itemgetter
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from study_forest import grow_forest
from tqdm import tqdm

from geoml_accessor import sml
from geoml_accessor.datasets import sample_landscape, simulate_landscape

RANGES = (10, 50, 100)
SIZES = (100, 250, 500, 1000)
DESIGNS = {"random": None, "clustered": 20}
COLOURS = {"random": "#0072b2", "clustered": "#d55e00"}
FEATURES = [f"x{i}" for i in range(1, 7)]
MODEL_SETTING = ["range", "training size", "training design"]


def predict_map(sample: gpd.GeoDataFrame, cells: np.ndarray, full: bool, seed: int) -> np.ndarray:
    """Train a forest and predict. The full study picks the features per split out of bag."""
    trees, candidates = (500, range(2, 7)) if full else (60, [3])
    x, y = sample[FEATURES].to_numpy(), sample["y"].to_numpy()
    forest, _ = min((grow_forest(x, y, trees, m, seed) for m in candidates), key=itemgetter(1))
    return forest(cells)[:, 0]


def measure(cells: gpd.GeoDataFrame, weights: object = None) -> dict[str, float]:
    """Return the residuals' RMSE, and their Moran's I among 8 neighbours."""
    moran = sml(cells).moran("residual", k=8, weights=weights, permutations=0)
    rmse = float(np.sqrt((cells["residual"] ** 2).mean()))
    return {"rmse": rmse, "I": moran.I, "spacing": moran.median_distance}


def one_landscape(reach: int, repeat: int, full: bool) -> list[dict[str, object]]:
    """Return a row for each model and test sample of one landscape."""
    rng = np.random.default_rng([reach, repeat])
    land = simulate_landscape(200, reach, random_state=rng.integers(2**31))

    def draw(cells: gpd.GeoDataFrame, n: int, design: str) -> gpd.GeoDataFrame:
        seed = rng.integers(2**31)
        return sample_landscape(cells, n, n_clusters=DESIGNS[design], radius=10, random_state=seed)

    rows, cells, graph = [], land[FEATURES].to_numpy(), sml(land).weights(k=8)
    for setting in product([reach], SIZES if full else [500], DESIGNS):
        sample = draw(land, *setting[1:])
        land["residual"] = land["y"] - predict_map(sample, cells, full, repeat)
        model = dict(zip(MODEL_SETTING, setting, strict=True)) | {"repeat": repeat}
        model |= {f"map {name}": value for name, value in measure(land, graph).items()}
        unseen = land.drop(sample.index)
        for size, design in product(SIZES, DESIGNS):
            rows.append(
                model | {"size": size, "design": design} | measure(draw(unseen, size, design))
            )
    return rows


def correlations(runs: pd.DataFrame) -> pd.DataFrame:
    """Correlate the test samples' measures with RMSE, among models of the same setting."""
    names = ["I", "rmse", "map rmse"]
    centred = runs[names] - runs.groupby([*MODEL_SETTING, "design", "size"])[names].transform(
        "mean"
    )
    matrix = centred.groupby([runs["design"], runs["size"]]).corr().unstack()
    pairs = [("I", "rmse"), ("I", "map rmse"), ("rmse", "map rmse")]
    return pd.DataFrame({f"{a} with {b}": matrix[a, b] for a, b in pairs})


def plot_by_size(runs: pd.DataFrame) -> Figure:
    """Plot the test samples' I and RMSE against their size, beside those of the whole map."""
    figure = Figure((9, 5.2), layout="constrained")
    grid = figure.subplots(2, len(RANGES), sharex=True, sharey="row")
    for row, (name, label) in zip(grid, {"I": "Moran's I", "rmse": "RMSE"}.items(), strict=True):
        row[0].set_ylabel(f"{label} of the residuals")
        for axes, (reach, some) in zip(row, runs.groupby("range"), strict=True):
            axes.axhline(some[f"map {name}"].mean(), color="0.3", ls="--", label="whole map")
            for design, tests in some.groupby("design"):
                by_size, colour = tests.groupby("size")[name], COLOURS[design]
                axes.plot(by_size.mean(), "o-", color=colour, label=f"{design} test sample")
                axes.fill_between(
                    SIZES,
                    by_size.quantile(0.1),
                    by_size.quantile(0.9),
                    color=colour,
                    alpha=0.15,
                    lw=0,
                )
            axes.set(title=f"Range {reach}" * (name == "I"), xlabel="Test rows" * (name != "I"))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def plot_against_rmse(runs: pd.DataFrame) -> Figure:
    """Plot the largest random test samples' I and RMSE against the RMSE of the whole map."""
    figure = Figure((8, 3.4), layout="constrained")
    tests = runs[(runs["size"] == SIZES[-1]) & (runs["design"] == "random")]
    for axes, name, label in zip(
        figure.subplots(1, 2), ["I", "rmse"], ["Moran's I", "RMSE"], strict=True
    ):
        for reach, some in tests.groupby("range"):
            axes.scatter(some["map rmse"], some[name], 16, label=f"range {reach}")
        axes.set(xlabel="RMSE of the whole map", ylabel=f"{label} of the test sample")
    axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="four training sizes, tuned forests")
    parser.add_argument("--repeats", type=int, help="12, or 100 with --full")
    parser.add_argument("--out", type=Path, default=Path("output"), help="folder for the results")
    options = parser.parse_args()
    jobs = list(product(RANGES, range(options.repeats or (100 if options.full else 12))))
    results = Parallel(-1, return_as="generator")(
        delayed(one_landscape)(*job, options.full) for job in jobs
    )
    runs = pd.DataFrame(
        [row for rows in tqdm(results, total=len(jobs), disable=None) for row in rows]
    )

    for name in ("I", "rmse"):
        table = runs.pivot_table(name, ["range", "design"], "size")
        table["whole map"] = runs.groupby(["range", "design"])[f"map {name}"].mean()
        print(f"\nMean {name} of the residuals, by test rows\n{table.round(2)}")
    print(f"\nCorrelation among models of one setting\n{correlations(runs).round(2)}")
    largest = runs[(runs["size"] == SIZES[-1]) & (runs["design"] == "random")]
    overall = largest[["I", "rmse"]].corrwith(largest["map rmse"]).round(2).to_dict()
    print(f"\nCorrelation with the map's RMSE over all settings, largest random sample: {overall}")
    options.out.mkdir(parents=True, exist_ok=True)
    runs.to_csv(options.out / "moran_study.csv", index=False)
    plot_by_size(runs).savefig(options.out / "moran_by_size.png", dpi=90)
    plot_against_rmse(runs).savefig(options.out / "moran_against_rmse.png", dpi=90)
    print(f"\nThe runs and two figures are in {options.out}")


if __name__ == "__main__":
    main()
