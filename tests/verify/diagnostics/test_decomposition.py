import json
import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from contrastive import LandmarkEmbedding
from tests.doubles import Altered, Constant
from topicsim import Estimate, Poisson, Problem, Table, with_redundancy
from topicsim.problems.shared_words import shared_words
from verify.diagnostics import ridge
from verify.diagnostics.audit import audit
from verify.diagnostics.decomposition import TERMS, decompose
from verify.figures.decomposition import plot_decomposition
from verify.problems.critics import RandomMixture

Z = 4  # standard errors


@cache
def small(family, **changes):
    problem = with_redundancy(0.2, family, vocab_size=3, lengths=(3, 3), label="quadratic")
    return Problem(problem.model, changes.pop("lengths", problem.lengths), problem.label, n_samples=2048, **changes)


def blurred(problem):
    return Altered(problem.model, lambda scores: np.tanh(scores))


def agree(first, second):
    return abs(first.value - second.value) <= Z * math.hypot(first.stderr, second.stderr) + 1e-12


def test_the_totals_are_those_of_readouts_fitted_by_another_route(family):
    problem, rng, n_labels = small(family), np.random.default_rng(0), 12
    critic, untrained = blurred(problem), Altered(problem.model, np.sin)
    # A firm penalty keeps the tails light, and so the comparison sharp.
    settings = {"n_landmarks": 3, "n_labels": n_labels, "noise": 0.5, "ridge": 0.2}
    result = decompose(problem, critic, untrained=untrained, n_draws=150, **settings)
    documents = problem.sample(150 * 200, seed=rng)
    truth, risks = problem.f(documents.x, documents.z), []
    for start in range(0, len(truth), 200):
        landmarks, train = problem.sample(3, seed=rng).z, problem.sample(n_labels, noise=0.5, seed=rng)
        embeddings = [LandmarkEmbedding(scorer, landmarks).transform for scorer in (critic, untrained)]
        row, test = [], slice(start, start + 200)
        for embed, side in zip(
            [*embeddings, lambda x: x.toarray()], [result, result.untrained, result.bag_of_words], strict=True
        ):
            readout = Ridge(n_labels * side.ridge, fit_intercept=False, solver="svd").fit(embed(train.x), train.y)
            row.append(np.mean((readout.predict(embed(documents.x[test])) - truth[test]) ** 2))
        risks.append(row)
    ours, *controls = (Estimate.mean_of(column) for column in np.array(risks).T)
    terms = [getattr(result, name).measured.value for name in TERMS]
    assert sum(terms) == pytest.approx(result.total.value, abs=1e-11)
    assert agree(result.total, ours)
    assert not agree(result.total - Estimate(terms[-1]), ours), "the test must be able to miss the labels' term"
    for control, other, shared in zip((result.untrained, result.bag_of_words), controls, (2, 1), strict=True):
        assert agree(control.total, other)
        assert sum(terms[:shared]) + (control.features + control.labels).value == pytest.approx(control.total.value)


def test_the_tuned_penalty_is_the_one_used_and_beats_those_far_from_it():
    def run(ridge):
        return decompose(small("lda"), n_landmarks=16, n_labels=20, noise=1.0, ridge=ridge, n_draws=16)

    tuned = run(None)
    assert run(tuned.ridge).total == tuned.total
    assert tuned.total.value < min(run(tuned.ridge * factor).total.value for factor in (1e-3, 1e3))
    assert tuned.labels.bound.value <= run(tuned.ridge).labels.bound.value * (1 + 1e-9)


def test_each_term_and_the_labels_bound_against_every_draw():
    table = Table([[0.4, 0.1, 0.0], [0.05, 0.15, 0.3]], f=[[1.0, 0.5, 0.0], [-0.5, -1.0, -1.5]])
    odds, penalty = np.array([[1.0, 1.2, 0.7], [0.6, 0.9, 1.1]]), 2.0
    cells, (true, best, fitted, bound) = list(np.ndindex(2, 3)), np.zeros(4)
    for column, chance in enumerate(table.p_z):
        phi = odds[:, column]
        own = table.best_linear_risk([column], np.log(odds)).value
        true, best = true + chance * table.best_linear_risk([column]).value, best + chance * own
        for a, b in product(cells, repeat=2):
            weight = (phi[a[0]] * table.f[a] + phi[b[0]] * table.f[b]) / (phi[a[0]] ** 2 + phi[b[0]] ** 2 + 2 * penalty)
            fitted += chance * table.joint[a] * table.joint[b] * table.risk(weight * phi)
        weight = table.p_x @ (phi * table.f_x) / (table.p_x @ phi**2 + penalty)
        objective = table.risk(weight * phi) + penalty * weight**2
        bound += chance * ((1 + phi.max() ** 2 / (2 * penalty)) ** 2 * objective - own)
    result = decompose(table, np.log(odds), n_landmarks=1, n_labels=2, ridge=penalty, n_draws=600)
    assert result.redundancy.measured.exact
    assert result.redundancy.measured.value == pytest.approx(table.eps_x().value)
    assert agree(result.landmarks.measured, Estimate(true) - table.eps_x())
    assert agree(result.critic.measured, Estimate(best - true))
    assert agree(result.total, Estimate(fitted))
    assert agree(result.labels.bound, Estimate(bound))
    assert fitted - best <= bound


