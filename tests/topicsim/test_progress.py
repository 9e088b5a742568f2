import sys
import threading
from dataclasses import replace
from functools import partial

import pytest

import topicsim
import verify
from topicsim import display
from topicsim.problems import bracket, dial


@pytest.fixture(params=[True, False])
def progress(request):
    return request.param


@pytest.fixture
def slowed(monkeypatch, progress):
    """Makes a function wait until its stage is written to standard error, or well past the time when it would be."""
    written = threading.Event()
    monkeypatch.setattr(display, "_PATIENCE_SECONDS", 0.02)
    monkeypatch.setattr(display, "_LOG_SECONDS", 0.02)

    def slow(function, stage=""):
        def write(original, text):
            original(text)
            if stage in text:
                display._LOG_SECONDS = 60  # so that this line is the last
                written.set()

        def call(*arguments):
            with display.waiting(stage):
                monkeypatch.setattr(sys.stderr, "write", partial(write, sys.stderr.write))
                written.wait(10 if progress else 0.2)
            return function(*arguments)

        return call

    return slow


def test_a_slow_check_shows_its_stage_on_standard_error(capsys, slowed, progress):
    claim = replace(verify.CLAIMS["information"], run=slowed(verify.CLAIMS["information"].run, "sampling"))
    verify.check(claim, topicsim.with_redundancy(0.1, "single", progress=False), progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.endswith(" s] checking information: sampling\n") if progress else err == ""


def test_a_slow_dial_says_what_it_is_doing(capsys, monkeypatch, slowed, progress):
    monkeypatch.setattr(dial, "_search", slowed(dial._search))
    topicsim.with_redundancy(0.1, "single", progress=progress)
    err = capsys.readouterr().err
    assert err.endswith(" s] setting ε\n") if progress else err == ""


def test_a_slow_bracket_counts_its_documents(capsys, monkeypatch, slowed, progress):
    monkeypatch.setattr(bracket, "_terms", slowed(bracket._terms))
    model = topicsim.LDA([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], alpha=0.5)
    topicsim.bracket_redundancy(model, (2, 2), topicsim.Label([-1, 1]), n_docs=100, progress=progress)
    err = capsys.readouterr().err
    assert err.endswith(" s] bracketing ε: 0 of 100 documents done\n") if progress else err == ""


def test_quick_work_is_silent_and_leaves_no_thread(capsys):
    before = threading.active_count()
    with pytest.raises(KeyError), display.waiting("quick"):
        raise KeyError
    assert (capsys.readouterr().err, threading.active_count()) == ("", before)
