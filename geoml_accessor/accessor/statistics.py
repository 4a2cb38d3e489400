"""Autocorrelation statistics beyond plain Moran's I."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import geopandas as gpd

from geoml_accessor.accessor.topic import Topic
from geoml_accessor.frame.columns import attach

if TYPE_CHECKING:
    from geoml_accessor.autocorrelation.classical import Geary, JoinCounts
    from geoml_accessor.autocorrelation.moran import Moran
    from geoml_accessor.autocorrelation.regression import ResidualMoran


class Statistics(Topic):
    """Autocorrelation statistics beyond plain Moran's I."""

    def geary(
        self,
        column: Hashable,
        k: int = 5,
        *,
        weights: Any = None,
        permutations: int = 999,
        random_state: int = 0,
    ) -> "Geary":
        """Test a column with Geary's C, which compares neighbours by their squared difference.

        Parameters
        ----------
        column, k, weights, permutations, random_state
            As in :meth:`moran`.

        Returns
        -------
        Geary
            As from :meth:`moran`, with ``C``. Alike neighbours give C < 1 and a positive ``z``.

        Examples
        --------
        >>> houses.sml.geary("median_house_value").C < 1
        True
        """
        from geoml_accessor.autocorrelation.classical import geary
        from geoml_accessor.autocorrelation.sample import Sample

        return geary(Sample.read(self._frame, column, weights, k), permutations, random_state)

    def join_counts(
        self,
        column: Hashable,
        k: int = 5,
        *,
        weights: Any = None,
        permutations: int = 999,
        random_state: int = 0,
    ) -> "JoinCounts":
        """Test whether neighbours share their class more often than by chance.

        Parameters
        ----------
        column
            Two classes: booleans, 0 and 1, or labels. The later in order is the positive one.
        k, weights, permutations, random_state
            As in :meth:`moran`. Two rows are joined if either is a neighbour of the other.

        Returns
        -------
        JoinCounts
            ``bb``, ``ww``, ``bw``, the test of ``bw``, and a ``table`` of all three tests.

        Examples
        --------
        >>> joins = houses.assign(old=houses["housing_median_age"] > 30).sml.join_counts("old")
        >>> joins.bw < joins.expected
        True
        """
        from geoml_accessor.autocorrelation.classical import join_counts

        return join_counts(self._frame, column, weights, k, permutations, random_state)

    def bivariate_moran(
        self,
        column: Hashable,
        lagged: Hashable,
        k: int = 5,
        *,
        weights: Any = None,
        permutations: int = 999,
        random_state: int = 0,
    ) -> "Moran":
        """Test a column against the neighbours' values of another.

        Parameters
        ----------
        column, lagged
            The row's own value, and the neighbours'. The test shuffles ``lagged``.
        k, weights, permutations, random_state
            As in :meth:`moran`.

        Returns
        -------
        Moran

        Examples
        --------
        >>> houses.sml.bivariate_moran("median_house_value", "median_income").I > 0
        True
        """
        from geoml_accessor.autocorrelation.classical import bivariate_moran

        test = weights, k, permutations, random_state
        return bivariate_moran(self._frame, (column, lagged), *test)

    def rate_moran(
        self,
        cases: Hashable,
        population: Hashable,
        k: int = 5,
        *,
        weights: Any = None,
        permutations: int = 999,
        random_state: int = 0,
    ) -> "Moran":
        """Test a rate, allowing for its greater noise in small populations.

        Parameters
        ----------
        cases, population
            The counts. Rows with no population are left out.
        k, weights, permutations, random_state
            As in :meth:`moran`.

        Returns
        -------
        Moran

        Examples
        --------
        >>> houses.sml.rate_moran("households", "population").n
        300
        """
        from geoml_accessor.autocorrelation.classical import rate_moran

        return rate_moran(self._frame, (cases, population), weights, k, permutations, random_state)

    def losh(
        self, column: Hashable, k: int = 5, *, weights: Any = None, correction: str | None = "fdr"
    ) -> gpd.GeoDataFrame:
        """Find where a column varies most about its local mean (Ord and Getis 2012).

        Parameters
        ----------
        column, k, weights, correction
            As in :meth:`lisa`.

        Returns
        -------
        geopandas.GeoDataFrame
            With ``sml_losh``, the local variance over the overall one, its upper-tail chi-square
            ``sml_losh_p``, and the corrected ``sml_losh_q``.

        Examples
        --------
        >>> bool(houses.sml.losh("median_house_value")["sml_losh"].max() > 2)
        True
        """
        from geoml_accessor.autocorrelation.classical import losh_columns
        from geoml_accessor.autocorrelation.sample import Sample

        sample = Sample.read(self._frame, column, weights, k)
        return attach(self._frame, losh_columns(sample, correction))

    def ols_moran(
        self,
        target: Hashable,
        features: Hashable | Iterable[Hashable] | None = None,
        k: int = 5,
        *,
        weights: Any = None,
    ) -> "ResidualMoran":
        """Fit least squares, and give its residuals the exact Moran test.

        Parameters
        ----------
        target, features
            As in :meth:`fit`. Rows with a gap in any of them are left out.
        k, weights
            As in :meth:`moran`.

        Returns
        -------
        ResidualMoran
            As from :meth:`moran`, with moments that allow for the fit, ``p_exact`` (up to 3,000
            rows) and ``coefficients``.

        Examples
        --------
        >>> houses.sml.ols_moran("median_house_value", ["median_income"]).p_exact < 0.001
        True
        """
        from geoml_accessor.autocorrelation.regression import ols_moran

        return ols_moran(self._frame, target, features, weights, k)
