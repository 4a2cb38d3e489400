import json

import numpy as np
import pytest


@pytest.mark.parametrize("method", ["pam", "clara"])
def test_baltimore_is_no_worse_than_r(dataset, shared, method):
    reference = json.loads((shared / "reference/baltimore_pam_k5.json").read_text())
    found = dataset("baltimore").sml.cluster(method, n_clusters=5)
    medoids = found[found["sml_medoid"]].set_index("sml_clust").geometry
    mean = found.distance(medoids[found["sml_clust"]], align=False).mean()
    assert mean <= reference["mean_distance_swap"] + 1e-9
    assert found.sml.cluster_report().details["mean_distance"] == pytest.approx(mean)


def test_clara_comes_close_to_pam_from_samples(field):
    frame = field(1_200)
    pam = frame.sml.cluster("pam", n_clusters=4).sml.cluster_report()
    clara = frame.sml.cluster("clara", n_clusters=4, sample_size=200).sml.cluster_report()
    assert 1 <= clara.details["mean_distance"] / pam.details["mean_distance"] < 1.02


def test_clara_finds_rows_too_rare_for_a_sample(points):
    frame = points([[0, 0]] * 3_000 + [[1, 0], [2, 0]])
    assert frame.sml.cluster("clara", n_clusters=3, sample_size=50)["sml_clust"].nunique() == 3


def test_distances_run_along_the_ground(points):
    found = points([[0, 0], [60, 0], [120, 0]], 4326).sml.cluster("pam", n_clusters=1)
    assert found["sml_medoid"].tolist() == [False, True, False]
    mean = found.sml.cluster_report().details["mean_distance"]
    assert mean == pytest.approx(2 / 3 * 6_371_008.8 * np.pi / 3)
