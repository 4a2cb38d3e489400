import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "replicate_papers.py"


def test_quick_mode_shows_that_only_seen_rows_reach_the_published_scores(tmp_path):
    honest, flattered = runpy.run_path(str(SCRIPT))["main"](["--quick", "--maps", str(tmp_path)])
    for name in ("rf_cnn", "rf_rbf"):
        assert 0.5 < honest.loc[name, "r2"] < 0.8
        assert flattered.loc[name, "training rows"] > 0.9
    assert len(list(tmp_path.glob("lisa_*.png"))) == 3
