import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "submarkets.py"


def test_the_planted_submarkets_and_their_shift_are_found(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("sys.argv", ["submarkets.py", "--map", str(tmp_path / "map.html")])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    profile = names["by_year"][2021].sml.cluster_report().profile
    assert sorted(profile["sml_b_area"]) == pytest.approx([2_500, 2_500, 4_000], rel=0.1)
    steady, shifted = names["stability"](names["by_year"])["jaccard"]
    assert steady > 0.75 > 0.5 > shifted
    assert "2021 to 2022" in capsys.readouterr().out
    assert (tmp_path / "map.html").exists()
