"""Ordinary kriging, and regression kriging on the held-out residuals of any trend model."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from geoml_accessor.frame.covariables import named_by
from geoml_accessor.frame.metres import check_metres
from geoml_accessor.frame.names import check_option
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Model, Regressor
from geoml_accessor.models.blocks import Predictor, chain
from geoml_accessor.models.kriging.axes import Axes
from geoml_accessor.models.kriging.cokriging import (
    CoKriging,
    Covariable,
    added_variance,
    as_table,
    generalised_slopes,
    prefers_logarithms,
)
from geoml_accessor.models.kriging.kernel import FAMILIES, kriging_weights
from geoml_accessor.models.kriging.ordinary import OrdinaryKriging
from geoml_accessor.models.kriging.variogram_fit import StructureSearch, as_covariance, noise_of
from geoml_accessor.models.registry import make_model
from geoml_accessor.runtime.checks import check_count, check_limit
from geoml_accessor.runtime.records import parameters
from geoml_accessor.validation.crossfit import HeldOut, Outputs
from geoml_accessor.validation.inner import inner_units
from geoml_accessor.validation.splitter import Split

MOST_ROWS_AT_ONCE = 15_000
MOST_NEIGHBOURS = 500


@parameters
class KrigingRegressor(Regressor, Model):
    """Ordinary kriging if there are no features, else a trend model plus its kriged residuals.

    The covariance at distance ``d`` is ``partial_sill * rho(d / range)``, as in gstat.

    Parameters
    ----------
    covariance
        ``rho(h)``: ``"exponential"``, ``exp(-h)``; ``"spherical"``, which is 0 from ``h = 1``;
        ``"gaussian"``, ``exp(-h²)``; ``"matern32"``, ``(1 + h) exp(-h)``; ``"matern52"``,
        ``(1 + h + h²/3) exp(-h)``; or ``"auto"`` for the one that fits best.
    nugget, partial_sill, range
        Those left at None are fitted. The nugget is noise in each observation. The range is in
        metres, and the exponential's correlation falls to 5% at three times it.
    k
        The number of nearest rows that a place is kriged from. None uses all rows.
    method
        ``"variogram"`` fits the empirical variogram by weighted least squares. ``"likelihood"``
        starts there, and then fits the errors of kriging each row from the others.
    trend
        The model of the features: a name or any regressor. By default a forest without location.
    n_passes
        How often the trend is fitted. After the first, it learns the target less the kriged
        surface, so that it does not take place for an effect of the features. With 1, the effect
        of covariables is only linear.
    random_state
        The seed.
    anisotropy
        ``(azimuth, ratio)``: the direction of the longest range in degrees clockwise from north,
        and the shortest range over the longest. ``"auto"`` fits them by likelihood, unless
        ``range`` is given, and keeps them if they predict clearly better. None is isotropic.
    third_axis, third_axis_scale
        A column such as depth, altitude or a date, and the metres on the map that one of its units
        counts as. By default that is fitted.
    covariables
        Columns for co-kriging. They are read on every row that has them, with or without a target.
        New rows may bring their own, and otherwise they are kriged too.

    Attributes
    ----------
    variogram_
        The ``family``, ``nugget``, ``partial_sill``, ``range`` and ``effective_range`` in use.
    axes_
        The ``azimuth`` and ``ratio`` of the anisotropy, and the ``scale`` of the third axis.
    trend_
        The fitted trend model, or None.
    residuals_
        What is kriged: the target, less the trend's predictions for rows that it did not see.

    Examples
    --------
    >>> fitted = houses.sml.fit("kriging", "median_house_value", features=[], cv="random")
    >>> bool((fitted["sml_var"] > 0).all())
    True
    """

    covariance: str = "exponential"
    nugget: float | None = None
    partial_sill: float | None = None
    range: float | None = None
    k: int | None = 30
    method: str = "likelihood"
    trend: Any = None
    n_passes: int = 3
    random_state: int = 0
    anisotropy: Any = "auto"
    third_axis: Any = None
    third_axis_scale: float | None = None
    covariables: Any = None

    stored = ("variogram_", "axes_", "trend_", "residuals_")

    @property
    def folds_in_threads(self) -> bool:  # type: ignore[override]
        return self.trend is None

    def _learn(self, table: Table, target: Target) -> Predictor:
        sites, search = table.require_sites("Kriging"), self._check(table)
        # Every row is a neighbour, so each needs a residual. Forward folds leave the first without.
        table, self.trend_, axes = replace(table, time=None), None, self._axes(table)
        if set(table.names) - {axes.third} or self.trend is not None:
            options = {"coordinates": False} if self.trend is None else {}
            name = "forest" if self.trend is None else self.trend
            self.trend_ = make_model(name, self.task, self.seed, **options)
        names = [str(name) for name in named_by("covariables", [self], {})]
        logged = bool(names) and self._takes_logarithms(table, target, names)
        covariables, correlation = self._covariables(table, names, logged)
        known, spreads = np.zeros((2, len(table), len(covariables)))
        for j, each in enumerate(covariables):
            known[:, j], spreads[:, j] = each(table)
        noise, values = noise_of(target.weight), np.log(target.values) if logged else target.values
        columns = np.column_stack([known, values])
        centred = columns - np.average(columns, axis=0, weights=target.weight)
        slopes = generalised_slopes(centred, 1 if noise is None else 1 / noise)
        (trend, surface, bent), curve, linear = np.zeros((3, len(table))), None, slopes
        for left in reversed(range(self.n_passes if self.trend_ or covariables else 1)):
            rest = values - known @ slopes - bent
            if self.trend_ is not None:
                levelled = replace(target, values=rest - surface)
                trend = self.trend_.learn_held_out(table, levelled)["value"]
            kriging = self._krige(search, axes, table, rest - trend, noise)
            if left:
                columns = np.column_stack([known, values - trend])
                errors, precision = leave_one_out(kriging, table, columns)
                slopes = linear = generalised_slopes(*leave_one_out(kriging, table, columns, True))
                surface = ((columns - errors) @ np.r_[-slopes, 1]) * (precision > 0)
            if left == 1 and covariables:
                levelled = replace(target, values=values - trend - surface)
                curve, bent, slopes = self._curve(kriging, table, columns, levelled)
        kriging = replace(kriging, trend=self.trend_ and self.trend_.predictor_)
        self.variogram_, self.residuals_, self.axes_ = (
            kriging.variogram,
            kriging.values,
            kriging.axes,
        )
        self.details_ = kriging.details(
            self.trend_.label if self.trend_ else "constant", sites.unit
        )
        if "range" not in search.given and kriging.variogram.effective_range > np.linalg.norm(
            np.ptp(kriging.coords, axis=0)
        ):
            self.details_["range"] = "none: the variogram has no sill within the data"
        if not covariables:
            return kriging
        self.details_ |= {
            f"slope of {each.name}": float(b) for each, b in zip(covariables, linear, strict=True)
        }
        usual = float(added_variance(spreads, linear, correlation).mean())
        self.details_["scale"] = "logarithms" if logged else "as given"
        bounds = np.array([known.min(axis=0), known.max(axis=0)])
        return CoKriging(
            covariables,
            slopes,
            correlation,
            usual,
            kriging.with_overall_mean(),
            logged,
            bounds,
            curve,
            linear,
        )

    def learn_held_out(
        self, table: Table, target: Target, splits: list[Split] | None = None
    ) -> Outputs:
        """On given ``splits``, ordinary kriging keeps the variogram of all rows, as gstat does."""
        if (
            not splits
            or self.trend is not None
            or self.covariables is not None
            or set(table.names) - {self.third_axis}
        ):
            return super().learn_held_out(table, target, splits)
        whole, *rest = self.learn(table, target).predictor_.steps

        def fold(split: Split) -> Outputs:
            noise = None if whole.noise is None else whole.noise[split[0]]
            seen = {"coords": whole.coords[split[0]], "values": whole.values[split[0]]}
            return chain(replace(whole, noise=noise, **seen), *rest)(table[split[1]])

        return HeldOut(len(table), splits, [fold(split) for split in splits]).pooled()

    def _curve(
        self, kriging: OrdinaryKriging, table: Table, columns: np.ndarray, levelled: Target
    ) -> tuple[tuple[Predictor, float], np.ndarray, np.ndarray]:
        """Let a forest of the covariables share the regression, as far as its held-out values earn.

        ``columns`` are the covariables and then the target. Returns the forest and its share,
        its held-out values times that share, and the slopes that go with it.
        """
        known, forest = (
            columns[:, :-1],
            make_model("forest", self.task, self.seed, coordinates=False),
        )
        held_out = forest.learn_held_out(as_table(known, table), levelled)["value"]
        errors, precision = leave_one_out(
            kriging, table, np.column_stack([held_out, columns]), True
        )
        share = float(np.clip(generalised_slopes(errors, precision)[0], 0, 1))
        errors[:, -1] -= share * errors[:, 0]
        return (
            (forest.predictor_, share),
            share * held_out,
            generalised_slopes(errors[:, 1:], precision),
        )

    def _krige(
        self,
        search: StructureSearch,
        axes: Axes,
        table: Table,
        values: np.ndarray,
        noise: np.ndarray | None = None,
    ) -> OrdinaryKriging:
        points = axes.read(table)
        variogram, axes = search(table.require_sites("Kriging"), axes, points, values, noise)
        return OrdinaryKriging(
            axes(points), values, variogram, self.k, None, axes=axes, noise=noise
        )

    def _axes(self, table: Table) -> Axes:
        """Return the axes as far as they are given."""
        sites = table.require_sites("Kriging")
        axes = Axes(sites.compass(sites.centre()))
        if self.anisotropy not in ("auto", None):
            axes = replace(
                axes, azimuth=float(self.anisotropy[0]) % 180, ratio=float(self.anisotropy[1])
            )
        if self.third_axis is None:
            return axes
        name = str(self.third_axis)
        if name not in table.names or table.select([name]).categorical[0]:
            raise ValueError(
                f"third_axis must be a feature of numbers or dates that vary, and {name!r} is not."
            )
        fill = float(np.nan_to_num(pd.Series(table.select([name]).values[:, 0]).mean()))
        return replace(axes, third=name, fill=fill, scale=self.third_axis_scale or 1.0)

    def _takes_logarithms(self, table: Table, target: Target, names: list[str]) -> bool:
        """Whether co-kriging is on logarithms: not if a variance is given in the target's units."""
        if table.survey is None or table.covariables is None:
            raise ValueError(
                'Pass covariables to the fit itself: fit("kriging", target, covariables=[...]).'
            )
        if self.nugget is not None or self.partial_sill is not None:
            return False
        return np.nanmin(table.survey.select(names).values) > 0 and prefers_logarithms(
            table.covariables.select(names).values, target.values, target.weight
        )

    def _covariables(
        self, table: Table, names: list[str], logged: bool
    ) -> tuple[tuple[Covariable, ...], np.ndarray]:
        """Return each covariable's own kriging, and the correlation of their errors."""
        if not names or (survey := table.survey) is None:
            return (), np.eye(0)
        sites, made = survey.require_sites("Kriging"), []
        search = StructureSearch(
            self.covariance, {}, self.method, self.seed, self.method == "likelihood"
        )
        standard = np.zeros((len(names), len(survey)))
        for name, values, own in zip(names, survey.select(names).values.T, standard, strict=True):
            rows, values = np.flatnonzero(~np.isnan(values)), np.log(values) if logged else values
            self._check_size(len(rows))
            kriging = self._krige(
                search, Axes(sites.compass(sites.centre())), survey[rows], values[rows]
            )
            errors, precision = leave_one_out(kriging, survey[rows], values[rows, None])
            own[rows] = errors[:, 0] * np.sqrt(precision)
            own /= np.linalg.norm(own) or 1
            made.append(Covariable(name, kriging, logged))
        return tuple(made), standard @ standard.T

    def _check(self, table: Table) -> StructureSearch:
        """Check the parameters, and return the search for those that are not given."""
        check_option("covariance", self.covariance, (*FAMILIES, "auto"))
        check_option("method", self.method, ("likelihood", "variogram"))
        check_count("n_passes", self.n_passes)
        self._check_size(len(table))
        for name in ("nugget", "partial_sill", "range", "third_axis_scale"):
            value = getattr(self, name)
            valid = isinstance(value, Real) and 0 <= float(value) < np.inf
            if value is not None and (
                not valid or (name in ("range", "third_axis_scale") and value == 0)
            ):
                raise ValueError(f"{name} must be a positive number or None, not {value!r}.")
        match self.anisotropy:
            case "auto" | None:
                pass
            case [Real() as azimuth, Real() as ratio] if (
                np.isfinite(float(azimuth)) and 0 < float(ratio) <= 1
            ):
                pass
            case other:
                raise ValueError(
                    'anisotropy must be "auto", None, or the azimuth of the longest range and the '
                    f"shortest range over the longest, as in (30, 0.5), not {other!r}."
                )
        check_metres("range", self.range, table.require_sites("Kriging"))
        given = {name: getattr(self, name) for name in ("nugget", "partial_sill", "range")}
        return StructureSearch(
            self.covariance,
            {name: float(value) for name, value in given.items() if value is not None},
            self.method,
            self.seed,
            rotate=self.anisotropy == "auto" and self.range is None,
            rescale=self.third_axis is not None and self.third_axis_scale is None,
        )

    def _check_size(self, n: int) -> None:
        if self.k is not None:
            check_count("k", self.k)
        if self.k is None or self.k >= n:
            remedy = "Use the nearest, as with k=30."
            check_limit("kriging from all rows", n, MOST_ROWS_AT_ONCE, "rows", remedy)
        else:
            remedy = "Lower k, or pass None for all rows."
            check_limit("kriging", self.k, MOST_NEIGHBOURS, "neighbours", remedy)

    def search_space(self) -> dict[str, list[Any]]:
        return {"covariance": list(FAMILIES), "k": [15, 30, 60]}


