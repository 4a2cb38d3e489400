"""Queen and rook neighbours."""

import numpy as np
import shapely
from scipy import sparse

from geoml_accessor.runtime.threads import chunks, in_threads


def contiguity(shapes: np.ndarray, rook: bool) -> sparse.csr_array:
    """Link shapes that touch or overlap. For ``rook``, they must share more than single points."""
    dimensions = shapely.get_dimensions(shapes)
    if len(shapes) and dimensions.max() < 1 + rook:
        raise ValueError(
            f"{'Rook' if rook else 'Queen'} weights need shapes that can share a border, and "
            "these rows have none. Use nearest neighbours instead, such as k=5."
        )
    left, right = shapely.STRtree(shapes).query(shapes)
    left, right = left[left < right], right[left < right]

    def linked(part: slice) -> np.ndarray:
        pair = shapes[left[part]], shapes[right[part]]
        if not rook:
            return shapely.intersects(*pair)
        # In a DE-9IM string, 1 and 2 are the dimensions of a shared line and a shared area.
        cells = shapely.relate(*pair).astype("S9").view("S1").reshape(-1, 9)
        return np.isin(cells[:, [0, 1, 3, 4]], [b"1", b"2"]).sum(axis=1) > 0

    kept = np.concatenate([np.zeros(0, dtype=bool), *in_threads(linked, chunks(len(left), 2_000))])
    links = sparse.coo_array((np.ones(kept.sum()), (left[kept], right[kept])), (len(shapes),) * 2)
    return (links + links.T).tocsr()
