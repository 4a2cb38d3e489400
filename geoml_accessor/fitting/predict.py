"""A model's outputs as a frame's columns."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
from sklearn.utils.validation import check_is_fitted

from geoml_accessor.fitting.evaluation import no_target, prediction_record, read_target
from geoml_accessor.frame.columns import LISA_COLUMNS, PREDICTION_COLUMNS, attach, labels
from geoml_accessor.frame.names import UnknownColumnError, check_option
from geoml_accessor.frame.sites import EARTH_RADIUS, active_geometry
from geoml_accessor.frame.state import State
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target, positive_class
from geoml_accessor.models.base import CHUNK_ROWS, Model
from geoml_accessor.models.inputs import read_new
from geoml_accessor.models.patches import in_patches
from geoml_accessor.runtime.progress import progress
from geoml_accessor.runtime.threads import chunks
from geoml_accessor.uncertainty.distribution import Asked, ErrorModel
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.validation.scores import known_residuals, predicted_codes


def predict_chain(
    frame: gpd.GeoDataFrame,
    models: Sequence[Model],
    asked: Asked | None = None,
    support: str = "point",
) -> gpd.GeoDataFrame:
    """Apply a chain's fit and clustering in their order, so the second can use the first's columns.

    Where there are both, one whose columns the frame lacks is left out with a warning, unless it
    is the fit and came last.
    """
    if len(models) == 1:
        return predict_frame(frame, models[0], asked, support=support)
    first, last = models
    needed = [feature.name for feature in last.layout_.features]
    if first.task == "clustering" and "sml_clust" in needed and "sml_clust" in frame.columns:
        return predict_frame(
            frame, last, asked, support=support
        )  # The rows bring their own clusters as a feature.
    skipped: list[str] = []
    for model in models:
        try:
            frame = predict_frame(frame, model, asked, needed, support)
        except UnknownColumnError as error:
            if model is last and (skipped or model.task != "clustering"):
                raise
            skipped.append(f"The columns of {model.label} are left out. {error.args[0]}")
    for message in skipped:
        warnings.warn(message, stacklevel=3)
    return frame


def predict_frame(
    frame: gpd.GeoDataFrame,
    model: Model,
    asked: Asked | None = None,
    keep: Sequence[str] = (),
    support: str = "point",
) -> gpd.GeoDataFrame:
    """Return the frame with the model's predictions in place of any earlier fit's columns."""
    active_geometry(frame)
    check_option("support", support, ("point", "area"))
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected fitted.sml.model or geoml_accessor.load_model(path), not {model!r}. Fit a "
            "scikit-learn estimator through gdf.sml.fit(estimator, target=...)."
        )
    if model.task == "clustering":
        return model.assign(frame)  # type: ignore[attr-defined]
    check_is_fitted(model)
    if support == "point":
        check_asked(model, asked)
    try:
        target = read_target(frame, model)
    except ValueError:  # A placeholder such as "to be valued" must not stop the prediction.
        target = no_target(frame, model)
    if support == "area":
        from geoml_accessor.fitting.area_means import area_outputs

        outputs = area_outputs(frame, model, asked)
    elif model.row_by_row:
        outputs = _in_chunks(frame, model, target, asked)
    else:
        outputs = model.outputs(frame)
    columns = prediction_columns(model, outputs)
    if target is not None:
        columns["sml_resid"] = known_residuals(target, outputs["value"])
    return attach(
        frame,
        columns,
        outdated=f"{PREDICTION_COLUMNS}|{LISA_COLUMNS}|sml_fold",
        keep=[*keep, *(feature.name for feature in model.layout_.features)],
        state=State().record("fit", prediction_record(model, target, outputs | columns)),
    )


def check_asked(model: Model, asked: Asked | None) -> None:
    """Raise if quantiles or an exceedance are asked of a model with no predictive distribution."""
    if asked in (None, Asked()) or isinstance(
        getattr(model.uncertainty_, "errors", None), ErrorModel
    ):
        return
    raise ValueError(
        "quantiles= and exceed= need a predictive distribution, and this model has none. Fit a "
        "regression with gdf.sml.fit or fit_hybrid, on enough rows for its intervals. A model from "
        "release 0.1 must be fitted again."
    )


def _in_chunks(
    frame: gpd.GeoDataFrame, model: Model, target: Target | None, asked: Asked | None
) -> Outputs:
    """Read and predict a chunk at a time, so that only the result grows with the frame."""
    outputs: Outputs = {}
    parts = chunks(len(frame), CHUNK_ROWS) or [slice(0)]
    for part in progress(parts, "Predicting", len(parts)):
        found = final_outputs(model, table := read_new(model, frame.iloc[part]), asked)
        if target is not None:
            found["trained"] = model.was_trained_on(table, target[part])
        for key, values in found.items():
            if key not in outputs:
                outputs[key] = np.full((len(frame), *values.shape[1:]), np.nan)
            outputs[key][part] = values
    return outputs


def final_outputs(
    model: Model, table: Table, asked: Asked | None = None, assessed: bool = True
) -> Outputs:
    """Return the outputs that become columns: the same ones, even if no row has a location.

    Unless ``assessed``, the intervals and the dissimilarity index are not worked out.
    """
    if not table.located.any():
        sample = final_outputs(model, _made_up_row(table), asked, assessed)
        return {key: np.full((len(table), *each.shape[1:]), np.nan) for key, each in sample.items()}

    def of(rows: Table) -> Outputs:
        outputs = model.infer(rows)
        if assessed and model.uncertainty_ is not None:
            outputs = outputs | model.uncertainty_(rows, outputs, asked)
        return {k: v for k, v in outputs.items() if k in ("value", "label") or k.startswith("sml_")}

    return in_patches(of, table) if model.by_patches else of(table)


def prediction_columns(model: Model, outputs: Outputs, mark: str = "") -> dict[str, Any]:
    """Return the columns for some outputs. A ``mark`` names a second scheme's, which are fewer."""
    value = outputs["value"]
    if model.task == "regression":
        columns = {f"sml_{mark}pred": value}
    else:
        columns = {
            f"sml_{mark}pred": labels(model.classes_, predicted_codes(outputs)),
            f"sml_{mark}prob": value[:, positive_class(model.classes_)]
            if value.shape[1] == 2
            else value.max(axis=1),
        }
        if value.shape[1] > 2 and not mark:
            columns |= {f"sml_p_{name}": p for name, p in zip(model.classes_, value.T, strict=True)}
    if not mark:
        columns |= {key: values for key, values in outputs.items() if key.startswith("sml_")}
        if "sml_di" in outputs:
            columns |= model.uncertainty_.area.columns(outputs["sml_di"])
    return columns


def _made_up_row(table: Table) -> Table:
    sites = table.sites
    if sites is not None:
        sites = replace(sites, coords=np.eye(1, sites.coords.shape[1]) * EARTH_RADIUS)
    return replace(
        table, values=np.zeros((1, len(table.features))), sites=sites, exposure=np.ones(1)
    )
