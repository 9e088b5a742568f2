import re
from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOK = Path(__file__).parents[1] / "examples" / "tour.ipynb"


def assert_shows_what_its_text_says(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 6
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Warning" not in printed
    ideal, trained = map(float, re.findall(r"the largest error is (\S+)", printed))
    assert (ideal < 1e-12, trained < 0.2) == (True, True)
    assert "ε = 0.039, Var f = 0.662" in printed
    assert "4ε + σ²/M: proved from these lemmas" in printed
    assert float(re.search(r"slope (\S+)", printed)[1]) == pytest.approx(1, abs=0.3)


def test_the_notebook_is_stored_with_its_outputs():
    assert_shows_what_its_text_says(nbformat.read(NOTEBOOK, as_version=4))
    assert not re.search(r'"stderr"|site-packages|/(tmp|home|Users)/', NOTEBOOK.read_text("utf-8"))


@pytest.mark.slow
def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert_shows_what_its_text_says(nbclient.execute(notebook, cwd=str(tmp_path), timeout=600))
