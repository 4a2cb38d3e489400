import numba
import numpy as np
import pytest

from geoml_accessor.runtime.lanes import LANES, decay, load, store, zero


@numba.njit(fastmath=True)
def every_operation(x, out):
    a, b, total = load(x, 0, 0), load(x, 0, 1), zero(x)
    total += a * b - 2 / b
    results = total, min(a, b), max(1, a), np.sqrt(b), (a > b) + 2 * (a >= a), decay(a)
    for j, result in enumerate(results):
        store(out, 0, j, result)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vectors_compute_as_numpy_does(dtype):
    x = np.random.default_rng(0).uniform(0.1, 3, (1, 2, LANES)).astype(dtype)
    every_operation(x, out := np.empty((1, 6, LANES), dtype))
    a, b = x[0].astype(float)
    expected = a * b - 2 / b, np.fmin(a, b), np.fmax(1, a), b**0.5, (a > b) + 2, np.exp(-a)
    np.testing.assert_allclose(out[0], expected, rtol=100 * np.finfo(dtype).eps)


def test_decay_of_a_number_is_exact_and_levels_off_unseen():
    h = np.r_[np.linspace(0, 40, 1_001), 1e300, np.inf]
    found = numba.njit(lambda h: [decay(each) for each in h], fastmath=True)(h)
    np.testing.assert_allclose(found, np.exp(-h), rtol=1e-13, atol=1e-17)
    assert found[0] == 1
