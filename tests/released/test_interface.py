"""A program written against a release keeps working."""

import json

import pytest

from tests.released.interface import SNAPSHOT, breaks, describe

RELEASED = json.loads(SNAPSHOT.read_text())


def test_nothing_released_is_gone(tmp_path):
    assert list(breaks(RELEASED, describe(tmp_path))) == []


@pytest.mark.parametrize(
    ("change", "is_break"),
    [
        (lambda now: now["names"].pop("verify.check"), True),
        (lambda now: now["names"]["topicsim.LDA"]["members"].pop("log_prob"), True),
        (lambda now: now["names"]["verify.check"]["in_order"].insert(1, "new"), True),
        (lambda now: now["names"]["verify.check"]["required"].append("seed"), True),
        (lambda now: now["claims"]["redundancy"]["twins"].pop(), True),
        (lambda now: now["commands"]["run"]["flags"].remove("--json"), True),
        (lambda now: now["names"]["verify.check"]["in_order"].append("new"), False),
        (lambda now: now["names"]["verify.audit"]["required"].remove("critic"), False),
        (lambda now: now["figures"].append("new"), False),
    ],
)
def test_a_removal_fails_and_an_addition_passes(change, is_break):
    change(now := json.loads(SNAPSHOT.read_text()))
    assert any(breaks(RELEASED, now)) == is_break
