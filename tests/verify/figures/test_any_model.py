"""The figures that take a user's own model or critics."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import topicsim
import verify
from verify.core.measurement import Measurement
from verify.figures import catalogue, conventions, error_transform, redundancy
from verify.problems import toys
from verify.problems.critics import RandomMixture, Shifted

MODEL = 'family = "single"\ntopics = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]\nlengths = [2, 2]\n'


def without_table(problem, n_samples=2000):
    return topicsim.Problem(problem.model, problem.lengths, problem.label, max_cells=0, n_samples=n_samples)


@pytest.mark.parametrize(("family", "sampled"), [("single", False), ("single", True), ("lda", False)])
def test_a_figure_a_check_and_an_audit_give_the_same_risk(family, sampled):
    problem, settings = topicsim.with_redundancy(0.1, family, lengths=(3, 3)), {"n_landmarks": 2, "n_draws": 4}
    problem = without_table(problem) if sampled else problem
    row = redundancy.measure_embedding_risk(problem, sizes=[2], separations=[], n_draws=4).iloc[0]
    unit, critic = problem.label_variance().value, RandomMixture(0)
    audited = verify.audit(problem, critic, **settings).best_linear_risk
    checked = verify.check("error-transform", problem, critic, **settings).details
    assert row["raw"] == audited["g*"].value / unit == checked["best_linear_risk"].value / unit
    assert row["untrained"] == audited["critic"].value / unit == checked["critics"][0]["best_linear_risk"].value / unit
    assert [row["raw_low"], row["raw_high"]] == [limit / unit for limit in audited["g*"].interval()]
    assert row["raw"] > 1.01 * row["eps_x"]  # so the number depends on which landmarks were drawn


def test_a_figure_gives_the_risk_of_the_redundancy_check():
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    row = redundancy.measure_embedding_risk(problem, sizes=[2], separations=[]).iloc[0]
    (checked,) = verify.check("redundancy", problem, n_landmarks=2, rate=False).details["by_landmarks"]
    assert row["raw"] == checked["best_linear_risk"].value / problem.label_variance().value


def test_the_sampled_best_risk_covers_the_table_s():
    problem = topicsim.with_redundancy(0.1, label="quadratic")
    exact, sampled = Measurement(problem, n_draws=4096), Measurement(without_table(problem, 20_000))
    for size in (1, 3, 8):
        low, high = sampled.at(size).best_linear_risk.interval(0.999)
        assert low <= exact.at(size).best_linear_risk.value <= high
        assert high - low < 0.3


def test_blending_keeps_the_label_and_leaves_the_problem_alone():
    problem = topicsim.with_redundancy(0.05, "single", lengths=(2, 2))
    before, table = problem.eps().value, redundancy.measure_embedding_risk(problem, [8], n_draws=4)
    table = table[table["against"] == "eps"]
    assert problem.eps().value == before
    assert table["eps"].iloc[0] == pytest.approx(before / problem.label_variance().value)
    assert table["eps"].is_monotonic_increasing
    assert table["surrogate_risk"].between(table["eps"], 2 * table["eps"]).all()


def test_log_odds_are_left_out_where_the_odds_are_zero():
    problem = topicsim.Problem(topicsim.SingleTopic(topicsim.block_topics(2, 4)), (2, 2))
    table = redundancy.measure_odds_features(problem, [2, 16], n_draws=4)
    assert "log" not in table
    assert table["bounded"].iloc[-1] < 1e-9
    redundancy.draw_odds_features(table).draw_without_rendering()


def test_the_transforms_of_the_odds_keep_their_own_bounds(family):
    problem = toys.uneven(family)
    table, bounded, log = problem.table(), redundancy.BoundedOdds(problem.model), redundancy.LogOdds(problem)
    np.testing.assert_allclose(table.odds(bounded), table.odds() / (1 + table.odds()))
    np.testing.assert_allclose(table.odds(log), np.log(table.odds()), atol=1e-12)
    assert np.abs(table.odds(log)).max() <= log.odds_bound() < np.inf
    assert table.odds(bounded).max() <= bounded.odds_bound()


def test_costly_odds_get_fewer_landmarks(monkeypatch):
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    monkeypatch.setattr(redundancy, "_MOST_STEPS_PER_VIEW", 4 * problem.monte_carlo().proposal.steps_per_odds)
    assert redundancy.measure_odds_features(problem, [2, 4, 8], n_draws=2)["n_landmarks"].tolist() == [2, 4]
    with pytest.raises(topicsim.OutOfReach, match="take too long for a figure"):
        redundancy.measure_odds_features(problem, [8])


def test_figures_on_a_model_file_keep_apart_from_the_stored_ones(command, tmp_path, thumbnails):
    (tmp_path / "mine.toml").write_text(MODEL)
    status, out, err = command("figures embedding_risk error_perturbed --model mine.toml")
    assert (status, "embedding_risk, error_perturbed" in out, "note: mine.toml" in err) == (0, True, True)
    assert len(list((tmp_path / "figures" / "mine").iterdir())) == 6
    problem = verify.load_model(tmp_path / "mine.toml")
    row = pd.read_csv(tmp_path / "figures" / "mine" / "embedding_risk.csv").iloc[-1]
    exact = [risk.value / problem.label_variance().value for risk in (problem.eps_x(), problem.bag_of_words_risk())]
    assert [row["eps_x"], row["bag_of_words"]] == pytest.approx(exact)
    assert row["eps_x"] - 1e-12 <= row["raw"] < row["bag_of_words"]


def test_a_figure_that_the_model_does_not_allow_is_skipped_unless_it_was_asked_for(monkeypatch, tmp_path, capsys):
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    possible = catalogue.FigureRecipe(lambda _: pd.DataFrame({"risk": [1]}), lambda _: Figure())
    recipes = {"odds_features": catalogue.ON_ANY_MODEL["odds_features"], "critic_error": possible}
    monkeypatch.setattr(catalogue, "ON_ANY_MODEL", recipes)
    monkeypatch.setattr(redundancy, "_MOST_STEPS_PER_VIEW", 0)
    assert catalogue.redraw_on(problem, tmp_path) == ["critic_error"]
    assert "note: odds_features is not drawn: the odds of this model" in capsys.readouterr().err
    with pytest.raises(ValueError, match="odds_features: the odds of this model"):
        catalogue.redraw_on(problem, tmp_path, ["odds_features"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reach --task single-toy", "reach is about models of its own; on yours, choose from embedding_risk"),
        ("risk_vs_eps", "a figure must be one of"),
        ("risk_vs_landmarks --task single-toy", "a figure must be one of"),
        ("error_trained", "a figure must be one of"),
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
    assert {r" _\$5 or \$6^", "other", "untrained critic", "bag of words"} <= {
        text.get_text() for text in axes[1].get_legend().get_texts()
    }
    deltas, errors = axes[0].containers[0].lines[0].get_data()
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


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [((2, 2), list(error_transform._BOUNDS)), ((topicsim.Poisson(2), topicsim.Poisson(2)), ["normalised_bound"])],
    ids=["clipped at the model's G", "the model has no G"],
)
def test_without_a_table_a_critic_with_no_largest_odds_has_one_bound_unless_it_is_clipped(lengths, expected):
    problem = topicsim.Problem(toys.uneven("lda").model, lengths, max_cells=0, n_samples=500)
    figure = verify.plot_error_transform(problem, scaled(problem, 1.2), n_landmarks=2, n_draws=2)
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert [column for column, (label, _) in error_transform._BOUNDS.items() if label in labels] == expected
    assert "no upper limit" in labels


def test_an_interval_with_no_upper_limit_ends_in_an_arrow():
    rows = pd.DataFrame({"x": [1, 2], "y": [3, 4], "y_low": [2, 1], "y_high": [5, np.inf]})
    conventions.bars(axes := Figure().subplots(), "x", "y", rows, color="black")
    (bars,) = axes.containers[0].lines[2]
    assert [segment[:, 1].tolist() for segment in bars.get_segments()] == [[2, 5], [1, 4]]
    assert [arrow.xy for arrow in axes.texts] == [(2, 4)]
    assert axes.get_ylim()[1] < 6
