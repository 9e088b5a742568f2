"""The figures that take a user's own model or critics."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import topicsim
import verify
from verify.core.measurement import Measurement
from verify.figures import catalogue, conventions, factorisation, redundancy
from verify.output import style
from verify.problems import toys
from verify.problems.critics import RandomMixture, Shifted

MODEL = 'family = "single"\ntopics = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]\nlengths = [2, 2]\n'
CRITICS = [RandomMixture(0)]


def without_table(problem, n_samples=2000):
    return topicsim.Problem(problem.model, problem.lengths, problem.label, max_cells=0, n_samples=n_samples)


@pytest.fixture(autouse=True)
def no_training(monkeypatch):
    monkeypatch.setattr(conventions, "checkpoints", lambda problem: CRITICS)


@pytest.mark.parametrize(("family", "sampled"), [("single", False), ("single", True), ("lda", False)])
def test_a_figure_and_an_audit_give_the_same_risk(family, sampled):
    problem, settings = topicsim.with_redundancy(0.1, family, lengths=(3, 3)), {"n_landmarks": 2, "n_draws": 4}
    problem = without_table(problem) if sampled else problem
    row = redundancy.measure_embedding_risk(problem, CRITICS, sizes=[2], separations=[], n_draws=4).iloc[0]
    unit, critic, length = problem.label_variance().value, RandomMixture(0), 1 if family == "lda" else None
    audited = verify.audit(problem, critic, landmark_length=length, **settings).best_linear_risk
    assert (row["best"], row["learned"]) == (audited["g*"].value / unit, audited["critic"].value / unit)
    assert [row["best_low"], row["best_high"]] == [limit / unit for limit in audited["g*"].interval()]
    checked = verify.check("error-transform", problem, critic, **settings).details
    assert row["long" if length else "best"] == checked["best_linear_risk"].value / unit
    assert row["best"] > 1.01 * row["eps"]  # so the number depends on which landmarks were drawn


def test_the_sampled_best_risk_covers_the_table_s():
    problem = topicsim.with_redundancy(0.1, label="quadratic")
    exact, sampled = Measurement(problem, n_draws=4096), Measurement(without_table(problem, 20_000))
    for size in (1, 3, 8):
        low, high = sampled.at(size).best_linear_risk.interval(0.999)
        assert low <= exact.at(size).best_linear_risk.value <= high
        assert high - low < 0.3


def test_blending_keeps_the_label_and_leaves_the_problem_alone():
    problem = topicsim.with_redundancy(0.05, "single", lengths=(2, 2))
    before, table = problem.eps().value, redundancy.measure_embedding_risk(problem, CRITICS, [8], n_draws=4)
    table = table[table["against"] == "eps"]
    assert problem.eps().value == before
    assert table["eps"].iloc[0] == pytest.approx(before / problem.label_variance().value)
    assert table["eps"].is_monotonic_increasing


def test_dependent_topics_have_no_plug_in_weights_and_no_posterior_to_read_back():
    problem = topicsim.Problem(topicsim.LDA([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]], 0.3), (2, 2))
    table = redundancy.measure_embedding_risk(problem, CRITICS, [2, 16], [1.0], n_draws=4)
    assert ("plug_in_excess" in table, "long" in table) == (False, True)
    redundancy.draw_embedding_risk(table).draw_without_rendering()
    with pytest.raises(ValueError, match="rank under K"):
        factorisation.measure_factorisation(problem, CRITICS)


def test_costly_odds_get_fewer_landmarks(monkeypatch):
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    monkeypatch.setattr(redundancy, "_MOST_STEPS_PER_VIEW", 4 * problem.monte_carlo().proposal.steps_per_odds)
    assert redundancy.measure_embedding_risk(problem, CRITICS, [2, 4, 8], [], n_draws=2)["n_landmarks"].tolist() == [
        2,
        4,
    ]
    with pytest.raises(topicsim.OutOfReach, match="take too long for a figure"):
        redundancy.measure_embedding_risk(problem, CRITICS, [8])


def test_figures_on_a_model_file_keep_apart_from_the_stored_ones(command, tmp_path, thumbnails):
    (tmp_path / "mine.toml").write_text(MODEL)
    status, out, err = command("figures embedding_risk --model mine.toml")
    assert (status, "embedding_risk" in out, "note: mine.toml" in err) == (0, True, True)
    assert len(list((tmp_path / "figures" / "mine").iterdir())) == 3
    problem = verify.load_model(tmp_path / "mine.toml")
    row = pd.read_csv(tmp_path / "figures" / "mine" / "embedding_risk.csv").iloc[-1]
    exact = [risk.value / problem.label_variance().value for risk in (problem.eps(), problem.bag_of_words_risk())]
    assert [row["eps"], row["bag_of_words"]] == pytest.approx(exact)
    assert row["eps"] - 1e-12 <= row["best"] < row["bag_of_words"]


def test_a_figure_that_the_model_does_not_allow_is_skipped_unless_it_was_asked_for(monkeypatch, tmp_path, capsys):
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    possible = catalogue.FigureRecipe(lambda *_: pd.DataFrame({"risk": [1]}), lambda _: Figure())
    recipes = {"embedding_risk": catalogue.FIGURES["embedding_risk"], "critic_error": possible}
    monkeypatch.setattr(catalogue, "ON_ANY_MODEL", recipes)
    monkeypatch.setattr(catalogue, "FIGURES", recipes)
    monkeypatch.setattr(redundancy, "_MOST_STEPS_PER_VIEW", 0)
    assert catalogue.redraw(tmp_path, [], problem, jobs=1) == ["critic_error"]
    assert "note: embedding_risk is not drawn: the odds of this model" in capsys.readouterr().err
    with pytest.raises(ValueError, match="embedding_risk: the odds of this model"):
        catalogue.redraw(tmp_path, ["embedding_risk"], problem)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reach --task single-toy", "reach is about models of its own; on yours, choose from embedding_risk"),
        ("risk_vs_eps", "a figure must be one of"),
        ("odds_features --task single-toy", "a figure must be one of"),
        ("--jobs 0", "jobs"),
        ("--task single-2", "did you mean 'single-20'"),
        ("--task lda-5 --model table.toml", "not both"),
        ("--model constant.toml", "Var f = 0"),
        ("--model table.toml", "holds a table"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_any_folder_is_made(command, tmp_path, arguments, message):
    (tmp_path / "table.toml").write_text('family = "table"\njoint = [[0.4, 0.1], [0.1, 0.4]]\nf = [[1, 0], [0, -1]]\n')
    (tmp_path / "constant.toml").write_text(MODEL + "label = { topic = [3, 3] }\n")
    status, _, err = command(f"figures {arguments}")
    assert (status, message in err) == (2, True)
    assert not (tmp_path / "figures").exists()


def scaled(problem, factor):
    return Shifted(problem.model, lambda x: np.full(len(x), np.log(factor)))


def test_a_user_s_critics_are_plotted_at_their_errors():
    problem, axes = topicsim.with_redundancy(0.1, "single", lengths=(2, 2)), Figure().subplots(1, 2)
    critics = {"_$5 or $6^": [scaled(problem, 1.1), scaled(problem, 1.5)], "other": RandomMixture(3)}
    assert verify.plot_error_transform(problem, critics, n_draws=4, ax=axes) is axes[0].figure
    axes[0].figure.draw_without_rendering()
    assert {r" _\$5 or \$6^", "other"} <= {text.get_text().split("\n")[0] for text in axes[1].get_legend().get_texts()}
    deltas, errors = (values[:2] for values in axes[0].containers[0].lines[0].get_data())
    table = problem.table()
    mu = table.odds() @ (table.p_z * table.f_z)  # scaling g* scales μ
    assert errors.tolist() == pytest.approx(np.array([0.1, 0.5]) ** 2 * (table.p_x @ mu**2))
    assert deltas.tolist() == pytest.approx([problem.excess_cross_entropy(c).value for c in critics["_$5 or $6^"]])


def test_critics_that_cannot_be_plotted():
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    with pytest.raises(ValueError, match="critics is empty"):
        verify.plot_error_transform(problem, [])
    with pytest.raises(ValueError, match="log_odds"):
        verify.plot_error_transform(problem, [3])
    with pytest.warns(UserWarning, match=r"left out of \['truth'\]"):
        verify.plot_error_transform(problem, {"truth": problem.model}, n_draws=2)


@pytest.mark.parametrize("lengths", [(2, 2), (topicsim.Poisson(2), topicsim.Poisson(2))], ids=["clipped", "no G"])
def test_without_a_table_a_critic_with_no_largest_odds_has_bounds_in_delta_only_if_it_is_clipped(lengths):
    problem = topicsim.Problem(toys.uneven("lda").model, lengths, max_cells=0, n_samples=500)
    figure = verify.plot_error_transform(problem, scaled(problem, 1.2), n_landmarks=2, n_draws=2)
    labels = " ".join(text.get_text() for text in figure.legends[0].get_texts())
    assert ("no $G$" in labels, "Δ" in labels) == (True, lengths == (2, 2))
    assert "Δ has no upper limit" in figure.axes[1].get_legend().get_title().get_text()
    low, high = figure.axes[1].get_xlim()
    assert high > 1.1 * low  # though there is only one critic


def test_an_interval_with_no_upper_limit_ends_in_an_arrow():
    rows = pd.DataFrame({"x": [1, 2], "y": [3, 4], "y_low": [2, 1], "y_high": [5, np.inf]})
    style.bars(axes := Figure().subplots(), "x", "y", rows, color="black")
    (bars,) = axes.containers[0].lines[2]
    assert [segment[:, 1].tolist() for segment in bars.get_segments()] == [[2, 5], [1, 4]]
    assert [arrow.xy for arrow in axes.texts] == [(2, 4)]
    assert axes.get_ylim()[1] < 6
