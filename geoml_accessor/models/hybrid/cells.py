"""A k-d tree that gives each point its nearest rows, and coarser cells of rows on all sides.

In a large gap the nearest rows all lie along one edge. Cells grow with their distance, as in
Barnes and Hut (1986), so a few of them cover the other edges.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from geoml_accessor.runtime.compiler import compiled, inlined
from geoml_accessor.runtime.lanes import LANES, load, store, zero
from geoml_accessor.runtime.records import block
from geoml_accessor.runtime.threads import chunks, in_threads
from geoml_accessor.weights.binary_tree import join_upwards
from geoml_accessor.weights.nearest import distinct_places


class Found(NamedTuple):
    """Each point's nearest rows, nearest first, and its cells, numbered on from the last row."""

    distances: np.ndarray
    rows: np.ndarray
    cells: np.ndarray

    def part(self, some: slice | np.ndarray) -> "Found":
        return Found(*(each[some] for each in self))


@block
class Cells:
    """Rows in the order of a tree that halves their places ``depth`` times.

    Cell 1 holds all rows, and cell i is cut into 2i and 2i + 1. A point gets ``rows`` rows, at most
    ``of_a_place`` from one place, and ``cells`` cells no wider than ``opening`` times their
    distance.
    """

    coords: np.ndarray
    depth: int
    rows: int
    cells: int
    of_a_place: int = 16
    opening: float = 1.2
    on_map = 0

    def __post_init__(self) -> None:
        sound = 0 <= self.depth <= len(self.coords).bit_length() and self.of_a_place > 0
        if not (sound and 0 < self.rows <= len(self.coords) and np.isfinite(self.coords).all()):
            raise ValueError("the kriging table's tree does not fit its rows")

    @classmethod
    def learn(cls, coords: np.ndarray, rows: int, cells: int) -> tuple[Self, np.ndarray]:
        """Return the tree, and the order that it puts the rows in."""
        first, place = distinct_places(coords)
        places = coords[first] - coords[0]  # SciPy halves them exactly only where none tie.
        places += 1e-9 * np.ptp(places) * np.random.default_rng(0).random(places.shape)
        order = np.argsort(np.argsort(cKDTree(places, leafsize=2).indices)[place], kind="stable")
        depth = min(len(first).bit_length(), (len(coords) // 8).bit_length())
        return cls(coords[order], depth, min(rows, len(coords)), cells), order

    def sums(self, matrix: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return each cell's weighted sum of the rows of a matrix."""
        (starts, edges), n = self._edges, len(weight)
        return join_upwards(
            np.add, sparse.csr_array((weight, np.arange(n), starts[edges])) @ matrix
        )

    def around(self, points: np.ndarray, counts: np.ndarray, centres: np.ndarray) -> Found:
        """Search among rows and cells whose ``counts`` are positive. A missing cell is -1."""
        shape, points = (len(points), self.rows), np.ascontiguousarray(points, dtype=float)
        found = Found(
            np.zeros(shape),
            np.zeros(shape, np.int32),
            np.full((len(points), self.cells), -1, np.int32),
        )
        tree = centres, counts, *self._tree, self.of_a_place, self.opening, self.on_map
        in_threads(lambda p: _search(*tree, points[p], *found.part(p)), chunks(len(points), 1_024))
        return found

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each place's first row, and each leaf's first place."""
        starts = np.flatnonzero(np.r_[True, np.diff(self.coords, axis=0).any(axis=1), True])
        edges = np.array([0, len(starts) - 1])
        for _ in range(self.depth):
            edges = np.sort(np.r_[edges, edges[:-1] + np.diff(edges) // 2])
        return starts, edges

    @cached_property
    def _tree(self) -> tuple[np.ndarray, ...]:
        first, boxes = self._edges[0][self._edges[1]], []
        for join, empty in (np.minimum, np.inf), (np.maximum, -np.inf):
            leaves = join.reduceat(self.coords, first[:-1])
            boxes.append(join_upwards(join, np.where(np.diff(first)[:, None] > 0, leaves, empty)))
        return *self._edges, *boxes


@block
class OtherPlaces(Cells):
    """The same search, which passes over rows that share a point's first ``on_map`` coordinates."""

    on_map: int = 2


@inlined
def _apart(low: np.ndarray, high: np.ndarray, box: int, points: np.ndarray, q: int) -> float:
    """Return the squared distance from a point to a box."""
    total, at, own = 0.0, np.uint64(box), np.uint64(q)
    for d in range(points.shape[1]):
        total += max(low[at, d] - points[own, d], points[own, d] - high[at, d], 0.0) ** 2
    return total


@inlined
def _insert(keys: np.ndarray, items: np.ndarray, slot: int, key: float, item: int) -> None:
    """Put an item into a sorted list, at ``slot`` or before it."""
    while slot and keys[slot - 1] > key:
        keys[slot], items[slot], slot = keys[slot - 1], items[slot - 1], slot - 1
    keys[slot], items[slot] = key, item


@compiled
def _search(
    centres: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    of_a_place: int,
    opening: float,
    on_map: int,
    points: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
) -> None:
    n, leaves, wanted = starts[-1], len(edges) - 1, rows.shape[1]
    room = (wanted + np.diff(edges).max() * of_a_place) // LANES + 1
    squares, ranks = np.zeros((1, room, LANES)), np.zeros((1, room, LANES))
    flat, seen, ties = (
        squares.ravel(),
        np.empty(squares.size, np.int32),
        np.empty(squares.size, np.uint32),
    )
    keys, stack = np.empty(2 * leaves + cells.shape[1] + 1), np.empty(128, np.int64)
    queue = np.empty(len(keys), np.int32)
    for q in range(len(points)):
        keys[0], queue[0], top, held = 0.0, 1, 1, 0
        while top and held < wanted:  # The rows of the nearest leaves, which are last in the queue.
            cell, top = np.int64(queue[top - 1]), top - 1
            if cell < leaves:
                for child in (2 * cell + 1, 2 * cell):
                    if counts[n + child] > 0:
                        square = _apart(low, high, child, points, q)
                        _insert(keys, queue, top, -square, child)
                        top += 1
                continue
            for place in range(edges[cell - leaves], edges[cell - leaves + 1]):
                same = 0
                for d in range(min(on_map, points.shape[1])):
                    same += centres[starts[place], d] == points[q, d]
                if same == on_map > 0:
                    continue
                square, last = _apart(centres, centres, starts[place], points, q), held + of_a_place
                for row in range(starts[place], starts[place + 1]):
                    flat[held], seen[held] = square, row
                    held += counts[row] > 0
                    if held == last:
                        break
        for group in range((held - 1) // LANES + 1):  # Counting sorts them without a branch.
            own, rank = load(squares, 0, group), zero(squares)
            for other in range(held):
                rank += own > flat[np.uint64(other)]
            store(ranks, 0, group, rank)
        ties[:] = 0
        for i in range(held):
            before = np.uint64(ranks[0, i // LANES, i % LANES])
            slot = before + ties[before]
            ties[before] += 1
            if slot < wanted:
                distances[q, slot], rows[q, slot] = flat[i], seen[i]
        for slot in range(held, wanted):
            distances[q, slot], rows[q, slot] = distances[q, held - 1], rows[q, held - 1]
        stack[0], top, held, reach, most = 1, 1, 0, distances[q, -1], cells.shape[1]
        while top and most:
            top -= 1
            cell, width = stack[top], 0.0
            square = _apart(low, high, cell, points, q)
            if counts[n + cell] <= 0 or (held == most and square > keys[most - 1]):
                continue
            for d in range(points.shape[1]):
                width += (high[cell, d] - low[cell, d]) ** 2
            if cell < leaves and width > opening**2 * max(square, reach):
                first = 2 * cell + (_apart(low, high, 2 * cell, points, q) > square)
                stack[top], stack[top + 1], top = first ^ 1, first, top + 2
                continue
            to_centre = _apart(centres, centres, n + cell, points, q)
            if to_centre > reach:
                _insert(keys, queue, held, to_centre, n + cell)
                held = min(held + 1, most)
        for slot in range(held):
            cells[q, slot] = queue[slot]
        for slot in range(wanted):
            distances[q, slot] = np.sqrt(distances[q, slot])
