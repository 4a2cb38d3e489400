"""The empirical variogram (Matheron 1963), and a model fitted to it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd

from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.names import check_option, get_column
from geoml_accessor.frame.order import resolution
from geoml_accessor.frame.sites import Sites
from geoml_accessor.weights.pairs import Pairs, bin_edges, binned_pairs

# A sill is believed up to this multiple of the last bin's distance.
_FARTHEST_SILL = 2.0
# A variogram that starts above this share of its last value shows no rise to speak of.
_LEVEL = 0.8

# Correlation at h = distance / range, as in the kriging kernel.
CORRELATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exponential": lambda h: np.exp(-h),
    "spherical": lambda h: np.where(h < 1, 1 - h * (1.5 - 0.5 * h * h), 0),
    "gaussian": lambda h: np.exp(-h * h),
    "matern32": lambda h: (1 + h) * np.exp(-h),
    "matern52": lambda h: (1 + h + h * h / 3) * np.exp(-h),
}


@dataclass(frozen=True)
class VariogramModel:
    """``gamma(d) = nugget + partial_sill * (1 - rho(d / range))``. Call it with distances.

    Attributes
    ----------
    family, nugget, partial_sill, range
        ``range`` scales the distance, as in gstat: the exponential ``rho`` is ``exp(-d / range)``.
    error
        The weighted sum of squares that the fit left.
    """

    family: str
    nugget: float
    partial_sill: float
    range: float
    error: float = 0.0

    has_sill = True

    def describe(self, unit: str) -> str:
        return (
            f"{self.family}, nugget {self.nugget:.4g}, partial sill {self.partial_sill:.4g}, "
            f"range {self.range:,.5g} {unit} (effective {self.effective_range:,.5g})"
        )

    def __call__(self, distance: Any) -> np.ndarray:
        rho = CORRELATIONS[self.family](np.asarray(distance, dtype=float) / self.range)
        return self.nugget + self.partial_sill * (1 - rho)

    @property
    def effective_range(self) -> float:
        """The distance at which the correlation falls to 5%, or the spherical model's to 0."""
        h = np.linspace(0, 6, 6001)
        level = 0 if self.family == "spherical" else 0.05
        return self.range * float(h[np.argmax(CORRELATIONS[self.family](h) <= level)])


@dataclass(frozen=True)
class PowerModel:
    """``gamma(d) = nugget + slope * d ** exponent``: a variogram with no sill, and so no range."""

    nugget: float
    slope: float
    exponent: float
    error: float = 0.0

    family = "power"
    has_sill = False
    partial_sill = range = effective_range = np.inf

    def __call__(self, distance: Any) -> np.ndarray:
        return self.nugget + self.slope * np.asarray(distance, dtype=float) ** self.exponent

    def describe(self, unit: str) -> str:
        return f"no sill, so no range: nugget {self.nugget:.3g}, exponent {self.exponent:.2g}"


