"""Backfitting: each term's coefficient surface is smoothed in turn from what the others leave."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from geoml_accessor.frame.sites import Sites
from geoml_accessor.models.local.bandwidth import criterion_value, even_sample
from geoml_accessor.models.local.linear import ratio
from geoml_accessor.models.local.windows import Windows, in_blocks
from geoml_accessor.runtime.threads import chunks, in_threads

EXACT_ROWS = 1024
"""An adaptive window of more rows than this takes them in compact groups, each at its centre."""

_SCORED_ROWS = 4096
_PROBES_AT_ONCE = 32


class Smoother:
    """Weighted sums at some queries, for any bandwidth, at a cost that does not grow with it."""

    def __init__(self, windows: Windows, queries: np.ndarray) -> None:
        self.queries, self._exact = queries, windows
        self._grouped, self._radii = cache(self._group), cache(self._reach)

    def _group(self, size: int) -> Windows:
        exact = self._exact
        if size == 1:
            return exact
        totals = _by_group(np.column_stack([np.ones(len(exact.sites)), exact.sites.coords]), size)
        return Windows(
            Sites(totals[:, 1:] / totals[:, :1], exact.sites.crs), exact.kernel, False, 1
        )

    def _size(self, bandwidth: float) -> int:
        return 1 if self._exact.fixed else 1 << (int(bandwidth - 1) // EXACT_ROWS).bit_length()

    def _reach(self, bandwidth: float) -> np.ndarray:
        size = self._size(bandwidth)
        windows, groups = self._grouped(size), bandwidth if size == 1 else -(-bandwidth // size)
        return in_blocks(
            lambda rows: {"radii": windows.radii(self.queries[rows], groups)}, len(self.queries)
        )["radii"]

    def sums(self, columns: np.ndarray, bandwidth: float) -> np.ndarray:
        """Return each query's weighted sums of the training rows' ``(n, q)`` columns."""
        size = self._size(bandwidth)
        columns = columns if size == 1 else _by_group(columns, size)
        return self._grouped(size).totals(self.queries, self._radii(bandwidth), columns)

    def slopes(
        self, x: np.ndarray, weight: np.ndarray, y: np.ndarray, bandwidth: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the local slopes of ``y`` on ``x``, and the reciprocals of their precision.

        Where ``x`` is 0 throughout a window, so are both.
        """
        sums = self.sums(np.column_stack([weight * x * x, weight * x * y]), bandwidth)
        inverse = ratio(np.ones(len(sums)), sums[:, 0])
        return sums[:, 1] * inverse, inverse


class Backfit:
    """The additive model ``y = sum(design[:, j] * surfaces[j])`` at the training rows."""

    def __init__(self, windows: Windows, design: np.ndarray, weight: np.ndarray) -> None:
        self.x, self.weight = np.ascontiguousarray(design.T), weight
        coords = windows.sites.coords
        self.smoother = Smoother(windows, coords)
        self._scored = even_sample(len(coords), _SCORED_ROWS)
        whole = len(self._scored) == len(coords)
        self._scorer = self.smoother if whole else Smoother(windows, coords[self._scored])

    def score(self, criterion: str, term: int, partial: np.ndarray, bandwidth: float) -> float:
        """Score a bandwidth for one term, given the residuals with that term left in."""
        slopes, inverse = self._scorer.slopes(self.x[term], self.weight, partial, bandwidth)
        x, y, weight = (each[self._scored] for each in (self.x[term], partial, self.weight))
        root, leverage = np.sqrt(weight), weight * x * x * inverse
        return criterion_value(criterion, root * (y - slopes * x), leverage, root * y, len(partial))

    def solve(
        self, targets: np.ndarray, bandwidths: list[float], start: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """Return the ``(terms, n, m)`` surfaces that a sweep leaves as they are, for ``m`` targets.

        Plain sweeps crawl when features are correlated, so GMRES combines them.
        """
        x, weighted = self.x[:, :, None], (self.x * self.weight)[:, :, None]
        precisions = [self.smoother.sums(weighted[j] * x[j], b) for j, b in enumerate(bandwidths)]
        inverse = ratio(np.ones(x.shape), np.array(precisions))

        def sweep(flat: np.ndarray, wanted: np.ndarray | float) -> np.ndarray:
            surfaces = flat.reshape(start.shape).copy()
            left = wanted - np.einsum("pn,pnm->nm", self.x, surfaces)
            for j, bandwidth in enumerate(bandwidths):
                left += x[j] * surfaces[j]
                surfaces[j] = inverse[j] * self.smoother.sums(weighted[j] * left, bandwidth)
                left -= x[j] * surfaces[j]
            return surfaces.ravel()

        first = start.ravel()
        swept = sweep(first, targets)
        operator = LinearOperator((start.size,) * 2, lambda v: v - sweep(v, 0.0), dtype=float)
        enough = tolerance * np.linalg.norm(swept)
        step = gmres(operator, swept - first, rtol=0, atol=enough, restart=20, maxiter=5)[0]
        return (first + step).reshape(start.shape)

    def uncertainty(
        self, bandwidths: list[float], to_units: np.ndarray, n_probes: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients' variances at unit noise, and each term's effective parameters.

        These are sums over the fit's response to each row (Yu et al. 2020). Rows are dealt to
        ``n_probes`` targets with random signs, neighbours to different ones. That is exact with a
        probe for every row, and otherwise unbiased.
        """
        n, rng = len(self.weight), np.random.default_rng(0)
        signs, probe = rng.choice([-1.0, 1.0], n), np.arange(n) % n_probes
        root = np.sqrt(self.weight)
        projection = np.linalg.pinv(self.x.T * root[:, None], rcond=1e-9) * root

        def respond(part: slice) -> tuple[np.ndarray, np.ndarray]:
            noise = signs[:, None] * (probe[:, None] == np.arange(part.start, part.stop))
            targets = noise / root[:, None]
            start = np.repeat((projection @ targets)[:, None], n, axis=1)
            surfaces = self.solve(targets, bandwidths, start, 1e-3)
            in_units = np.einsum("pq,qnm->pnm", to_units, surfaces)
            own = np.einsum("pnm,nm->pn", surfaces, noise)
            return np.einsum("pnm,pnm->np", in_units, in_units), (own * self.x) @ root

        at_once = int(np.clip(2_000_000 // self.x.size, 4, _PROBES_AT_ONCE))
        variances, traces = zip(
            *in_threads(respond, chunks(min(n, n_probes), at_once)), strict=True
        )
        return sum(variances), sum(traces)


def _by_group(columns: np.ndarray, size: int) -> np.ndarray:
    return np.add.reduceat(columns, np.arange(0, len(columns), size))
