"""What each topic of the accessor builds on."""

from typing import Any

import geopandas as gpd

from geoml_accessor.frame.state import State


class Topic:
    """A group of accessor methods. Each imports what it needs when it is called."""

    _frame: gpd.GeoDataFrame

    def _fitted_model(self) -> Any:
        model = State.of(self._frame).objects.get("model")
        if model is None:
            raise NotFittedError(
                "This frame carries no model. A fit returns a new frame, so assign it: "
                "fitted = gdf.sml.fit_hybrid(target=...). Joins and files do not keep the model: "
                "hold on to fitted.sml.model, and use new.sml.predict_with(model)."
            )
        return model

    def _predictive_model(self) -> Any:
        if (model := self._fitted_model()).task == "clustering":
            raise NotFittedError("The last step was a clustering. Call this on the fitted frame.")
        return model


class NotFittedError(ValueError, AttributeError):
    """A step needs an earlier fit. Being an AttributeError lets editors inspect ``.model``."""
