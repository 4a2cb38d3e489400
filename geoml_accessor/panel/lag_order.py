"""How far back a panel remembers: Box and Jenkins' steps on the series of all its places."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from geoml_accessor.frame.names import check_option
from geoml_accessor.panel.grid import Grid
from geoml_accessor.panel.series import known_mean
from geoml_accessor.runtime.extras import require
from geoml_accessor.runtime.progress import progress

FEWEST_PERIODS = 12
_LEVEL = 0.05
# An earlier period matters while its weight in the forecast is at least this.
_NEGLIGIBLE = 0.2


@dataclass(frozen=True, eq=False)
class LagOrder:
    """The memory of a series.

    Attributes
    ----------
    lags
        The suggested number of lags: the furthest period with a weight of 0.2 or more in the best
        model's forecast. It is at least 1, and at least p for a pure autoregression.
    order
        The best model's (p, d, q).
    transform, power
        ``"log"``, ``"boxcox"`` or ``"none"``, and its Box-Cox power.
    series
        By period: the ``value``, its ``transformed`` and ``differenced`` forms, and the best
        model's ``residual``.
    correlations
        By lag: the ``acf`` and ``pacf`` of the differenced series, and the 95% ``bound`` of noise.
    table
        The candidates, best first, with ``bic`` and the Ljung-Box test of their residuals.
    """

    column: str
    lags: int
    order: tuple[int, int, int]
    transform: str
    power: float
    series: pd.DataFrame
    correlations: pd.DataFrame
    table: pd.DataFrame

    @classmethod
    def of(
        cls,
        grid: Grid,
        column: Hashable,
        before: Any,
        transform: str,
        differences: int | None,
        max_order: int,
    ) -> Self:
        """Analyse the mean over places in each period."""
        check_option("transform", transform, ("auto", "log", "boxcox", "none"))
        check_option("differences", differences, (None, 0, 1, 2))
        check_option("max_order", max_order, range(1, 13))
        tools = require("statsmodels.tsa.stattools", "lag_order")
        series = _series(grid, column, before)
        transformed, transform, power = _stabilised(series.to_numpy(), transform)
        with warnings.catch_warnings(action="ignore"):  # Poor candidates warn, and then lose.
            d = _differences(tools, transformed) if differences is None else differences
            differenced = np.r_[np.full(d, np.nan), np.diff(transformed, d)]
            if not np.nanstd(differenced) > 1e-9 * np.nanstd(transformed):
                raise ValueError(f"{column!r} follows an exact trend, so it has no lag order.")
            table, best = _candidates(differenced[d:], d, max_order)
            correlations = _correlations(tools, differenced[d:])
        p, q = (int(table.loc[0, name]) for name in "pq")
        process = require("statsmodels.tsa.arima_process", "lag_order")
        ar = np.convolve(best.polynomial_ar, np.poly([1] * d))
        weights = process.arma2ar(ar, best.polynomial_ma, len(correlations) + 1)
        lags = max(int(np.flatnonzero(np.abs(weights) >= _NEGLIGIBLE)[-1]), 1, 0 if q else p)
        residual = np.r_[np.full(d, np.nan), best.resid * np.nanstd(differenced)]
        parts = {"transformed": transformed, "differenced": differenced, "residual": residual}
        frame = series.to_frame("value").assign(**parts)
        return cls(str(column), lags, (p, d, q), transform, power, frame, correlations, table)

    def __repr__(self) -> str:
        transform = {"none": "no transform", "log": "log", "boxcox": f"Box-Cox {self.power:.2f}"}
        p = self.table.loc[0, "ljung_box_p"]
        left = "; some pattern is left, such as a season" if p < _LEVEL else ""
        return (
            f"Suggested lags of {self.column}: {self.lags}\n"
            f"ARIMA{self.order} on {self.series['value'].count()} periods, "
            f"{transform[self.transform]}; Ljung-Box p = {p:.3g}{left}\n"
            f"{self.table.head(5).round(3).to_string(index=False)}"
        )


def _series(grid: Grid, column: Hashable, before: Any) -> pd.Series:
    end = None if before is None else max(grid.calendar.first_from(before, "before"), 0)
    mean = known_mean(grid.numbers(column)[:end], 1)
    known = np.flatnonzero(~np.isnan(mean))
    if len(known) < FEWEST_PERIODS:
        raise ValueError(
            f"lag_order needs {FEWEST_PERIODS} periods with a value of {column!r}, and there are "
            f"{len(known)}."
        )
    if np.ptp(mean[known]) <= 1e-12 * np.abs(mean[known]).max():
        raise ValueError(f"The mean of {column!r} is constant in time, so it has no lag order.")
    periods = np.arange(known[0], known[-1] + 1)
    return pd.Series(mean[periods], grid.calendar.labels(periods))


def _stabilised(values: np.ndarray, transform: str) -> tuple[np.ndarray, str, float]:
    """Transform the series. Each power is judged by the likelihood of an AR(1) model."""
    known = values[~np.isnan(values)]
    if transform == "none" or (transform == "auto" and known.min() < 0):
        return values, "none", 1.0
    if known.min() < 0:
        raise ValueError(f'transform={transform!r} needs values of 0 or more. Use "none".')
    # With zeros, add the smallest value seen: for counts, about one event.
    positive = values + (known[known > 0].min() if known.min() == 0 else 0)
    relative = positive / np.exp(np.nanmean(np.log(positive[1:])))

    def deviance(power: float) -> float:
        z = stats.boxcox(relative, power)
        pairs = np.array([z[1:], z[:-1]])[:, ~np.isnan(z[1:] + z[:-1])]
        errors = pairs[0] - np.polyval(np.polyfit(pairs[1], pairs[0], 1), pairs[1])
        return len(errors) * np.log(errors.var() + 1e-300)

    powers: list[float] = np.linspace(-1, 2, 61).round(2).tolist()
    deviances = dict(zip(powers, map(deviance, powers), strict=True))
    power = float(min(deviances, key=deviances.__getitem__))
    if transform == "auto":  # A plain choice wins unless the data reject it.
        plain = min((0.0, 1.0), key=deviances.__getitem__)
        rejected = deviances[plain] - deviances[power] > stats.chi2.isf(_LEVEL, 1)
        transform = "boxcox" if rejected else "none" if plain else "log"
    power = {"log": 0.0, "none": 1.0}.get(transform, power)
    return values if transform == "none" else stats.boxcox(positive, power), transform, power


def _differences(tools: Any, values: np.ndarray) -> int:
    """Difference, at most twice, while the KPSS and Dickey-Fuller tests agree on a drift."""
    for d in range(2):
        series = np.diff(values, d)
        series = series[~np.isnan(series)]
        if series.std() <= 1e-9 * np.nanstd(values):
            return d
        if tools.kpss(series)[1] >= _LEVEL or tools.adfuller(series, autolag="BIC")[1] < _LEVEL:
            return d
    return 2


def _candidates(series: np.ndarray, d: int, max_order: int) -> tuple[pd.DataFrame, Any]:
    """Fit each ARMA to the standardised series. Return their table and the best fit."""
    from statsmodels.stats.diagnostic import acorr_ljungbox
    from statsmodels.tsa.arima.model import ARIMA

    scale, n = np.nanstd(series), int(np.count_nonzero(~np.isnan(series)))
    scaled = (series - np.nanmean(series)) / scale
    orders = [
        (p, q)
        for p in range(max_order + 1)
        for q in range(max_order + 1)
        if p + q <= n // 5 and (p + q <= max_order or max(p, q) <= 2)
    ]
    rows, fits = [], []
    for p, q in progress(orders, "ARIMA"):
        try:
            fit = ARIMA(scaled, order=(p, 0, q), trend="c").fit(cov_type="none")
        except np.linalg.LinAlgError:  # The search ran into a unit root: no candidate.
            continue
        errors = fit.resid[~np.isnan(fit.resid)]
        test = acorr_ljungbox(errors, [max(min(10, n // 5), p + q + 1)], model_df=p + q)
        bic = -2 * (fit.llf - n * np.log(scale)) + (p + q + 2) * np.log(n)
        rows.append((p, d, q, bic, *test.iloc[0]))
        fits.append(fit)
    table = pd.DataFrame(rows, columns=["p", "d", "q", "bic", "ljung_box", "ljung_box_p"])
    return table.sort_values("bic", ignore_index=True), fits[table["bic"].argmin()]


def _correlations(tools: Any, series: np.ndarray) -> pd.DataFrame:
    n = np.count_nonzero(~np.isnan(series))
    most = min(int(10 * np.log10(n)), int(n) // 2 - 1)
    acf = tools.acf(series, nlags=most, missing="conservative")
    pacf = tools.levinson_durbin(acf, most, isacov=True)[2]
    columns = {"acf": acf[1:], "pacf": pacf[1:], "bound": 1.96 / np.sqrt(n)}
    return pd.DataFrame(columns, pd.RangeIndex(1, most + 1, name="lag"))
