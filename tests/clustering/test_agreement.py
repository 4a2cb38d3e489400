import pytest


def test_indices_worked_by_hand(points):
    """Of 6 pairs, 1 is together in both, 3 in only one, and 2 apart in both."""
    xy = [[0, 0], [0, 0], [1, 0], [2, 0], [3, 0]]
    found = points(xy, sml_clust=[0, 0, 1, 1, -1]).sml.cluster_agreement(
        points(xy, sml_clust=[5, 5, 5, 2, 2])
    )
    assert found.to_dict() == pytest.approx({"rand": 0.5, "adjusted_rand": 0, "jaccard": 0.25})


def test_other_places_are_paired_by_nearness(towns):
    early, late = (towns[i::2].sml.cluster("kmeans", n_clusters=3) for i in (0, 1))
    assert early.sml.cluster_agreement(late[::-1].to_crs(4326)).tolist() == [1, 1, 1]
