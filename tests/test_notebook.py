import re
from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOK = Path(__file__).parents[1] / "examples" / "tour.ipynb"


@pytest.mark.slow
def test_the_notebook_runs_and_shows_what_its_text_says(tmp_path):
    notebook = nbclient.execute(nbformat.read(NOTEBOOK, as_version=4), cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    shown = [output.data for output in outputs if "data" in output]
    results = "\n".join(data["text/plain"] for data in shown if "text/html" in data)
    for pattern in (
        r"^<Result: factorisation: holds\.",
        r"^0 +M=64: E\[best linear risk\] ≤ 4ε \+ σ²/M +holds +0\.029",
        r"^<Part: violated: .* 1\.1σ²/M",
        r"^<Result: error-transform: holds\.",
        r"^<Proof: .* proved for every distribution\. .* is 5/4",
        r"^<Proof: .* with 1\.2 for 1\.25: refuted",
    ):
        assert re.search(pattern, results, flags=re.MULTILINE), pattern
    assert sum("image/png" in data for data in shown) == 1
