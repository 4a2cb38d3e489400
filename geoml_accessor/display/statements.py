"""Moran's I and other results as sentences, for captions and the report."""

import geopandas as gpd
import numpy as np

from geoml_accessor.autocorrelation.moran import Moran
from geoml_accessor.autocorrelation.outdated import is_outdated
from geoml_accessor.autocorrelation.record import stored_moran
from geoml_accessor.display.wording import number
from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.state import State
from geoml_accessor.frame.steps import RemainingPattern

_CORRECTIONS = {"fdr": "after FDR correction", "bonferroni": "after Bonferroni correction"}
_SMALL = -0.2
_SMALL_NEGATIVE = (
    "A small negative I is no fault: it is what the held-out errors of a good model show, since "
    "each row helps to predict its neighbours."
)


def moran_sentence(frame: gpd.GeoDataFrame) -> str:
    """State the global test. If it no longer belongs to the rows, say what the columns tell."""
    if moran := stored_moran(frame):
        subject = "the residuals" if moran.column == "sml_resid" else moran.column
        distance, unit = moran.median_distance, moran.unit
        if unit == "m" and distance >= 1000:
            distance, unit = distance / 1000, "km"
        return (
            f"Moran's I of {subject} = {moran.I:.3f} ({moran.p_text()}, n = {moran.n:,}). "
            f"Weights: {moran.weights}, a median {number(distance)} {unit} apart."
        )
    local = as_numbers(frame["sml_lisa_i"]) if "sml_lisa_i" in frame.columns else np.empty(0)
    if np.isnan(local).all() or is_outdated(frame, "moran"):
        return ""
    if State.of(frame).panel:
        return f"Each period is tested alone. Moran's I averages {np.nanmean(local):.3f} over them."
    return (
        f"Local Moran's I averages {np.nanmean(local):.3f} over these rows. "
        "No global test is stored for them."
    ) + f" {_SMALL_NEGATIVE}" * bool(
        "sml_resid" in frame.columns and _SMALL < np.nanmean(local) < 0
    )


def local_test_sentence(frame: gpd.GeoDataFrame) -> str:
    """State the level at which rows count as clusters, if the frame remembers it."""
    if (record := State.of(frame).moran) is None:
        return ""
    test = record.local
    correction = _CORRECTIONS.get(str(test.correction), "without correction")
    sentence = f"Clusters: two-sided tests at the {test.alpha:g} level, {correction}."
    if test.correction not in _CORRECTIONS or not {"sml_lisa_p", "sml_p_adj"} <= {*frame}:
        return sentence
    before, after = (
        (as_numbers(frame[p]) <= test.alpha).sum() for p in ("sml_lisa_p", "sml_p_adj")
    )
    return f"{sentence} Significant rows: {before:,} before correction, {after:,} after."


def moran_verdict(moran: Moran) -> str:
    """Say what the test means. For a fit's residuals, that follows from the remaining pattern."""
    if (left := moran.remaining) is not None:
        return remaining_verdict(left)
    of_errors = moran.column in ("sml_resid", "sml_sresid")
    subject = "errors" if of_errors else "values"
    if of_errors and _SMALL < moran.I < 0:
        return _SMALL_NEGATIVE
    if not _rejects(moran):
        return f"There is no sign that neighbours have like {subject}."
    strength = "slightly" if abs(moran.I) < 0.1 else "clearly" if abs(moran.I) < 0.4 else "strongly"
    if moran.z < 0:
        return f"Neighbours' {subject} are {strength} less alike than chance would make them."
    missed = ", so the model has left some spatial pattern unexplained" if of_errors else ""
    return f"Neighbours' {subject} are {strength} more alike than chance would make them{missed}."


def finds_pattern(moran: Moran) -> bool:
    """Return whether either global test finds pattern: Moran's, or that of the pattern left."""
    left = moran.remaining
    return bool((moran.z > 0 and _rejects(moran)) or (left and left.p_value <= 0.05))


def no_clusters_is_good(frame: gpd.GeoDataFrame) -> bool:
    """Return whether the LISA is of a model's errors, in which no global test finds pattern."""
    moran = stored_moran(frame)
    return bool(moran and moran.column in ("sml_resid", "sml_sresid") and not finds_pattern(moran))


def _rejects(moran: Moran) -> bool:
    return not (moran.p_sim if moran.permutations else moran.p_value) > 0.05


def remaining_verdict(left: RemainingPattern) -> str:
    """Say whether a fit has left pattern that neighbours could have predicted."""
    p = "p < 0.001" if left.p_value < 0.001 else f"p = {left.p_value:.3f}"
    if left.p_value > 0.05:
        return f"No pattern is left that neighbours could have predicted ({p})."
    gain = "under 1%" if left.gain < 0.01 else f"about {left.gain:.0%}"
    fault = (
        "Some spatial pattern is left"
        if left.t > 0
        else "The model follows its neighbours too closely"
    )
    return f"{fault} ({p}): neighbours could remove {gain} of the squared error."


def silhouette_verdict(silhouette: float) -> str:
    """Put a mean silhouette in words, by the bands of Kaufman and Rousseeuw."""
    if np.isnan(silhouette):
        return ""
    bands = ("overlap heavily", "are weakly separated", "are fairly distinct", "are very distinct")
    words = bands[np.searchsorted([0.25, 0.5, 0.7], silhouette)]
    return f"They {words} (silhouette {silhouette:.2f}, where 1 is best)."
