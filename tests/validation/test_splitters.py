import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score

from geoml_accessor.models import BoostRegressor, HybridRegressor
from geoml_accessor.validation import (
    KNNDM,
    Buffered,
    LeaveGroupOut,
    SpatialBlocks,
    SpatialKMeans,
)

METHODS = ["random", "holdout", "kmeans", "blocks", "buffered", "knndm"]


def fold_numbers(frame, *arguments, **options):
    return frame.sml.folds(*arguments, **options)["sml_fold"].fillna(-1)


def test_scikit_learn_takes_the_splitters_as_they_are(field):
    frame = field(150)
    scores = cross_val_score(HybridRegressor(), frame, frame["y"], cv=SpatialKMeans())
    assert len(scores) == 5
    assert 0.4 < scores.mean() < 0.99
    search = GridSearchCV(
        HybridRegressor(), {"random_state": [0, 1]}, cv=Buffered(SpatialBlocks(2))
    )
    assert search.fit(frame, frame["y"]).best_score_ > 0.4
    frame["zone"] = frame.geometry.x // 2500
    for cv, n in [(KNNDM(3), 3), (LeaveGroupOut("zone"), 4)]:
        assert len(cross_val_score(BoostRegressor(), frame, frame["y"], cv=cv)) == n


@pytest.mark.parametrize(
    ("method", "options"),
    [(method, {}) for method in METHODS] + [("kmeans", {"balance": "size"})],
)
def test_folds_ignore_row_order_and_rows_with_no_geometry(houses, method, options):
    expected = fold_numbers(houses, method, **options)
    lost = houses[:1].set_axis([300]).set_geometry([None], crs=houses.crs)
    messy = pd.concat([houses, lost]).sample(frac=1, random_state=1)
    assert fold_numbers(messy, method, **options).sort_index().tolist() == [*expected, -1]
    assert expected.nunique() == (2 if method == "holdout" else 5)


