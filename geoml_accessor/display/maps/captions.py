"""The sentence under a map that says what it shows and on what terms."""

from collections.abc import Hashable

import geopandas as gpd
import numpy as np

from geoml_accessor.autocorrelation.record import stored_moran
from geoml_accessor.display.maps.titles import fold_schemes, short_title
from geoml_accessor.display.statements import (
    finds_pattern,
    local_test_sentence,
    moran_sentence,
    moran_verdict,
    no_clusters_is_good,
)
from geoml_accessor.display.wording import number
from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.state import State

_MEANINGS = {
    "sml_resid": "Observed minus predicted: above zero, the prediction is too low.",
    "sml_sresid": "Observed minus predicted, with the row's region held out.",
    "sml_rr": "The rate inside each cluster over the rate outside it: 2 is twice the risk.",
    "sml_fold": "Each fold is predicted by a model trained without it.",
    "sml_aoa": "Outside it, rows are too unlike the training rows for the scores to hold.",
}
_OF_LISA = ("sml_lisa", "sml_quad", "sml_lisa_i", "sml_lisa_p", "sml_p_adj")

TRAINING = "This period only trained the model, so it has no held-out predictions."


def caption(frame: gpd.GeoDataFrame, column: Hashable) -> str:
    """Return the caption of a column's layer, which may be blank."""
    state = State.of(frame)
    if column in _OF_LISA:
        moran = stored_moran(frame)
        verdict = moran_verdict(moran) if moran and moran.column == "sml_resid" else ""
        return " ".join(filter(None, [verdict, moran_sentence(frame), local_test_sentence(frame)]))
    meaning = _MEANINGS.get(str(column), "")
    fit, panel = state.fit, state.panel
    if fit and column in ("sml_pred", "sml_spred", "sml_prob"):
        meaning = f"{fit.target}, predicted by {fit.model}."
    if fit and column == "sml_resid" and len(fit.classes or ()) > 2:
        meaning = "The probability given to classes other than the true one."
    if fit and column == "sml_resid" and fit.in_sample:
        meaning = "Observed minus fitted, in sample: the model has seen these rows."
    if column == "sml_resid" and len(schemes := fold_schemes(frame)) > 1:
        meaning += f" From {schemes[0]} folds: the errors to expect near known rows."
    if column == "sml_fold" and "sml_sresid" in frame.columns:
        meaning += f' Their errors are in "{short_title(frame, "sml_sresid")}".'
    if column == "sml_clust" and state.cluster and state.cluster.method == "scan":
        meaning = "Relative risk (RR) is the rate inside a cluster over the rate outside it."
    if column in ("sml_pred", "sml_prob") and panel and (made := panel.forecast):
        meaning = f"{made.target} in {made.period}, forecast by {made.model}."
    if column == "sml_emerge" and panel and (test := panel.emerging):
        meaning = f"Gi* of {test.column} {test.span}. Weights: {test.weights}."
    tested = state.moran.column if state.moran else None
    return f"{meaning} {moran_sentence(frame)}".strip() if tested == str(column) else meaning


def period_captions(
    frame: gpd.GeoDataFrame, column: Hashable, rows: np.ndarray, period: np.ndarray, n: int
) -> list[str]:
    """Return a layer's caption for each of ``n`` periods. ``period`` gives those of ``rows``."""
    whole, state = caption(frame, column), State.of(frame)
    if n == 1:
        return [whole]

    def means(values: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values := values[rows])
        sizes = np.bincount(period[known], minlength=n)
        return np.bincount(period[known], values[known], n) / np.where(sizes, sizes, np.nan)

    inputs = state.moran.inputs if state.moran else None
    by_period = bool(inputs and inputs.panel) and "sml_lisa_i" in frame.columns
    lines = [""] * n
    if column in ("sml_resid", "sml_sresid") and not (state.fit and state.fit.classes):
        errors = np.sqrt(means(as_numbers(frame[column]) ** 2))
        lines = [
            "" if np.isnan(each) else f"RMSE in this period: {number(each)}." for each in errors
        ]
    elif by_period and state.moran and (column in _OF_LISA or str(column) == state.moran.column):
        local = means(as_numbers(frame["sml_lisa_i"]))
        lines = [
            "" if np.isnan(each) else f"Moran's I in this period: {each:.3f}." for each in local
        ]
    if column in _OF_LISA:
        whole = whole.replace("Significant rows:", "Significant rows in all periods:")
    return [f"{line} {whole}".strip() for line in lines]


def no_clusters(frame: gpd.GeoDataFrame) -> str:
    """Say what it means that a LISA has found nothing."""
    record, moran = State.of(frame).moran, stored_moran(frame)
    of_errors = record is not None and record.column in ("sml_resid", "sml_sresid")
    none = f"The LISA found no {'clusters of errors' if of_errors else 'significant clusters'}"
    if no_clusters_is_good(frame):
        return f"{none}. That is good news: no area stands out as wrong."
    if moran and finds_pattern(moran):
        return f"{none}, but the global test finds some pattern{' left' * of_errors}."
    return f"{none}."
