"""The columns of an additive trend: a line and a broken line for a number, a column a level."""

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from geoml_accessor.frame.encoding import Encoding
from geoml_accessor.frame.table import Table
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.sampling import some_rows

# Wider tables keep the features that say most about the target on their own.
_MOST_COLUMNS = 400
_MOST_BENT = 40
_FEW_NUMBERS = 20
_ROWS_PER_NUMBER = 15
_EVIDENCE_STEPS = 6


@block
class Basis:
    """Expands a table into the trend's columns. Values beyond the training range are held at it.

    Attributes
    ----------
    kept
        The encoded columns that are used.
    low, high, offset
        Each one's range, and what is added before its logarithm is taken (NaN for no logarithm).
    bent, knots
        For each piece of a broken line, its column and its ``(from, to)``.
    gappy
        The table's columns that get a flag for gaps.
    rise
        The height of each piece.
    """

    encoding: Encoding
    kept: np.ndarray
    low: np.ndarray
    high: np.ndarray
    offset: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    bent: np.ndarray
    knots: np.ndarray
    gappy: np.ndarray
    rise: float = 0.5

    @cached_property
    def owner(self) -> np.ndarray:
        """The table's column behind each trend column."""
        feature = self.encoding.columns[self.kept]
        return np.r_[feature, feature[self.bent], self.gappy]

    @cached_property
    def kind(self) -> np.ndarray:
        """For each trend column, 0 for a line, 1 for a piece or 2 for a flag."""
        lines = np.where(self.encoding.levels[self.kept] < 0, 0, 2)
        return np.r_[lines, np.full(len(self.bent), 1), np.full(len(self.gappy), 2)]

    @classmethod
    def learn(cls, table: Table, y: np.ndarray) -> Self:
        rows = some_rows(len(table), 20_000)
        table, y, n = table[rows], y[rows], len(rows)
        encoding = Encoding.learn(table)
        x = encoding.apply(table)
        spread = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
        relevance = np.abs((y - y.mean()) @ x) / spread
        numbers = (encoding.levels < 0) & ~table.from_location[encoding.columns]
        if numbers.sum() > max(_FEW_NUMBERS, n / _ROWS_PER_NUMBER):
            # On wide tables, keep only features that are significantly correlated with the target.
            # The trend would fit noise, and so tell the top model each training row's own target.
            by_chance = np.sqrt(2 * np.log(numbers.sum()) * n) * y.std()
            least = min(by_chance, np.sort(relevance[numbers])[-3])
            spread[numbers & (relevance < least)] = np.inf
        kept = np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS]
        kept = kept[np.isfinite(spread[kept])]
        x, numeric = x[:, kept], encoding.levels[kept] < 0

        low, middle, high = np.quantile(x, [0.001, 0.5, 0.999], axis=0).reshape(3, -1)
        rare = (low == high) | ~numeric
        low, high = np.where(rare, x.min(axis=0), low), np.where(rare, x.max(axis=0), high)
        skewed = numeric & (low >= 0) & (x.mean(axis=0) - middle > 0.1 * spread[kept])
        offset = np.where(skewed, np.where(low > 0, 0, x.mean(axis=0) / 2), np.nan)
        x = _straightened(x, low, high, offset)
        mean, scale = x.mean(axis=0), np.where(numeric, 2 * x.std(axis=0), 1)
        x = (x - mean) / scale

        levels = np.linspace(0, 1, int(np.clip(n ** (1 / 3) / 2, 3, 8)) + 1)
        levels = np.r_[levels, 0.02, 0.98] if n > 2_000 else levels
        pieces = []
        for j in np.flatnonzero(numeric)[:_MOST_BENT]:
            cuts = np.unique(np.quantile(x[:, j], levels).round(9))
            pieces += [(j, *ends) for ends in pairwise(cuts) if len(cuts) > 2]
        bent, knots = np.hsplit(np.reshape(pieces, (-1, 3)), [1])
        bent = bent.ravel().astype(int)

        feature = encoding.columns[kept]
        gappy = feature[numeric][np.isnan(table.values[:, feature[numeric]]).any(axis=0)]
        return cls(encoding, kept, low, high, offset, mean, scale, bent, knots, gappy)

    def __call__(self, table: Table) -> np.ndarray:
        """Return the features centred, and numbers with a standard deviation of a half."""
        x = self.encoding.apply(table).take(self.kept, axis=1)
        return (_straightened(x, self.low, self.high, self.offset) - self.mean) / self.scale

    def expand(self, table: Table) -> np.ndarray:
        """Return the trend's columns, of which the first are the scaled features."""
        x = self(table)
        start, end = self.knots.T
        ramps = self.rise * np.clip((x.take(self.bent, axis=1) - start) / (end - start), 0, 1)
        return np.hstack([x, ramps, np.isnan(table.values[:, self.gappy])])

    def ridge(self, columns: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the inverse penalised Gram matrix, with penalties set by the evidence.

        The columns of one kind share a penalty, which follows MacKay's (1992) update.
        """
        gram, moment, total = columns.T @ columns, columns.T @ y, y @ y + 1e-12
        penalty = np.full(len(self.kind), 3.0)
        for _ in range(_EVIDENCE_STEPS):
            inverse = np.linalg.inv(gram + np.diag(penalty))
            slope = inverse @ moment
            freedom = np.maximum(1 - penalty * inverse.diagonal(), 0)
            unexplained = max(total - slope @ (2 * moment - gram @ slope), 1e-6 * total)
            noise = unexplained / max(len(y) - freedom.sum(), 1)
            used, size = (np.bincount(self.kind, each) + 1e-12 for each in (freedom, slope**2))
            penalty = np.clip(noise * used / size, 1e-3, 1e6)[self.kind]
        return inverse


def _straightened(
    x: np.ndarray, low: np.ndarray, high: np.ndarray, offset: np.ndarray
) -> np.ndarray:
    x, logged = np.clip(x, low, high), ~np.isnan(offset)
    x[:, logged] = np.log(x[:, logged] + offset[logged])
    return x
