"""The spatial block bootstrap: intervals that allow for errors being alike in nearby rows."""

import math
from collections.abc import Callable, Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import special

from geoml_accessor.frame.sites import Sites
from geoml_accessor.runtime.threads import in_threads
from geoml_accessor.weights.regions import equal_regions, ranked_places

_MOST_BLOCKS = 50


def block_bootstrap(
    frame: gpd.GeoDataFrame | gpd.GeoSeries | Sites,
    statistic: Callable[[np.ndarray], Mapping[str, float] | float],
    *,
    coverage: float = 0.95,
    n_resamples: int = 200,
    n_blocks: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Give statistics their intervals by resampling compact blocks of equally many rows.

    The percentiles are widened for the small number of blocks, as a t interval is.

    Parameters
    ----------
    frame
        The rows. Those with no location are never drawn.
    statistic
        Takes row positions, with repeats, and returns a number or a dict of numbers.
    coverage
        How often an interval should hold the true value.
    n_resamples
        The number of resamples. Those where a statistic is NaN do not count for it.
    n_blocks
        By default the square root of the number of places, and 50 at most. Blocks should be
        wider than the distance over which the rows are alike.
    random_state
        The seed.

    Returns
    -------
    pandas.DataFrame
        ``estimate``, ``low`` and ``high`` for each statistic. With one place, no interval exists.

    Examples
    --------
    >>> from geoml_accessor.validation import block_bootstrap
    >>> income = houses["median_income"].to_numpy()
    >>> mean = block_bootstrap(houses, lambda rows: income[rows].mean()).loc["statistic"]
    >>> bool(mean["low"] < mean["estimate"] < mean["high"])
    True
    """
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, such as 0.95, not {coverage!r}.")
    if n_resamples < 2 or (n_blocks is not None and n_blocks < 2):
        raise ValueError("A bootstrap needs n_resamples and n_blocks of at least 2.")
    sites = frame if isinstance(frame, Sites) else Sites.read(frame)
    rows = np.flatnonzero(sites.located)
    if not len(rows):
        raise ValueError("No row has a location, so there are no blocks to resample.")

    def measure(drawn: np.ndarray) -> Mapping[str, float]:
        result = statistic(drawn)
        return result if isinstance(result, Mapping) else {"statistic": result}

    table = pd.DataFrame({"estimate": pd.Series(measure(rows), dtype=float)})
    places, counts, place = ranked_places(sites.coords[rows])
    n = min(n_blocks or min(math.ceil(math.sqrt(len(places))), _MOST_BLOCKS), len(places))
    if n < 2:
        return table.assign(low=np.nan, high=np.nan)
    block = equal_regions(places, counts, n)[place]
    members = [rows[block == number] for number in range(n)]
    draws = np.random.default_rng(random_state).integers(n, size=(n_resamples, n))
    resampled = in_threads(lambda draw: measure(np.concatenate([members[b] for b in draw])), draws)
    tail = special.ndtr(math.sqrt(n / (n - 1)) * special.stdtrit(n - 1, (1 - coverage) / 2))
    bounds = pd.DataFrame(resampled, dtype=float).quantile([tail, 1 - tail])
    return table.assign(low=bounds.iloc[0], high=bounds.iloc[1])
