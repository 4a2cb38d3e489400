import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from geoml_accessor.frame.sites import Sites
from geoml_accessor.models.local.anchors import Cover


@pytest.fixture
def halves(field):
    """In the west the target follows a, and in the east b."""

    def make(n, seed=0):
        frame = field(n, seed)
        noise = np.random.default_rng(seed + 9).normal(0, 0.1, n)
        return frame.assign(y=np.where(frame.geometry.x < 505_000, frame["a"], frame["b"]) + noise)

    return make


def test_local_importance_and_accuracy(halves):
    fitted, new = halves(400).sml.fit("geo_forest", "y", cv=None), halves(300, 1)
    assert fitted["sml_imp_a"][fitted.geometry.x < 502_000].mean() > 0.85
    assert fitted["sml_imp_b"][fitted.geometry.x > 508_000].mean() > 0.85
    np.testing.assert_allclose(fitted["sml_imp_a"] + fitted["sml_imp_b"], 1)
    outputs = fitted.sml.model.outputs(new)
    assert (outputs["value"] - new["y"]).std() < (outputs["part:global"] - new["y"]).std()


def test_any_estimator_with_weights(halves):
    options = {"estimator": Ridge(), "bandwidth": 3000, "fixed": True}
    model, new = halves(200).sml.fit("geo_forest", "y", cv=None, **options).sml.model, halves(99, 1)
    assert model.local_weight_ > 0.8
    assert model.score(new, new["y"]) > 0.7
    far = model.outputs(new.set_geometry(new.translate(50_000)))
    assert (far["value"] == far["part:global"]).all()
    with pytest.raises(ValueError, match="weights"):
        halves(99).sml.fit("geo_forest", "y", cv=None, estimator=KNeighborsRegressor())


def test_classes_that_some_windows_lack(halves):
    def labelled(frame):
        kind = np.where(
            frame.geometry.y > 5_006_000, "north", np.where(frame["y"] > 0, "up", "down")
        )
        return frame.assign(y=kind)

    fitted = labelled(halves(300)).sml.fit("geo_forest", "y", cv=None, bandwidth=40)
    new = labelled(halves(200, 1))
    np.testing.assert_allclose(fitted.sml.model.predict_proba(new).sum(axis=1), 1)
    assert (fitted.sml.predict(new)["sml_pred"] == new["y"]).mean() > 0.8


def test_every_row_is_near_the_middle_of_one_of_few_windows(houses):
    sites = Sites.read(houses)
    windows, best = Cover(sites, False).anchors(50, 0).windows(sites), np.zeros(len(sites))
    for rows, weight in windows:
        best[rows] = np.maximum(best[rows], weight)
    assert best.min() > 0.4
    assert len(windows) < len(sites) / 5