def empirical_variogram(
    coords: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    max_pairs: int = 200_000,
    random_state: int = 0,
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return ``lower upper pairs distance gamma sampled`` for each bin that holds a pair.

    Distances are straight lines between ``coords``. Where ``sampled`` is true, the bin's figures
    are estimates from a sample of its pairs. A pair counts by the harmonic mean of its rows'
    ``weights``.
    """
    pairs = binned_pairs(coords, values, edges, max_pairs, random_state)
    return _tables(pairs, values, edges, weights)[0]


def _tables(
    batches: Iterable[Pairs],
    values: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray | None = None,
    sectors: "_Sectors | None" = None,
) -> list[pd.DataFrame]:
    """Return the table of all pairs, and then of each sector's, from one pass over the pairs."""
    n_bins, n_tables = len(edges) - 1, 1 + (len(sectors.azimuths) if sectors else 0)
    sums, fraction = np.zeros((n_tables, 4, n_bins)), np.ones(n_bins)
    for pairs in batches:
        halves = np.square(values[pairs.left] - values[pairs.right]) / 2
        weight = ones = np.ones(len(halves))
        if weights is not None:
            weight = 2 / (1 / weights[pairs.left] + 1 / weights[pairs.right])
        terms = ones, weight, weight * pairs.distance, weight * halves
        chosen: list[Any] = [slice(None), *(sectors.pairs_in(pairs) if sectors else ())]
        for own, some in zip(sums, chosen, strict=True):
            bins = pairs.bin[some]
            own += [np.bincount(bins, x[some], n_bins) for x in terms]
        fraction[pairs.bin] = pairs.fraction
    return [_table(own, fraction, edges) for own in sums]


def _table(sums: np.ndarray, fraction: np.ndarray, edges: np.ndarray) -> pd.DataFrame:
    filled = np.flatnonzero(sums[0])
    count, total, distance, gamma = sums[:, filled]
    return pd.DataFrame(
        {
            "lower": edges[filled],
            "upper": edges[filled + 1],
            "pairs": np.rint(count / fraction[filled]).astype(np.int64),
            "distance": distance / total,
            "gamma": gamma / total,
            "sampled": fraction[filled] < 1,
        }
    )


def fit_variogram(
    table: pd.DataFrame,
    family: str = "exponential",
    *,
    nugget: float | None = None,
    partial_sill: float | None = None,
    range: float | None = None,
) -> VariogramModel:
    """Fit the parameters that are not given, weighting bins by ``pairs / distance²`` as gstat does.

    ``family="auto"`` takes the family that fits best. For a given range the nugget and the sill
    have a closed form, so only the range is searched, and no starting value is needed.
    """
    check_option("covariance", family, ("auto", *CORRELATIONS))
    if table.empty:
        raise ValueError("No two rows lie within the variogram's cutoff. Raise the cutoff.")
    distance, spacing = table["distance"].to_numpy(), _spacing(table)
    low, high = (spacing[0] / 3, spacing[-1] * 10) if range is None else (range, range)

    def fit(name: str) -> VariogramModel:
        def rise(ranges: np.ndarray) -> np.ndarray:
            return 1 - CORRELATIONS[name](distance / ranges)

        return VariogramModel(name, *_least_squares(table, rise, low, high, nugget, partial_sill))

    fits = map(fit, CORRELATIONS if family == "auto" else [family])
    return min(fits, key=lambda model: model.error)


def fit_with_or_without_sill(table: pd.DataFrame, family: str) -> VariogramModel | PowerModel:
    """Fit the family, but where its sill would lie far beyond the bins, claim no such range."""
    model, distance = fit_variogram(table, family), table["distance"].to_numpy()
    last = float(table["upper"].max())
    if model.effective_range <= _FARTHEST_SILL * last:
        return model
    if model(distance[0]) >= _LEVEL * model(last):  # All but flat: any range would fit as well.
        return fit_variogram(table, model.family, range=model.range * last / model.effective_range)
    nugget, rise, exponent, error = _least_squares(
        table, lambda powers: (distance / last) ** powers, 0.1, 2
    )
    return PowerModel(nugget, rise / last**exponent, exponent, error)


def _spacing(table: pd.DataFrame) -> np.ndarray:
    """A first bin of stacked rows has a mean distance near 0, and would take all the weight."""
    return np.maximum(table["distance"].to_numpy(), table["upper"].to_numpy() / 4)


def _least_squares(
    table: pd.DataFrame,
    shape: Callable[[np.ndarray], np.ndarray],
    low: float,
    high: float,
    nugget: float | None = None,
    partial_sill: float | None = None,
) -> list[float]:
    """Fit ``nugget + partial_sill * shape(x)``. Return those two, x, and the sum of squares."""
    gamma, weight = table["gamma"].to_numpy(), table["pairs"].to_numpy() / _spacing(table) ** 2
    relative, tiny = weight / weight.sum(), 1e-12
    for size in (60, 20, 20, 20):
        tried = np.geomspace(low, high, size)
        rise = shape(tried[:, None])
        centred = rise - (rise @ relative)[:, None]
        slope = np.maximum((centred * gamma) @ relative / (centred**2 @ relative + tiny), 0)
        sills = _given(partial_sill, slope)
        nuggets = _given(nugget, np.maximum((gamma - sills[:, None] * rise) @ relative, 0))
        left = gamma - nuggets[:, None]
        sills = _given(
            partial_sill, np.maximum((rise * left) @ relative, 0) / (rise**2 @ relative + tiny)
        )
        errors = np.square(left - sills[:, None] * rise) @ weight
        best = int(errors.argmin())
        low, high = tried[max(best - 1, 0)], tried[min(best + 1, size - 1)]
    return [float(x[best]) for x in (nuggets, sills, tried, errors)]


def _given(value: float | None, fitted: np.ndarray) -> np.ndarray:
    return fitted if value is None else np.full_like(fitted, value)


@dataclass(frozen=True, eq=False, repr=False)
class Variogram:
    """A column's variogram.

    Attributes
    ----------
    table
        For each bin ``(lower, upper]`` that holds a pair: the number of ``pairs``, their mean
        ``distance``, half their mean squared difference ``gamma``, and whether those figures
        come from ``sampled`` pairs. With directions, also the ``direction``.
    model
        ``family``, ``nugget``, ``partial_sill``, ``range`` and ``effective_range``, over all
        directions. If ``has_sill`` is false it is a power model, and the last three are infinite.
    models
        The model of each direction.
    column, n, unit
        What was measured, on how many rows, and the unit of distance.
    """

    table: pd.DataFrame
    model: VariogramModel | PowerModel
    column: str
    n: int
    unit: str
    models: dict[float, VariogramModel | PowerModel]

    @classmethod
    def measure(
        cls,
        frame: gpd.GeoDataFrame,
        column: Hashable,
        bins: Any,
        cutoff: float | None,
        family: str,
        max_pairs: int,
        random_state: int,
        directions: Any = None,
        tolerance: float | None = None,
    ) -> Self:
        """Measure and fit the variogram of the rows that have a value and a location."""
        sites, values, _ = read_field(frame, column)
        edges = bin_edges(sites, bins, cutoff)
        straight, azimuths = sites.to_straight(edges), _read_directions(directions, tolerance)

        def on_ground(table: pd.DataFrame) -> pd.DataFrame:
            bin_number = np.searchsorted(straight, table["lower"])
            table["lower"], table["upper"] = edges[bin_number], edges[bin_number + 1]
            return table.assign(distance=sites.to_ground(table["distance"]))

        angle = tolerance or 90 / max(len(azimuths), 2)
        sectors = _Sectors(sites, azimuths, angle) if azimuths else None
        pairs = binned_pairs(sites.coords, values, straight, max_pairs, random_state)
        table, *by_sector = map(on_ground, _tables(pairs, values, straight, sectors=sectors))
        model, models = fit_with_or_without_sill(table, family), {}
        if azimuths:
            tables = dict(zip(azimuths, by_sector, strict=True))
            models = {
                a: fit_with_or_without_sill(each, family) for a, each in tables.items() if len(each)
            }
            table = pd.concat(
                [each.assign(direction=a) for a, each in tables.items()], ignore_index=True
            )
        return cls(table, model, str(column), len(values), sites.unit, models)

    def __repr__(self) -> str:
        lines = [f"Variogram of {self.column} (n = {self.n:,}): {self.model.describe(self.unit)}"]
        lines += [f"Azimuth {a:g}: {model.describe(self.unit)}" for a, model in self.models.items()]
        return "\n".join([*lines, str(self.table)])


def _read_directions(directions: Any, tolerance: float | None) -> list[float]:
    azimuths = np.atleast_1d(() if directions is None else directions).tolist()
    if not all(isinstance(each, Real) and np.isfinite(float(each)) for each in azimuths):
        raise ValueError(
            f"directions are degrees clockwise from north, as in [0, 90], not {directions!r}."
        )
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < float(tolerance) <= 90):
        raise ValueError(f"tolerance is an angle above 0 and up to 90 degrees, not {tolerance!r}.")
    return list(dict.fromkeys(azimuths))


