import json

import numpy as np
import pytest

from verify.core.result import Part, Result, Verdict
from verify.suite import RunRecord

PART = Part("ε", "bound", Verdict.VACUOUS, 1.0, "≤", np.inf, (-np.inf, 2.0))
RESULT = Result("c", "m", (PART,), details={"odds_bound": np.inf})
RECORD = RunRecord.of(["run"], own_model=True, results=[RESULT], errors=[])


def test_infinity_has_one_spelling_in_valid_json(tmp_path):
    RECORD.publish(tmp_path)
    (stored,) = json.loads((tmp_path / "run.json").read_bytes(), parse_constant=pytest.fail)["results"]
    assert stored == RESULT.to_dict()
    assert [stored["details"]["odds_bound"], stored["parts"][0]["right"]] == ["inf", "inf"]


@pytest.mark.parametrize("spelling", ['"{}inf"', '"{}Infinity"', "{}Infinity"])
def test_every_spelling_opens(tmp_path, spelling):
    RECORD.publish(tmp_path)
    text = (path := tmp_path / "run.json").read_text("utf-8")
    path.write_text(text.replace('"inf"', spelling.format("")).replace('"-inf"', spelling.format("-")), "utf-8")
    assert RunRecord.read(path).results[0].parts == (PART,)
