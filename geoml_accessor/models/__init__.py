"""The models, as scikit-learn estimators that take a GeoDataFrame as ``X``."""

from geoml_accessor.runtime.lazy import lazy_names

_MODULES = {
    "AdaBoostClassifier": "adaboost",
    "AdaBoostRegressor": "adaboost",
    "BoostClassifier": "boost",
    "BoostRegressor": "boost",
    "Calibrated": "calibration",
    "CNNClassifier": "networks.cnn",
    "CNNRegressor": "networks.cnn",
    "ForestClassifier": "forest",
    "ForestRegressor": "forest",
    "GeoForestClassifier": "local.geo_forest",
    "GeoForestRegressor": "local.geo_forest",
    "GPBoostClassifier": "gpboost",
    "GPBoostRegressor": "gpboost",
    "GWRRegressor": "local.gwr",
    "HybridClassifier": "hybrid",
    "HybridRegressor": "hybrid",
    "KrigingRegressor": "kriging.estimator",
    "MGWRRegressor": "local.mgwr",
    "RBFClassifier": "rbf",
    "RBFRegressor": "rbf",
    "RfCnnClassifier": "rf_cnn",
    "RfCnnRegressor": "rf_cnn",
    "RfRbfClassifier": "rf_rbf",
    "RfRbfRegressor": "rf_rbf",
    "TabNetClassifier": "networks.tabnet",
    "TabNetRegressor": "networks.tabnet",
    "Tuned": "tuning",
    "VotingClassifier": "voting",
}

__all__ = list(_MODULES)
__getattr__ = lazy_names(__name__, _MODULES)
