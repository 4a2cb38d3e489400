"""The report on a chain's steps."""

import geopandas as gpd
import pandas as pd

from geoml_accessor.autocorrelation.record import stored_moran
from geoml_accessor.frame.state import State


class Report:
    """Scores and Moran's I."""

    def __init__(self, frame: gpd.GeoDataFrame) -> None:
        schemes = State.of(frame).summary.get("fit", {}).get("schemes", {})
        self.scores = pd.DataFrame({k: v["scores"] for k, v in schemes.items()}, dtype=float).T
        self.folds = pd.DataFrame(
            [{"scheme": k, **fold} for k, v in schemes.items() for fold in v["folds"]]
        )
        self.moran = stored_moran(frame)

    def __repr__(self) -> str:
        return f"{self.scores}\n{self.moran or ''}"
