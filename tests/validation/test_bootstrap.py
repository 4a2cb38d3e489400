import numpy as np
import pytest
import shapely

from geoml_accessor.datasets import gaussian_field
from geoml_accessor.frame.sites import Sites
from geoml_accessor.validation import block_bootstrap


def test_intervals_cover_where_resampling_rows_would_not():
    sites, covered = Sites(np.indices((40, 40)).reshape(2, -1).T * 1.0), []
    for seed in range(60):
        v = gaussian_field(40, 4, random_state=seed).ravel()
        found = block_bootstrap(sites, lambda rows, v=v: v[rows].mean(), n_resamples=100).iloc[0]
        covered.append([found["low"] < 0 < found["high"], abs(v.mean()) < 1.96 * v.std() / 40])
    blocks, rows = np.mean(covered, axis=0)
    assert blocks >= 0.8
    assert rows < 0.65


def test_independent_rows_get_the_usual_interval(field):
    frame = field(2500)
    a = frame["a"].to_numpy()
    found = block_bootstrap(frame, lambda rows: {"mean": a[rows].mean(), "never": np.nan})
    assert found.loc["mean", "estimate"] == pytest.approx(a.mean())
    assert found.loc["mean", "high"] - found.loc["mean", "low"] == pytest.approx(
        2 * 1.96 / 50, rel=0.3
    )
    assert found.loc["never"].isna().all()


def test_row_order_does_not_matter(houses):
    found = [
        block_bootstrap(each, lambda rows, each=each: each["population"].to_numpy()[rows].mean())
        for each in (houses, houses[::-1])
    ]
    np.testing.assert_allclose(*found)


def test_one_place_has_no_interval(g5):
    found = block_bootstrap(g5.set_geometry([shapely.Point(0, 0)] * 24 + [None]), len)
    np.testing.assert_equal(found.to_numpy(), [[24, np.nan, np.nan]])
