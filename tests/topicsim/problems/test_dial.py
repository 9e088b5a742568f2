import re

import numpy as np
import pytest

from topicsim import LDA, Label, Poisson, Problem, SingleTopic, dirichlet_topics, with_redundancy

OWN = SingleTopic(dirichlet_topics(3, 5, 0.3, seed=0), [0.5, 0.3, 0.2])


@pytest.mark.parametrize("label", ["linear", "quadratic"])
@pytest.mark.parametrize("eps", [1e-6, 3e-5, 1e-3, 0.05, 0.0918, 0.1, 0.3, 0.45])
def test_the_measured_eps_is_the_target(family, label, eps):
    problem = with_redundancy(eps, family, label=label)
    # The dial works on the merged table, so measure on the full one.
    table = problem.table()
    assert [table.eps_x().value, table.eps_z().value] == pytest.approx([eps, eps], rel=1e-6)
    assert table.label_variance().value == pytest.approx(1, rel=1e-9)
    assert table.label_mean().value == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("eps", [1e-6, 0.2])
@pytest.mark.parametrize("label", ["linear", "quadratic"])
@pytest.mark.parametrize(("n_topics", "vocab_size", "lengths"), [(2, 2, (1, 1)), (4, 7, (2, 3)), (3, 1000, (6, 2))])
def test_other_shapes(family, eps, label, n_topics, vocab_size, lengths):
    problem = with_redundancy(eps, family, n_topics, vocab_size, lengths, label=label)
    assert (problem.model.topics.shape, problem.lengths) == ((n_topics, vocab_size), lengths)
    assert max(problem.eps_x().value, problem.eps_z().value) == pytest.approx(eps, rel=1e-6)


@pytest.mark.parametrize("lengths", [(4, 4), (5, 2)])
@pytest.mark.parametrize("eps", [(0.01, 0.2), (0.45, 1e-6), (0.1, 0.1)])
def test_the_two_views_can_be_set_apart(family, eps, lengths):
    table = with_redundancy(eps, family, lengths=lengths).table()
    assert (table.eps_x().value, table.eps_z().value) == pytest.approx(eps, rel=1e-6)
    assert table.label_variance().value == pytest.approx(1, rel=1e-9)


def test_each_dial_moves_its_own_setting():
    by_alpha, by_length = (with_redundancy(0.03, "lda", dial=dial) for dial in ("alpha", "length"))
    # Disjoint topics have ε = α₀/(2(α₀ + m)).
    assert (by_alpha.lengths, by_alpha.model.alpha.sum()) == ((4, 4), pytest.approx(0.24 / 0.94))
    assert (by_length.lengths, by_length.model.alpha.sum()) == ((15, 15), pytest.approx(0.9))
    assert by_length.eps().exact
    assert by_length.eps().value == pytest.approx(0.03, rel=1e-6)
    assert by_length.odds_bound() < by_alpha.odds_bound()


def test_word_counts_say_nothing_about_purity():
    problem = with_redundancy(0.136, "lda", dial="length", label="purity")
    assert problem.bag_of_words_risk().value == pytest.approx(1)
    assert problem.best_linear_risk(problem.sample(256, seed=0).z).value == pytest.approx(0.136, abs=1e-3)


@pytest.mark.parametrize(
    ("eps", "settings"),
    [(0.6, {}), (0, {}), (-1, {"family": "single"}), (0.1, {"label": "purity"})],
)
def test_an_unreachable_target_is_refused_with_a_range_that_is_reachable(eps, settings):
    with pytest.raises(ValueError, match="unreachable") as refusal:
        with_redundancy(eps, **settings)
    low, high = map(float, re.search(r"range (\S+) to ([\d.e-]+)", str(refusal.value)).groups())
    assert not low <= eps <= high
    for inside in (low * 1.001, high * 0.999):
        assert with_redundancy(inside, **settings).eps().value == pytest.approx(inside, rel=1e-6)


def test_the_length_dial_goes_on_by_sampling_where_the_table_ends():
    model = SingleTopic(dirichlet_topics(3, 40, seed=1))
    problem = with_redundancy(0.1, model=model, lengths=(2, 2), dial="length")
    assert not problem.has_table(merge=True)
    assert problem.resampled(16, np.random.default_rng(0)).eps_x().value == pytest.approx(0.1, rel=0.1)


