"""Tables of models and of features, which state their terms and plot themselves."""

import html
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geoml_accessor.display.figure import BLUE, INK, ORANGE, literal, new_figure


class TableWithTerms(pd.DataFrame):
    """A DataFrame that prints ``attrs["terms"]`` below itself. What is made from it is plain."""

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        made = cls(table)
        made.attrs = table.attrs
        return made

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.attrs.get('terms', '')}"

    def _repr_html_(self) -> Any:
        terms = html.escape(self.attrs.get("terms", "")).replace("\n", "<br>")
        return (table := super()._repr_html_()) and f"{table}<small>{terms}</small>"


class Importance(TableWithTerms):
    """Each feature's ``importance``, its ``std_error`` and its ``share``, most important first."""

    def plot(self, top: int = 20) -> Figure:  # type: ignore[override]
        """Plot the ``top`` features as bars, with 95% intervals.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> fitted = houses.sml.fit("forest", "median_house_value", cv=None, n_estimators=9)
        >>> len(fitted.sml.importance().plot(top=3).axes[0].patches)
        3
        """
        shown = self.head(top)
        figure, axes = new_figure(6.4, 1.2 + 0.28 * len(shown))
        places = np.arange(len(shown))
        whiskers = {"xerr": 1.96 * shown["std_error"], "ecolor": INK, "error_kw": {"lw": 1}}
        axes.barh(places, shown["importance"], color=BLUE, **whiskers)
        axes.set_yticks(places, [literal(name) for name in shown.index])
        axes.invert_yaxis()
        axes.set_xlabel(self.attrs.get("terms", "").partition(" among")[0])
        return figure


class Comparison(TableWithTerms):
    """One row of scores for each model."""

    def plot(self) -> Figure:  # type: ignore[override]
        """Plot each model's RMSE or AUC, with a tick for each fold, and its residual Moran's I.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> len(houses.sml.compare(["forest", "rbf"], "median_house_value").plot().axes)
        2
        """
        main, places = "auc" if "auc" in self else "rmse", np.arange(len(self))
        figure, (left, right) = new_figure(8, 1.3 + 0.35 * len(self), columns=2, sharey=True)
        folds = self.filter(regex=f"^{main}_fold_").to_numpy()
        left.plot(folds.ravel(), places.repeat(folds.shape[1]), "|", color=INK, markersize=9)
        left.plot(self[main], places, "o", color=BLUE)
        left.set_xlabel(f"{main.upper()}, and by fold")
        left.set_yticks(places, [literal(name) for name in self.index])
        right.barh(places, self["moran_i"], height=0.6, color=ORANGE)
        right.set_xlabel("Moran's I of the residuals")
        left.invert_yaxis()
        return figure