class _Sectors(NamedTuple):
    """The directions within ``tolerance`` degrees of each azimuth."""

    sites: Sites
    azimuths: list[float]
    tolerance: float

    def pairs_in(self, pairs: Pairs) -> list[np.ndarray]:
        """Return each sector's pairs. Two rows at one place lie in every direction."""
        start, end = (self.sites.coords.take(rows, axis=0) for rows in (pairs.left, pairs.right))
        compass, step = self.sites.compass(start + end), end - start
        east, north = (np.einsum("...d,...d->...", axis, step) for axis in compass)
        bearing, stacked = np.degrees(np.arctan2(east, north)) % 180, pairs.distance == 0
        # A line has no sense, so its angle to an azimuth peaks at 90 degrees.
        off = (90 - np.abs(np.abs(bearing - azimuth % 180) - 90) for azimuth in self.azimuths)
        return [np.flatnonzero((each <= self.tolerance + 1e-9) | stacked) for each in off]


def read_field(frame: gpd.GeoDataFrame, column: Hashable) -> tuple[Sites, np.ndarray, np.ndarray]:
    """Return the sites, values and positions of the rows that have a site and a value."""
    sites, values = Sites.read(frame), as_numbers(get_column(frame, column))
    known = sites.located & ~np.isnan(values)
    if known.sum() < 4:
        raise ValueError(
            f"Only {known.sum()} rows have a location and a value of {column!r}, and this needs 4."
        )
    if np.ptp(values[known]) <= resolution(values[known]):
        raise ValueError(f"Column {column!r} is constant, so it has no pattern to measure.")
    return sites[known], values[known], np.flatnonzero(known)
