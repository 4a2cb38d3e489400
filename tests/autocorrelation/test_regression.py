import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from geoml_accessor.autocorrelation import regression


def test_equals_spdep(dataset, shared):
    expected = json.loads((shared / "reference" / "columbus_queen_global.json").read_text())
    *moments, coefficients = expected["lm_morantest"].values()
    found = dataset("columbus").sml.ols_moran("CRIME", ["INC", "HOVAL"], weights="queen")
    assert [found.I, found.expected, found.variance, found.z, found.p_value] == pytest.approx(
        moments
    )
    assert list(found.coefficients.values()) == pytest.approx(list(coefficients.values()))


@given(st.integers(1, 300), st.integers(2, 300), st.floats(0.2, 30))
def test_tail_equals_the_f_distribution_however_small(a, b, ratio):
    found = regression.chance_positive(np.r_[np.full(a, 1 / a), np.full(b, -ratio / b)])
    assert found == pytest.approx(stats.f.sf(ratio, a, b), rel=1e-4, abs=0)


def test_exact_p_equals_simulation(field):
    frame = field(16, seed=4)
    found = frame.sml.ols_moran("y", k=3)
    design = np.c_[np.ones(16), frame["a"], frame["b"]]
    errors = np.random.default_rng(0).normal(size=(16, 100_000))
    errors -= design @ np.linalg.lstsq(design, errors)[0]
    null = (errors * (frame.sml.weights(k=3).sparse @ errors)).sum(0) / (errors**2).sum(0)
    above = (null >= found.I).mean()
    assert found.p_exact == pytest.approx(2 * min(above, 1 - above), abs=0.008)
    assert [found.expected, found.variance] == pytest.approx([null.mean(), null.var()], rel=0.03)


def test_gaps_and_redundant_features_change_nothing(field):
    frame = field(60)
    messy = frame.assign(c=frame["a"] - frame["b"], b=frame["b"].mask(frame.index == 0))
    found, expected = messy.sml.ols_moran("y"), frame[1:].sml.ols_moran("y")
    assert [found.z, found.p_exact] == pytest.approx([expected.z, expected.p_exact])
    assert found.n_missing == 1


def test_large_frames_get_only_the_moments(field):
    found = field(3001).sml.ols_moran("y")
    assert np.isnan(found.p_exact)
    assert found.z > 20


def test_a_perfect_fit_is_refused(field):
    with pytest.raises(ValueError, match="no residuals"):
        field(30).eval("y = a + b").sml.ols_moran("y")
