"""Sweeps over the user's own problems and estimators."""

import io
import pickle
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topicsim
import verify
from topicsim import LDA, Label, PointPrior, Problem, SingleTopic, Table
from verify.provenance import code_of, without_caches
from verify.reports.sweeps import sweep_report
from verify.sweeps import sweep as sweep_module
from verify.sweeps.grid import Grid
from verify.sweeps.sweep import CellStore

FORMATS = Path(__file__).parents[2] / "formats"
TOPICS = topicsim.separated_topics(2, 4, 0.8)
TABLE = Table([[0.4, 0.1], [0.1, 0.4]], f=[[-1, 0], [0, 1]])
# As a notebook holds it: in no module that a worker could import.
ESTIMATOR = """
import numpy as np
from sklearn.base import BaseEstimator

FLOOR = 0.5

class Matches(BaseEstimator):
    def __init__(self, slope=0.1, random_state=None):
        self.slope, self.random_state = slope, random_state

    def fit(self, x, z):
        self.scale_ = self.slope * x.multiply(z).sum() / x.shape[0] + np.random.RandomState(self.random_state).rand()
        return self

    def log_odds(self, x, z):
        return np.log(FLOOR + self.scale_ * (x @ z.T).toarray())
"""


def problem(topics=TOPICS, lengths=(2, 2), label=(-1, 1), **settings):
    return Problem(SingleTopic(topics), lengths, Label(label), **settings)


def notebook(source=ESTIMATOR):
    exec(source, namespace := {"__name__": "a_notebook"})
    return namespace


def quiet(**settings):
    return verify.sweep(**{"n_landmarks": 4, "progress": False, "n_draws": 32, "jobs": 1} | settings)


@pytest.fixture
def calls(monkeypatch, no_plots):
    """Returns the numbers of critics trained and of cells measured since it was last called."""
    seen = []
    for name in ("train", "measure"):
        real = getattr(sweep_module, name)
        monkeypatch.setattr(sweep_module, name, lambda *a, name=name, real=real: seen.append(name) or real(*a))

    def take():
        counts = seen.count("train"), seen.count("measure")
        seen.clear()
        return counts

    return take


def test_own_problems_get_their_own_numbers_a_plot_and_a_report(tmp_path):
    problems = {"=mine": problem(), "007": Problem(LDA(TOPICS, [0.2, 0.5]), (2, 3)), "$table$": TABLE}
    table = quiet(problems=problems, n_landmarks=[4, 16], out=tmp_path)
    assert table["problem"].tolist() == [name for name in problems for _ in range(2)]
    for row in table.to_dict("records"):
        own = problems[row["problem"]]
        assert row["eps"] == pytest.approx(own.eps().value)
        assert row["bound"] == pytest.approx(4 * row["eps"] + own.landmark_variance().value / row["n_landmarks"])
    assert pd.read_csv(tmp_path / "results.csv")["problem"].tolist()[:3:2] == ["'=mine", "'007"]
    assert [axes.get_title().split(":")[0] for axes in verify.plot_sweep(table).axes] == list(problems)
    report = sweep_report(tmp_path)
    assert [row[2] for row in report.listings[0].rows] == list(problems)  # a slope in M for each
    assert any("No flag can give" in remark for remark in report.remarks)


@pytest.mark.parametrize(
    "change",
    [
        {"topics": topicsim.separated_topics(2, 4, 0.8 + 1e-9)},
        {"lengths": (2, 1)},
        {"label": (-1, 2)},
        {"n_samples": 500},
        {"seed": 1},
    ],
)
def test_a_changed_problem_never_reuses_a_cell(change, calls, tmp_path):
    counts = []
    for settings in ({}, change, {}):
        quiet(problems={"mine": problem(**settings)}, out=tmp_path)
        counts.append(calls()[1])
    assert counts == [1, 1, 0]


