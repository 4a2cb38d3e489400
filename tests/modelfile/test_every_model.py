import json
import re
import runpy
import sys
import zipfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

from geoml_accessor import load_model
from geoml_accessor.modelfile.registry import BLOCKS, block_class

HERE = Path(__file__).parents[1] / "storage"
CASES = runpy.run_path(str(HERE / "make_fixtures.py"))["CASES"]
PACKAGE = HERE.parents[1] / "geoml_accessor"
STORED = sorted(HERE.glob("version_*/*.sml"))


@pytest.mark.parametrize("case", CASES)
def test_it_predicts_the_same_from_a_file(case, tmp_path):
    model, rows = CASES[case]()
    expected = rows.sml.predict_with(model)  # Whatever this caches must not hinder the save.
    model.save(tmp_path / "model.sml")
    loaded = load_model(tmp_path / "model.sml")
    pd.testing.assert_frame_equal(rows.sml.predict_with(loaded), expected, check_exact=True)
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_file_predicts_as_it_did_also_when_saved_again(path, tmp_path):
    rows = gpd.read_parquet(path.with_suffix(".parquet"))
    expected, said = rows.filter(regex="^sml_(?!dist$|count$)"), rows.attrs.get("model")
    load_model(path).save(tmp_path / "again.sml")
    # Networks work in single precision, in an order that depends on the processor.
    single = re.search("cnn|tabnet|version_2/hybrid", "/".join(path.parts[-2:]))
    close = {"rtol": 1e-4, "atol": 1e-5} if single else {"rtol": 1e-6, "atol": 1e-8}
    for model in map(load_model, [path, tmp_path / "again.sml"]):
        found = rows.drop(columns=expected.columns).sml.predict_with(model)
        pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, **close)
        if said:
            details = pd.json_normalize(json.loads(json.dumps(model.details(), default=float)))
            pd.testing.assert_frame_equal(
                details, pd.json_normalize(said["details"]), check_like=True
            )
            assert repr(model).split() == said["repr"].split()


def test_every_tag_has_a_stored_file():
    def tags(path):
        with zipfile.ZipFile(path) as archive:
            return {
                (b["tag"], b["version"]) for b in json.loads(archive.read("model.json"))["blocks"]
            }

    found = set().union(*(tags(path) for path in STORED if path.parent.name != "version_1"))
    assert {(tag, version) for tag, (_, version) in BLOCKS.items()} - found == set()


def test_every_block_has_a_tag():
    source = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    listed = {block_class(tag).__name__ for tag in BLOCKS}
    assert set(re.findall(r"@block\nclass (\w+)", source)) - listed == {"EstimatorPredictor"}


@pytest.mark.parametrize(
    "path",
    [p for p in STORED if re.search("hybrid|kriging_boost", p.stem)],
    ids=lambda p: f"{p.parent.name}/{p.stem}",
)
def test_no_constant_in_the_code_reaches_a_stored_hybrid(path, monkeypatch):
    rows = gpd.read_parquet(path.with_suffix(".parquet"))
    expected = rows.sml.predict_with(load_model(path))
    changed = 0
    for name, module in list(sys.modules.items()):
        if re.match(r"geoml_accessor\.(models|uncertainty)", name):
            for key, value in list(vars(module).items()):
                # Compiled code has LANES built in.
                if key.isupper() and key != "LANES" and type(value) in (int, float):
                    monkeypatch.setattr(module, key, 2 * value + 1)
                    changed += 1
    for tag in BLOCKS:
        init = block_class(tag).__init__
        if re.match("models.(hybrid|kriging)|uncertainty", BLOCKS[tag][0]) and init.__defaults__:
            doubled = (2 * v if type(v) in (int, float) else v for v in init.__defaults__)
            monkeypatch.setattr(init, "__defaults__", tuple(doubled))
    assert changed > 20
    pd.testing.assert_frame_equal(rows.sml.predict_with(load_model(path)), expected, rtol=1e-9)


def test_the_documented_attributes_come_back_from_version_1():
    def load(name):
        return load_model(HERE / "version_1" / f"{name}.sml")

    assert list(load("hybrid_bases").base_) == ["ForestRegressor", "BoostRegressor"]
    assert load("rf_rbf_tuned").trials_["learner"].tolist()[0] == "forest"
    assert load("rf_cnn_adaboost_regressor").top_model_.n_estimators == 5
    assert load("rf_cnn_regressor").mda_.index[0] == load("rf_cnn_regressor").selected_[0] == "a"
    assert list(load("voting_hard").members_) == ["tree", "naive_bayes", "logistic"]
    assert 0 < load("pca").threshold_ < 1
    assert len(load("forest_regressor").trees_) == len(load("kriging_regressor").trend_.trees_) / 20
    assert load("kriging_all_rows").variogram_.family == "spherical"
    assert load("tabnet_regressor").feature_importances_.sum() == pytest.approx(1)
    assert list(load("mgwr_fixed").bandwidths_) == ["intercept", "a"]
    assert len(load("panel_boost_growth").forecast()) == 16
