import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import topicsim
import verify
from topicsim.population.landmarks import TableDraws
from verify.figures import critic_error, embedding_risk, embeddings
from verify.output.style import save
from verify.problems.critics import RandomMixture, Shifted

MODEL = 'family = "single"\ntopics = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]\nlengths = [2, 2]\n'


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(embeddings, "_MOST_SAMPLES", 0)
    monkeypatch.setattr(embeddings, "_FEWEST_VIEWS", 512)
    monkeypatch.setattr(embedding_risk, "_SIZES", (1, 4))
    monkeypatch.setattr(embedding_risk, "_BLENDED_SIZES", (8,))


def test_the_sampled_best_risk_covers_the_table_s():
    problem, sizes = topicsim.with_redundancy(0.1, label="quadratic"), [1, 3, 8]
    found = embeddings.best_linear_risks(problem, embeddings.RAW, sizes, n_draws=64)
    for size, row in zip(sizes, found, strict=True):
        low, high = row["raw"].interval(0.999)
        assert low <= TableDraws.of(problem).risks(size, 4096, np.random.default_rng(0)).best.mean() <= high
        assert high - low < 0.3


def test_blending_keeps_the_label_and_leaves_the_problem_alone():
    problem = topicsim.task("single-toy")
    before, table = problem.eps().value, embedding_risk.measure_eps(problem, n_draws=4)
    assert problem.eps().value == before
    assert table["eps"].iloc[0] == pytest.approx(before / problem.label_variance().value)
    assert table["eps"].is_monotonic_increasing
    assert table["surrogate_risk"].between(table["eps"], 2 * table["eps"]).all()


def test_log_odds_are_left_out_where_the_odds_are_zero(tmp_path):
    problem = topicsim.Problem(topicsim.SingleTopic(topicsim.block_topics(2, 4)), (2, 2))
    table = embedding_risk._measure(problem, embedding_risk._TRANSFORMS, [2, 8], 4).assign(title="")
    assert "log" not in table
    assert table["bounded"].iloc[-1] < 1e-9
    save(embedding_risk.draw_features(table), tmp_path / "drawn")


def test_figures_on_a_model_file_keep_apart_from_the_stored_ones(command, tmp_path):
    (tmp_path / "mine.toml").write_text(MODEL)
    status, out, err = command("figures risk_vs_landmarks error_perturbed --model mine.toml")
    assert (status, "risk_vs_landmarks, error_perturbed" in out, "note: mine.toml" in err) == (0, True, True)
    assert len(list((tmp_path / "figures" / "mine").iterdir())) == 6
    problem = verify.load_model(tmp_path / "mine.toml")
    row = pd.read_csv(tmp_path / "figures" / "mine" / "risk_vs_landmarks.csv").iloc[-1]
    exact = [risk.value / problem.label_variance().value for risk in (problem.eps_x(), problem.bag_of_words_risk())]
    assert [row["eps_x"], row["bag_of_words"]] == pytest.approx(exact)
    assert row["eps_x"] <= row["raw"] < row["bag_of_words"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reach --task single-toy", "reach is about models of its own; on yours, choose from embedding_risk"),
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


def test_a_user_s_critics_are_plotted_at_their_errors(tmp_path):
    problem, axes = topicsim.with_redundancy(0.1, "single", lengths=(2, 2)), Figure().subplots(1, 2)
    critics = {"_$5 or $6^": [scaled(problem, 1.1), scaled(problem, 1.5)], "other": RandomMixture(3)}
    assert verify.plot_error_transform(problem, critics, n_draws=4, ax=axes) is axes[0].figure
    save(axes[0].figure, tmp_path / "drawn")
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


def test_without_a_table_a_critic_with_no_largest_odds_has_one_bound():
    problem = topicsim.Problem(topicsim.task("single-5").model, (2, 2), n_samples=2000)
    figure = verify.plot_error_transform(problem, scaled(problem, 1.2), n_landmarks=8, n_draws=2)
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert [column for column, (label, _) in critic_error._BOUNDS.items() if label in labels] == ["normalised_bound"]
