"""Taking shapes apart into their points and edges."""

import numpy as np
import shapely


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points, lines and polygons within shapes, and the shape that each is from."""
    parts, owner = shapes, np.arange(len(shapes))
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, inner = shapely.get_parts(parts, return_index=True)
        owner = owner[inner]
    kept = ~shapely.is_missing(parts) & ~shapely.is_empty(parts)
    return parts[kept], owner[kept]


def edges(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the vertices of simple parts, each edge's ``(m, 2)`` vertices, and its part.

    A point is an edge from itself to itself. Edges come in the order of the parts.
    """
    areal = shapely.get_dimensions(parts) == 2
    rings, of_polygon = shapely.get_rings(parts[areal], return_index=True)
    paths = np.concatenate([parts[~areal], rings])
    part = np.concatenate([np.flatnonzero(~areal), np.flatnonzero(areal)[of_polygon]])
    order = np.argsort(part, kind="stable")
    xy, path = shapely.get_coordinates(paths[order], return_index=True)
    continues = np.append(path[1:] == path[:-1], False)[: len(path)]
    start = np.flatnonzero(continues | (np.bincount(path)[path] == 1))
    return xy, np.column_stack([start, start + continues[start]]), part[order][path[start]]


def cut_edges(
    xy: np.ndarray, ends: np.ndarray, longest: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut edges into equal pieces. Return the vertices, each piece's two, and its edge."""
    start, step = xy[ends[:, 0]], xy[ends[:, 1]] - xy[ends[:, 0]]
    pieces = np.maximum(np.ceil(np.hypot(*step.T) / longest), 1).astype(int)
    edge, turn = runs(pieces - 1)
    added = start[edge] + step[edge] * ((turn + 1) / pieces[edge])[:, None]
    edge, turn = runs(pieces)
    inner = len(xy) + np.arange(len(edge)) - edge
    first = np.where(turn == 0, ends[edge, 0], inner - 1)
    last = np.where(turn == pieces[edge] - 1, ends[edge, 1], inner)
    return np.vstack([xy, added]), np.column_stack([first, last]), edge


def runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay runs of these lengths end to end, and return each item's run and its place in it."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]