@pytest.mark.parametrize("n_labels", [1, 2, 3])
def test_the_ridge_bound_holds_over_every_sample_and_needs_its_factor(n_labels):
    rng, penalties = np.random.default_rng(n_labels), np.logspace(-3, 2, 11)
    features, y, mass = rng.normal(size=(4, 2)), rng.normal(size=4), rng.dirichlet(np.ones(4))
    loss = sum(
        mass[rows].prod() * mass @ (features @ ridge.fit(features[rows], y[rows], penalties) - y[:, None]) ** 2
        for rows in map(list, product(range(4), repeat=n_labels))
    )
    objective = ridge.least_objective(features, y, mass, penalties)
    assert (loss <= ridge.inflation(features, n_labels, penalties) * objective).all()
    assert (loss > objective).any()


def test_the_labels_bound_counts_the_noise_that_theta_adds():
    problem, settings = small("single"), {"n_landmarks": 8, "n_labels": 10, "ridge": 1.0, "n_draws": 2}
    # A single-topic Y is the label's value at a corner.
    values = problem.label.topic + np.diag(problem.label.quadratic)
    unexplained = np.mean(values**2) - problem.label_variance().value
    real = decompose(problem, noise=0.3, **settings).labels.bound
    tabled = [
        decompose(problem.table(), noise=s, **settings).labels.bound for s in (0.3, math.sqrt(0.09 + unexplained))
    ]
    slope = (tabled[1].value - tabled[0].value) / unexplained
    corpus = problem.sample(2048, seed=0)
    error = Estimate.mean_of((corpus.y - problem.f(corpus.x, corpus.z)) ** 2).stderr
    assert abs(real.value - tabled[1].value) <= Z * slope * error < slope * unexplained


@pytest.mark.parametrize("n_shared", [0, 2])
def test_each_term_is_under_its_bound(family, n_shared):
    table = shared_words(small(family), n_shared)
    scores = table.scores() + 0.01 * np.random.default_rng(0).normal(size=table.joint.shape)
    result = decompose(table, scores, n_landmarks=32, n_labels=1000, noise=0.3, n_draws=8)
    for name in TERMS:
        term = getattr(result, name)
        assert term.measured.value <= term.bound.value < 1
        assert not term.vacuous
    largest, excess = table.odds_bound(scores), table.excess_cross_entropy(scores).value
    error = 4 * largest * (1 + largest) * (table.p_z @ table.f_z**2) * excess
    expected = (table.eps_z().value ** 0.5 + error**0.5) ** 2 + table.landmark_variance(scores).value / 32
    assert result.critic.bound.value == pytest.approx(expected)
    reach = table.surrogate_risk().value + table.landmark_variance().value / 32
    assert result.redundancy.measured.value + result.landmarks.bound.value == pytest.approx(reach)


def test_what_no_landmark_removes_is_redundancy_and_a_critic_can_beat_it():
    problem = with_redundancy((0.05, 0.15), "single", lengths=(2, 2))
    result = decompose(problem, RandomMixture(0), n_draws=4)
    assert result.redundancy.measured.value > 2 * result.eps_x.value
    assert result.landmarks.measured.value == 0
    assert not result.landmarks.measured.exact
    assert result.critic.measured.value < -0.05
    assert result.critic.vacuous
    assert result.critic.measured == result.untrained.features


