import numpy as np
import pytest

from geoml_accessor.models.networks.perceptron import Perceptrons, _backward, _shapes


def networks(dtype):
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.3, (2, *shape)).astype(dtype) for shape in _shapes(5, 32, 3)]
    return layers, rng.normal(size=(21, 5)).astype(np.float32)


def by_numpy(layers, x):
    for at in (0, 2):
        x = np.maximum(x @ layers[at] + layers[at + 1], 0)
    return x @ layers[4] + layers[5]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_the_mean_equals_numpys_whatever_a_rows_company(dtype, tolerance):
    layers, x = networks(dtype)
    found = Perceptrons(layers)(x)
    np.testing.assert_allclose(found, by_numpy(layers, x).mean(axis=0), atol=tolerance)
    np.testing.assert_array_equal(Perceptrons(layers)(x[3:4]), found[3:4])


def test_the_gradient_equals_finite_differences():
    (layers, x), rng = networks(float), np.random.default_rng(1)
    x, y, weight = x.astype(float), rng.normal(0, 0.1, (21, 3)), rng.random(21)
    rows, slopes = rng.integers(21, size=(2, 9)), tuple(map(np.empty_like, layers))
    _backward(tuple(layers), x, y, weight, rows, slopes)
    steps = [1e-7 * rng.normal(size=each.shape) for each in layers]

    def loss(sign):
        moved = [layer + sign * step for layer, step in zip(layers, steps, strict=True)]
        return np.sum(weight[rows, None] * (by_numpy(moved, x[rows]) - y[rows]) ** 2) / 2

    expected = sum(np.sum(slope * step) for slope, step in zip(slopes, steps, strict=True))
    assert (loss(1) - loss(-1)) / 2 == pytest.approx(expected, rel=1e-5)


def test_layers_that_do_not_fit_are_refused():
    layers, x = networks(np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        Perceptrons(layers)(x[:, :4])
