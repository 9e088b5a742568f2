"""Fitted estimators that a release pickled keep loading, and give what they gave."""

import json
import pickle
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