@pytest.mark.parametrize(
    "make",
    [
        problem,
        lambda: problem(max_cells=0, n_samples=500),
        lambda: Problem(LDA(TOPICS, 0.3), (2, 2)),
        lambda: Problem(
            LDA([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7], [0.2, 0.7, 0.1]], 0.3), (2, 2), max_cells=0, n_samples=500
        ),
        lambda: Problem(PointPrior(TOPICS, [[0.2, 0.8], [0.9, 0.1]]), (2, 2)),
        lambda: Table(TABLE.joint, TABLE.f, x_views=np.eye(2, dtype=int)),
    ],
)
def test_using_a_problem_does_not_change_its_digest(make):
    used = make()
    used.landmark_variance(), used.bayes_cross_entropy(), used.bag_of_words_risk()
    assert code_of(without_caches(used)) == code_of(without_caches(make()))


def test_a_problem_that_was_assigned_to_counts_as_it_now_is(calls, tmp_path):
    mine = problem()
    first = quiet(problems={"mine": mine}, out=tmp_path)
    mine.model.topics = topicsim.separated_topics(2, 4, 0.5)
    assert quiet(problems={"mine": mine}, out=tmp_path)["eps"][0] == mine.eps().value > first["eps"][0]
    mine.model.topics = TOPICS
    quiet(problems={"mine": mine}, out=tmp_path)
    assert calls() == (0, 2)


def test_an_estimator_is_trained_once_for_each_problem_setting_and_seed(calls, tmp_path):
    estimator = notebook()["Matches"]()
    axes = {"problems": {"a": problem(), "b": problem(lengths=(1, 2))}, "critic": ["exact", estimator], "seeds": 2}
    axes |= {"critic_grid": {"slope": np.array([0.1, 0.3])}, "n_train": 50, "out": tmp_path}
    first = quiet(n_landmarks=[2, 4], **axes)
    assert calls() == (8, 24)
    assert not hasattr(estimator, "scale_")
    trained = first[first["critic"] == "Matches"].groupby(["problem", "param_slope", "seed"])["excess_cross_entropy"]
    assert (trained.nunique().tolist(), trained.first().nunique()) == ([1] * 8, 8)
    assert set(first["critic_settings"].dropna()) == {"slope=0.1", "slope=0.3"}

    more = quiet(n_landmarks=[2, 4, 8], **axes | {"critic_grid": {"slope": [0.1, 0.3]}})
    assert calls() == (8, 12)  # trained again, to the same critics
    assert not list(tmp_path.rglob("critics"))
    assert set(more["excess_cross_entropy"]) == set(first["excess_cross_entropy"])


def test_a_changed_estimator_never_reuses_a_cell_or_a_critic(calls, tmp_path):
    def sweep(estimator):
        table = quiet(problems={"a": problem()}, critic=estimator, n_train=50, out=tmp_path)
        return calls(), table["excess_cross_entropy"][0]

    cells = notebook()
    runs = [sweep(cells["Matches"]()), sweep(cells["Matches"](slope=0.2))]
    runs.append(sweep(notebook(ESTIMATOR.replace("self.slope * x", "3 * self.slope * x"))["Matches"]()))
    cells["FLOOR"] = 0.6  # a sweep must not have cut the class off from its globals
    runs.append(sweep(cells["Matches"]()))
    assert [counts for counts, _ in runs] == [(1, 1)] * 4
    assert len({delta for _, delta in runs if delta > 0}) == 4
    assert sweep(notebook()["Matches"]()) == ((0, 0), runs[0][1])


def test_workers_give_the_rows_of_this_process_and_leave_the_users_class_as_it_was():
    cells = notebook()
    axes = {"problems": {"a": problem()}, "critic": {"mine": cells["Matches"]()}, "n_train": 50}
    here = quiet(**axes)
    assert here["verdict"].count() == 1
    pd.testing.assert_frame_equal(quiet(**axes, jobs=2), here, check_exact=True)
    assert cells["Matches"].log_odds.__globals__ is cells


def test_what_cannot_be_sent_to_a_worker_is_refused_before_any_work():
    locked = notebook(ESTIMATOR.replace("FLOOR = 0.5", "import threading; FLOOR = threading.Lock()"))["Matches"]()
    with pytest.raises(ValueError, match="the critic 'Matches' cannot be sent to a worker, and needs jobs=1"):
        quiet(problems={"a": problem()}, critic=locked, n_train=50, jobs=2)


@pytest.mark.slow
def test_a_torch_module_counts_by_its_weights():
    import torch

    def module(seed):
        torch.manual_seed(seed)
        return torch.nn.Linear(3, 2)

    with torch.random.fork_rng(devices=[]):
        first, again, other = module(0), module(0), module(1)
    assert code_of(first) == code_of(again) != code_of(other)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:training diverged or found nothing")
