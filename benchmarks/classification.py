"""Classifiers beside scikit-learn's forest with coordinates, on the same folds.

python benchmarks/classification.py lsl|maipo [model ...]
"""

import sys
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from timing import dataset, timed

from geoml_accessor.validation import RandomFolds, SpatialKMeans

FOREST = RandomForestClassifier(500, random_state=0, n_jobs=-1)


def lsl(models: list[str]) -> None:
    """Landslides: AUC and Brier score under random and spatial folds, mean of three seeds."""
    frame = dataset("lsl")
    y, X = frame["lslpts"], frame.drop(columns=["lslpts", "geometry"]).join(frame.get_coordinates())
    for model in models:
        scores = []
        for seed in range(3):
            if model == "peer":
                splitters = RandomFolds(random_state=seed), SpatialKMeans(random_state=seed)
                folds = [list(each.split(frame.drop(columns="lslpts"), y)) for each in splitters]
                predict = partial(cross_val_predict, FOREST, X, y, method="predict_proba")
                said = [predict(cv=splits)[:, 1] for splits in folds]
            else:
                fitted = frame.sml.fit(model, "lslpts", random_state=seed)
                said = [fitted["sml_prob"], fitted["sml_sprob"]]
            scores.append([f(y, p) for f in (roc_auc_score, brier_score_loss) for p in said])
        print(f"{model:14} AUC random, spatial; Brier:", np.mean(scores, 0).round(3), flush=True)


def maipo(models: list[str]) -> None:
    """Crop types: accuracy under five folds of whole fields."""
    frame = dataset("maipo")
    y = frame["croptype"]
    folds = list(GroupKFold(5, shuffle=True, random_state=0).split(frame, groups=frame["field"]))
    X = frame.drop(columns=["croptype", "field", "geometry"]).join(frame.get_coordinates())
    for model in models:
        if model == "peer":
            seconds, said = timed(partial(cross_val_predict, FOREST, X, y, cv=folds))
        else:
            seconds, fitted = timed(
                partial(frame.sml.fit, model, "croptype", cv=folds, groups="field")
            )
            said = fitted["sml_pred"]
        print(f"{model:14} accuracy {np.mean(said == y.astype(str)):.3f}, {seconds:.0f} s")
        if model == "kriging_boost":
            said = frame.drop(columns="field").sml.fit(model, "croptype", cv=folds)["sml_pred"]
            print(f"not told of the fields: {np.mean(said == y.astype(str)):.3f}", flush=True)


if __name__ == "__main__":
    defaults = ["peer", "kriging_boost", "forest"]
    {"lsl": lsl, "maipo": maipo}[sys.argv[1]](sys.argv[2:] or defaults)
