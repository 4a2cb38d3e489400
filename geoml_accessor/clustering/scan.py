"""Kulldorff's (1997) circular scan for places with more cases than their population explains."""

from collections.abc import Hashable, Iterator
from typing import Any

import geopandas as gpd
import numpy as np
from scipy.spatial.distance import cdist

from geoml_accessor.autocorrelation.significance import check_level
from geoml_accessor.clustering.assigner import Clustering
from geoml_accessor.clustering.partition import Partition
from geoml_accessor.clustering.record import attach_clusters
from geoml_accessor.clustering.rows import ClusterRows, check_radius
from geoml_accessor.clustering.rules import ClusterRule
from geoml_accessor.clustering.scan_likelihood import best_windows, raise_maxima
from geoml_accessor.clustering.scan_null import effective_counts, null_maps, risk_variance
from geoml_accessor.frame.cells import as_numbers
from geoml_accessor.frame.columns import spread
from geoml_accessor.frame.names import check_option, get_column, listing
from geoml_accessor.frame.order import resolution
from geoml_accessor.frame.sites import Sites
from geoml_accessor.frame.table import Table
from geoml_accessor.runtime.checks import check_count, check_limit
from geoml_accessor.runtime.progress import progress
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.threads import chunks, in_threads, in_threads_lazily
from geoml_accessor.weights.nearest import NeighbourSearch, distinct_places

MOST_PLACES = 30_000
_CELLS_PER_CHUNK = 400_000
_CELLS_OF_DRAWS = 30_000_000
_DRAWS_PER_BLOCK = 256


def scan_frame(
    frame: gpd.GeoDataFrame,
    cases: Hashable,
    population: Hashable | None,
    model: str | None,
    max_share: float,
    radius: float | None,
    alpha: float,
    permutations: int,
    random_state: int,
    overdispersion: bool,
) -> gpd.GeoDataFrame:
    """Scan the frame. The parameters are those of the accessor's ``scan``."""
    model = model or ("bernoulli" if population is None else "poisson")
    check_option("model", model, ("poisson", "bernoulli"))
    check_level(alpha, None)
    check_count("permutations", permutations)
    if (permutations + 1) * alpha < 1:
        raise ValueError(f"{permutations} permutations cannot give a p-value of {alpha}. Use more.")
    if not 0 < max_share < 1:
        raise ValueError(f"max_share must lie between 0 and 1, such as 0.5, not {max_share!r}.")
    counts, people = _read_counts(frame, cases, population, model)
    table = Table.read(frame, [])
    rows = ClusterRows.of(frame, table, table.located & ~np.isnan(counts + people), random_state)
    counts, people = counts[rows.positions], people[rows.positions]
    if not counts.any() or (model == "bernoulli" and (counts == people).all()):
        raise ValueError(f"By column {cases!r} nobody or everybody is a case: nothing to find.")

    peopled = people > 0
    first, place = distinct_places(rows.sites.coords[peopled])
    counts, people = (np.bincount(place, each[peopled]) for each in (counts, people))
    windows = ScanWindows(
        rows.sites[peopled][first], counts, people, max_share, radius, model == "bernoulli"
    )
    if overdispersion:
        windows.allow_for_overdispersion()
    null = np.sort(windows.null_maxima(permutations, random_state))
    found: list[dict[str, Any]] = []
    for cluster in windows.clusters():
        as_high = len(null) - np.searchsorted(null, cluster["llr"] * (1 - 1e-9))
        found.append(cluster | {"p": (1 + as_high) / (1 + permutations)})
        if found[-1]["p"] > alpha:
            break

    def of_found(key: str) -> np.ndarray:
        return np.array([cluster[key] for cluster in found])

    kept, centres = of_found("p") <= alpha, windows.sites[of_found("centre").astype(int)]
    rule = InsideCircle(centres.coords[kept], of_found("reach")[kept] + windows.slack)
    labels = rule.assign(rows)
    fitted = Clustering.of("scan", "drop", rows, Partition(labels, rule), np.arange(kept.sum()))
    columns = fitted.assigner.columns(rows, labels)
    for name, key in (("sml_scan_p", "p"), ("sml_rr", "relative_risk")):
        values = np.append(of_found(key)[kept], np.nan)[labels]
        columns[name] = spread(values, rows.positions, len(frame))

    points = centres.points()
    profile = [
        ("cluster", np.where(kept, np.arange(len(kept)), -1)),
        *((key, of_found(key)) for key in ("places", "cases", "population", "expected")),
        *((key, of_found(key)) for key in ("relative_risk", "llr", "p")),
        ("radius", centres.to_ground(of_found("reach"))),
        ("x", points.x.to_numpy()),
        ("y", points.y.to_numpy()),
    ]
    details = {"model": model, "max_share": max_share, "radius": radius, "alpha": alpha}
    summary = {
        "columns": [cases] if population is None else [cases, population],
        "details": details
        | {"permutations": permutations, "overdispersion": round(windows.variance**0.5, 4)},
        "profile": profile,
        "random_state": random_state,
    }
    return attach_clusters(frame, table, len(rows), fitted, columns, summary)