def test_a_file_with_a_grid_and_the_command_that_reproduces_it(command, calls, tmp_path, monkeypatch):
    from contrastive import OddsEstimator

    # The file's model has Poisson lengths, and so no table. Nothing here depends on how precise its rows are.
    monkeypatch.setitem(Problem.__init__.__kwdefaults__, "n_samples", 500)
    command("sweep --jobs 1 --out s --claim error-transform", FORMATS / "sweep-file-1/critics.toml")
    table = pd.read_csv(tmp_path / "s/results.csv")
    assert (calls(), table["verdict"].count(), set(table["problem"])) == ((8, 16), 16, {"single", "single-toy"})
    assert table["param_loss"].tolist() == table["loss"].tolist()
    saved = [OddsEstimator.load(path) for path in tmp_path.rglob("*.npz")]
    assert {(c.architecture, c.hidden, c.loss, c.max_epochs) for c in saved} == {
        ("towers", hidden, loss, 1) for hidden in ((4,), (4, 4)) for loss in ("logistic", "infonce")
    }
    words = shlex.split(sweep_report(tmp_path / "s").record.command)
    assert command("sweep --dry-run", *words[2:])[1] == "16 cells: 16 stored, 0 to compute\n"


class LeavesAMark:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:training diverged or found nothing")
@pytest.mark.parametrize("critic", ["mixture", notebook()["Matches"]()], ids=["ours", "own"])
def test_a_pickle_in_the_place_of_a_critic_is_never_opened(critic, calls, tmp_path):
    axes = {"problems": {"a": problem()}, "critic": critic, "n_train": 50}
    axes |= {"critic_grid": {"max_epochs": [1]}} if critic == "mixture" else {}
    first = quiet(**axes, out=tmp_path)
    grid = Grid(axes | {"n_landmarks": 4})
    store, mark = CellStore(tmp_path, grid.claims), tmp_path / "mark"
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:  # as version 0.1.0 stored a user's estimator
        archive.writestr("critic.pickle", bare := pickle.dumps(LeavesAMark(mark)))
    np.savez(arrays := io.BytesIO(), header=np.array([LeavesAMark(mark)]))
    for size, planted in enumerate((zipped.getvalue(), arrays.getvalue(), bare), start=5):
        store.put_critic(next(iter(grid)).training(), planted)
        calls()
        more = quiet(**axes, n_landmarks=size, out=tmp_path)
        assert (calls(), mark.exists()) == ((1, 1), False)
        assert more["excess_cross_entropy"][0] == first["excess_cross_entropy"][0]
    quiet(**axes, n_landmarks=9, out=tmp_path)
    assert calls() == (int(critic != "mixture"), 1)


def test_an_estimator_that_fails_in_training_fails_its_own_cells_alone(calls):
    broken = notebook(ESTIMATOR.replace("return self\n", "raise MemoryError('no room')\n"))["Matches"]()
    critics = {"broken": broken, "sound": notebook()["Matches"](), "exact": "exact"}
    table = quiet(problems={"a": problem()}, critic=critics, n_train=50, n_landmarks=[2, 4])
    assert table.groupby("critic")["verdict"].count().to_dict() == {"broken": 0, "exact": 2, "sound": 2}
    assert set(table["error"].dropna()) == {"training failed: MemoryError: no room"}


def test_training_documents_are_neither_scored_nor_any_that_a_user_draws(monkeypatch):
    from sklearn.dummy import DummyClassifier

    monkeypatch.setattr("topicsim.population.sampled_landmarks._POOL_SHAPE", (16, 32))  # no verdict matters here

    def documents(view):
        return {row.tobytes() for row in view.toarray().astype(int)}

    def fit(self, x, z):
        trained.append(documents(x) | documents(z))
        states.extend([self.random_state, self.slope.random_state])

    def log_odds(self, x, z):
        scored.update(documents(x) | documents(z))
        return np.zeros((x.shape[0], z.shape[0]))

    trained, states, scored = [], [], set()
    spy = type("Spy", (notebook()["Matches"],), {"fit": fit, "log_odds": log_odds})(slope=DummyClassifier())
    # Views of this length never repeat by chance. They say so much that the first sample shows up a constant critic.
    long = problem(topicsim.separated_topics(2, 60, 0.8), (30, 30), n_samples=200)
    table = quiet(problems={"a": long}, critic=spy, n_train=200, seeds=2)
    seeds = [0, 1, *table["cell_seed"].tolist(), *states]
    drawn = [long.sample(200, seed=seed) for seed in seeds]
    assert (table["verdict"].count(), len(set(seeds)), [len(each) for each in trained]) == (2, 8, [400, 400])
    assert len(scored) >= 400
    assert not trained[0] & trained[1]
    assert not (trained[0] | trained[1]) & scored.union(*(documents(c.x) | documents(c.z) for c in drawn))


