"""Every fold, feature and diagnostic call gives the same result however the frame is dressed."""

import numpy as np
import pandas as pd
import pytest
import shapely

from geoml_accessor.features.spatial import KINDS

FREE = [kind for kind, maker in KINDS.items() if not maker.needs_target]
QUICK = {"permutations": 19}
CALLS = {
    "folds": lambda x: x.sml.folds("blocks", buffer=200, balance="size"),
    "knndm": lambda x: x.sml.folds("knndm", domain=x.geometry.translate(3000)),
    "fold_distances": lambda x: x.sml.fold_distances(cv="kmeans").table,
    "add_features": lambda x: x.sml.add_features(FREE, "a", n=3),
    "distance_to": lambda x: x.sml.distance_to(x[:5].buffer(100), 2000),
    "hotspots": lambda x: x.sml.hotspots("y", weights="inverse_distance", **QUICK),
    "correlogram": lambda x: x.sml.correlogram("y", "distance").table,
    "variogram": lambda x: x.sml.variogram("y").table,
    "geary": lambda x: [x.sml.geary("y", **QUICK).C],
    "join_counts": lambda x: x.sml.join_counts("flag", **QUICK).table,
    "bivariate_moran": lambda x: [x.sml.bivariate_moran("y", "a", **QUICK).p_sim],
    "losh": lambda x: x.sml.losh("y"),
    "ols_moran": lambda x: [x.sml.ols_moran("y", ["a", "b"]).p_exact],
}


def numbers(result, n):
    result = pd.DataFrame(result)
    if "y" in result:
        result = result.filter(regex="^sml_").select_dtypes("number")[:n]
    return result.to_numpy(float)


@pytest.mark.parametrize("name", CALLS)
def test_index_types_and_geometry_do_not_matter(field, name):
    plain = field(60).eval("flag = b > 0")
    dressed = pd.concat([plain, plain[:1].set_geometry([shapely.Point()], crs=plain.crs)])
    dressed = dressed.set_geometry(dressed.force_3d(7)).rename_geometry("shape")
    dressed = dressed.astype({"a": "Float64", "y": "double[pyarrow]", "flag": "boolean"})
    dressed.index = pd.MultiIndex.from_arrays([["x"] * 61, np.arange(61) % 3])
    before, found = dressed.copy(), CALLS[name](dressed)
    np.testing.assert_allclose(numbers(found, 60), numbers(CALLS[name](plain), 60), atol=1e-9)
    assert dressed.equals(before)
    if "y" in found:
        assert found[list(dressed)].equals(dressed)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "distance_to"])
def test_no_located_row_is_a_clear_error(field, name):
    frame = field(10).eval("flag = b > 0").set_geometry([None] * 10, crs=32632)
    with pytest.raises(ValueError, match="location"):
        CALLS[name](frame)
