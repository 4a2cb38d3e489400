import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

from geoml_accessor.clustering.rows import read_table
from geoml_accessor.clustering.space import METRICS, ClusterSpace


def expected_distances(frame, metric):
    """Return columns that suit the metric, and their distances by SciPy or by the definition."""
    if metric == "hamming":
        codes = np.column_stack([frame[name].factorize()[0] for name in ("age", "rank")])
        return ["age", "rank"], cdist(codes, codes, "hamming")
    if metric == "gower":
        income, age = frame["median_income"].to_numpy(), frame["age"].factorize()[0]
        parts = np.abs(income - income[:, None]) / np.ptp(income) + (age != age[:, None])
        return ["median_income", "age"], parts / 2
    values = frame[["median_income", "population", "households"]]
    z = ((values - values.mean()) / values.std()).to_numpy()
    options = {"minkowski": {"p": 3}, "mahalanobis": {"VI": np.linalg.inv(np.cov(z.T))}}
    name = metric.replace("manhattan", "cityblock")
    return list(values), cdist(z, z, name, **options.get(metric, {}))


@pytest.fixture
def frame(houses):
    age = np.array(["new", "used", "old"])[houses["housing_median_age"][:80].astype(int) // 20]
    return houses[:80].assign(rank=np.arange(80) % 4 / 2, age=age)


@pytest.mark.parametrize("metric", METRICS)
def test_distances_follow_their_definitions(frame, metric):
    columns, expected = expected_distances(frame, metric)
    table = read_table(frame, columns, as_labels=metric == "hamming")
    space = ClusterSpace.learn(table, metric, 3 if metric == "minkowski" else 2)
    points = space.place(table)
    np.testing.assert_allclose(space.to_distance(space.norms(points, points)), expected, atol=1e-9)


@pytest.mark.parametrize("metric", METRICS)
def test_silhouette_and_dunn_are_in_the_metric(frame, metric):
    columns, distances = expected_distances(frame, metric)
    np.fill_diagonal(distances, 0)
    found = frame.sml.cluster("pam", columns, 3, metric=metric, p=3 if metric == "minkowski" else 2)
    labels, report = found["sml_clust"].to_numpy(), found.sml.cluster_report()
    widths, same = (
        silhouette_samples(distances, labels, metric="precomputed"),
        labels == labels[:, None],
    )
    assert report.silhouette == pytest.approx(widths.mean())
    assert report.profile["silhouette"][1] == pytest.approx(widths[labels == 1].mean())
    assert report.dunn == pytest.approx(distances[~same].min() / distances[same].max())


def test_mahalanobis_takes_a_repeated_column(towns):
    found = towns.assign(again=towns["a"]).sml.cluster(
        "kmeans", ["a", "b", "again"], 3, metric="mahalanobis"
    )
    assert found["sml_clust"].tolist() == towns["town"].tolist()


def test_an_unseen_label_is_assigned_by_the_other_columns(towns):
    found = towns.sml.cluster("pam", ["a", "b", "kind"], 3, metric="gower")
    assert found.sml.predict(towns.assign(kind="spa"))["sml_clust"].equals(found["sml_clust"])
