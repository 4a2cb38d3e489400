import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score


@pytest.mark.parametrize("alpha", [0, 0.2, 0.5, 1])
def test_guerry_matches_r(guerry, shared, alpha):
    frame, columns = guerry
    expected = pd.read_csv(shared / "reference/guerry_clusters_k5.csv")[f"hclustgeo_alpha_{alpha}"]
    figures = json.loads((shared / "reference/guerry_clusters_k5.json").read_text())
    figures = figures["hclustgeo"][f"alpha_{alpha}"]
    found = frame.sml.cluster("clustgeo", columns, 5, alpha=alpha)
    assert adjusted_rand_score(expected, found["sml_clust"]) == 1
    report = found.sml.cluster_report()
    assert report.inertia == pytest.approx(figures["within_ss"])
    heights = np.array(report.summary["tree"]["merges"])[-10:, 2]
    np.testing.assert_allclose(heights**2 / (2 * len(frame)), figures["last_10_heights"])


def test_alpha_is_chosen_where_the_curves_meet(guerry):
    frame, columns = guerry
    found = frame.sml.cluster("clustgeo", columns, 5)
    report = found.sml.cluster_report()
    alpha = report.details["alpha"]
    assert report.curves["values"][0.2] == pytest.approx((504 - 276.198953) / (504 - 261.049984))
    assert 0 < alpha < 1
    assert alpha == report.curves.min(axis=1).idxmax()
    given = frame.sml.cluster("clustgeo", columns, 5, alpha=alpha)
    assert given["sml_clust"].equals(found["sml_clust"])


def test_the_bootstrap_is_sure_of_real_clusters_only(towns, field):
    found = towns.sml.cluster("clustgeo", ["a", "b"], 3, alpha=0.3, bootstrap=True)
    assert found["sml_clust"].tolist() == towns["town"].tolist()
    assert (found["sml_stable"] == 1).all()
    noise = field(150).sml.cluster("clustgeo", ["a", "b"], 4, alpha=0.3, bootstrap=20)
    assert noise["sml_clust"].nunique() == 4
    assert 0.3 < noise["sml_stable"].mean() < 0.9
