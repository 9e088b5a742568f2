"""Values computed in 60-digit arithmetic by separate code."""

import json
from pathlib import Path

import numpy as np
import pytest

import topicsim

REFERENCE = Path(__file__).parents[1] / "reference"


def cases(*names):
    loaded = [case for name in names for case in json.loads((REFERENCE / name).read_text())]
    return pytest.mark.parametrize("case", loaded, ids=[case["name"] for case in loaded])


def model_of(case):
    if case["family"] == "lda":
        return topicsim.LDA(case["topics"], case["alpha"])
    return topicsim.SingleTopic(case["topics"], case["prior"])


@cases("documents.json", "large_documents.json", "home_topic_documents.json")
def test_documents(case):
    model, expect = model_of(case), case["expect"]
    x, z = (topicsim.counts([case[view]], model.vocab_size) for view in "xz")
    logs = [model.log_prob(x)[0], model.log_prob(z)[0], model.log_odds(x, z)[0, 0], model.paired_log_odds(x, z)[0]]
    wanted = [expect[name] for name in ("log_prob_x", "log_prob_z", "log_odds", "log_odds")]
    np.testing.assert_allclose(logs, wanted, rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(model.posterior_mean(x)[0], expect["posterior_mean"], rtol=1e-9)
    if "exponents" in expect:
        order = len(case["z"])
        columns = [model.exponents(order).tolist().index(exponent) for exponent in expect["exponents"]]
        np.testing.assert_allclose(model.posterior(x, order)[0, columns], expect["posterior"], rtol=1e-10)
        np.testing.assert_allclose(model.likelihood(z, order)[0, columns], expect["likelihood"], rtol=1e-10)


@cases("problems.json")
@pytest.mark.parametrize("exact", [True, False], ids=["table", "monte-carlo"])
def test_problems(case, exact):
    model = model_of(case)
    problem = topicsim.Problem(model, case["lengths"], topicsim.Label(**case["label"]), max_cells=10**6 * exact)
    landmarks = topicsim.counts(case["landmarks"], model.vocab_size)
    for name, wanted in case["expect"].items():
        found = getattr(problem, name)(*[landmarks] * (name in ("plug_in_risk", "best_linear_risk")))
        assert found.exact == exact
        if exact:
            assert found.value == pytest.approx(wanted, rel=1e-10), name
        else:
            assert 0 < found.stderr < 0.05 * wanted, name
            assert abs(found.value - wanted) < 4 * found.stderr, name
