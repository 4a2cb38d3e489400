import pytest
from sklearn.utils.estimator_checks import check_estimator

from geoml_accessor import models

# scikit-learn excuses its own forests and boosters from this check too.
EXCUSED = {
    "check_sample_weight_equivalence_on_dense_data": "random draws depend on the number of rows"
}
QUICK_CNN = {"epochs": 3, "batch_size": 8, "learning_rate": 0.005}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        models.ForestRegressor(10),
        models.ForestClassifier(10),
        models.RBFRegressor(),
        models.RBFClassifier(),
        models.BoostRegressor(40, 0.2),
        models.BoostClassifier(40, 0.2),
        models.CNNRegressor(**QUICK_CNN),
        models.CNNClassifier(**QUICK_CNN),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_checks_pass(model):
    results = check_estimator(model, expected_failed_checks=EXCUSED)
    assert sum(result["status"] == "passed" for result in results) > 50
