"""The plots behind a suggested number of lags."""

from matplotlib.figure import Figure
from scipy import stats

from geoml_accessor.display.figure import BLUE, GREY, literal, new_figure
from geoml_accessor.display.plots.periods import along_periods
from geoml_accessor.panel import lag_order


class LagOrder(lag_order.LagOrder):
    __doc__ = lag_order.LagOrder.__doc__

    def plot(self) -> Figure:
        """Plot the series before and after its transform, its ACF and PACF, and the residuals.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from geoml_accessor.datasets import make_panel
        >>> order = make_panel().sml.panel("place", "month").lag_order("count", max_order=1)
        >>> len(order.plot().axes)
        6
        """
        figure, (top, middle, bottom) = new_figure(9, 7.5, rows=3, columns=2)
        transform = {"none": "As it is", "log": "Log", "boxcox": f"Box-Cox, power {self.power:.2f}"}
        differenced = ("", ", differenced", ", differenced twice")[self.order[1]]
        lines = [
            (top[0], "value", f"Mean of {literal(self.column)} over places"),
            (top[1], "differenced", transform[self.transform] + differenced),
            (bottom[0], "residual", f"Residuals of ARIMA{self.order}"),
        ]
        for axes, name, title in lines:
            axes.plot(along_periods(axes, self.series.index), self.series[name], lw=1.2)
            axes.set_title(title, fontsize=10)
        table, bound = self.correlations, self.correlations["bound"].iloc[0]
        titles = {"acf": "Autocorrelation", "pacf": "Partial autocorrelation"}
        for axes, (name, title) in zip(middle, titles.items(), strict=True):
            axes.axhspan(-bound, bound, color=GREY, alpha=0.3, lw=0)
            axes.bar(table.index, table[name], width=0.4, color=BLUE)
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.set_xlabel("Lag")
            axes.set_title(title, fontsize=10)
        (normal, ranked), (slope, intercept, _) = stats.probplot(self.series["residual"].dropna())
        bottom[1].plot(normal, intercept + slope * normal, color=GREY, lw=1)
        bottom[1].plot(normal, ranked, "o", color=BLUE, markersize=3)
        bottom[1].set_xlabel("Normal quantile")
        p = self.table.loc[0, "ljung_box_p"]
        bottom[1].set_title(f"Residual quantiles (Ljung-Box p = {p:.2g})", fontsize=10)
        return figure
