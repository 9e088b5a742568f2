from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topicsim
import verify
from topicsim.display import flat
from verify.sweeps import grid
from verify.sweeps.cells import CELL_FALSE_ALARM, MOST_CELLS
from verify.sweeps.grid import Grid

SAMPLE = Path(__file__).parents[2] / "formats" / "sweep-file-1" / "study.toml"
TOPICS = topicsim.separated_topics(2, 4, 0.8)


def quiet(*arguments, **settings):
    return verify.sweep(*arguments, **{"progress": False, "n_draws": 64, "jobs": 1} | settings)


def test_a_row_for_each_cell_with_the_problems_own_numbers(tmp_path, thumbnails):
    table = quiet([0.01, 0.45], [4, 16], seeds=2, out=tmp_path)
    assert len(table.drop_duplicates(["family", "eps", "n_landmarks", "seed"])) == len(table) == 16
    assert (table["verdict"] == table["eps"].map({0.01: "holds", 0.45: "vacuous"})).all()
    row = table.query("family == 'lda' and eps == 0.01 and n_landmarks == 16").iloc[0]
    problem = topicsim.with_redundancy(0.01, "lda")
    assert row["bound"] == pytest.approx(0.04 + problem.landmark_variance().value / 16)
    assert (row["alpha"], row["odds_bound"]) == pytest.approx((problem.model.alpha[0], problem.odds_bound()))
    assert row["eps_x_stderr"] == 0 < row["plug_in_risk_stderr"]
    assert f"numpy={np.__version__}" in row["versions"].split()
    again = verify.check(
        "redundancy",
        problem,
        seed=row["cell_seed"],
        false_alarm=row["false_alarm"],
        n_landmarks=16,
        n_draws=64,
        rate=False,
    )
    assert again.deciding_part.left == pytest.approx(row["left"], rel=1e-12)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), table, check_dtype=False)
    assert {"sweep.png", "sweep.pdf", "sweep.json"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("claim", "problem"),
    [
        ("redundancy", topicsim.with_redundancy(0.1, "lda")),
        ("redundancy", topicsim.Problem(topicsim.SingleTopic(TOPICS), (3, 3), max_cells=0, n_samples=500)),
        ("error-transform", topicsim.Problem(topicsim.SingleTopic(TOPICS), (2, 2))),
    ],
    ids=["table", "sample", "another claim"],
)
def test_each_cell_reports_exactly_what_check_does_with_its_seed(claim, problem, monkeypatch):
    monkeypatch.setattr(
        "topicsim.population.sampled_landmarks._POOL_SHAPE", (16, 32)
    )  # the two must agree at any precision
    for row in quiet(None, 16, claim=claim, problems={"mine": problem}, seeds=2, n_draws=32).to_dict("records"):
        settings = {"n_landmarks": row["n_landmarks"]} | (
            {"n_draws": 32, "rate": False} if claim == "redundancy" else {}
        )
        result = verify.check(claim, problem, seed=row["cell_seed"], false_alarm=row["false_alarm"], **settings)
        part = result.deciding_part
        assert (row["verdict"], row["part"], row["exact"]) == (result.verdict, part.name, part.exact)
        assert (row["left"], row["left_low"], row["left_high"], row["right"]) == (part.left, *part.interval, part.right)
        if claim == "redundancy":
            columns = flat(verify.CLAIMS[claim].in_sweeps.columns(result.details))
            assert "best_linear_risk" in columns
            assert {name: row[name] for name in columns} == columns


def test_a_row_depends_on_its_cell_alone():
    alone = quiet(0.1, 4, family="lda", seeds=4)
    together = quiet(np.array([0.2, 0.1]), np.array([2, 4]), family="lda", seeds=[3, 2, 1, 0], jobs=2)
    assert alone["plug_in_risk"].nunique() == 4
    pd.testing.assert_frame_equal(alone, together.iloc[:-5:-1].reset_index(drop=True), check_exact=True)


def test_whole_numbers_that_arrive_as_floats():
    assert quiet([0.1], np.array([4.0, 16.0]), family="single")["n_landmarks"].tolist() == [4, 16]


def test_every_axis_reaches_the_problem():
    axes = {"n_topics": [2, 3], "vocab_size": [6, 12], "lengths": [(4, 4), (3, 5)], "alpha": [0.1, 0.2]}
    table = quiet(0.2, 4, claim="information", family="lda", label=["linear", "quadratic"], **axes)
    assert len(table) == table["cell_seed"].nunique() == 32
    for row in table.to_dict("records"):
        lengths = tuple(map(int, row["asked_lengths"].split("x")))
        sizes = row["n_topics"], row["vocab_size"], lengths
        problem = topicsim.with_redundancy(0.2, "lda", *sizes, alpha=row["asked_alpha"], label=row["label"])
        assert (row["x_length"], row["z_length"]) == lengths
        assert row["landmark_variance"] == pytest.approx(problem.landmark_variance().value)


