"""Each notebook runs from top to bottom in a real kernel."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.notebooks

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def test_there_are_six_and_they_keep_no_outputs():
    assert len(NOTEBOOKS) == 6
    for path in NOTEBOOKS:
        for cell in json.loads(path.read_text())["cells"]:
            assert not cell.get("outputs") and not cell.get("execution_count"), path.name


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_pictures_and_tables(path, tmp_path, request):
    if "cumberland-record" in path.read_text():
        request.getfixturevalue("shared")  # which skips the test where the real files are absent
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, 4)
    client = nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": path.parent}})
    client.execute(env=os.environ | {"TMPDIR": str(tmp_path), "IPYTHONDIR": str(tmp_path)})

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = {kind for output in outputs for kind in output.get("data", {})}
    assert {"image/png", "text/html"} <= shown
    # A command that fails in a `!` line does not stop the notebook.
    printed = "".join(output.get("text", "") for output in outputs).lower()
    assert "error" not in printed and "warning" not in printed, printed
