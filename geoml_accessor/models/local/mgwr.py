"""Multiscale geographically weighted regression (Fotheringham, Yang and Kang 2017)."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from geoml_accessor.frame.names import check_option
from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Regressor
from geoml_accessor.models.local.backfit import Backfit, Equations, Smoother
from geoml_accessor.models.local.bandwidth import aicc, search_for_term
from geoml_accessor.models.local.gwr import GWRRegressor
from geoml_accessor.models.local.linear import LocalLinear, ratio
from geoml_accessor.models.local.tiles import tile_order
from geoml_accessor.models.local.windows import in_blocks, in_row_order
from geoml_accessor.runtime.checks import check_count, check_limit
from geoml_accessor.runtime.progress import progress
from geoml_accessor.validation.crossfit import Outputs

MOST_FIXED_ROWS = 30_000
_MOST_SEARCHES = 12


class MGWRRegressor(Regressor, LocalLinear):
    """Multiscale GWR: each feature's coefficient varies over the map at a scale of its own.

    Features are standardised for the fit, and coefficients are given in their own units.

    Parameters
    ----------
    bandwidth
        None searches for each term's. Else one number for all, a list with the intercept's first,
        or a dict by feature (and ``"intercept"``) in which those left out are searched.
    kernel, fixed, criterion, alpha, correction
        As in :class:`GWRRegressor`.
    n_probes
        Standard errors are exact up to this many rows. With more they are estimated, to about
        ``1 / sqrt(2 n_probes)`` of their size. By default 256, falling to 64 on large frames.

    Attributes
    ----------
    bandwidths_
        The bandwidth of each term, by name.
    r2_
        The R² of the training fit.

    Examples
    --------
    >>> fitted = houses.sml.fit("mgwr", "median_house_value", ["median_income"], cv=None)
    >>> list(fitted.sml.model.bandwidths_)
    ['intercept', 'median_income']
    """

    folds_in_threads = True

    def __init__(
        self,
        bandwidth: Any = None,
        kernel: str = "bisquare",
        fixed: bool = False,
        criterion: str = "aicc",
        alpha: float = 0.05,
        correction: str | None = "effective",
        n_probes: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.fixed = fixed
        self.criterion = criterion
        self.alpha = alpha
        self.correction = correction
        self.n_probes = n_probes

    def _learn(self, table: Table, target: Target) -> None:
        if self.fixed:
            remedy = 'Use adaptive bandwidths (fixed=False), or "gwr".'
            check_limit("MGWR with fixed=True", len(table), MOST_FIXED_ROWS, "rows", remedy)
        self._read(table, target)
        if self.n_probes is not None:
            check_count("n_probes", self.n_probes)
        given, backfit = self._given(), self._backfit()
        single = GWRRegressor(None, self.kernel, self.fixed, self.criterion)
        single.prepare_search(table, target)
        coords, self.common_ = self.sites_.coords, single.bandwidth_
        surfaces = in_blocks(
            lambda rows: single.solve(coords[rows], self.design_[rows], single.bandwidth_),
            len(table),
            256,
        )["coefficients"].T.copy()
        bandwidths = self._search(backfit, surfaces, given)
        equations = Equations(backfit, bandwidths)
        surfaces = equations.solve(self.y_[:, None], surfaces[:, :, None], 1e-7, 4)[:, :, 0]
        self.bandwidths_ = dict(zip(self.terms_, bandwidths, strict=True))
        self.surfaces_ = surfaces.T.copy()
        self.residuals_ = self.y_ - np.einsum("np,np->n", self.design_, self.surfaces_)
        self.r2_ = self._r2(float(np.mean(self.weight_ * self.residuals_**2)))

    def _backfit(self) -> Backfit:
        return Backfit(self._windows, self.design_, self.weight_, self._records())

    def _given(self) -> list[Any]:
        """Return the bandwidth given for each term, or None."""
        given, sources = self.bandwidth, [self.terms_[0], *self.encoding_.sources]
        if isinstance(given, Mapping):
            given = {str(name): value for name, value in given.items()}
            for name in given:
                check_option("term", name, [*self.terms_, *sources])
            given = [given.get(t, given.get(s)) for t, s in zip(self.terms_, sources, strict=True)]
        elif np.ndim(given) == 0:
            given = [given] * len(sources)
        if len(given) != len(sources):
            raise ValueError(f"bandwidth needs a value for each of {self.terms_}, not {given!r}.")
        return [None if each is None else self._checked(each, 1) for each in given]

    def _search(self, backfit: Backfit, surfaces: np.ndarray, given: list[Any]) -> list[float]:
        """Sweep the terms, updating ``surfaces`` in place, until the bandwidths settle."""
        if None not in given:
            return given
        x, history = backfit.x, []
        left = self.y_ - (x * surfaces).sum(axis=0)
        low, high = self._windows.limits()
        for _ in progress(range(_MOST_SEARCHES), "Backfitting"):
            bandwidths = []
            for j, bandwidth in enumerate(given):
                left += x[j] * surfaces[j]
                if bandwidth is None:
                    score = partial(backfit.score, self.criterion, j, left)
                    bandwidth = search_for_term(score, low, high, not self.fixed)
                surfaces[j] = backfit.smoother.slopes(x[j], self.weight_, left, bandwidth)[0]
                left -= x[j] * surfaces[j]
                bandwidths.append(bandwidth)
            history.append(bandwidths)
            if sum(np.allclose(bandwidths, each, rtol=0.03) for each in history) == 3:
                break
        return bandwidths

    def _infer(self, table: Table) -> Outputs:
        coords = table.require_sites(self.label).coords
        order = tile_order(coords)
        smoother = Smoother(self._windows, coords[order])
        partials = self.residuals_[:, None] + self.design_ * self.surfaces_
        surfaces = np.column_stack(
            [
                smoother.slopes(x, self.weight_, y, self.bandwidths_[term])[0]
                for term, x, y in zip(self.terms_, self.design_.T, partials.T, strict=True)
            ]
        )
        value = self.mean_ + np.einsum("np,np->n", self._design(table)[order], surfaces)
        return in_row_order({"value": value, **self._named("b", self._in_units(surfaces))}, order)

    @cached_property
    def _inference(self) -> tuple[Outputs, dict[str, Any]]:
        """The training rows' columns and the fit's statistics. Folds have no need of them."""
        n, bandwidths = len(self.y_), list(self.bandwidths_.values())
        backfit = self._backfit()
        n_probes = self.n_probes or int(np.clip(5_000_000 // self.design_.size, 64, 256))
        variances, traces = Equations(backfit, bandwidths).uncertainty(self._to_units, n_probes)
        squares, coefficients = self.weight_ @ self.residuals_**2, self._in_units(self.surfaces_)
        t = ratio(coefficients, np.sqrt(variances * squares / max(n - traces.sum(), 1)))
        columns = self._named("b", coefficients) | self._tested(t, traces)
        columns["sml_loc_r2"] = self._local_r2(
            self.residuals_, partial(backfit.smoother.sums, bandwidth=self.common_)
        )
        statistics = {
            "AICc": aicc(squares / n, traces.sum(), n),
            "effective parameters": dict(zip(self.terms_, traces.tolist(), strict=True)),
            "share significant": self._significant(columns),
        }
        return in_row_order(columns, self.order_), statistics

    def training_columns(self, table: Table) -> Outputs:
        return self._inference[0]

    def details(self) -> dict[str, Any]:
        bandwidths = {term: self._describe(each) for term, each in self.bandwidths_.items()}
        own = {"bandwidths": bandwidths, "training R²": self.r2_}
        return super().details() | own | self._inference[1]
