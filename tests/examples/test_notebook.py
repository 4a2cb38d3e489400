from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "california.ipynb"


def test_the_notebook_runs_and_shows_its_results(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.source: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    shown = {source: made[-1].get("data") for source, made in outputs.items() if made}
    report = shown["fitted.sml.report()"]["text/html"]
    assert "Spatial folds say" in report
    assert "Not shown" not in report
    assert "High-high" in shown["fitted.sml.lisa_map()"]["text/html"]
    assert "image/png" in shown['fitted.sml.map("sml_resid", static=True)']
    streams = [each.get("text", "") for made in outputs.values() for each in made]
    assert not [text for text in streams if "Warning" in text]
    saved = {path.name for path in (tmp_path / "output").iterdir()}
    assert saved == {"houses.gpkg", "lisa.html", "report.html"}
