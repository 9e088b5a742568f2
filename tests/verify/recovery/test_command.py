import json
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from verify.recovery import protocol, stored_runs
from verify.recovery.protocol import Run, Sizes

SAMPLE = Path(__file__).parents[2] / "formats" / "recovery-1"
MEASURED = {name: 0.5 for name in (*stored_runs.SCORES, "smoothing", "cpu_seconds") if "published" not in name} | {
    "rank": 2
}


@pytest.fixture
def measured(monkeypatch):
    """The runs that were computed, by a stand-in that fails on seed 2 and is interrupted on seed 4, once each."""
    runs, faults = [], {2: MemoryError("no room"), 4: KeyboardInterrupt()}

    def measure(run):
        if run.seed in faults:
            raise faults.pop(run.seed)
        runs.append(run)
        return MEASURED

    monkeypatch.setattr(protocol, "measure", measure)
    return runs


@pytest.mark.slow
def test_workers_give_the_same_runs_as_one_process(command, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "Sizes", partial(Sizes, 3, 60, 40, 2000, 200, 50))
    for jobs in (1, 2):
        assert command(f"recover --quick --seeds 2 --jobs {jobs} --out {jobs}")[0] == 0
    one, two = (pd.read_csv(tmp_path / name / "results.csv").drop(columns="cpu_seconds") for name in "12")
    pd.testing.assert_frame_equal(one, two)
    assert one["l2"].nunique() == 2
    assert (one["accuracy"] > 0.85).all()


def test_the_whole_table_stands_beside_the_published_one(command, tmp_path, measured):
    assert command("recover --quick --jobs 1")[0] == 0
    assert measured == [Run(0.2, 0.1, 0, Sizes())]
    status, out, _ = command("recover --seeds 1 --jobs 1")
    assert status == 0
    assert "24 computed, 1 reused" in out
    assert "0.2 0.025 1 0.500 / 0.500 0.237 / 0.646" in " ".join(out.split())
    table = pd.read_csv(tmp_path / "recovery" / "results.csv").set_index(["concentration", "alpha"])
    assert len(table) == 25
    assert table.loc[(0.05, 0.1), "published_accuracy"] == 0.724
    assert (tmp_path / "recovery" / "recovery.png").exists()
    assert len(pd.read_csv(tmp_path / "recovery" / "earlier-1" / "results.csv")) == 1


def test_a_failure_an_interruption_and_a_damaged_file_each_cost_one_run(command, tmp_path, measured):
    status, _, errors = command("recover --quick --seeds 4 --jobs 1")
    assert status == 1
    assert "c = 0.2, α = 0.1, seed 2: MemoryError: no room" in errors
    assert pd.read_csv(tmp_path / "recovery" / "results.csv")["seed"].tolist() == [0, 1, 3]
    assert command("recover --quick --seeds 5 --jobs 1")[0] == 130
    (damaged,) = tmp_path.rglob("*seed1.json")
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert "2 computed, 3 reused" in command("recover --quick --seeds 5 --jobs 1")[1]
    assert [run.seed for run in measured] == [0, 1, 3, 2, 1, 4]


def test_runs_of_other_code_or_other_sizes_are_not_reused(tmp_path, monkeypatch):
    run = Run(0.2, 0.1, 0, Sizes())
    row = stored_runs.StoredRuns(tmp_path).put(run, MEASURED)
    assert stored_runs.StoredRuns(tmp_path).get(run) == row
    assert stored_runs.StoredRuns(tmp_path).get(run._replace(sizes=Sizes(n_test=10))) is None
    monkeypatch.setattr(stored_runs, "code_of", lambda: "changed")
    assert stored_runs.StoredRuns(tmp_path).get(run) is None


def test_the_runs_of_an_earlier_release_are_kept_and_not_reused(command, tmp_path, measured):
    shutil.copytree(SAMPLE, tmp_path / "recovery")
    assert "1 computed, 0 reused" in command("recover --quick --jobs 1")[1]
    assert len(list(tmp_path.glob("recovery/runs/*/*.json"))) == 2
    assert (tmp_path / "recovery/earlier-1/results.csv").read_bytes() == (SAMPLE / "results.csv").read_bytes()


def test_the_sample_of_format_1_still_loads(monkeypatch):
    (file,) = SAMPLE.glob("runs/*/*.json")
    monkeypatch.setattr(stored_runs, "code_of", lambda: file.parent.name)
    assert stored_runs.StoredRuns(SAMPLE).get(Run(0.2, 0.1, 0, Sizes())) == json.loads(file.read_bytes())
    assert set(pd.read_csv(SAMPLE / "results.csv")) <= set(stored_runs.COLUMNS)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--seeds 0", "--seeds must be"),
        ("--jobs 0", "jobs"),
        ("--out file/folder", "cannot write into"),
        ("--jobs 1 --out .", "cannot write into"),
        ("--jobs 1 --out unlockable", "cannot lock"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, cause, command, tmp_path, measured):
    (tmp_path / "file").touch()
    (tmp_path / "runs").touch()
    (tmp_path / "unlockable/.lock").mkdir(parents=True)
    status, _, errors = command(f"recover --quick {flags}")
    assert (status, errors.count("\n"), measured) == (2, 1, [])
    assert cause in errors
