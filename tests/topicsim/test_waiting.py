import sys
import threading
from dataclasses import replace

import pytest

import topicsim
import verify
from topicsim import progress
from topicsim.problems import bracket, dial


@pytest.fixture
def slowed(monkeypatch):
    """Makes a function wait until something is written to standard error, or for a second."""
    written, write = threading.Event(), sys.stderr.write
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(sys.stderr, "write", lambda text: (write(text), written.set()))

    def slow(function, stage=""):
        def call(*arguments):
            with progress.waiting(stage):
                written.wait(1)
            return function(*arguments)

        return call

    return slow


@pytest.mark.parametrize("progress", [True, False])
def test_a_slow_check_shows_its_stage_on_standard_error(capsys, slowed, progress):
    claim = replace(verify.CLAIMS["information"], run=slowed(verify.CLAIMS["information"].run, "sampling"))
    verify.check(claim, topicsim.with_redundancy(0.1, "single", progress=False), progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.endswith(" s] checking information: sampling\n") if progress else err == ""


@pytest.mark.parametrize("progress", [True, False])
def test_a_slow_dial_says_what_it_is_doing(capsys, monkeypatch, slowed, progress):
    monkeypatch.setattr(dial, "_dial", slowed(dial._dial))
    topicsim.with_redundancy(0.1, "single", progress=progress)
    err = capsys.readouterr().err
    assert err.endswith(" s] setting ε\n") if progress else err == ""


@pytest.mark.parametrize("progress", [True, False])
def test_a_slow_bracket_counts_its_documents(capsys, monkeypatch, slowed, progress):
    monkeypatch.setattr(bracket._Sampler, "terms", slowed(bracket._Sampler.terms))
    model = topicsim.LDA([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], alpha=0.5)
    topicsim.bracket_redundancy(model, (2, 2), topicsim.Label([-1, 1]), n_docs=100, progress=progress)
    err = capsys.readouterr().err
    assert err.endswith(" s] bracketing ε: 0 of 100 documents done\n") if progress else err == ""


def test_quick_work_is_silent_and_leaves_no_thread(capsys):
    before = threading.active_count()
    with pytest.raises(KeyError), progress.waiting("quick"):
        raise KeyError
    assert (capsys.readouterr().err, threading.active_count()) == ("", before)