def test_an_axis_multiplies_only_the_cells_that_it_means_something_to():
    axes = {"eps": [0.1, 0.1], "n_landmarks": [4, 8], "alpha": [0.1, 0.2], "claim": ["redundancy", "information"]}
    cells = Grid(axes | {"critic": ["exact", "towers"], "loss": ["logistic", "infonce"], "seeds": 2})
    # Problems: 1 single and 2 LDA. Checks: 3 critics × 2 M for redundancy, and 1 for information.
    assert len(cells) == len({cell.own_seed() for cell in cells}) == len(list(cells)) == 3 * 7 * 2


def test_the_largest_grid_is_within_the_budget():
    assert len(Grid({"eps": 0.1, "n_landmarks": 4, "seeds": MOST_CELLS // 2})) * CELL_FALSE_ALARM <= 0.01
    with pytest.raises(ValueError, match="1,000,002 cells"):
        Grid({"eps": 0.1, "n_landmarks": 4, "seeds": MOST_CELLS // 2 + 1})


@pytest.mark.slow
def test_a_critic_is_trained_once_for_every_m_and_claim(tmp_path, monkeypatch, no_plots):
    from contrastive import OddsEstimator

    trained, fit = [], OddsEstimator.fit
    monkeypatch.setattr(OddsEstimator, "fit", lambda *a: trained.append(fit(*a)) or trained[-1])
    axes = {"family": "single", "critic": "towers", "loss": "infonce", "n_train": 200, "out": tmp_path}
    first = quiet(0.1, 4, **axes)
    table = quiet(0.1, [4, 8], claim=["redundancy", "error-transform"], **axes)
    assert [(critic.architecture, critic.loss) for critic in trained] == [("towers", "infonce")]
    assert table["verdict"].count() == 4
    delta = topicsim.with_redundancy(0.1, "single").excess_cross_entropy(trained[0]).value
    assert table["excess_cross_entropy"].tolist() == pytest.approx([delta] * 4)

    (saved,) = tmp_path.rglob("*.npz")
    saved.write_bytes(saved.read_bytes()[:500])
    later = quiet(0.1, 2, **axes)
    assert len(trained) == 2
    assert later["excess_cross_entropy"][0] == first["excess_cross_entropy"][0] > 0


def test_a_problem_is_built_once(monkeypatch):
    built, build = [], grid.with_redundancy
    monkeypatch.setattr(grid, "with_redundancy", lambda **settings: built.append(settings) or build(**settings))
    assert len(quiet(0.1234, [1, 2, 3], family="single", seeds=2)) == 6
    assert len(built) == 1


@pytest.mark.slow
def test_a_failed_training_fails_only_its_own_cells(monkeypatch):
    monkeypatch.setattr("contrastive.OddsEstimator.fit", lambda *arguments: 1 / 0)
    table = quiet(0.1, 4, family="single", critic=["exact", "pair"])
    assert table["verdict"][0] == "holds"
    assert table["error"][1] == "training failed: ZeroDivisionError: division by zero"


@pytest.mark.slow
def test_the_critics_and_losses_are_the_learners(command):
    from contrastive import losses, networks

    assert (grid.CRITICS[1:], grid.LOSSES) == (tuple(networks._DEFAULTS), tuple(losses._LOSSES))
    help_text = " ".join(command("sweep --help")[1].split())
    assert all(", ".join(names) in help_text for names in (grid.CRITICS, grid.LOSSES))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eps": [0.1, 0.9]}, "single ε=0.9: .*reachable range"),
        ({"eps": []}, "eps is empty"),
        ({"n_landmarks": [4, 0]}, "n_landmarks"),
        ({"family": "other"}, "family"),
        ({"seeds": 0}, "seeds"),
        ({"jobs": 0}, "jobs"),
        ({"lengths": [4, 4, 4]}, "pair"),
        ({"n_topics": [3, 7]}, "K=7.*vocab_size"),
        ({"critic": "forest"}, "critic must be one of"),
        ({"loss": "infonce"}, "loss would have no effect"),
        ({"critic": "towers", "claim": "information"}, "critic would have no effect"),
        ({"alpha": 0.1, "family": "single"}, "alpha would have no effect"),
        ({"claim": [verify.inequality("", name="redundancy")(abs), "redundancy"]}, "two different claims"),
        ({"out": Path(__file__) / "inside-a-file"}, "cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_cell_runs(settings, message, monkeypatch):
    monkeypatch.setattr("verify.sweeps.sweep.measure", lambda *arguments: pytest.fail("a cell ran"))
    with pytest.raises(ValueError, match=message):
        quiet(**{"eps": 0.1, "n_landmarks": 4} | settings)


def test_a_dry_run_counts_a_files_cells_and_writes_nothing(command, tmp_path):
    assert command("sweep --dry-run --out s", SAMPLE)[:2] == (0, "96 cells: 0 stored, 96 to compute\n")
    assert command("sweep --dry-run --seeds 1 --family lda", SAMPLE)[1].startswith("24 cells")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(command, tmp_path, encoding):
    (tmp_path / "s.toml").write_text(SAMPLE.read_text("utf-8"), encoding=encoding, newline="\r\n")
    assert command("sweep s.toml --dry-run")[1].startswith("96 cells")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("n_landmark = 4", "'n_landmark' is not a key of a sweep file; did you mean 'n_landmarks'?"),
        ("[grid]", "'grid' is not a key"),
        ("format_version = 2", "reads version 1"),
        ("n_landmarks = [4, 4.5]", "n_landmarks"),
        ("n_landmarks = true", "n_landmarks"),
        ("n_landmarks = { a = 4 }", "n_landmarks"),
        ("n_landmarks = [4", "s.toml: Unclosed array"),
        ('claim = "os:getcwd"', "--claim os:getcwd"),
    ],
)
def test_a_bad_file_is_refused_by_name(command, tmp_path, line, message):
    (tmp_path / "s.toml").write_text(f"eps = 0.1\n{line}", encoding="utf-8")
    status, out, err = command("sweep s.toml --out s")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_the_example_file(command):
    assert command("sweep --dry-run", Path(__file__).parents[3] / "examples/sweep_critics.toml")[1].startswith(
        "36 cells"
    )


def test_features_that_the_claim_does_not_cover_are_measured_and_not_judged(command, tmp_path, no_plots):
    line = "sweep --eps 0.1 --family lda --n-landmarks 2 --n-draws 32 --jobs 1 --out s"
    status, out, _ = command(f"{line} --features odds,log --landmark-length 1,2")
    short = pd.read_csv(tmp_path / "s/results.csv")
    assert status == 0
    assert all(f"best linear risk {risk:.4g} [" in out for risk in short["best_linear_risk"])
    assert "--landmark-length 1,2 --features odds,log" in (tmp_path / "s/sweep.json").read_text("utf-8")
    whole, problem = quiet(0.1, 2, family="lda", n_draws=32, features=["odds", "log"]), topicsim.with_redundancy(0.1)
    assert (whole["features"][0], whole["bound"].count(), whole["cell_seed"].nunique()) == ("odds", 1, 1)
    for row in [*short.to_dict("records"), whole.to_dict("records")[1]]:
        length = None if np.isnan(row["landmark_length"]) else row["landmark_length"]
        settings = {"landmark_length": length, "features": row["features"], "seed": row["cell_seed"]}
        report = verify.audit(problem, problem.model, n_landmarks=2, n_draws=32, **settings)
        assert row["best_linear_risk"] == pytest.approx(report.best_linear_risk["g*"].value)
        assert (row["verdict"], np.isnan(row["bound"]), np.isnan(row["right"])) == ("not-applicable", True, True)
    judged, measured = verify.plot_sweep(whole).axes
    assert (len(judged.lines) - len(measured.lines), "features=log" in measured.get_title()) == (1, True)


def test_log_odds_meet_the_claims_own_landmarks_and_whole_views_are_judged():
    problem, axes = topicsim.with_redundancy(0.1), {"family": "lda", "n_draws": 32}
    row = quiet(0.1, 2, **axes, claim="short-landmarks", features="log").iloc[0]
    settings = {"n_landmarks": 2, "n_draws": 32, "landmark_length": 1, "features": "log", "seed": row["cell_seed"]}
    report = verify.audit(problem, problem.model, **settings)
    assert row["best_linear_risk"] == pytest.approx(report.best_linear_risk["g*"].value)
    assert quiet(0.1, 16, **axes, landmark_length=[1, 4])["verdict"].tolist() == ["not-applicable", "holds"]


def test_a_command_has_only_the_flags_that_matter():
    flags = [Grid({"eps": 0.1, "n_landmarks": 4, "family": family}).flags() for family in ("single", "lda")]
    assert [{"--dial", "--alpha", "--loss"} & set(each) for each in flags] == [set(), {"--dial", "--alpha"}]