def test_values_that_are_objects_are_told_apart_without_their_addresses():
    grid = {"slope": [lambda: 1, lambda: 2, abs, abs]}
    cells = Grid({"task": "single-toy", "n_landmarks": 4, "critic": notebook()["Matches"](), "critic_grid": grid})
    assert [cell.learner.settings for cell in cells] == ["slope=<lambda> 1", "slope=<lambda> 2", "slope=abs"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"problems": None}, "give eps, or else problems"),
        ({"n_landmarks": None}, "n_landmarks"),
        ({"problems": {}}, "problems is empty"),
        ({"problems": {3: TABLE}}, "a name must be text"),
        ({"problems": {"a": 3}}, "problems takes a topicsim.Problem"),
        ({"problems": ["single-21"]}, "did you mean 'single-20'"),
        ({"problems": ["absent.toml"]}, "absent.toml: cannot be read"),
        ({"problems": {"a": SingleTopic(TOPICS)}}, "a is a model with no label"),
        ({"problems": {"a": TABLE}, "eps": 0.1}, "no topics to dial"),
        ({"problems": {"a": TABLE}, "landmark_length": 1}, "leave landmark_length out"),
        ({"claim": "information", "features": "log"}, "would have no effect"),
        ({"features": "logs"}, "features must be one of"),
        ({"n_topics": 5}, "n_topics would have no effect"),
        ({"family": "lda"}, "family would have no effect"),
        ({"lengths": (4, 4)}, "lengths would have no effect: it needs eps"),
        ({"critic": SingleTopic(TOPICS)}, r"an estimator with fit\(x, z\)"),
        ({"critic": notebook()["Matches"]}, r"pass Matches\(\)"),
        ({"critic": {"exact": notebook()["Matches"]()}}, "no other critic may"),
        ({"critic_grid": {"rank": [8]}}, "critic_grid would have no effect"),
        ({"critic": notebook()["Matches"](), "critic_grid": {"slop": [1]}}, "did you mean 'slope'"),
        ({"critic": notebook()["Matches"](), "critic_grid": {"slope": []}}, "slope is empty"),
        ({"critic": notebook()["Matches"](), "critic_grid": [1]}, "critic_grid must map"),
        ({"critic": notebook()["Matches"](), "loss": "infonce"}, "has no parameter 'loss'"),
    ],
)
def test_bad_input_is_refused_before_any_work(settings, message, calls):
    with pytest.raises(ValueError, match=message):
        quiet(**{"problems": {"a": problem()}} | settings)
    assert calls() == (0, 0)


def test_a_key_that_slipped_under_the_grid_is_named(command, tmp_path):
    (tmp_path / "s.toml").write_text('task = "single-toy"\n[critic_grid]\nrank = [2]\nseeds = 3\n')
    assert "seeds stands under [critic_grid]" in command("sweep s.toml --dry-run")[2]


def test_the_users_topics_are_dialled_with_their_own_label_and_lengths():
    mine = problem(lengths=(3, 2), label=(5, 9))
    bare = quiet(eps=[0.4, 0.45], model=mine.model, lengths=(3, 3))
    assert bare[["eps_x", "label_variance", "x_length"]].to_numpy() == pytest.approx(
        np.array([[0.4, 1, 3], [0.45, 1, 3]])
    )
    row = quiet(eps=0.45, problems={"mine": mine}).iloc[0]
    dialled = topicsim.with_redundancy(0.45, model=mine.model, lengths=(3, 2), label=mine.label)
    assert (row["x_length"], row["z_length"]) == (3, 2)
    assert row["landmark_variance"] == pytest.approx(dialled.landmark_variance().value)
    longer = quiet(eps=0.02, problems={"mine": mine}, dial="length").iloc[0]
    assert (longer["eps_z"], longer["x_length"] > 3) == (pytest.approx(0.02), True)


