"""Every figure is measured at a tiny size, must show what its caption says, and is then drawn."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import topicsim
import verify
from verify.figures import catalogue
from verify.figures.catalogue import FIGURES, ON_ANY_MODEL

ROUNDOFF = 1e-9
Z = 4  # standard errors
CASES = {}


def case(**sizes):
    """Make this function the assertions on the figure of its name, when that is measured with these sizes."""

    def register(assertions):
        CASES[assertions.__name__] = sizes, assertions
        return assertions

    return register


def small_task(name):
    """Three topics in the place of twenty. Under LDA the table is forbidden, so that both routes are measured."""
    family = name.removesuffix("-20")
    problem = topicsim.with_redundancy(0.1, family, lengths=(3, 3))
    if family == "single":
        return problem
    return topicsim.Problem(problem.model, problem.lengths, problem.label, max_cells=0, n_samples=2000)


def test_every_figure_has_a_case():
    assert set(CASES) == set(FIGURES)
    # This one is another figure on a given model, which test_on_a_given_model_error_perturbed measures.
    assert [name for name, recipe in ON_ANY_MODEL.items() if recipe.draw != FIGURES[name].draw] == ["error_perturbed"]


def measured_and_drawn(recipe, *problem, **sizes):
    table = pd.read_csv(io.StringIO(recipe.measure(*problem, **sizes).to_csv(index=False)))
    figure = recipe.draw(table)
    # The layout takes most of the time, and the test of the stored figures does it.
    figure.set_layout_engine("none")
    figure.draw_without_rendering()
    assert all(axes.has_data() for axes in figure.axes)
    return table


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_shows_what_its_caption_says(name, monkeypatch):
    monkeypatch.setattr(catalogue, "task", small_task)
    sizes, assertions = CASES[name]
    assertions(measured_and_drawn(FIGURES[name], **sizes))


def test_on_a_given_model_error_perturbed():
    table = measured_and_drawn(ON_ANY_MODEL["error_perturbed"], small_task("single-20"), n_landmarks=8, n_draws=2)
    assert set(table["series"]) == {"u(x)", "u(x,z)", "u(z)", "untrained"}
    assert_errors_are_under_their_bounds(table)
    assert_slope_is_1(table[table["series"] != "untrained"].groupby("series"))


def test_the_command_stores_what_a_figure_measures(command, tmp_path, thumbnails):
    assert command("figures spectrum")[:2] == (0, "wrote to figures: spectrum\n")
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".csv", ".png", ".pdf"}
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "figures" / "spectrum.csv"), FIGURES["spectrum"].measure())


def assert_ordered(*values):
    for smaller, larger in pairwise(values):
        assert np.size(difference := np.asarray(larger) - np.asarray(smaller))
        assert (difference >= -ROUNDOFF).all()


def assert_errors_are_under_their_bounds(table):
    assert_ordered(0, table["surrogate_error"], table["linear_bound"], table["surrogate_error_bound"])
    assert_ordered(0, table["normalised_error"], table["normalised_bound"])
    assert_ordered(table["eps_x"], table["best_linear_risk"])


def assert_slope_is_1(groups):
    for _, rows in groups:
        weakest = np.log(rows.nsmallest(2, "step")[["excess_cross_entropy", "surrogate_error"]])
        run, rise = weakest.diff().iloc[1]
        assert rise / run == pytest.approx(1, abs=0.01)


def bound_of(table, factor=4):
    return factor * table["eps"] + table["landmark_variance"] / table["n_landmarks"]


@case(sizes=[1, 32], separations=[1.0, 0.5], n_draws=16)
def embedding_risk(table):
    by_eps, by_size = (table[table["against"] == against] for against in ("eps", "landmarks"))
    assert by_eps["eps"].iloc[0] == pytest.approx(0.1)
    assert by_eps["eps"].iloc[1] > 0.2
    assert by_eps["raw"].tolist() == pytest.approx(by_eps["eps_x"].tolist())
    assert by_size["raw"].iloc[0] > by_size["bag_of_words"].iloc[0] > by_size["raw"].iloc[1]
    assert_ordered(table["eps_x"], table["raw"], bound_of(table))
    assert_ordered(table["eps"], table["surrogate_risk"], 2 * table["eps"])
    assert (table[["raw_draws", "untrained_draws"]] == 16).all(axis=None)


@case(n_docs=160, n_landmarks=8, n_draws=2)
def critic_error(table):
    assert_errors_are_under_their_bounds(table)
    assert_ordered(table["surrogate_error"], table["printed_bound"])
    assert table["series"].value_counts()["untrained"] == 1
    last = table.groupby("series")["excess_cross_entropy"].last()
    assert max(last["sample-sizes"], last["checkpoints"]) < last["untrained"]


@case(sizes=[1, 4], n_draws=16)
def odds_features(table):
    assert table["n_draws"].tolist() == [16, 32]
    for features in ("raw", "bounded", "log"):
        assert_ordered(table["eps_x_low"], table[f"{features}_low"], table[features], table[f"{features}_high"])
        assert table[features].iloc[1] < min(table[features].iloc[0], table["untrained"].iloc[1])
    assert table[["raw", "bounded", "log"]].iloc[0].nunique() == 3


@case()
def factorisation(table):
    assert table["family"].value_counts().tolist() == [500, 500]
    np.testing.assert_allclose(table["phi"], table["l_pi"], rtol=1e-10)
    assert table["relative_error"].max() < 1e-10 < table["phi"].std()


@case(n_landmarks=80)
def spectrum(table):
    values = table.groupby(["family", "z_length"])["singular_value"]
    assert values.size()["single"].tolist() == [3, 3, 3, 3]
    assert values.size()["lda"].tolist() == [(m + 1) * (m + 2) // 2 for m in (1, 3, 6, 10)]
    assert (values.max() / values.min())["lda"].is_monotonic_increasing


@case(sizes=[1, 64], n_draws=8)
def quadratic_label(table):
    assert table["bag_of_words_risk"].min() > 1 - ROUNDOFF
    assert_ordered(table["eps_x"], table["best_linear_risk"], bound_of(table))
    excess = (table["best_linear_risk"] - table["eps_x"]).groupby(table["n_landmarks"])
    assert excess.max()[64] < excess.min()[1] / 10


@case(eps=[0.01, 0.45], sizes=[8], n_draws=32)
def bound_map(table):
    assert len(table) == 4
    assert table["bound"].tolist() == pytest.approx(bound_of(table).tolist())
    assert_ordered(table["eps_x"], table["best_linear_risk"], table["bound"])
    assert ((table["bound"] >= table["label_variance"]) == (table["eps"] == 0.45)).all()
    cell = table.query("family == 'lda' and eps == 0.01").iloc[0]
    assert cell["best_linear_risk"] > 1.01 * cell["eps_x"]  # so the number depends on which landmarks were drawn
    problem = topicsim.with_redundancy(cell["eps"], cell["family"])
    settings = {"n_landmarks": 8, "n_draws": cell["best_linear_risk_samples"], "seed": cell["cell_seed"]}
    audited = verify.audit(problem, problem.model, **settings)
    assert cell["best_linear_risk"] == pytest.approx(audited.best_linear_risk["g*"].value, rel=ROUNDOFF)


@case(n_landmarks=8, n_draws=2)
def error_perturbed(table):
    assert_errors_are_under_their_bounds(table)
    assert_ordered(table["plug_in_risk"], table["bound"])
    assert_slope_is_1(table.groupby(["family", "series"]))


@case(sizes=[32], n_draws=4)
def error_kinds(table):
    np.testing.assert_allclose(table["excess_cross_entropy"], 7e-4)
    cost = table.pivot(index="family", columns="series", values="best_linear_cost")
    assert cost["u(z)"].abs().max() < ROUNDOFF < 1e-5 < cost[["u(x)", "u(x,z)"]].min(axis=None)


@case(n_docs=200, n_draws=2)
def decomposition(table):
    risks = table.pivot(index=["family", "features"], columns="term", values="risk")
    assert len(risks) == 6
    assert risks.drop(columns="total").sum(axis=1).tolist() == pytest.approx(risks["total"].tolist())
    bounded = table.dropna(subset="bound")
    assert len(bounded) == 8
    assert_ordered(bounded["risk"], bounded["bound"])


@case(sizes=[4, 256], n_docs=200, n_draws=2)
def risk_vs_labels(table):
    assert_ordered(table["eps_x"], table["best_linear_risk"], table["risk"])
    risks = table.pivot(index="family", columns=["features", "n_labels"], values="risk")
    assert_ordered(risks["g*", 256], risks["g*", 4])
    assert risks["g*", 256].max() < 0.3 < 1 - ROUNDOFF < risks["bag of words", 256].min()


@case(length=4, n_draws=16)
def shared_words(table):
    assert table["n_shared"].tolist() == [0, 1, 2, 3, 4] * 2
    assert table.loc[table["n_shared"] == 0, "eps"].tolist() == pytest.approx([0.2, 0.2])
    assert table.loc[table["n_shared"] == 4, "eps"].max() < ROUNDOFF  # the views are then equal
    assert_ordered(table["eps_x"], table["surrogate_risk"], 2 * table["eps"])
    assert_ordered(table["eps_x"], table["best_linear_risk"], table["plug_in_risk"])
    assert_ordered(table["best_linear_risk"], bound_of(table, 2))


@case(n_draws=256)
def direct(table):
    hidden, noisy = (table[table["series"] == series] for series in ("sampled hidden", "noisy factors"))
    assert_ordered((hidden["drawn"] - hidden["mean"]).abs(), Z * hidden["drawn_stderr"])
    assert_ordered(hidden["mean"], hidden["bound"])
    assert_ordered(noisy["error"], noisy["odds_error_bound"])
    assert_ordered(noisy["error"], noisy["excess_bound"])


@case(topic_counts=[2, 8])
def examples(table):
    assert table["series"].nunique() == 5
    np.testing.assert_allclose(table["measured"], table["formula"], rtol=1e-6)


@case()
def spectral(table):
    assert_ordered((table["least_excess"] - table["dropped"]).abs(), table["tolerance"])
    single = table[table["family"] == "single"].set_index("rank")
    assert single.loc[3, "dropped"] < ROUNDOFF < single.loc[2, "dropped"]
    assert table["negative_share"].max() > 0


@case(n_docs=2048)
def normalisation(table):
    excess = table["excess_cross_entropy"]
    assert {"untrained", "sample-sizes", "u(x)", "across 1"} <= set(table["series"])
    assert_ordered(0, table["normalisation_error"], 2 * np.sqrt(table["curvature"] * excess))
    assert_ordered(0, table["disagreement"], np.sqrt(8 * excess))


@case(n_markers=4, n_replicates=4)
def predecessors(table):
    cca, co_training = (table[table["claim"] == claim] for claim in ("cca", "co-training"))
    assert_ordered(cca["disagreement"], 2 * cca["eps_linear"])
    assert (cca["disagreement"] > 4 * cca["eps"]).any()
    gain = (co_training["labels_alone"] - co_training["co_trained"]).to_numpy()
    assert gain[0] > max(0.1, gain[-1])


@case(topic_counts=[2, 50], lengths=[4, 100])
def reach(table):
    cells = table.set_index(["documents", "n_topics", "words"])
    different, home = (cells.loc[f"{kind} topics, all words differ"] for kind in ("any", "home"))
    assert (different["cost"] <= topicsim.limits.MAX_COST).tolist() == [True, True, True, False]
    assert (different.loc[(2, 100), "route"], different.loc[(50, 4), "route"]) == ("lattice", "subsets")
    assert home.loc[(50, 100), "route"] == "home"
    assert home["cost"].max() <= topicsim.limits.MAX_COST
