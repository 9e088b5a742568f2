import sys
import threading
from dataclasses import replace

import pytest

import topicsim
import verify
from verify.output import progress


@pytest.fixture
def slow_claim(monkeypatch):
    """A claim that waits until something is written to standard error, or for a second."""
    written, write = threading.Event(), sys.stderr.write
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(sys.stderr, "write", lambda text: (write(text), written.set()))

    def run(ask):
        with progress.waiting("sampling"):
            written.wait(1)
        return verify.CLAIMS["information"].run(ask)

    return replace(verify.CLAIMS["information"], run=run)


def test_a_slow_check_shows_its_stage_on_standard_error(capsys, slow_claim):
    verify.check(slow_claim, topicsim.with_redundancy(0.1, "single"))
    out, err = capsys.readouterr()
    assert out == ""
    assert err.endswith(" s] checking information: sampling\n")


def test_progress_can_be_turned_off(capsys, slow_claim):
    verify.check(slow_claim, topicsim.with_redundancy(0.1, "single"), progress=False)
    assert capsys.readouterr() == ("", "")


def test_quick_work_is_silent_and_leaves_no_thread(capsys):
    before = threading.active_count()
    with pytest.raises(KeyError), progress.waiting("quick"):
        raise KeyError
    assert (capsys.readouterr().err, threading.active_count()) == ("", before)