def test_a_task_with_no_table_from_the_command_line(command, tmp_path, no_plots):
    assert command("sweep --task single-20 --n-landmarks 64 --n-draws 32 --jobs 1 --out s")[0] == 0
    (row,) = pd.read_csv(tmp_path / "s/results.csv").to_dict("records")
    assert (row["problem"], row["n_topics"], row["vocab_size"], row["odds_bound"]) == (
        "single-20",
        20,
        5000,
        pytest.approx(20),
    )
    assert row["eps_x"] == pytest.approx(0.015, abs=4 * row["eps_x_stderr"])
    assert 0 < row["best_linear_risk_low"] < row["best_linear_risk_high"] < row["bound"]


class Frequencies:
    """Estimates a table's odds by counting its pairs of views."""

    def fit(self, x, z):
        joint = ((x.T @ z).toarray() + 1) / (x.shape[0] + x.shape[1] ** 2)
        self.scores = np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))
        return self

    def log_odds(self, x, z):
        return x @ self.scores @ z.toarray().T


def test_a_critic_is_trained_on_a_table_and_every_claim_has_its_risks_and_a_slope(tmp_path, no_plots):
    rng = np.random.default_rng(0)
    table = Table(rng.dirichlet(np.ones(36)).reshape(6, 6), rng.normal(size=(6, 6)))
    claims = ["redundancy", "error-transform", "learned-landmarks"]
    settings = {"critic": Frequencies(), "n_train": [100, 3000, 100_000], "claim": claims, "n_landmarks": 64}
    rows = quiet(problems=table, **settings, out=tmp_path)
    filled = ["excess_cross_entropy", "surrogate_error", "best_linear_risk", "plug_in_risk", "learned_surrogate_risk"]
    assert rows[filled].notna().all(axis=None)
    assert (rows["best_linear_risk"] - rows["excess_risk"]).tolist() == pytest.approx([table.eps_x().value] * 9)
    critics = rows.drop_duplicates("n_train")
    assert critics["excess_cross_entropy"].iloc[-1] < 1e-3 < critics["excess_cross_entropy"].iloc[0]
    (slope,) = (row for row in sweep_report(tmp_path).listings[0].rows if row[:2] == ["E[(μ̂ − μ)²]", "Δ"])
    fitted = np.polyfit(np.log(critics["excess_cross_entropy"]), np.log(critics["surrogate_error"]), 1)[0]
    assert (slope[3], slope[-1]) == (f"{fitted:.4g}", "scatter of 3 critics")


@pytest.mark.parametrize(
    ("claim", "asked", "length"),
    [
        ("error-transform", None, None),
        ("error-transform", 1, 1),
        ("redundancy", None, None),
        ("short-landmarks", None, 1),
    ],
)
def test_a_trained_critics_risk_is_against_the_landmarks_of_its_claim(claim, asked, length):
    from sklearn.frozen import FrozenEstimator

    mine = problem(topicsim.separated_topics(3, 6, 0.8), (2, 3), (-1, 0, 1))
    critic = notebook()["Matches"](random_state=0).fit((corpus := mine.sample(50, seed=0)).x, corpus.z)
    settings = {"claim": claim, "critic": FrozenEstimator(critic), "landmark_length": asked, "n_landmarks": 2}
    row = quiet(problems=mine, **settings).iloc[0]
    draws = {"n_landmarks": 2, "n_draws": int(row["best_linear_risk_samples"]), "seed": row["cell_seed"]}
    risk = verify.audit(mine, critic, landmark_length=length, **draws).best_linear_risk["critic"]
    assert (row["best_linear_risk"], row["best_linear_risk_stderr"]) == pytest.approx((risk.value, risk.stderr))
    assert (row["excess_risk"], row["excess_risk_stderr"]) == pytest.approx((risk.value - row["eps_x"], risk.stderr))
    assert np.isnan(row["plug_in_risk"]) == (length is not None)
