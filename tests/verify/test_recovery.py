import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topicsim
from verify import provenance, recovery
from verify.recovery import PUBLISHED, Run, RunStore, Sizes, draw_recovery

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "formats" / "recovery-1"
MEASURED = {name: 0.5 for name in (*recovery.SCORES, "smoothing", "cpu_seconds") if "published" not in name}
MEASURED["rank"] = 2
TABLE = pd.read_csv(ROOT / "figures" / "recovery.csv")
MEANS = TABLE.groupby(["concentration", "alpha"]).mean(numeric_only=True)
TOPICS = topicsim.dirichlet_topics(3, 12, 0.3, seed=0)


# The protocol.


@pytest.mark.slow
def test_a_small_version_of_the_hardest_cell_comes_close_to_the_reference():
    row = recovery.measure(Run(0.2, 0.1, 0, Sizes(vocab_size=1000, n_train=24_000, n_test=2000)))
    assert row["rank"] == 20
    assert row["accuracy"] >= max(0.85, row["reference_accuracy"] - 0.02)
    assert row["reference_l2"] < row["l2"] < min(row["reference_l2"] + 0.02, row["start_l2"])


@pytest.mark.parametrize(
    "model", [topicsim.LDA(TOPICS, [0.1, 0.3, 0.9]), topicsim.SingleTopic(TOPICS, [0.2, 0.3, 0.5])]
)
def test_with_the_true_odds_the_protocol_gives_the_posterior_mean(model):
    corpus = model.sample(40, (6, 1), seed=1)
    recovered = recovery.recover(model, corpus.x, corpus.z, model)
    np.testing.assert_allclose(recovered, model.posterior_mean(corpus.x), atol=1e-10)


def test_the_true_topics_in_the_readout_recover_nothing_without_a_critic():
    class Blind:
        def log_odds(self, x, z):
            return np.zeros((x.shape[0], z.shape[0]))

    model = topicsim.LDA(TOPICS, 0.1)
    corpus = model.sample(40, (50, 1), seed=1)
    np.testing.assert_allclose(recovery.recover(Blind(), corpus.x, corpus.z, model), 1 / 3)


@pytest.mark.parametrize("topics", [TOPICS, topicsim.block_topics(3, 12)])
def test_the_gibbs_reference_approaches_the_exact_posterior_mean(topics):
    model = topicsim.LDA(topics, [0.1, 0.3, 0.9])
    x = model.sample(30, (topicsim.Poisson(5), 0), seed=2).x
    estimate = recovery.reference_mean(model, x, np.random.default_rng(3), n_sweeps=50_000)
    np.testing.assert_allclose(estimate, model.posterior_mean(x), atol=0.01)


def test_no_point_of_the_simplex_is_nearer_than_the_projection():
    points = np.random.default_rng(0).normal(size=(200, 5))
    projected = recovery.onto_simplex(points)
    assert projected.min() == 0
    np.testing.assert_allclose(projected.sum(axis=1), 1)
    # The angle to every corner is obtuse.
    assert np.einsum("nk,nck->nc", points - projected, np.eye(5) - projected[:, None]).max() < 1e-12


def test_the_l2_error_is_a_mean_of_distances():
    found = recovery.scores(np.array([[1.0, 0], [0, 1]]), np.array([[1.0, 0], [1, 0]]))
    assert found == pytest.approx({"accuracy": 0.5, "l2": np.sqrt(2) / 2})


def test_each_purpose_of_each_run_has_a_stream_of_its_own(monkeypatch):
    def recorded(*purpose):
        starts.append(stream(*purpose).random())
        return stream(*purpose)

    starts, stream = [], recovery.stream
    monkeypatch.setattr(recovery, "stream", recorded)
    for alpha, seed in ((0.1, 0), (0.1, 1), (0.05, 0)):
        recovery.measure(Run(0.2, alpha, seed, Sizes(3, 60, 40, 2000, 20, 50)))
    users = [np.random.default_rng(seed) for seed in (0, 1)]
    users += [child for rng in users for child in rng.spawn(8)]
    assert len(set(starts) - {rng.random() for rng in users}) == len(starts) == 3 * 7


