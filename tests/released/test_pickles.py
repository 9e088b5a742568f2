"""Fitted estimators and results that a release pickled keep loading, and give what they gave."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

FOLDER = Path(__file__).parents[1] / "formats" / "pickles"
RESULTS = json.loads((FOLDER / "results.json").read_text())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", RESULTS)
def test_a_pickled_estimator(name):
    estimator, stored = pickle.loads((FOLDER / f"{name}.pickle").read_bytes()), RESULTS[name]
    found = getattr(estimator, stored["method"])(*stored["arguments"])
    np.testing.assert_allclose(found, stored["result"], rtol=1e-5, atol=1e-6)
    assert repr(estimator).startswith(type(estimator).__name__)
    assert clone(estimator).get_params(deep=False).keys() == estimator.get_params(deep=False).keys()


@pytest.mark.parametrize("name", ["check", "audit", "decompose", "tighten"])
def test_a_pickled_result_keeps_its_numbers_and_shows_itself(name):
    result, written = pickle.loads((FOLDER / "checks.pickle").read_bytes())["results"][name]
    stored, found = json.loads(written), json.loads(json.dumps(result.to_dict()))
    assert {key: found[key] for key in stored} == stored
    assert repr(result).startswith(f"<{type(result).__name__}: ")
    assert "<table>" in result._repr_html_()


def test_a_pickled_table_loads_in_a_process_that_has_imported_nothing():
    program = "import pickle, sys; table, eps = pickle.load(sys.stdin.buffer)['gaussian']; print(table.eps_x() / eps)"
    stored = (FOLDER / "checks.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", program], input=stored, capture_output=True, check=True)
    assert float(done.stdout) == pytest.approx(1)
