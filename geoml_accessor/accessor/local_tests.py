"""Local tests (LISA, Gi* and LOSH) and smoothed rates."""

import math
from collections.abc import Hashable
from numbers import Real
from typing import Any

import geopandas as gpd

from geoml_accessor.accessor.topic import Topic
from geoml_accessor.frame.columns import attach
from geoml_accessor.runtime.checks import not_fitted


class LocalTests(Topic):
    """Local tests (LISA, Gi* and LOSH) and smoothed rates."""

    def lisa(
        self,
        column: Hashable,
        k: int = 5,
        *,
        population: Hashable | None = None,
        against: Hashable | None = None,
        weights: Any = None,
        alpha: float = 0.05,
        correction: str | None = "fdr",
        permutations: int = 99_999,
        random_state: int = 0,
    ) -> gpd.GeoDataFrame:
        """Find clusters and outliers with local Moran's I (Anselin 1995).

        Parameters
        ----------
        column, k, weights, random_state
            As in :meth:`moran`.
        population
            The people at risk, if ``column`` counts cases. Their rate is then tested, standardised
            for its greater noise in small populations (Assunção and Reis 1999).
        against
            Another column, for a bivariate LISA: ``HL`` is then a high ``column`` among neighbours
            that are low in this one.
        alpha
            The level for the corrected, two-sided p-values.
        correction
            ``"fdr"``, ``"bonferroni"`` or None.
        permutations
            Conditional permutations for each row. The most extreme rows get more, where these are
            too few for any p-value to pass the correction.

        Returns
        -------
        geopandas.GeoDataFrame
            With ``sml_lag``, ``sml_lisa_i``, ``sml_lisa_p``, ``sml_p_adj``, ``sml_quad`` and
            ``sml_lisa``. The global test, with 999 permutations, is in ``report().moran``.

        Examples
        --------
        >>> "HH" in set(houses.sml.lisa("median_house_value")["sml_lisa"])
        True
        """
        from geoml_accessor.autocorrelation.record import attach_lisa

        test = {"alpha": alpha, "correction": correction, "permutations": permutations}
        return attach_lisa(
            self._frame, column, weights, k, random_state, population, against, **test
        )

    def residual_moran(
        self,
        k: int = 5,
        *,
        column: Hashable = "sml_resid",
        weights: Any = None,
        alpha: float = 0.05,
        correction: str | None = "fdr",
        permutations: int = 99_999,
        random_state: int = 0,
    ) -> gpd.GeoDataFrame:
        """Test a fit's out-of-fold residuals for spatial pattern, globally and locally.

        Parameters
        ----------
        column
            The residuals. ``"sml_sresid"`` holds those under spatial folds.
        k, weights, alpha, correction, permutations, random_state
            As in :meth:`lisa`.

        Returns
        -------
        geopandas.GeoDataFrame
            With the columns of :meth:`lisa`. The global test, with 999 permutations, is in
            ``report().moran``.

        Examples
        --------
        >>> fitted = houses.sml.fit("boost", "median_house_value", cv="random")
        >>> fitted.sml.residual_moran(k=5).sml.report().moran.n
        300
        """
        from geoml_accessor.autocorrelation.record import attach_lisa

        if column == "sml_resid" and column not in self._frame.columns:
            raise not_fitted(
                "This frame has no residuals (sml_resid). A fit returns a new frame, so assign "
                "it: fitted = gdf.sml.fit_hybrid(target=...), then fitted.sml.residual_moran(). "
                "With cv=None only regressions and GWR leave any. column= tests your own."
            )
        test = {"alpha": alpha, "correction": correction, "permutations": permutations}
        return attach_lisa(self._frame, column, weights, k, random_state, **test)

    def hotspots(
        self,
        column: Hashable,
        k: int = 5,
        *,
        weights: Any = None,
        alpha: float = 0.05,
        correction: str | None = "fdr",
        permutations: int = 99_999,
        random_state: int = 0,
    ) -> gpd.GeoDataFrame:
        """Find hot and cold spots with Gi* (Ord and Getis 1995).

        Parameters
        ----------
        column, k, weights, alpha, correction, permutations, random_state
            As in :meth:`lisa`. A row counts among its own neighbours, as much as the heaviest.

        Returns
        -------
        geopandas.GeoDataFrame
            With ``sml_gi_z``, the two-sided ``sml_gi_p``, the corrected ``sml_gi_adj``, and
            ``sml_hot``: ``hot``, ``cold``, ``ns``, ``isolated`` or ``missing``.

        Examples
        --------
        >>> "hot" in set(houses.sml.hotspots("median_house_value")["sml_hot"])
        True
        """
        from geoml_accessor.autocorrelation.record import attach_hotspots

        test = {"alpha": alpha, "correction": correction, "permutations": permutations}
        return attach_hotspots(self._frame, column, weights, k, random_state, **test)

    def rates(
        self,
        cases: Hashable,
        population: Hashable,
        method: str = "empirical_bayes",
        *,
        k: int = 5,
        weights: Any = None,
        per: float = 1,
    ) -> gpd.GeoDataFrame:
        """Estimate each row's rate, steadying those that rest on few people.

        Parameters
        ----------
        cases, population
            The counts. A row with no people has no rate.
        method
            ``"empirical_bayes"`` shrinks each rate towards the overall one, and
            ``"spatial_empirical_bayes"`` towards its neighbourhood's (Marshall 1991). ``"spatial"``
            is the neighbourhood's rate, ``"raw"`` the row's own, and ``"excess_risk"`` the row's
            own over the overall one.
        k, weights
            As in :meth:`moran`. A neighbourhood is the row and its neighbours, all unweighted.
        per
            A factor for the result, such as 100_000.

        Returns
        -------
        geopandas.GeoDataFrame
            With ``sml_rate``.

        Examples
        --------
        >>> bool(houses.sml.rates("households", "population")["sml_rate"].median() < 1)
        True
        """
        from geoml_accessor.autocorrelation.rates import smoothed_rates

        if not (isinstance(per, Real) and 0 < float(per) < math.inf):
            raise ValueError(f"per must be a positive number, such as 100_000, not {per!r}.")
        rates = smoothed_rates(self._frame, (cases, population), method, weights, k)
        return attach(self._frame, {"sml_rate": rates * float(per)})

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
        from geoml_accessor.autocorrelation.esda_statistics import losh_columns
        from geoml_accessor.autocorrelation.sample import Sample

        sample = Sample.read(self._frame, column, weights, k)
        return attach(self._frame, losh_columns(sample, correction))