def _read_counts(
    frame: gpd.GeoDataFrame, cases: Hashable, population: Hashable | None, model: str
) -> tuple[np.ndarray, np.ndarray]:
    counts = as_numbers(get_column(frame, cases))
    people = (
        np.ones(len(frame)) if population is None else as_numbers(get_column(frame, population))
    )

    def refuse(wrong: np.ndarray, rule: str) -> None:
        if wrong.any():
            raise ValueError(f"{rule} See row(s) {listing(frame.index[wrong].tolist())}.")

    refuse(counts < 0, f"The counts in {cases!r} must not be negative.")
    refuse(people < 0, f"The population {population!r} must not be negative.")
    refuse((people == 0) & (counts > 0), f"There are cases where {population!r} is 0.")
    if (fractional := counts % 1 > 0).any() and (
        model == "bernoulli" or _are_rates(counts, people)
    ):
        refuse(
            fractional,
            f"Column {cases!r} must hold whole counts or, for the Poisson model, apportioned ones "
            "that grow with the population. Multiply a rate by its population.",
        )
    if model == "bernoulli":
        refuse(people % 1 > 0, f"The Bernoulli model needs whole numbers in {population!r}.")
        refuse(
            counts > people,
            "The Bernoulli model needs a population= that holds the cases too, or else one row a "
            "person with cases of 0 or 1.",
        )
    return counts, people


def _are_rates(counts: np.ndarray, people: np.ndarray) -> bool:
    """Whether values are all shares, or are clearly nearer constant than proportional to people."""
    known = (people > 0) & ~np.isnan(counts)
    counts, people = counts[known], people[known]
    if counts.max(initial=0) <= 1:
        return True
    size = np.log(people / people.mean())
    scores = (counts - people * counts.sum() / people.sum()) * (size - size.mean())
    return bool(counts @ size < 0 and scores.sum() < -2 * np.linalg.norm(scores))


@block
class InsideCircle(ClusterRule):
    """The likeliest cluster whose circle holds the row."""

    centres: np.ndarray
    reach: np.ndarray

    needs_values = False

    def assign(self, rows: ClusterRows) -> np.ndarray:
        labels = np.full(len(rows), -1)
        for number in reversed(range(len(self.centres))):
            apart = np.linalg.norm(rows.sites.coords - self.centres[number], axis=1)
            labels[apart <= self.reach[number]] = number
        return labels


