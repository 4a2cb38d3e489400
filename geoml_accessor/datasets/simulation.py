"""Simulated landscapes, and samples from them, for studies where the true map must be known."""

from numbers import Integral

import geopandas as gpd
import numpy as np


def gaussian_field(size: int = 200, range: float = 50, *, random_state: int = 0) -> np.ndarray:
    """Simulate a Gaussian field of mean 0 and variance 1 on a square grid.

    The covariance is spherical, and exact: the field is cut from a torus that is wide enough for
    no two of its cells to be linked the other way round.

    Parameters
    ----------
    size
        The cells along each side.
    range
        The distance, in cells, at which the correlation reaches 0.
    random_state
        The seed.

    Returns
    -------
    numpy.ndarray
        ``(size, size)``.

    Examples
    --------
    >>> from geoml_accessor.datasets import gaussian_field
    >>> gaussian_field(40, range=10).shape
    (40, 40)
    """
    from scipy import fft

    if not isinstance(size, Integral) or size < 1 or not 0 < range <= 10 * size:
        raise ValueError(
            f"size must be a positive whole number and range lie between 0 and 10 times that, "
            f"not {size!r} and {range!r}."
        )
    side = fft.next_fast_len(int(max(size + range, 2 * range)) + 1, real=True)
    lags = np.minimum(np.arange(side), side - np.arange(side))
    h = np.minimum(np.hypot(lags, lags[:, None]) / range, 1)
    spectrum = np.maximum(fft.rfft2(1 - h * (1.5 - 0.5 * h * h)).real, 0)
    noise = np.random.default_rng(random_state).standard_normal((side, side))
    return fft.irfft2(fft.rfft2(noise) * np.sqrt(spectrum), (side, side))[:size, :size]


def simulate_landscape(
    size: int = 200, range: float = 50, *, noise: float = 1, random_state: int = 0
) -> gpd.GeoDataFrame:
    """Simulate the landscape of Nowosad and Meyer (2025).

    ``y = x1 + x2 * x3 + x4 + x5 * x6 + noise * e``, where the six features and the unobserved
    ``e`` are independent Gaussian fields.

    Parameters
    ----------
    size, range, random_state
        As in :func:`gaussian_field`.
    noise
        The standard deviation of the unobserved field.

    Returns
    -------
    geopandas.GeoDataFrame
        A point at the centre of each cell, in cells and with no CRS.

    Examples
    --------
    >>> from geoml_accessor.datasets import simulate_landscape
    >>> simulate_landscape(20, range=5).shape
    (400, 8)
    """
    seeds = np.random.default_rng(random_state).integers(2**62, size=7)
    *x, e = (gaussian_field(size, range, random_state=int(seed)).ravel() for seed in seeds)
    columns = {f"x{i}": values for i, values in enumerate(x, 1)}
    columns["y"] = x[0] + x[1] * x[2] + x[3] + x[4] * x[5] + noise * e
    north, east = np.indices((size, size)).reshape(2, -1) + 0.5
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(east, north))


def sample_landscape(
    landscape: gpd.GeoDataFrame,
    n: int,
    *,
    n_clusters: int | None = None,
    radius: float = 10,
    random_state: int = 0,
) -> gpd.GeoDataFrame:
    """Draw a random or clustered sample of a simulated landscape's cells, without repeats.

    Parameters
    ----------
    landscape
        From :func:`simulate_landscape`, or some of its rows.
    n
        The number of cells.
    n_clusters
        Draw only within ``radius`` of this many random cells. By default, draw from all.
    radius
        In cells.
    random_state
        The seed.

    Returns
    -------
    geopandas.GeoDataFrame
        Rows of ``landscape``, with their index.

    Examples
    --------
    >>> from geoml_accessor.datasets import sample_landscape, simulate_landscape
    >>> len(sample_landscape(simulate_landscape(50, range=10), 60, n_clusters=4, radius=5))
    60
    """
    rng, pool = np.random.default_rng(random_state), np.arange(len(landscape))
    if n_clusters is not None:
        if not 1 <= n_clusters <= len(pool):
            raise ValueError(f"n_clusters must be from 1 to {len(pool):,}, not {n_clusters!r}.")
        xy = landscape.get_coordinates().to_numpy()
        near = np.zeros(len(xy), dtype=bool)
        for centre in rng.choice(xy, n_clusters, replace=False):
            near |= np.square(xy - centre).sum(axis=1) <= radius**2
        pool = pool[near]
    if not 0 < n <= len(pool):
        raise ValueError(
            f"Cannot draw {n} cells from the {len(pool):,} that are within reach. Lower n, or "
            "raise n_clusters or radius."
        )
    return landscape.iloc[np.sort(rng.choice(pool, n, replace=False))]
