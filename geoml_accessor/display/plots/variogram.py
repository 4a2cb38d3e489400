"""The plot of a variogram and its model."""

import numpy as np
from matplotlib.figure import Figure

from geoml_accessor.autocorrelation import variogram
from geoml_accessor.display.figure import BLUE, RED, literal, new_figure


class Variogram(variogram.Variogram):
    __doc__ = variogram.Variogram.__doc__

    def plot(self) -> Figure:
        """Plot the bins, sized by their pairs, and the fitted model.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> houses.sml.variogram("median_income").plot().axes[0].get_xlabel()
        'Distance (m)'
        """
        table, model = self.table, self.model
        distance = np.linspace(0, table["upper"].max(), 200)
        figure, axes = new_figure()
        sizes = 10 + 40 * table["pairs"] / table["pairs"].max()
        axes.scatter(table["distance"], table["gamma"], sizes, BLUE, linewidths=0, zorder=3)
        axes.plot(distance, model(distance), color=RED)
        axes.set(xlabel=f"Distance ({self.unit})", ylabel=f"Semivariance of {literal(self.column)}")
        axes.set(xlim=(0, None), ylim=(0, None))
        axes.set_title(
            f"{model.family}: nugget {model.nugget:.3g}, partial sill {model.partial_sill:.3g}, "
            f"range {model.range:,.5g} {self.unit}",
            fontsize=10,
        )
        return figure