@pytest.mark.parametrize("cv", [*METHODS, "both", "spatial", "groups", 3, SpatialBlocks(3)])
def test_groups_stay_whole_in_a_fit(houses, cv):
    houses["group"] = (houses["housing_median_age"] // 2).astype(str).mask(houses.index < 9)
    fitted = houses.sml.fit(Ridge(), "median_house_value", cv=cv, groups="group")
    assert fitted.groupby("group")["sml_fold"].nunique(dropna=False).max() == 1
    assert "group" not in [each.name for each in fitted.sml.model.layout_.features]


def test_random_folds_of_groups_are_even_and_keep_twins_together(field):
    frame = field(200).assign(group=np.arange(200) ** 0.6 // 1)
    twin = frame[:1].assign(group=99)
    folds = fold_numbers(pd.concat([frame, twin]), "random", groups="group")
    assert np.ptp(np.bincount(folds)) <= 6
    assert folds.iloc[0] == folds.iloc[-1]
    assert 55 <= (fold_numbers(frame, "holdout", groups="group") == 0).sum() <= 65


def test_groups_win_where_twins_would_chain_them_all(g5):
    panel = pd.concat([g5.assign(year=year) for year in range(6)])
    assert (
        panel.sml.folds("random", 3, groups="year").groupby("sml_fold").size().tolist() == [50] * 3
    )


def test_a_column_of_folds_that_splits_groups_is_refused(field):
    frame = field(40).assign(fold=np.arange(40) % 2, group=np.arange(40) // 4)
    with pytest.raises(ValueError, match="split some groups"):
        frame.sml.fit(Ridge(), "y", cv="fold", groups="group")


def test_a_column_of_numbered_folds_keeps_its_numbers(field):
    frame = field(60).sml.folds("random", 12)
    assert frame.sml.fit(Ridge(), "y", cv="sml_fold")["sml_fold"].equals(frame["sml_fold"])


def test_a_column_named_like_a_scheme_is_not_ignored(field):
    frame = field(40).assign(blocks=np.arange(40) % 2)
    with pytest.raises(ValueError, match="both a scheme and a column"):
        frame.sml.fit(Ridge(), "y", cv="blocks")
    fitted = frame.sml.fit(Ridge(), "y", cv=LeaveGroupOut("blocks"))
    assert fitted["sml_fold"].tolist() == frame["blocks"].tolist()


def test_leave_group_out(g5):
    frame = g5.assign(zone=["A", "a ", "b", "c", None] * 5)
    assert fold_numbers(frame, "groups", groups="zone").tolist() == [0, 0, 1, 2, -1] * 5
    folds = fold_numbers(frame, "groups", 2, groups="zone", balance="size")
    assert np.bincount(folds[folds >= 0]).tolist() == [10, 10]
    with pytest.raises(ValueError, match="needs groups"):
        frame.sml.folds("groups")


@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([None, "size"]))
def test_points_on_block_borders_are_tested_once_and_no_fold_is_empty(seed, n_splits, balance):
    xy = np.random.default_rng(seed).integers(9, size=(40, 2))
    frame = gpd.GeoDataFrame(geometry=shapely.points(xy * 0.1 + 1000))
    splitter = SpatialBlocks(n_splits, block_size=0.2, balance=balance, random_state=seed)
    tests = [test for _, test in splitter.split(frame)]
    assert len(tests) == n_splits
    assert sorted(np.concatenate(tests)) == list(range(40))
    xy = xy - xy.min(axis=0)
    blocks = np.minimum(xy // 2, (xy.max(axis=0) - 1) // 2) @ [1, 10]
    assert sum(len(set(blocks[test])) for test in tests) == len(set(blocks))


def test_balanced_regions_are_equal_and_compact(houses):
    folds = fold_numbers(houses, balance="size")
    assert np.ptp(np.bincount(folds)) <= 3
    xy = houses.to_crs(3310).get_coordinates()
    assert (xy - xy.groupby(folds).transform("mean")).var().sum() < 0.15 * xy.var().sum()


@pytest.mark.parametrize("method", ["kmeans", "blocks"])
def test_balanced_classes(field, method):
    frame = field(600)
    frame["rare"] = (frame.geometry.x < 504_000) & (frame["a"] > 0.3)
    plain, even = (
        frame.groupby(fold_numbers(frame, method, target="rare", balance=balance))["rare"].sum()
        for balance in (None, "classes")
    )
    assert np.ptp(even) < np.ptp(plain) / 2
    assert even.min() > 0.6 * even.mean()


@pytest.mark.parametrize("inner", [SpatialKMeans(), KFold(20), GroupKFold(20)], ids=repr)
def test_a_buffer_drops_exactly_the_near_rows(field, inner):
    frame = field(100)
    groups = np.arange(100) if isinstance(inner, GroupKFold) else None
    distance = cdist(frame.get_coordinates(), frame.get_coordinates())
    splits = Buffered(inner, 900).split(frame, None, groups)
    for (train, test), (whole, same) in zip(splits, inner.split(frame, None, groups), strict=True):
        assert test.tolist() == same.tolist()
        assert train.tolist() == whole[distance[whole][:, test].min(axis=1) > 900].tolist()


def test_a_buffer_reaches_the_fit_by_every_route(field):
    frame = field(150)
    routes = [
        (frame.sml.folds("blocks", buffer=500), "sml_fold"),
        (frame, {"method": "blocks", "buffer": 500}),
        (frame, Buffered(SpatialBlocks(), 500)),
        (frame, "blocks"),
    ]
    *sizes, plain = (
        x.sml.fit(Ridge(), "y", cv=cv).sml.report().folds["n_train"] for x, cv in routes
    )
    assert sizes[0].tolist() == sizes[1].tolist() == sizes[2].tolist()
    assert (sizes[0] < plain).all()
    assert "sml_buffer" not in routes[0][0].sml.folds()


@pytest.mark.parametrize("method", ["kmeans", "blocks", "knndm"])
def test_too_few_places(g5, method):
    assert fold_numbers(g5[:8], method).nunique() == 5
    with pytest.raises(ValueError, match="distinct places"):
        pd.concat([g5[:3]] * 4).sml.folds(method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "block"}, "'blocks'"),
        ({"method": "kmeans", "block_size": 2}, "option of 'kmeans'"),
        ({"method": "blocks", "block_size": 50}, "Lower block_size"),
        ({"balance": "classes"}, "needs the classes"),
        ({"buffer": 50}, "no training rows"),
        ({"buffer": -1}, "0 or more"),
        ({"n_folds": 1}, "2 or more"),
    ],
)
def test_bad_options(g5, options, message):
    with pytest.raises(ValueError, match=message):
        g5.sml.folds(**options)
