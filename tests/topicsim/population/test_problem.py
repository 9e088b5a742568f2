from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

import topicsim
from tests.doubles import Altered, Constant
from tests.topicsim.strategies import problems
from topicsim import LDA, Label, PointPrior, Poisson, Problem, SingleTopic

LABEL = Label([1, 0, -1], np.eye(3), [1, -1, 0, 2, 0.5], x_weight=0.5, z_weight=-1)


@pytest.fixture(params=["single", "lda", "points"])
def model(request):
    topics = topicsim.dirichlet_topics(3, 5, seed=0)
    if request.param == "points":
        return PointPrior(topics, [[0.9, 0.1, 0], [0.1, 0.7, 0.2], [0, 0, 1], [0.4, 0.2, 0.4]], [0.4, 0.3, 0.2, 0.1])
    return SingleTopic(topics, [0.5, 0.3, 0.2]) if request.param == "single" else LDA(topics, [0.5, 0.3, 0.2])


@settings(max_examples=60)
@given(problems())
def test_the_table_agrees_with_direct_conditional_means(problem):
    table = problem.table()
    rows, columns = np.nonzero(table.joint)
    np.testing.assert_allclose(
        table.f[rows, columns], problem.f(table.x_views[rows], table.z_views[columns]), atol=1e-11
    )
    np.testing.assert_allclose(table.f_x, problem.f_x(table.x_views), atol=1e-11)
    np.testing.assert_allclose(table.f_z, problem.f_z(table.z_views), atol=1e-11)
    np.testing.assert_allclose(table.odds() @ table.p_z, 1)


@settings(max_examples=60)
@given(problems())
def test_risks_are_ordered_as_the_theory_says(problem):
    eps_x, eps_z, table = problem.eps_x().value, problem.eps_z().value, problem.table()
    landmarks = problem.sample(3, seed=0).z
    assert eps_x - 1e-11 <= problem.surrogate_risk().value <= eps_x + eps_z + 1e-11
    assert eps_x - 1e-11 <= problem.best_linear_risk(landmarks).value <= problem.plug_in_risk(landmarks).value + 1e-11
    assert table.risk(table.mu) == pytest.approx(eps_x + table.p_x @ (table.mu - table.f_x) ** 2, abs=1e-11)


def test_mean_plug_in_risk_over_every_pair_of_landmarks(model):
    problem = Problem(model, (2, 1), LABEL)
    table = problem.table()
    mean = sum(
        table.p_z[i] * table.p_z[j] * problem.plug_in_risk(table.z_views[[i, j]]).value
        for i, j in product(range(5), repeat=2)
    )
    assert mean == pytest.approx(problem.surrogate_risk().value + problem.landmark_variance().value / 2, rel=1e-12)


def test_merging_interchangeable_words_changes_no_quantity(family):
    problem = topicsim.with_redundancy((0.1, 0.2), family, vocab_size=7, lengths=(3, 2))
    full, landmarks = problem.table(), problem.sample(4, seed=0).z
    assert problem.table(merge=True).joint.size < full.joint.size
    for name in ("label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance", "bayes_cross_entropy"):
        assert getattr(problem, name)().value == pytest.approx(getattr(full, name)().value, rel=1e-11)
    for name in ("plug_in_risk", "best_linear_risk"):
        risk = getattr(problem, name)
        assert risk(landmarks).value == pytest.approx(risk(landmarks, problem.model).value, rel=1e-11)
    assert problem.bag_of_words_risk().value == pytest.approx(full.linear_fit(full.x_views).risk, rel=1e-11)


