"""A model's outputs as a frame's columns."""

from typing import Any

import geopandas as gpd

from geoml_accessor.frame.columns import LISA_COLUMNS, PREDICTION_COLUMNS, attach, labels
from geoml_accessor.frame.sites import active_geometry
from geoml_accessor.frame.state import State
from geoml_accessor.models.base import Model
from geoml_accessor.validation.crossfit import Outputs
from geoml_accessor.validation.scores import predicted_codes


def predict_frame(frame: gpd.GeoDataFrame, model: Model) -> gpd.GeoDataFrame:
    """Return the frame with the model's predictions in place of any earlier fit's columns."""
    active_geometry(frame)
    if model.task == "clustering":
        return model.assign(frame)  # type: ignore[attr-defined]
    columns = prediction_columns(model, model.outputs(frame))
    return attach(
        frame,
        columns,
        outdated=f"{PREDICTION_COLUMNS}|{LISA_COLUMNS}|sml_fold",
        keep=[feature.name for feature in model.layout_.features],
        state=State(),
    )


def prediction_columns(model: Model, outputs: Outputs, mark: str = "") -> dict[str, Any]:
    """Return the columns for some outputs. A ``mark`` names a second scheme's, which are fewer."""
    value = outputs["value"]
    if model.task == "regression":
        columns = {f"sml_{mark}pred": value}
    else:
        columns = {
            f"sml_{mark}pred": labels(model.classes_, predicted_codes(outputs)),
            f"sml_{mark}prob": value[:, 1] if value.shape[1] == 2 else value.max(axis=1),
        }
        if value.shape[1] > 2 and not mark:
            columns |= {f"sml_p_{name}": p for name, p in zip(model.classes_, value.T, strict=True)}
    if not mark:
        columns |= {key: values for key, values in outputs.items() if key.startswith("sml_")}
    return columns
