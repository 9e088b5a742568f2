import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import verify
from verify import provenance
from verify.provenance import code_of


def stored(folder):
    return sorted(folder.glob("store/*/??/*.json"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def start(own, folder, flags):
    arguments = [sys.executable, "-m", "verify", *f"{own.line} {flags}".split()]
    # A background job ignores SIGINT, and its child would too. A handler is not inherited.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(
            arguments, cwd=folder, env=own.environment, stderr=subprocess.PIPE, start_new_session=True
        )
    finally:
        signal.signal(signal.SIGINT, before)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def finish(command, own, tmp_path):
    """Repeats the sweep into s, requires the table of an untroubled one, and returns the M that it computed."""

    def call():
        own.visits()
        assert command(f"{own.line} --jobs 1 --out s")[0] == 0
        computed = own.visits()[0]
        command(f"{own.line} --jobs 1 --out untroubled")
        assert (tmp_path / "s/results.csv").read_bytes() == (tmp_path / "untroubled/results.csv").read_bytes()
        return computed

    return call


def test_a_cell_that_raises_is_named_and_tried_again(command, own, finish, tmp_path):
    (own.traps / "raise").touch()
    status, out, err = command(f"{own.line} --jobs 1 --out s")
    assert status == 1
    assert "4 cells: 3 holds, 1 failed" in out
    assert "single ε=0.1 M=16 seed=0: RuntimeError: no room" in err
    assert pd.read_csv(tmp_path / "s/results.csv")["verdict"].count() == 3
    (own.traps / "raise").unlink()
    assert finish() == [16]


def test_files_that_were_cut_off_cost_only_their_own_cells(command, own, finish, tmp_path):
    command(f"{own.line} --jobs 1 --out s")
    cell = stored(tmp_path / "s")[0]
    size = json.loads(cell.read_bytes())["n_landmarks"]
    for path in (cell, *(tmp_path / "s" / name for name in ("results.csv", "sweep.json", "store/format.json"))):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert finish() == [size]


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_a_stopped_client_keeps_its_cells_and_leaves_no_worker(stop, own, finish, tmp_path):
    (own.traps / "hang").touch()
    with start(own, tmp_path, "--jobs 2 --out s") as client:
        try:
            wait_until(lambda: len(stored(tmp_path / "s")) == 3 and any(own.traps.glob("visit-16-*")))
            os.killpg(client.pid, signal.SIGINT) if stop == "ctrl-c" else client.kill()
            err = client.communicate(timeout=60)[1].decode()
        finally:
            client.kill()
    if stop == "ctrl-c":
        assert (client.returncode, "Traceback" in err) == (130, False)
        assert "the same command does the rest" in err
    workers = own.visits()[1]
    wait_until(lambda: not any(map(alive, workers)))
    (own.traps / "hang").unlink()
    assert finish() == [16]


def test_a_cell_that_kills_its_worker_fails_alone(command, own, finish):
    (own.traps / "die").touch()
    status, out, err = command(f"{own.line} --jobs 2 --out s")
    assert (status, "3 holds, 1 failed" in out) == (1, True)
    assert "M=16 seed=0: its worker died" in err
    (own.traps / "die").unlink()
    assert finish() == [16]


def test_a_full_disk(command, own, finish, tmp_path, monkeypatch):
    write = Path.write_bytes

    def until_full(path, contents):
        if len(stored(tmp_path / "s")) < 2:
            return write(path, contents)
        write(path, contents[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        status, _, err = command(f"{own.line} --jobs 1 --out s")
    assert (status, "No space left" in err.splitlines()[-1]) == (2, True)
    assert not list(tmp_path.rglob("*.partial"))
    assert "has not finished" in command("report s")[2]
    assert finish() == [16, 32]


def test_a_larger_grid_reuses_its_cells_and_the_earlier_table_is_kept(command, own, finish, tmp_path):
    command(f"{own.line} --n-landmarks 8,32 --jobs 1 --out s")
    first = (tmp_path / "s/results.csv").read_bytes()
    assert command(f"{own.line} --out s --dry-run")[1] == "4 cells: 2 stored, 2 to compute\n"
    assert finish() == [4, 16]
    assert finish() == []
    assert [path.read_bytes() for path in tmp_path.glob("s/earlier-*/results.csv")] == [first]


def test_results_of_changed_code_are_neither_served_nor_deleted(command, own, tmp_path, monkeypatch):
    def sweep_with(factor):
        helpers.write_text(source.replace("FACTOR = 4", f"FACTOR = {factor}"))
        own.forget()
        command(f"{own.line} --jobs 1 --out s")
        return len(own.visits()[0]), pd.read_csv(tmp_path / "s/results.csv")["right"][0]

    helpers = tmp_path / "sweep_helpers.py"
    source = helpers.read_text()
    assert [sweep_with(factor) for factor in (4, 5, 4)] == [
        (n_computed, pytest.approx(right)) for n_computed, right in ((4, 2.65), (4, 2.75), (0, 2.65))
    ]
    changed = provenance.versions().replace(provenance.LOADED_SOURCE, "edited")
    monkeypatch.setattr(provenance, "versions", lambda: changed)
    assert sweep_with(4)[0] == 4
    assert len(stored(tmp_path / "s")) == 12


def test_source_that_was_edited_after_its_import_is_refused(command, own, monkeypatch):
    monkeypatch.setattr(provenance, "source_digest", lambda: "edited")
    status, _, err = command(f"{own.line} --out s")
    assert (status, "restart Python" in err) == (2, True)


def test_two_sweeps_into_one_folder(command, own, finish, tmp_path):
    (own.traps / "hang").touch()
    with (
        start(own, tmp_path, "--jobs 1 --out s") as first,
        start(own, tmp_path, "--seeds 2 --jobs 1 --out s") as second,
    ):
        try:
            wait_until(lambda: len(list(own.traps.glob("visit-16-*"))) == 2)
        finally:
            (own.traps / "hang").unlink()  # now they race for the same cells, and then for the table
        assert [client.wait(120) for client in (first, second)] == [0, 0]
    assert sorted(len(pd.read_csv(path)) for path in (tmp_path / "s").rglob("results.csv")) == [4, 8]
    assert command("report s")[0] == 0
    assert finish() == []


def test_a_store_of_another_format_is_left_alone(command, own, tmp_path):
    (tmp_path / "s/store").mkdir(parents=True)
    (tmp_path / "s/store/format.json").write_text('{"format_version": 2}')
    status, _, err = command(f"{own.line} --out s")
    assert (status, "format_version is 2" in err) == (2, True)
    assert [path.name for path in (tmp_path / "s/store").rglob("*")] == ["format.json"]


def test_a_store_of_an_earlier_release_is_kept_whole_and_lends_no_number(command, no_plots, tmp_path):
    sample = Path(__file__).parents[2] / "formats/sweep-2"
    shutil.copytree(sample, tmp_path / "s")
    status, out, _ = command("sweep --eps 0.1 --n-landmarks 4,16 --family lda --seeds 2 --jobs 1 --out s")
    assert (status, "4 computed, 0 reused" in out) == (0, True)
    assert set(pd.read_csv(tmp_path / "s/results.csv")["versions"]) == {provenance.versions()}
    for old in stored(sample):
        assert (tmp_path / "s" / old.relative_to(sample)).read_bytes() == old.read_bytes()
    assert (tmp_path / "s/earlier-1/results.csv").read_bytes() == (sample / "results.csv").read_bytes()
    assert command("report s/earlier-1")[0] == 0


@pytest.mark.parametrize(("obstacle", "cause"), [(".lock", "cannot lock"), ("store", "cannot write into")])
def test_a_folder_that_cannot_take_the_results_is_refused_before_any_cell(
    obstacle, cause, command, tmp_path, monkeypatch
):
    monkeypatch.setattr("verify.sweeps.sweep.measure", lambda *_: pytest.fail("a cell ran"))
    (tmp_path / "s" / obstacle).mkdir(parents=True)
    if obstacle == "store":
        (tmp_path / "s/store" / code_of()).touch()
    status, _, err = command("sweep --eps 0.1 --n-landmarks 4 --family single --jobs 1 --out s")
    assert (status, cause in err) == (2, True)


def test_the_plot_and_report_of_a_deleted_table_do_not_pass_for_the_next_ones(command, own, tmp_path):
    command(f"{own.line} --jobs 1 --out s")
    for name in ("sweep.png", "report.html"):
        (tmp_path / "s" / name).write_text("of the first table")
    for flags, place in (("", "s"), ("--n-landmarks 4", "s/earlier-1")):
        (tmp_path / "s/results.csv").unlink()
        command(f"{own.line} {flags} --jobs 1 --out s")
        found = [path.parent for name in ("sweep.png", "report.html") for path in tmp_path.rglob(name)]
        assert found == [tmp_path / place] * 2


def test_a_claim_that_exits_fails_its_cell_and_not_the_sweep(command, own, tmp_path):
    helpers = tmp_path / "sweep_helpers.py"
    helpers.write_text(helpers.read_text().replace('RuntimeError("no room")', "SystemExit(0)"))
    (own.traps / "raise").touch()
    status, out, _ = command(f"{own.line} --jobs 1 --out s")
    assert (status, "3 holds, 1 failed" in out) == (1, True)


@pytest.mark.parametrize(
    ("flags", "cause"), [("--n-landmarks 1,024", "1024"), ("--jobs 0", "jobs"), ("--out sweep_claims.py", "a file")]
)
def test_a_dry_run_refuses_what_a_run_would(command, own, flags, cause):
    status, _, err = command(f"{own.line} {flags} --dry-run")
    assert (status, cause in err) == (2, True)


@pytest.mark.parametrize("sampled", [False, True])
def test_the_dial_searches_once_for_each_eps(sampled, tmp_path, monkeypatch, no_plots):
    if sampled:
        monkeypatch.setattr("topicsim.Problem._enumeration", lambda *_, **__: None)
    claim = verify.inequality("ε_X ≤ Var f")(lambda q: (q.eps_x, q.label_variance))
    axes = {"family": "single" if sampled else "lda", "dial": "length", "claim": claim, "jobs": 1, "progress": False}
    eps = 0.3 if sampled else 0.06
    first = verify.sweep(eps, 4, **axes, out=tmp_path)
    for cell in stored(tmp_path):
        cell.unlink()
    with monkeypatch.context() as patch:
        patch.setattr("topicsim.problems.dial._search", lambda *_: pytest.fail("the dial searched again"))
        pd.testing.assert_frame_equal(verify.sweep(eps, 4, **axes, out=tmp_path), first, check_exact=True)
    assert (first["eps_x_stderr"][0] > 0, first["x_length"][0] > 4) == (sampled, not sampled)
    (setting,) = tmp_path.glob("store/*/dial/*.json")
    setting.write_bytes(setting.read_bytes()[:20])
    assert verify.sweep(eps, 8, **axes, out=tmp_path)["separation"].equals(first["separation"])