def test_sampling_agrees_with_the_table_and_gives_no_bound_that_needs_a_maximum(family):
    exact, sampled = (
        decompose(problem, blurred(problem), n_landmarks=4, n_labels=40, ridge=0.01, n_draws=n_draws)
        for problem, n_draws in ((small(family), 128), (small(family, max_cells=0), 24))
    )
    for name in TERMS:
        assert agree(getattr(exact, name).measured, getattr(sampled, name).measured)
        assert not getattr(sampled, name).measured.exact
    assert agree(exact.bag_of_words.total, sampled.bag_of_words.total)
    assert sampled.labels.bound is None
    assert "a maximum over a sample is no bound" in sampled.labels.note
    assert sampled.critic.measured < sampled.critic.bound  # G is the model's, at which the critic is clipped
    assert "clipped" in str(sampled)
    assert "held-out" in str(sampled)


def test_random_lengths_are_sampled_and_can_be_drawn():
    result = decompose(small("single", lengths=(Poisson(3), 2)), n_landmarks=4, n_draws=2)
    assert result.critic.measured.value == result.critic.bound.value == 0
    assert "no bound" in [text.get_text() for text in plot_decomposition(result).axes[1].texts]


def test_zero_odds_are_reported_stored_and_drawn(tmp_path, thumbnails):
    result = decompose(small("single"), Constant(-np.inf), n_draws=2)
    assert result.total.value == pytest.approx(1)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["critic"]["bound"]["value"] == "inf"
    assert "inf, vacuous" in str(result)
    figure = plot_decomposition(result)
    figure.savefig(tmp_path / "figure.png")
    heights = [bar.get_height() for bar in figure.axes[0].patches[:4]]
    assert heights == pytest.approx([getattr(result, name).measured.value for name in TERMS])


def test_the_seed_fixes_the_result():
    first, again, other = (decompose(small("lda"), n_draws=2, seed=seed) for seed in (0, 0, 1))
    assert first == again
    assert first.total != other.total


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"problem": "lda"}, "problem must be"),
        ({"critic": object()}, "log_odds"),
        ({"critic": Constant(np.nan)}, "NaN"),
        ({"untrained": object()}, "log_odds"),
        ({"n_labels": 0}, "n_labels"),
        ({"n_landmarks": 0}, "n_landmarks"),
        ({"n_draws": 1}, "n_draws"),
        ({"noise": -1}, "noise"),
        ({"ridge": 0}, "ridge must be positive"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(ValueError, match=message):
        decompose(**{"problem": small("single")} | settings)


@pytest.mark.slow
def test_the_untrained_control_is_the_estimator_before_training():
    import torch

    from contrastive import OddsEstimator

    corpus, control = with_redundancy(0.2, "single").sample(20, seed=0), RandomMixture(0)
    module = OddsEstimator(max_epochs=0, random_state=0).fit(corpus.x, corpus.z).module_
    logs = []
    for view, docs, (layer,) in zip("xz", (corpus.x, corpus.z), module.encoders, strict=True):
        weights = control.weights(view, 6)
        assert weights.shape == (7, layer.weight.shape[1])
        assert np.abs(weights).max() == pytest.approx(float(layer.weight.detach().abs().max()), rel=0.1)
        logs.append(torch.tensor(docs @ weights[:-1] + weights[-1]).log_softmax(dim=1))
    scores = module.all_pairs(logs[0], logs[1] - module.weight_logits.log_softmax(dim=0)).detach()
    np.testing.assert_allclose(control.log_odds(corpus.x, corpus.z), scores, atol=1e-6)


def test_a_label_with_a_large_mean_loses_no_term():
    table = Table([[0.4, 0.1], [0.1, 0.4]], 1e6 + np.array([[1, 0], [0, -1]]))
    result = decompose(table, n_labels=20, n_draws=8)
    assert 1e-3 < result.labels.measured.value < 1
    assert result.total.value == pytest.approx(result.redundancy.measured.value + result.labels.measured.value)


@pytest.mark.parametrize("features", ["odds", "log"])
@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_short_landmarks_and_log_odds_split_the_risk_that_an_audit_finds(features, max_cells):
    problem = small("lda", max_cells=max_cells)
    settings = {"n_landmarks": 2, "landmark_length": 1, "features": features, "n_draws": 8}
    result = decompose(problem, blurred(problem), n_labels=2000, ridge=1e-9, **settings)
    best = sum(getattr(result, name).measured.value for name in TERMS[:3])
    assert best == pytest.approx(audit(problem, blurred(problem), **settings).best_linear_risk["critic"].value)
    assert result.total.value == pytest.approx(best, abs=0.05)  # so the labels met those same features
    bounded = [name for name in TERMS if getattr(result, name).bound is not None]
    assert bounded == ([] if features == "log" else ["redundancy", "labels"][: 1 + bool(max_cells)])
