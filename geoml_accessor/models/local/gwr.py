"""Geographically weighted regression (Brunsdon, Fotheringham and Charlton 1996)."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from geoml_accessor.frame.table import Table
from geoml_accessor.frame.target import Target
from geoml_accessor.models.base import Regressor
from geoml_accessor.models.local.bandwidth import aicc, criterion_value, even_sample, search
from geoml_accessor.models.local.linear import LocalLinear, ratio
from geoml_accessor.models.local.tiles import invert
from geoml_accessor.models.local.windows import by_place, in_blocks, in_row_order
from geoml_accessor.validation.crossfit import Outputs

# The multiplications that scoring the widest window may take. Past it, a sample of rows is scored.
_SEARCH_WORK = 3e10


class GWRRegressor(Regressor, LocalLinear):
    """Geographically weighted regression: a weighted least-squares fit at every place.

    A feature that does not vary within a window keeps its global coefficient there, with t = 0.

    Parameters
    ----------
    bandwidth
        A number of rows, or with ``fixed=True`` a distance in metres. None searches for it.
    kernel
        ``"bisquare"``, ``"gaussian"`` or ``"exponential"``.
    fixed
        Whether every window has the same radius, rather than the same number of rows.
    criterion
        What the search minimises: ``"aicc"``, or ``"loo"`` for the leave-one-out error.
    alpha, correction
        The level of the coefficients' tests, and the correction for their number: ``"effective"``
        (da Silva and Fotheringham 2016), ``"fdr"``, ``"bonferroni"`` or None.

    Attributes
    ----------
    bandwidth_, aicc_, r2_, trace_
        The bandwidth, and the AICc, R² and effective number of parameters of the training fit.
    sigma2_
        The residual variance, on ``n - 2 tr(S) + tr(S'S)`` degrees of freedom as in GWR4.
    critical_t_
        The size of t that passes the ``"effective"`` correction.

    Examples
    --------
    >>> fitted = houses.sml.fit("gwr", "median_house_value", ["median_income"], cv=None)
    >>> fitted.filter(regex="sml_[bt]_median").columns.tolist()
    ['sml_b_median_income', 'sml_t_median_income']
    """

    folds_in_threads = True

    def __init__(
        self,
        bandwidth: float | None = None,
        kernel: str = "bisquare",
        fixed: bool = False,
        criterion: str = "aicc",
        alpha: float = 0.05,
        correction: str | None = "effective",
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.fixed = fixed
        self.criterion = criterion
        self.alpha = alpha
        self.correction = correction

    def _learn(self, table: Table, target: Target) -> None:
        self.prepare_search(table, target)
        n, p = self.design_.shape
        coords = self.sites_.coords

        def describe(rows: slice) -> Outputs:
            fit = self.solve(coords[rows], self.design_[rows], self.bandwidth_, errors=True)
            return fit | self._collinearity(fit.pop("moments"), fit.pop("squared"))

        fit = in_blocks(describe, n, self._block)
        residuals = self.y_ - fit["value"]
        mean_square = float(np.mean(self.weight_ * residuals**2))
        self.trace_ = float(self.weight_ @ fit["leverage"])
        freedom = n - 2 * self.trace_ + self.weight_ @ fit["variance"]
        self.sigma2_ = float(n * mean_square / max(freedom, 1))
        self.aicc_ = aicc(mean_square, self.trace_, n)
        self.r2_ = self._r2(mean_square)
        self.critical_t_ = float(-stdtrit(n - 1, self.alpha * min(p / self.trace_, 1) / 2))
        columns = {
            **self._named("b", self._in_units(fit["coefficients"])),
            **self._tested(self._t_values(fit), self.trace_ / p),
            "sml_loc_r2": self._local_r2(
                residuals, partial(self._windows.totals, coords, fit["radii"])
            ),
            "sml_loc_bw": fit["radii"],
            **{key: values for key, values in fit.items() if key.startswith("sml_")},
        }
        self.columns_ = in_row_order(columns, self.order_)

    def prepare_search(self, table: Table, target: Target) -> None:
        """Keep the training rows and settle the bandwidth, which is all that `solve` needs."""
        self._read(table, target)
        n, p = self.design_.shape
        root = np.sqrt(self.weight_)
        self.global_ = np.linalg.lstsq(self.design_ * root[:, None], self.y_ * root, rcond=1e-9)[0]
        if self.bandwidth is not None:
            self.bandwidth_ = self._checked(self.bandwidth, p)
            return
        records, weight = self._records()
        affordable = int(_SEARCH_WORK / (n * (p * p / 2 + 16) + 4 * p**3))
        rows = records[even_sample(len(records), max(affordable, 500))]
        coords, design, y = self.sites_.coords[rows], self.design_[rows], self.y_[rows]
        root, unaided = np.sqrt(weight[rows]), y - design @ self.global_

        def score(bandwidth: float) -> float:
            def work(part: slice) -> Outputs:
                return self.solve(coords[part], design[part], bandwidth)

            fit = in_blocks(work, len(rows), self._block)
            errors, leverage = root * (y - fit["value"]), root**2 * fit["leverage"]
            return criterion_value(self.criterion, errors, leverage, root * unaided, len(records))

        self._panels  # noqa: B018  (built once, before the threads need it)
        self.bandwidth_ = search(score, *self._windows.limits(), whole=not self.fixed)

    @property
    def _block(self) -> int:
        """How many places to solve at once."""
        return int(np.clip(2_000_000 // len(self.terms_) ** 2, 32, 1024))

    @cached_property
    def _panels(self) -> list[np.ndarray]:
        """Each row's share of ``X'X``, and of ``X'`` times the global fit's residuals."""
        columns = np.column_stack([self.design_, self.y_ - self.design_ @ self.global_])
        pairs = np.array(np.tril_indices(columns.shape[1]))[:, :-1]
        return self._windows.pack(columns * np.sqrt(self.weight_)[:, None], pairs)

    def solve(
        self, coords: np.ndarray, design: np.ndarray, bandwidth: float, errors: bool = False
    ) -> Outputs:
        """Fit at some places. ``errors`` adds variances, in units of the residual variance."""
        p = design.shape[1]
        row, column = np.indices((p, p))
        cells = np.maximum(row, column) * (np.maximum(row, column) + 1) // 2 + np.minimum(
            row, column
        )
        radii = self._windows.radii(coords, bandwidth)
        sums = self._windows.sums(coords, radii, self._panels)
        inverse = sums.take(cells, axis=1)
        invert(inverse)
        coefficients = self.global_ + np.einsum("npq,nq->np", inverse, sums[:, -p:])
        pull = np.einsum("npq,nq->np", inverse, design)
        fit = {
            "coefficients": coefficients,
            "value": np.einsum("np,np->n", design, coefficients),
            "leverage": np.einsum("np,np->n", design, pull),
        }
        if not errors:
            return fit
        squared = self._windows.sums(coords, radii, self._panels, power=2).take(cells, axis=1)
        in_units = self._to_units @ inverse
        return fit | {
            "radii": radii,
            "moments": sums.take(cells, axis=1),
            "squared": squared,
            "variance": np.maximum(np.einsum("np,npq,nq->n", pull, squared, pull), 0),
            "variances": np.maximum(np.einsum("npq,npq->np", in_units @ squared, in_units), 0),
        }

    def _t_values(self, fit: Outputs) -> np.ndarray:
        return ratio(self._in_units(fit["coefficients"]), np.sqrt(self.sigma2_ * fit["variances"]))

    def _infer(self, table: Table) -> Outputs:
        coords, design = table.require_sites(self.label).coords, self._design(table)

        def predict(rows: np.ndarray) -> Outputs:
            fit = self.solve(coords[rows], design[rows], self.bandwidth_, errors=True)
            return {
                "value": self.mean_ + fit["value"],
                "spread": np.sqrt(self.sigma2_ * (1 + fit["variance"])),
                **self._named("b", self._in_units(fit["coefficients"])),
                **self._named("t", self._t_values(fit)),
            }

        return by_place(predict, coords, self._block)

    def details(self) -> dict[str, Any]:
        return super().details() | {
            "bandwidth": self._describe(self.bandwidth_),
            "AICc": self.aicc_,
            "training R²": self.r2_,
            "effective parameters": self.trace_,
            "critical t": self.critical_t_,
            "share significant": self._significant(self.columns_),
        }

    def training_columns(self, table: Table) -> Outputs:
        return self.columns_
