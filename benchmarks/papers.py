"""The forest and ``rf_cnn`` beside scikit-learn and plain Keras, on 70/30 splits of California.

``python benchmarks/papers.py [forest] [rf_cnn] [plain] [splits] [memory]``. Run ``rf_cnn`` and
``plain`` in processes of their own, so that each pays for loading TensorFlow.
"""

import sys

import numpy as np
from memory import peak_gigabytes
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor
from timing import dataset, timed

from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.models import CNNRegressor, ForestRegressor, RfCnnRegressor, RfRbfRegressor
from geoml_accessor.models.networks.backend import keras_model

houses = dataset("california")
prices = houses.pop("median_house_value")


def split(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of a 70/30 split of single rows, as in the papers."""
    held_out = houses.sml.folds("rows", n_folds=10, random_state=seed)["sml_fold"] < 3
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


train, test = split(0)
table = Table.read(houses)
matrix = Encoding.learn(table[train], "standard", coordinates=True).apply(table)
y = ((prices - prices.mean()) / prices.std()).to_numpy()


def forest() -> None:
    ForestRegressor(2).fit(houses[:99], y[:99]).predict(houses[:9])  # Loads the kernels.
    for share in (0.5, 1.0):
        for model, X in (
            (ForestRegressor(max_features=share), houses),
            (RandomForestRegressor(max_features=share, n_jobs=-1, random_state=0), matrix),
        ):
            rows = [X.take(part, axis=0) for part in (train, test)]
            fit, _ = timed(lambda: model.fit(rows[0], y[train]), 2)  # noqa: B023
            predict, value = timed(lambda: model.predict(rows[1]), 3)  # noqa: B023
            scores = f"fit {fit:.2f} s, predict {predict:.3f} s, R² {r2_score(y[test], value):.3f}"
            print(f"{type(model).__name__}, max_features={share}: {scores}")


def rf_cnn() -> None:
    for run in ("first", "second"):
        seconds, model = timed(lambda: RfCnnRegressor().fit(houses.iloc[train], y[train]))
        said = model.outputs(houses.iloc[test])
        scores = {key: round(r2_score(y[test], value), 3) for key, value in said.items()}
        print(f"rf_cnn, {run} fit: {seconds:.1f} s, R² {scores}")


def splits() -> None:
    """Score on splits that played no part in setting the defaults."""
    for seed in (1, 2, 3):
        seen, unseen = split(seed)
        for model in (RfCnnRegressor(), RfRbfRegressor()):
            said = model.fit(houses.iloc[seen], y[seen]).outputs(houses.iloc[unseen])
            scores = {key: round(r2_score(y[unseen], value), 3) for key, value in said.items()}
            print(f"split {seed}, {model.label}: R² {scores}")


def memory() -> None:
    for fit in range(1, 41):
        CNNRegressor(epochs=1, random_state=fit).fit(houses[:3000], y[:3000]).predict(houses[:500])
        if fit in (1, 10, 20, 40):
            peak = 1_000 * peak_gigabytes()
            print(f"peak memory after {fit} fits: {peak:.0f} MB")


def plain() -> None:
    """The same network at batch 32 for 50 epochs. Nothing is selected or cross-fitted."""

    def fit() -> tuple:
        trees = RandomForestRegressor(n_jobs=-1, random_state=0).fit(matrix[train], y[train])
        network = keras_model("cnn", (matrix.shape[1], 1, 16, 3, 2, 0.05, 64))
        network.compile("adam", "mse")
        network.fit(matrix[train], y[train], batch_size=32, epochs=50, verbose=0)
        stacked = np.c_[matrix, trees.predict(matrix), network.predict(matrix, 1024, verbose=0)]
        top = AdaBoostRegressor(DecisionTreeRegressor(max_depth=6), random_state=0)
        return top.fit(stacked[train], y[train]), stacked

    seconds, (top, stacked) = timed(fit)
    print(f"plain recipe: {seconds:.1f} s, R² {top.score(stacked[test], y[test]):.3f}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["forest", "rf_cnn"]:
        {each.__name__: each for each in (forest, rf_cnn, plain, splits, memory)}[name]()
