import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics

from geoml_accessor.frame.target import Target
from geoml_accessor.validation.scores import residuals, score


def two(outcome, probability):
    p = np.asarray(probability, dtype=float)
    target = Target(np.asarray(outcome, dtype=float), np.array([False, True]))
    return score(target, {"value": np.c_[1 - p, p]})


def test_regression_scores_by_hand_skip_untested_rows():
    scores, notes = score(Target(np.array([1.0, 2, 3, 9])), {"value": np.array([1, 2, 5, np.nan])})
    assert scores == pytest.approx({"r2": -1, "rmse": (4 / 3) ** 0.5, "mae": 2 / 3})
    assert notes == []


@given(st.integers(0, 1000))
def test_two_classes_match_scikit_learn_and_scipy_with_ties(seed):
    rng = np.random.default_rng(seed)
    p = np.r_[0.9, 0.1, rng.random(40).round(1)]
    y = np.r_[True, False, rng.random(40) < p[2:]]
    assert two(y, p)[0] == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, p),
            "average_precision": metrics.average_precision_score(y, p),
            "f1": metrics.f1_score(y, 1 - p < p),
            "precision": metrics.precision_score(y, 1 - p < p),
            "recall": metrics.recall_score(y, 1 - p < p),
            "ks": ks_2samp(p[y], p[~y], method="asymp").statistic,
            "accuracy": metrics.accuracy_score(y, 1 - p < p),
        }
    )


def test_more_classes_are_averaged_one_against_the_rest():
    rng = np.random.default_rng(0)
    y, p = rng.integers(3, size=90), rng.dirichlet([1, 1, 1], 90)
    scores, _ = score(Target(y * 1.0, np.array(list("abc"))), {"value": p})
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert scores["f1"] == pytest.approx(metrics.f1_score(y, p.argmax(1), average="macro"))


def test_undefined_scores_are_missing_with_the_reason():
    scores, notes = two([0, 0, 0], [0.1, 0.2, 0.3])
    assert [name for name, value in scores.items() if not np.isnan(value)] == ["accuracy"]
    assert len(notes) == 3
    assert "one class" in notes[0]


def test_an_absent_class_is_named():
    target = Target(np.array([0.0, 2]), np.array(list("abc")))
    scores, notes = score(target, {"value": np.eye(3)[[0, 2]]})
    assert scores["auc"] == 1
    assert "'b'" in notes[0]


def test_residuals_of_classes():
    value = np.array([[0.7, 0.3], [0.2, 0.8]])
    assert residuals(Target(np.array([0.0, 1]), np.arange(2)), value) == pytest.approx([-0.3, 0.2])
    value = np.array([[0.5, 0.3, 0.2]])
    assert residuals(Target(np.array([1.0]), np.arange(3)), value) == pytest.approx([0.7])
