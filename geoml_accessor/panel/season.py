"""The length of the season, from the calendar or else from the series."""

from numbers import Real
from typing import Any

import numpy as np

from geoml_accessor.panel.calendar import Calendar

_YEARS = (1500, 2200)
_CLEAR_PEAK = 0.3


def find_cycles(season: Any, calendar: Calendar, overall: np.ndarray) -> list[float]:
    """Return the cycles, in periods. ``overall`` is the mean of each training period."""
    if season is False:
        return []
    if season is not None:
        if isinstance(season, bool) or not isinstance(season, Real) or not float(season) >= 2:
            raise ValueError(f"season must be at least 2 periods, None or False, not {season!r}.")
        return [float(season)]
    if calendar.unit != "number":
        # A cycle that training has not been through once would only stand for the date.
        return [length for length in calendar.cycles() if length <= len(overall)]
    if _YEARS[0] <= calendar.ticks[0] <= calendar.ticks[-1] <= _YEARS[1] and calendar.step >= 1:
        return []
    return _repeating(overall)


def _repeating(series: np.ndarray) -> list[float]:
    """Return the lag at which the autocorrelation of the ranks clearly comes back up, if any."""
    from scipy.stats import rankdata

    times = np.flatnonzero(~np.isnan(series))
    if len(times) < 12 or np.ptp(series[times]) == 0:
        return []
    ranks, n = rankdata(series[times]), len(series)
    wave = np.zeros(n)
    wave[times] = ranks - np.polyval(np.polyfit(times, ranks, 1), times)
    acf = np.fft.irfft(np.abs(np.fft.rfft(wave, 2 * n)) ** 2)[: n // 2 + 1] / (wave @ wave + 1e-9)
    start = int(np.argmax(acf < 0))
    peak = start + int(acf[start:].argmax())
    if peak < 2 or acf[peak] < max(_CLEAR_PEAK, 2.5 / np.sqrt(len(times))):
        return []
    # Over many cycles, the periodogram places the length more sharply than one peak does.
    near = np.arange(max(round(0.9 * peak), 2), round(1.1 * peak) + 1)
    power = np.abs(np.exp(2j * np.pi * np.arange(n) / near[:, None]) @ wave)
    return [float(near[power.argmax()])]
