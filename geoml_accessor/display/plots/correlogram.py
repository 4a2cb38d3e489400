"""The plot of Moran's I against scale."""

from matplotlib.figure import Figure

from geoml_accessor.autocorrelation import correlogram
from geoml_accessor.display.figure import BLUE, GREY, literal, new_figure


class Correlogram(correlogram.Correlogram):
    __doc__ = correlogram.Correlogram.__doc__

    def plot(self) -> Figure:
        """Plot Moran's I, with the band that holds 95% of shuffled columns.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> houses.sml.correlogram("median_income").plot().axes[0].get_xlabel()
        'Nearest neighbours (k)'
        """
        table, by_k = self.table, self.by == "k"
        scale = table["k" if by_k else "median_distance"]
        margin = 1.96 * table["variance"] ** 0.5
        low, high = table["expected"] - margin, table["expected"] + margin
        figure, axes = new_figure()
        axes.fill_between(scale, low, high, color=GREY, alpha=0.3, lw=0, label="No pattern (95%)")
        axes.plot(scale, table["I"], "o-", color=BLUE, markersize=4, label=literal(self.column))
        axes.set_xlabel("Nearest neighbours (k)" if by_k else f"Distance ({self.unit})")
        axes.set_ylabel("Moran's I")
        axes.set_xlim(left=0)
        axes.legend(frameon=False, fontsize=9)
        return figure
