"""Plots of a clustering: the dendrogram, ClustGeo's curves and the choice of a number."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from geoml_accessor.display.figure import BLUE, GREY, ORANGE, new_figure
from geoml_accessor.display.maps.categories import category_legend
from geoml_accessor.display.wording import counted

_CRITERIA = {"silhouette": "Mean silhouette", "gap": "Gap statistic", "bic": "BIC"}


def plot_dendrogram(tree: dict[str, Any], n_clusters: int) -> Figure:
    """Draw the crown of a hierarchy, with clusters in the colours that they have on the map."""
    from scipy.cluster.hierarchy import dendrogram

    merges, clusters = np.array(tree["merges"], dtype=float), list(tree["clusters"])
    for left, right in merges[:, :2].astype(int):
        clusters.append(clusters[left] if clusters[left] == clusters[right] else -1)
    legend = category_legend(pd.Series(range(n_clusters), name="sml_clust"))
    colours = [*(entry.colour for entry in legend.entries), GREY]
    figure, axes = new_figure(7.5, 3.8)
    drawn = dendrogram(
        np.column_stack([merges, np.full(len(merges), 2)]),
        link_color_func=lambda node: colours[clusters[node]],
        no_plot=True,
    )
    for x, y, colour in zip(drawn["icoord"], drawn["dcoord"], drawn["color_list"], strict=True):
        axes.plot(x, y, color=colour, linewidth=1.3)
    leaves = drawn["leaves"]
    feet = 5 + 10 * np.arange(len(leaves))
    dots = [colours[clusters[leaf]] for leaf in leaves]
    axes.scatter(feet, np.zeros(len(feet)), 14, dots, zorder=3, clip_on=False)
    if 1 < n_clusters <= len(merges):
        level = (merges[-n_clusters, 2] + merges[1 - n_clusters, 2]) / 2
        axes.axhline(level, color=GREY, linestyle="--", linewidth=1)
    axes.set_xticks(feet, [f"{tree['sizes'][leaf]:,}" for leaf in leaves], rotation=90, fontsize=7)
    axes.set(xlabel="Rows in the branch", ylabel="Distance at the merge", ylim=(0, None))
    axes.set_title(counted(n_clusters, "cluster"), fontsize=10)
    axes.xaxis.grid(False)
    return figure


def plot_curves(curves: pd.DataFrame, alpha: float) -> Figure:
    """Draw how much of each inertia the partition explains as ``alpha`` rises."""
    figure, axes = new_figure()
    axes.plot(curves["values"], "o-", color=BLUE, label="Values")
    axes.plot(curves["locations"], "s-", color=ORANGE, label="Locations")
    axes.axvline(alpha, color=GREY, linestyle="--", label=f"Chosen: {alpha:g}")
    axes.set(xlabel="alpha, the share of location", ylabel="Explained inertia, relative to its end")
    axes.legend(frameon=False)
    return figure


def plot_candidates(candidates: pd.DataFrame, n_clusters: int) -> Figure:
    """Draw the criterion against the number of clusters."""
    figure, axes = new_figure()
    criterion, errors = candidates.columns[0], candidates.get("error")
    axes.errorbar(candidates.index, candidates[criterion], errors, fmt="o-", color=BLUE)
    axes.axvline(n_clusters, color=GREY, linestyle="--")
    axes.set(xlabel="Number of clusters", ylabel=_CRITERIA[criterion])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