class ScanWindows:
    """All circles around the places, up to a share of the population and a radius.

    Attributes
    ----------
    variance
        The variance of the places' own relative risks.
    """

    def __init__(
        self,
        sites: Sites,
        counts: np.ndarray,
        population: np.ndarray,
        max_share: float,
        radius: float | None,
        bernoulli: bool,
    ) -> None:
        self.sites, self.counts, self.population = sites, counts, population
        self.most, self.bernoulli = max_share * population.sum() * (1 + 1e-12), bernoulli
        self.variance = 0.0
        self.slack, self.reach = resolution(sites.coords), np.inf
        self.widths = np.full(len(sites), len(sites))
        if radius is not None:
            check_radius(radius, sites)
            self.reach = float(sites.to_straight(radius)) + self.slack
            self.search = NeighbourSearch(sites.coords)
            tree = self.search.tree
            self.widths = tree.query_ball_point(sites.coords, self.reach, return_length=True)
        remedy = (
            f"That is {MOST_PLACES:,} places with no radius. Pass a small radius=, which scales, "
            "or add up the cases by area."
        )
        check_limit("the scan", self.widths.sum(), MOST_PLACES**2, "circles", remedy)
        # Centres with about as many places in reach go together, so a crowd costs only its own.
        order = np.argsort(self.widths, kind="stable")
        widths = self.widths[order]
        part = np.cumsum(widths) // _CELLS_PER_CHUNK + np.log2(widths).astype(int)
        self.parts = np.split(order, np.flatnonzero(np.diff(part)) + 1)

    def around(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the places by distance from each centre, where windows close, and how far."""
        coords, width = self.sites.coords, int(self.widths[centres].max())
        if 8 * width < len(coords):
            apart, near = self.search.nearest_to(coords[centres], width)
        else:
            apart = cdist(coords[centres], coords)
            near = np.argsort(apart, axis=1)[:, :width]
            apart = np.take_along_axis(apart, near, axis=1)
        closes = (np.diff(apart, axis=1, append=np.inf) > self.slack) & (apart <= self.reach)
        return near.astype(np.int32), closes, apart

    def clusters(self) -> Iterator[dict[str, Any]]:
        """Yield the likeliest window, and then each next that shares no place with those before."""
        taken = np.zeros(len(self.sites), dtype=bool)
        data = *self._effective(self.counts), taken, self.population, self.most, self.bernoulli
        cases, people = self.counts.sum(), self.population.sum()

        def best_ratios(centres: np.ndarray) -> np.ndarray:
            near, closes, _ = self.around(centres)
            return best_windows(near, closes, *data)[0]

        # Taking places only lowers a centre's best ratio, so old values serve as upper bounds.
        bounds = np.empty(len(taken))
        bounds[np.concatenate(self.parts)] = np.concatenate(in_threads(best_ratios, self.parts))
        while bounds[centre := int(bounds.argmax())] > 0:
            near, closes, apart = self.around(np.array([centre]))
            (ratio,), (size,) = best_windows(near, closes, *data)
            if ratio < bounds[centre]:
                bounds[centre] = ratio
                continue
            inside = near[0, :size]
            taken[inside], bounds[inside] = True, 0
            c, m = self.counts[inside].sum(), self.population[inside].sum()
            yield {
                "centre": centre,
                "reach": apart[0, size - 1],
                "places": size,
                "cases": c if c % 1 else int(c),
                "population": m,
                "expected": cases * m / people,
                "relative_risk": c / m * (people - m) / (cases - c) if c < cases else np.inf,
                "llr": ratio,
            }

    def allow_for_overdispersion(self) -> None:
        """Estimate the variance of the places' own risks, for the ratios and the null maps.

        Without the likeliest cluster the estimate is too low, since that holds the extreme places.
        With it, a true cluster could explain itself away. So it may only double the estimate.
        """
        coords, counts, people = self.sites.coords, self.counts, self.population
        overall = risk_variance(coords, counts, people, self.bernoulli)
        if not overall or (likeliest := next(self.clusters(), None)) is None:
            return
        rest = cdist(coords[[likeliest["centre"]]], coords)[0] > likeliest["reach"] + self.slack
        outside = risk_variance(coords[rest], counts[rest], people[rest], self.bernoulli)
        self.variance = min(overall, 2 * outside)

    def _effective(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the counts of one map or many, and the population, as the ratios take them."""
        if not self.variance:
            return counts, self.population
        expected = self.population * self.counts.sum() / self.population.sum()
        people = self.population / (1 + self.variance * expected)
        return effective_counts(counts, expected, self.variance), people

    def null_maxima(self, permutations: int, random_state: int) -> np.ndarray:
        """Return the best ratio in each of many maps with the same cases spread at random."""
        rng = np.random.default_rng(random_state)
        batches = chunks(permutations, _CELLS_OF_DRAWS // len(self.sites))
        return np.concatenate([self._maxima(b.stop - b.start, rng) for b in batches])

    def _maxima(self, count: int, rng: np.random.Generator) -> np.ndarray:
        total = self.counts.sum()
        draws = null_maps(total, self.population, self.bernoulli, self.variance, count, rng)
        counts, people = self._effective(self.counts)
        cases, precision = counts.sum(), np.float32 if total < 1e6 else np.float64
        blocks = chunks(count, _DRAWS_PER_BLOCK)
        by_place = [
            np.ascontiguousarray(maps.T * (cases / maps.sum(axis=1)), dtype=precision)
            for maps in (self._effective(draws[part])[0] for part in blocks)
        ]
        best, data = np.zeros(count), (people, cases, self.population, self.most, self.bernoulli)

        def over(part: np.ndarray) -> np.ndarray:
            raised, (near, closes, _) = best.copy(), self.around(part)
            for some, drawn in zip(blocks, by_place, strict=True):
                raise_maxima(raised[some], near, closes, drawn, *data)
            return raised

        # The maxima so far only spare later chunks work, so the threads' timing changes nothing.
        for raised in progress(in_threads_lazily(over, self.parts), "Scanning", len(self.parts)):
            best = np.maximum(best, raised)
        return best