def test_the_length_dial_stops_at_500_words():
    with pytest.raises(ValueError, match=f"reachable range {0.9 / (2 * 500.9):.2g} to"):
        with_redundancy(1e-4, dial="length")


def test_the_unit_of_a_users_label_makes_no_difference():
    small, large = (with_redundancy(0.35, model=OWN, label=Label(np.array([1, 3, 2]) * unit)) for unit in (1e-13, 1e13))
    assert small.label.topic == pytest.approx(large.label.topic)


@pytest.mark.parametrize(
    ("eps", "settings", "message"),
    [
        (float("nan"), {}, "eps must be a finite"),
        ((0.5, 0.6), {}, "reachable range"),
        (0.1, {"family": "LDA2"}, "single, lda"),
        (0.1, {"dial": "s"}, "alpha, length"),
        (0.1, {"family": "single", "label": "purity"}, "always 1"),
        (0.1, {"n_topics": 1}, "n_topics"),
        (0.1, {"lengths": (0, 4)}, "lengths"),
        ((0.1, 0.2), {"n_topics": 20, "vocab_size": 40}, "too large to enumerate"),
        (0.1, {"n_topics": 10**9, "vocab_size": 10**10}, "n_topics.*too large"),
        (0.1, {"model": "lda"}, "model must be"),
        (0.1, {"model": OWN, "label": Label([1, 1, 1])}, "no ε to set"),
        (1e-3, {"model": OWN}, 'reachable range.*dial="length"'),
        (1e-5, {"family": "single", "n_topics": 20, "vocab_size": 40}, "cannot be set within 5%"),
    ],
)
def test_bad_settings(eps, settings, message):
    with pytest.raises(ValueError, match=message):
        with_redundancy(eps, **settings)


@pytest.mark.parametrize("model", [OWN, LDA(OWN.topics, [0.2, 0.1, 0.1])])
@pytest.mark.parametrize("label", ["linear", Label([5, 7, 6], np.eye(3), [1, 0, 0, 0, -1], x_weight=0.1)])
def test_a_users_topics_are_blended_toward_their_mean(model, label):
    problem = with_redundancy(0.35, model=model, label=label)
    share, table = problem.separation, problem.table()
    np.testing.assert_allclose(problem.model.topics, share * model.topics + (1 - share) * model.topics.mean(axis=0))
    assert [table.eps().value, table.label_variance().value] == pytest.approx([0.35, 1], rel=1e-6)
    assert table.label_mean().value == pytest.approx(0, abs=1e-9)
    assert (model.revision, type(problem.model)) == (0, type(model))


def test_longer_views_take_a_users_model_under_its_own_eps(monkeypatch):
    monkeypatch.setattr("topicsim.problems.dial._LONGEST_VIEW", 12)  # spares the search its largest tables
    problem = with_redundancy(0.01, model=OWN, lengths=(1, 1), dial="length")
    assert problem.lengths[0] > 1
    assert problem.table().eps().value == pytest.approx(0.01, rel=1e-6)


@pytest.mark.parametrize("eps", [0.05, 0.3])
def test_a_sampled_eps_is_within_5_percent_by_the_table(monkeypatch, family, eps):
    with monkeypatch.context() as patch:
        patch.setattr(Problem, "_enumeration", lambda *_, **__: None)
        problem = with_redundancy(eps, family, label="quadratic", seed=1)
        reported = problem.eps()
    truth = Problem(problem.model, problem.lengths, problem.label)
    assert not reported.exact
    assert [truth.eps().value, truth.label_variance().value] == pytest.approx([eps, 1], rel=0.05)
    assert reported.value == pytest.approx(truth.eps().value, abs=4 * reported.stderr)


def test_the_closed_form_for_disjoint_topics_agrees_with_a_sample():
    problem = with_redundancy(0.15, "lda", n_topics=20, vocab_size=5000, lengths=(12, 20))
    assert problem.eps().exact
    assert problem.eps().value == pytest.approx(0.15)
    fresh = problem.resampled(1, np.random.default_rng(0))
    for name in ("eps_x", "eps_z", "label_variance"):
        found = getattr(fresh, name)()
        assert abs(found.value - getattr(problem, name)().value) < 4 * found.stderr < found.value / 2


def test_a_users_model_may_have_poisson_lengths():
    problem = with_redundancy(0.4, model=OWN, lengths=(Poisson(3), Poisson(3)))
    assert problem.resampled(4, np.random.default_rng(0)).eps().value == pytest.approx(0.4, rel=0.05)
