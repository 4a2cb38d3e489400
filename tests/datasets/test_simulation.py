import numpy as np
import pytest
from scipy.spatial import cKDTree

from geoml_accessor.datasets import gaussian_field, sample_landscape, simulate_landscape


def test_fields_have_the_spherical_covariance_and_do_not_wrap():
    fields = np.array([gaussian_field(30, 8, random_state=seed) for seed in range(300)])
    found = [(fields[:, :, lag:] * fields[:, :, : 30 - lag]).mean() for lag in (0, 2, 4, 8, 29)]
    np.testing.assert_allclose(found, [1, 0.6328, 0.3125, 0, 0], atol=0.04)


def test_the_outcome_follows_the_formula():
    land = simulate_landscape(15, 5, noise=0)
    np.testing.assert_allclose(land["y"], land.eval("x1 + x2 * x3 + x4 + x5 * x6"))
    assert land.equals(simulate_landscape(15, 5, noise=0))
    assert not land.equals(simulate_landscape(15, 5, noise=0, random_state=1))


def test_clustered_samples_leave_most_of_the_area_far_away():
    land = simulate_landscape(80, 5)
    far = []
    for n_clusters in (None, 3):
        sample = sample_landscape(land, 60, n_clusters=n_clusters, radius=5)
        assert sample.index.is_unique
        far.append(np.median(cKDTree(sample.get_coordinates()).query(land.get_coordinates())[0]))
    assert far[1] > 3 * far[0]


def test_impossible_requests():
    with pytest.raises(ValueError, match="within reach"):
        sample_landscape(simulate_landscape(20, 5), 100, n_clusters=1, radius=2)
    with pytest.raises(ValueError, match="range"):
        gaussian_field(20, 0)
