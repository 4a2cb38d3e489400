"""Small multilayer perceptrons, one for each fold, trained side by side."""

import numpy as np

from geoml_accessor.models.adam import Adam
from geoml_accessor.models.blocks import Predictor, Rescale, chain
from geoml_accessor.runtime.compiler import compiled
from geoml_accessor.runtime.lanes import LANES, load, store
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.threads import chunks, in_threads
from geoml_accessor.validation.splitter import Split

_WIDTH = 64
_BATCH = 256
_EPOCHS = 12
_MOST_STEPS = 3_000
_RATE = 6e-3
_DECAY = 0.1


@block
class Perceptrons:
    """The mean of networks with two layers of rectified units, on inputs in single precision.

    ``layers`` holds each layer's weights and then its biases. Their first index is the network.
    """

    layers: list[np.ndarray]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        folds, _, width = self.layers[0].shape
        shapes = _shapes(x.shape[1], width, self.layers[-1].shape[2])
        if width % (4 * LANES) or [a.shape for a in self.layers] != [(folds, *s) for s in shapes]:
            raise ValueError("The networks' layers do not fit each other, or their inputs.")
        layers = tuple(np.ascontiguousarray(each, self.layers[0].dtype) for each in self.layers)

        def mean(part: slice) -> np.ndarray:
            rows = np.ascontiguousarray(x[part].astype(np.float32), layers[0].dtype)
            return np.mean([_forward(layers, i, rows)[2] for i in range(folds)], 0, dtype=float)

        return np.concatenate(in_threads(mean, chunks(len(x), 1_024)))


def train_perceptrons(
    x: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray | None,
    splits: list[Split],
    least_steps: int,
    seed: int,
) -> tuple[Predictor, np.ndarray]:
    """Train two hidden layers on standardised ``x``. Return the mean and held-out estimates."""
    rng = np.random.default_rng(seed)
    folds, scale = len(splits), float(y.std()) or 1.0
    shapes = _shapes(x.shape[1], _WIDTH, y.shape[1])
    sizes = [folds * rows * columns for rows, columns in shapes]
    flat, slope = np.zeros((2, sum(sizes)), dtype=np.float32)
    layers, slopes = (
        [
            part.reshape(folds, *shape)
            for part, shape in zip(np.split(a, np.cumsum(sizes)), shapes, strict=False)
        ]
        for a in (flat, slope)
    )
    for layer in layers[0], layers[2]:  # The output starts at zero: no correction.
        layer[:] = rng.normal(size=layer.shape) / np.sqrt(layer.shape[1])
    wanted = (y / scale).astype(np.float32)
    weight = (np.ones(len(y)) if weight is None else weight / weight.mean()).astype(np.float32)
    batch = min(_BATCH, len(y))
    steps = int(np.clip(_EPOCHS * len(splits[0][0]) / batch, least_steps, _MOST_STEPS))
    adam = Adam(
        flat, _RATE, steps, warm_up=0.1, cool_down=0.9, memory=(0.9, 0.99), weight_decay=_DECAY
    )
    for _ in range(steps):
        rows = np.array([train[rng.integers(len(train), size=batch)] for train, _ in splits])
        _backward(tuple(layers), x, wanted, weight / batch, rows, tuple(slopes))
        adam.step(slope)
    estimates = np.empty(y.shape)
    for fold, (_, test) in enumerate(splits):
        estimates[test] = scale * Perceptrons([layer[[fold]] for layer in layers])(x[test])
    return chain(Perceptrons([layer.copy() for layer in layers]), Rescale(scale=scale)), estimates


def _shapes(inputs: int, width: int, outputs: int) -> list[tuple[int, int]]:
    return [(inputs, width), (1, width), (width, width), (1, width), (width, outputs), (1, outputs)]


@compiled
def _rectified(x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Return ``max(x @ weights + bias, 0)``. BLAS would round a row by its company."""
    n, groups = len(x), weights.shape[1] // LANES
    w, start = weights.reshape(-1, groups, LANES), bias.reshape(1, groups, LANES)
    out = np.empty((n, groups, LANES), x.dtype)
    for g in range(0, groups, 4):  # Four vectors of units for two rows stay in the registers.
        for row in range(0, n, 2):
            one, two = np.uint64(row), np.uint64(min(row + 1, n - 1))
            a, b = load(start, 0, g), load(start, 0, g + 1)
            c, d = load(start, 0, g + 2), load(start, 0, g + 3)
            e, f, h, k = a, b, c, d
            for i in range(len(w)):
                p, q, r, s = load(w, i, g), load(w, i, g + 1), load(w, i, g + 2), load(w, i, g + 3)
                u, v = x[one, i], x[two, i]
                a, b, c, d = a + u * p, b + u * q, c + u * r, d + u * s
                e, f, h, k = e + v * p, f + v * q, h + v * r, k + v * s
            for j, unit in enumerate((a, b, c, d, e, f, h, k)):
                store(out, two if j >= 4 else one, g + j % 4, max(unit, 0))
    return out.reshape(n, -1)


@compiled(fastmath=True)
def _forward(layers: tuple, fold: int, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the output of each layer of one network."""
    first = _rectified(x, layers[0][fold], layers[1][fold])
    second, last = _rectified(first, layers[2][fold], layers[3][fold]), layers[4][fold].T.copy()
    output = np.empty((len(x), len(last)), x.dtype)
    for row in range(len(x)):
        for j in range(len(last)):
            total = layers[5][fold, 0, j]
            for i in range(last.shape[1]):
                total += second[row, i] * last[j, i]
            output[row, j] = total
    return first, second, output


@compiled(fastmath=True)
def _backward(
    layers: tuple, x: np.ndarray, y: np.ndarray, weight: np.ndarray, rows: np.ndarray, slopes: tuple
) -> None:
    """Fill ``slopes`` with the gradient of each network's Huber loss on its own ``rows``."""
    for fold in range(len(rows)):
        batch = np.empty((rows.shape[1], x.shape[1]), x.dtype)
        for at, row in enumerate(rows[fold]):
            for i in range(x.shape[1]):
                batch[at, i] = x[row, i]
        first, second, error = _forward(layers, fold, batch)
        for at, row in enumerate(rows[fold]):
            for j in range(y.shape[1]):
                error[at, j] = min(max(error[at, j] - y[row, j], -4), 4) * weight[row]
        ones = np.ones((1, len(batch)), x.dtype)
        for depth, given in (4, second), (2, first), (0, batch):
            np.dot(given.T, error, slopes[depth][fold])
            np.dot(ones, error, slopes[depth + 1][fold])
            if depth:
                error = np.dot(error, layers[depth][fold].T)
                for at in range(len(error)):
                    for i in range(error.shape[1]):
                        error[at, i] = error[at, i] if given[at, i] > 0 else 0
