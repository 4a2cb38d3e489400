"""The sentence under a map that says what it shows and on what terms."""

from collections.abc import Hashable

import geopandas as gpd
import numpy as np

from geoml_accessor.autocorrelation.record import stored_moran
from geoml_accessor.display.wording import number
from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.state import State

_CORRECTIONS = {"fdr": "after FDR correction", "bonferroni": "after Bonferroni correction"}
_MEANINGS = {
    "sml_resid": "Observed minus predicted: above zero, the prediction is too low.",
    "sml_sresid": "Observed minus predicted, with the row's region held out.",
    "sml_fold": "Each fold is predicted by a model trained without it.",
    "sml_aoa": "Outside it, rows are too unlike the training rows for the scores to hold.",
}


def caption(frame: gpd.GeoDataFrame, column: Hashable) -> str:
    """Return the caption of a column's layer, which may be blank."""
    summary = State.of(frame).summary
    if column in ("sml_lisa", "sml_quad", "sml_lisa_i", "sml_lisa_p", "sml_p_adj"):
        return f"{moran_sentence(frame)} {local_test_sentence(frame)}".strip()
    meaning = _MEANINGS.get(str(column), "")
    fit = summary.get("fit")
    if fit and column in ("sml_pred", "sml_spred", "sml_prob"):
        meaning = f"{fit['target']}, predicted by {fit['model']}."
    if fit and column == "sml_resid" and len(fit.get("classes") or ()) > 2:
        meaning = "The probability given to classes other than the true one."
    tested = summary.get("moran", {}).get("result", {}).get("column")
    return f"{meaning} {moran_sentence(frame)}".strip() if tested == str(column) else meaning


def moran_sentence(frame: gpd.GeoDataFrame) -> str:
    """State the global test. If it no longer belongs to the rows, say what the columns tell."""
    if moran := stored_moran(frame):
        subject = "the residuals" if moran.column == "sml_resid" else moran.column
        p = "p < 0.001" if moran.p_value < 0.001 else f"p = {moran.p_value:.3f}"
        distance, unit = moran.median_distance, moran.unit
        if unit == "m" and distance >= 1000:
            distance, unit = distance / 1000, "km"
        return (
            f"Moran's I of {subject} = {moran.I:.3f} ({p}, n = {moran.n:,}). "
            f"Weights: {moran.weights}, a median {number(distance)} {unit} apart."
        )
    local = as_numbers(frame["sml_lisa_i"]) if "sml_lisa_i" in frame.columns else np.empty(0)
    if np.isnan(local).all():
        return ""
    return (
        f"Local Moran's I averages {np.nanmean(local):.3f} over these rows. "
        "No global test is stored for them."
    )


def local_test_sentence(frame: gpd.GeoDataFrame) -> str:
    """State the level at which rows count as clusters, if the frame remembers it."""
    test = State.of(frame).summary.get("moran", {}).get("local")
    if not test:
        return ""
    correction = _CORRECTIONS.get(test["correction"], "without correction")
    return f"Clusters: two-sided p \N{LESS-THAN OR EQUAL TO} {test['alpha']:g} {correction}."