def test_monte_carlo_agrees_with_the_table_for_any_critic_or_features(model):
    exact, sampled = Problem(model, (3, 2), LABEL), Problem(model, (3, 2), LABEL, max_cells=0)
    critic, landmarks = Altered(model, lambda scores: 0.5 * scores + 0.3), exact.sample(4, seed=0).z
    names = [
        "surrogate_risk",
        "surrogate_error",
        "landmark_variance",
        "cross_entropy",
        "excess_cross_entropy",
        "odds_error",
    ]
    for name, *arguments in [
        *((name, critic) for name in names),
        ("plug_in_risk", landmarks, critic),
        ("best_linear_risk", landmarks, critic),
        ("bag_of_words_risk",),
        ("label_mean",),
        ("risk", lambda x: x @ np.arange(5.0) / 9),
        ("linear_risk", lambda x: x.sqrt(), 0.1),
    ]:
        truth, found = getattr(exact, name)(*arguments), getattr(sampled, name)(*arguments)
        assert truth.exact
        assert abs(found.value - truth.value) < 4 * found.stderr < 0.3 * max(abs(truth.value), 0.1), name


def test_the_second_view_is_drawn_from_the_posterior():
    exact = topicsim.with_redundancy(0.2, "lda")
    found = Problem(exact.model, (4, 4), exact.label, max_cells=0, n_samples=80_000).surrogate_risk()
    assert abs(found.value - exact.surrogate_risk().value) < 4 * found.stderr < 0.02


def test_a_squared_inner_mean_has_no_bias():
    # This error cancels in every row, so squaring a row's sampled mean would find the variance of its terms.
    exact = topicsim.with_redundancy(0.3, "single", lengths=(2, 2))

    class Noisy:
        def odds(self, x, z):
            return np.exp(exact.model.log_odds(x, z)) + z @ np.array([1, -1, 0, 0, 0, 0])

    assert exact.surrogate_error(Noisy()).value == pytest.approx(0, abs=1e-20)
    found = Problem(exact.model, (2, 2), exact.label, max_cells=0).surrogate_error(Noisy())
    assert abs(found.value) < 4 * found.stderr < exact.odds_error(Noisy()).value / 64


def test_sampled_labels_have_these_conditional_means_with_poisson_lengths(model):
    problem = Problem(model, (Poisson(1), Poisson(0.7)), LABEL)
    corpus = problem.sample(50_000, noise=0.3, seed=0)
    for mean in (problem.f(corpus.x, corpus.z), problem.f_x(corpus.x), problem.f_z(corpus.z)):
        for witness in (1, mean):
            assert stats.ttest_1samp((corpus.y - mean) * witness, 0).pvalue > 1e-4
    assert np.std(corpus.y - problem.sample(50_000, seed=0).y) == pytest.approx(0.3, rel=0.02)
    assert not problem.eps_x().exact
    with pytest.raises(ValueError, match="Poisson"):
        problem.table()


def test_the_bayes_loss_is_finite_where_the_odds_are_zero():
    problem = Problem(SingleTopic([[0.5, 0.5, 0], [0, 0.5, 0.5]]), (1, 1), Label([1, -1]))
    # g* is 2, 1 or 0, on shares (1/4, 3/4, 0) of true pairs and (1/8, 3/4, 1/8) of independent ones.
    wanted = (np.log(1.5) / 4 + np.log(3) / 8 + 1.5 * np.log(2)) / 2
    assert problem.bayes_cross_entropy().value == pytest.approx(wanted)
    assert problem.excess_cross_entropy(Constant()).value == pytest.approx(np.log(2) - wanted)


