"""Moran's I, the Moran scatter plot, the correlogram and the LISA map."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoml_accessor.autocorrelation.moran import Moran
from geoml_accessor.autocorrelation.outdated import TESTED_VALUE
from geoml_accessor.autocorrelation.palette import LISA_CLASSES
from geoml_accessor.autocorrelation.record import attach_lisa, stored_moran
from geoml_accessor.display.sections.section import Block, Section, map_block
from geoml_accessor.display.statements import (
    local_test_sentence,
    moran_sentence,
    moran_verdict,
    no_clusters_is_good,
)
from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.names import label_of
from geoml_accessor.frame.state import State

_TITLE, _TERMS = "Spatial pattern", ("Moran's I", "LISA", "p", "FDR")
_COUNTS = (
    "The table counts the rows of each LISA class. High-high is a high value among high "
    "neighbours, and high-low one among low neighbours."
)
_SCATTER = (
    "Each dot is a row's value against the mean of its neighbours. A rising line means that "
    "neighbours are alike, and a flat one that they are not."
)
_CORRELOGRAM = (
    "The correlogram shows Moran's I over more and more neighbours. Inside the grey band, there is "
    "no pattern at that scale."
)


def sections(frame: gpd.GeoDataFrame) -> list[Section]:
    """Report the frame's LISA. Residuals that have none are tested for the page alone."""
    if "sml_lisa" in frame.columns:
        return [Section(_TITLE, _blocks(frame), _TERMS)]
    if "sml_resid" not in frame.columns or State.of(frame).panel:
        return []
    note = "The residuals have not been tested row by row: residual_moran() does that."
    return [Section(_TITLE, [note, lambda: _with_defaults(frame)], _TERMS)]


def _with_defaults(frame: gpd.GeoDataFrame) -> list[Block]:
    tested = attach_lisa(frame, "sml_resid", None, 5, 0, alpha=0.05, correction="fdr")
    return ["With its defaults it would give the following.", *_blocks(tested)]


def _blocks(frame: gpd.GeoDataFrame) -> list[Block]:
    moran = stored_moran(frame)
    blocks: list[Block] = [moran_sentence(frame), moran_verdict(moran) if moran else ""]
    good = " For a model's errors, few or no clusters is good news." * no_clusters_is_good(frame)
    blocks += [local_test_sentence(frame), _COUNTS + good, _counts(frame)]
    if moran:
        blocks += [lambda: [_SCATTER, _scatter(frame, moran)], lambda: _correlogram(frame, moran)]
    where = f"The map shows where the clusters and outliers lie.{good}"
    return [*blocks, lambda: where, map_block(frame, "sml_lisa")]


def _counts(frame: gpd.GeoDataFrame) -> pd.DataFrame:
    """Count the rows of each class, and those that it would have without the correction."""
    labels, record = {"rows": frame["sml_lisa"]}, State.of(frame).moran
    corrected = record is None or record.local.correction not in (None, "none")
    if corrected and {"sml_lisa_p", "sml_quad"} <= {*frame}:
        alpha = record.local.alpha if record else 0.05
        passed = as_numbers(frame["sml_lisa_p"]) <= alpha
        uncorrected = np.where(passed, frame["sml_quad"], frame["sml_lisa"])
        labels[f"before correction (p <= {alpha:g})"] = pd.Series(uncorrected)
    counts = [each.value_counts() for each in labels.values()]
    listed = [key for position, key in enumerate(LISA_CLASSES) if position < 5 or key in counts[0]]
    cells = {LISA_CLASSES[key][0]: [each.get(key, 0) for each in counts] for key in listed}
    return pd.DataFrame(cells, list(labels)).T


def _scatter(frame: gpd.GeoDataFrame, moran: Moran) -> Any:
    from geoml_accessor.display.plots.moran_scatter import lag_scatter

    if TESTED_VALUE in frame.columns:
        pairs = np.column_stack([as_numbers(frame[name]) for name in (TESTED_VALUE, "sml_lisa_i")])
        pairs = pairs[~np.isnan(pairs[:, 0])]
        z, local = (np.unique(pairs, axis=0) if len(pairs) > moran.n else pairs).T
        return lag_scatter(z, local / np.where(z, z, np.inf), moran.column, moran.weights)
    values, lag = as_numbers(frame[label_of(frame, moran.column)]), as_numbers(frame["sml_lag"])
    return lag_scatter(values, lag, moran.column, moran.weights)


def _correlogram(frame: gpd.GeoDataFrame, moran: Moran) -> Any:
    from geoml_accessor.display.plots.correlogram import Correlogram

    inputs = record.inputs if (record := State.of(frame).moran) else None
    if inputs and inputs.against:
        return []
    column = TESTED_VALUE if inputs and inputs.population else label_of(frame, moran.column)
    figure = Correlogram.measure(frame, column, permutations=0).plot()
    figure.set_size_inches(4.8, 4.2)
    figure.axes[0].set_title("Correlogram", fontsize=10)
    return [_CORRELOGRAM, figure]