# The command.


@pytest.fixture
def measured(monkeypatch):
    """The runs that were computed, by a stand-in that fails on seed 2 and is interrupted on seed 4, once each."""
    runs, faults = [], {2: MemoryError("no room"), 4: KeyboardInterrupt()}

    def measure(run):
        if run.seed in faults:
            raise faults.pop(run.seed)
        runs.append(run)
        return MEASURED

    monkeypatch.setattr(recovery, "measure", measure)
    return runs


@pytest.mark.slow
def test_workers_give_the_same_runs_as_one_process(command, tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr(recovery, "Sizes", partial(Sizes, 3, 60, 40, 2000, 200, 50))
    for jobs in (1, 2):
        assert command(f"recover --quick --seeds 2 --jobs {jobs} --out {jobs}")[0] == 0
    one, two = (pd.read_csv(tmp_path / name / "results.csv").drop(columns="cpu_seconds") for name in "12")
    pd.testing.assert_frame_equal(one, two)
    assert one["l2"].nunique() == 2
    assert (one["accuracy"] > 0.85).all()


def test_the_whole_table_stands_beside_the_published_one(command, tmp_path, measured, thumbnails):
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


def test_a_failure_an_interruption_and_a_damaged_file_each_cost_one_run(command, tmp_path, measured, no_plots):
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
    RunStore(tmp_path).put(run, MEASURED)
    assert RunStore(tmp_path).get(run).items() >= MEASURED.items()
    assert RunStore(tmp_path).get(run._replace(sizes=Sizes(n_test=10))) is None
    monkeypatch.setattr(provenance, "code_of", lambda: "changed")
    assert RunStore(tmp_path).get(run) is None


def test_the_runs_of_an_earlier_release_are_kept_and_not_reused(command, tmp_path, measured, no_plots):
    shutil.copytree(SAMPLE, tmp_path / "recovery")
    assert "1 computed, 0 reused" in command("recover --quick --jobs 1")[1]
    assert len(list(tmp_path.glob("recovery/runs/*/*.json"))) == 2
    assert (tmp_path / "recovery/earlier-1/results.csv").read_bytes() == (SAMPLE / "results.csv").read_bytes()


def test_the_sample_of_format_1_still_loads(monkeypatch):
    (file,) = SAMPLE.glob("runs/*/*.json")
    monkeypatch.setattr(provenance, "code_of", lambda: file.parent.name)
    assert RunStore(SAMPLE).get(Run(0.2, 0.1, 0, Sizes())) == json.loads(file.read_bytes())
    assert set(pd.read_csv(SAMPLE / "results.csv")) <= set(recovery.RUN_COLUMNS)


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


# The stored table, and what the manual says of it.


def test_it_has_every_published_cell():
    assert {cell: (row.published_accuracy, row.published_l2) for cell, row in _one_of_each()} == PUBLISHED
    assert (TABLE["n_train"] + TABLE["n_test"] + TABLE["n_landmarks"]).max() <= 120_000


def test_the_manual_shows_its_means():
    manual = (ROOT / "docs" / "measurements.md").read_text("utf-8")
    for concentration, cells in MEANS.groupby("concentration"):
        for who in ("", "published_", "reference_"):
            pairs = zip(cells[f"{who}accuracy"], cells[f"{who}l2"], strict=True)
            assert " | ".join(f"{accuracy:.3f} / {l2:.3f}" for accuracy, l2 in pairs) in manual, (concentration, who)


def test_its_figure_can_be_drawn():
    figure = draw_recovery(TABLE)
    assert figure.axes[4].get_lines()[2].get_ydata().tolist() == MEANS.loc[0.2, "accuracy"].tolist()


def _one_of_each():
    return TABLE.groupby(["concentration", "alpha"]).first().iterrows()