@pytest.mark.parametrize(
    "rounding",
    [
        lambda scores: scores.astype(np.float32),
        lambda scores: scores.astype(np.float32).astype(np.float64),
        lambda scores: np.log(np.exp(scores).astype(np.float32).astype(np.float64)),
    ],
    ids=["float32", "cast back", "odds rounded"],
)
def test_round_off_is_not_fitted(model, rounding):
    problem = Problem(model, (5, 2), LABEL)
    landmarks, critic, table = problem.sample(256, seed=0).z, Altered(model, rounding), problem.table()
    if rounding(np.zeros(1)).dtype == np.float64:
        critic.odds_precision = np.finfo(np.float32).eps
    truth = problem.best_linear_risk(landmarks).value
    assert problem.best_linear_risk(landmarks, critic).value == pytest.approx(truth, abs=1e-4)
    features = np.exp(critic.log_odds(table.x_views, landmarks).astype(np.float64))
    assert table.linear_fit(features, precision=1e-14).risk < truth - 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: Problem(m, (2, 2), Label([1, 2])), "label.topic has 2"),
        (lambda m: Problem(m, (2, 2), Label([1, 2, 3], word=[1])), "label.word has 1"),
        (lambda m: Problem(m, (2, 2), [1, 2, 3]), "label must be"),
        (lambda m: Label([1, 2], x_weight=1), "need word"),
        (lambda m: Label([1, 2], np.eye(3)), "quadratic has shape"),
        (lambda m: Problem(m, (2, 2), LABEL).plug_in_risk(np.zeros((0, 5))), "at least one landmark"),
        (lambda m: Problem(m, (2, 2), LABEL).risk(lambda x: np.full(x.shape[0], np.nan)), "predictor.*NaN"),
        (lambda m: Problem(m, (2, 2), LABEL, max_cells=0).excess_cross_entropy(Constant(np.nan)), "NaN"),
        (lambda m: Problem(SingleTopic(m.topics), (50, 50), max_cells=10**15).eps(), "max_cells.*too large"),
        (lambda m: Problem(m, (2, 2), LABEL, max_cells=0, n_samples=10**12).eps(), "n_samples = 1,000,000,000,000"),
    ],
)
def test_bad_input_names_its_cause(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


@given(problems())
def test_the_bag_of_words_risk_is_that_of_a_fit_to_every_count(problem):
    table = problem.table()
    assert problem.bag_of_words_risk().value == pytest.approx(table.linear_fit(table.x_views).risk, abs=1e-9)


@pytest.mark.parametrize("max_cells", [0, 10**7], ids=["sampled", "table"])
@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        ("problem", "label", Label([-10, 0, 10])),
        ("problem", "lengths", (1, 3)),
        ("problem", "model", SingleTopic(topicsim.block_topics(3, 5))),
        ("problem", "seed", 7),
        ("model", "alpha", [2.0, 0.1, 0.1]),
        ("model", "topics", topicsim.block_topics(3, 5)),
        ("label", "topic", [3, 1, 0]),
    ],
)
def test_an_assignment_never_leaves_old_values(max_cells, owner, name, value):
    def answers(asks_first):
        model, label = LDA(topicsim.dirichlet_topics(3, 5, seed=0), 0.3), Label([-1, 0, 1])
        problem = Problem(model, (2, 2), label, max_cells=max_cells, n_samples=500)
        questions = problem.eps_x, problem.landmark_variance, problem.bag_of_words_risk
        before = [ask() for ask in questions] if asks_first else None
        setattr({"problem": problem, "model": model, "label": label}[owner], name, value)
        return before, [ask() for ask in questions]

    (before, after), (_, fresh) = answers(True), answers(False)
    assert after == fresh
    assert (after == before) == (name == "seed" and max_cells > 0)


def test_an_assignment_to_a_table_computes_the_rest_again():
    table = topicsim.Table([[0.4, 0.1], [0.1, 0.4]], [[1, 0], [0, -1]])
    before = table.landmark_variance().value
    table.f = 2 * table.f
    assert table.landmark_variance().value == pytest.approx(4 * before)
    table.joint = np.full((2, 2), 0.25)
    assert table.odds().tolist() == [[1, 1], [1, 1]]


def test_without_a_table_the_odds_are_bounded_by_a_formula(model):
    exact, sampled = Problem(model, (2, 2), LABEL), Problem(model, (2, 2), LABEL, max_cells=0)
    assert exact.odds_bound() <= sampled.odds_bound() == model.odds_bound((2, 2)) < np.inf
    assert sampled.odds_bound(Constant()) == np.inf
