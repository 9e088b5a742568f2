"""Every figure is measured at a tiny size, must show what its caption says, and is then drawn."""

import io
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import topicsim
from verify.figures.catalogue import FIGURES, ON_ANY_MODEL
from verify.figures.conventions import checkpoints

ROUNDOFF = 1e-9
Z = 4  # standard errors
CASES = {}


def case(**sizes):
    """Make this function the assertions on the figure of its name, when that is measured with these sizes."""

    def register(assertions):
        CASES[assertions.__name__] = sizes, assertions
        return assertions

    return register


@cache
def small_task_and_critics(family):
    """Three topics in the place of twenty. Under LDA the table is forbidden, so that both routes are measured."""
    problem = topicsim.with_redundancy(0.1, family, lengths=(3, 3))
    critics = checkpoints(problem, n_docs=400)
    critics = [critics[0], critics[-1]]
    if family == "single":
        return problem, critics
    return topicsim.Problem(problem.model, problem.lengths, problem.label, max_cells=0, n_samples=2000), critics


def test_every_figure_has_a_case():
    assert set(CASES) == set(FIGURES)


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, task) for name in FIGURES for task in (["single", "lda"] if name in ON_ANY_MODEL else [None])],
)
def test_a_figure_shows_what_its_caption_says(name, task):
    sizes, assertions = CASES[name]
    measured = FIGURES[name].measure(*(small_task_and_critics(task) if task else ()), **sizes)
    figure = FIGURES[name].draw(table := pd.read_csv(io.StringIO(measured.to_csv(index=False))))
    # The layout takes most of the time, and the test of the stored figures does it.
    figure.set_layout_engine("none")
    figure.draw_without_rendering()
    assert all(axes.has_data() for axes in figure.axes)
    assertions(table)


def test_the_command_stores_what_a_figure_measures(command, tmp_path, thumbnails):
    assert command("figures spectrum")[:2] == (0, "wrote to figures: spectrum\n")
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".csv", ".png", ".pdf"}
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "figures" / "spectrum.csv"), FIGURES["spectrum"].measure())


def assert_ordered(*values):
    for smaller, larger in pairwise(values):
        assert np.size(difference := np.asarray(larger) - np.asarray(smaller))
        assert (difference >= -ROUNDOFF).all()


def bound_of(table, factor=4):
    return factor * table["eps"] + table["landmark_variance"] / table["n_landmarks"]


@case(sizes=[1, 32], separations=[1.0, 0.5], n_draws=16)
def embedding_risk(table):
    by_eps, by_size = (table[table["against"] == against] for against in ("eps", "landmarks"))
    assert by_eps["eps_low"].iloc[0] - ROUNDOFF <= 0.1 <= by_eps["eps_high"].iloc[0] + ROUNDOFF
    assert by_eps["eps"].iloc[1] > 0.2
    assert_ordered(by_eps["best_low"], by_eps["eps"], by_eps["best_high"] + by_eps["eps_high"] - by_eps["eps_low"])
    assert_ordered(by_size["best"].iloc[1], by_size["bag_of_words"], by_size["best"].iloc[0] / 2)
    assert by_size["learned"].iloc[1] < by_size["learned"].iloc[0]
    assert by_size["plug_in_excess"].tolist() == pytest.approx(by_size["variance_term"].tolist(), rel=0.1)
    assert ("long" in table) == ("of 1 word" in table["title"][0]) == ("LDA" in table["title"][0])


@case(n_landmarks=8, n_draws=2)
def critic_error(table):
    bounds = [column for column in table if " ≤ " in column]
    assert len(bounds) >= 3
    for bound in bounds:
        assert_ordered(table[bound.partition(" ≤ ")[0] + "_low"], table[bound])
    assert table["series"].nunique() == 1 + ("LDA" in table["title"][0])
    assert table["excess_cross_entropy"].iloc[-1] < table["excess_cross_entropy"].iloc[0]


@case(n_shown=20, n_landmarks=32)
def factorisation(table):
    assert table["posterior"].sum() == pytest.approx(20)
    np.testing.assert_allclose(table["exact"], table["posterior"], atol=ROUNDOFF)
    assert ROUNDOFF < ((table["learned"] - table["posterior"]) ** 2).mean() < table["posterior"].var()


@case(n_landmarks=80)
def spectrum(table):
    values = table.groupby(["family", "z_length"])["singular_value"]
    assert values.size()["single"].tolist() == [3, 3, 3, 3]
    assert values.size()["lda"].tolist() == [(m + 1) * (m + 2) // 2 for m in (1, 3, 6, 10)]
    assert (values.max() / values.min())["lda"].is_monotonic_increasing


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