def leave_one_out(
    kriging: OrdinaryKriging, table: Table, columns: np.ndarray, ordered: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Krige each row's ``columns`` without its own unit. Return the errors and their precision.

    Both are 0 for a row with no neighbour outside its unit. If ``ordered``, a row is kriged only
    from those before it in a shuffled order, which leaves the errors uncorrelated (Vecchia 1988).
    """
    coords, units, noise = kriging.coords, inner_units(table), kriging.noise
    rows = kriging.search.among_rows(min(kriging.k or 30, len(coords) - 1))[1]
    rows[units[rows] == units[:, None]] = -1
    if ordered:
        turn = np.random.default_rng(0).permutation(len(coords))
        rows[turn[rows] > turn[:, None]] = -1
    rows, some = rows[(rows >= 0).any(axis=1)], (rows >= 0).any(axis=1)
    covariance = as_covariance(kriging.variogram, coords.shape[1])
    weights, variance = kriging_weights(coords, coords[some], rows, covariance, noise=noise)
    errors, precision = np.zeros(columns.shape), np.zeros(len(coords))
    errors[some] = columns[some] - np.einsum("nk,nkc->nc", weights, columns[rows])
    precision[some] = (
        1 / (variance + 1e-10 * covariance.sills[0]) / (1 if noise is None else noise[some])
    )
    return errors, precision
