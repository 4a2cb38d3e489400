from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor


@pytest.mark.parametrize("max_features", [1, 4])
def test_the_studys_forest_agrees_with_scikit_learn(monkeypatch, max_features):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    from study_forest import grow_forest

    x, new = np.random.default_rng(0).normal(size=(2, 200, 4))
    y = x[:, 0] + x[:, 1] * x[:, 2]
    forest, error = grow_forest(x, y, 400, max_features, 0)
    oracle = RandomForestRegressor(400, max_features=max_features, oob_score=True, random_state=0)
    oracle.fit(x, y)
    assert error == pytest.approx(np.sqrt(np.mean((oracle.oob_prediction_ - y) ** 2)), rel=0.03)
    first, again = oracle.predict(new), oracle.set_params(random_state=1).fit(x, y).predict(new)
    assert np.std(forest(new)[:, 0] - first) < 1.25 * np.std(again - first)
