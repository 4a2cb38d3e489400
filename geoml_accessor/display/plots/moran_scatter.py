"""The Moran scatter plot (Anselin 1996)."""

from collections.abc import Hashable
from typing import Any

import geopandas as gpd
import numpy as np
from matplotlib.figure import Figure

from geoml_accessor.autocorrelation.sample import Sample
from geoml_accessor.display.figure import BLUE, GREY, RED, literal, new_figure

_CORNERS = {"HH": (0.97, 0.95), "LH": (0.03, 0.95), "LL": (0.03, 0.05), "HL": (0.97, 0.05)}


def moran_scatter(
    frame: gpd.GeoDataFrame, column: Hashable, weights: Any = None, k: int = 5
) -> Figure:
    """Plot a column against its spatial lag."""
    sample = Sample.read(frame, column, weights, k)
    lag = sample.matrix @ sample.z
    return lag_scatter(sample.z, lag, sample.name, sample.neighbours.description)


def lag_scatter(values: np.ndarray, lag: np.ndarray, name: str, weights: str) -> Figure:
    """Plot values against their lags, in standard deviations. The line's slope is Moran's I."""
    known = ~np.isnan(values + lag)
    mean, deviation, n = values[known].mean(), values[known].std(), int(known.sum())
    z, lag = (values[known] - mean) / deviation, (lag[known] - mean) / deviation
    slope = float((z * lag).mean())
    figure, axes = new_figure(4.8, 4.2)
    size, opacity = np.clip(200 / np.sqrt(n), 1, 18), np.clip(25 / np.sqrt(n), 0.08, 0.7)
    axes.scatter(z, lag, size, BLUE, alpha=opacity, linewidths=0, rasterized=n > 5_000)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.axvline(0, color=GREY, linewidth=0.8)
    ends = np.array([z.min(), z.max()])
    axes.plot(ends, lag.mean() + slope * ends, color=RED)
    for quadrant, corner in _CORNERS.items():
        axes.text(*corner, quadrant, color=GREY, ha="center", va="center", transform=axes.transAxes)
    axes.set(xlabel=f"{literal(name)}, standardised", ylabel="Mean of the neighbours")
    axes.set_title(f"Moran's I = {slope:.3f} (n = {n:,}; {literal(weights)})", fontsize=10)
    return figure
