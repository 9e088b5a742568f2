import json
import math
import re
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

import verify
from tests.doubles import Altered, Constant
from topicsim import Estimate, Label, Problem, SingleTopic, Table, task, with_redundancy
from verify.claims import CLAIMS
from verify.diagnostics.audit import audit
from verify.problems.critics import Shifted

Z = 4  # standard errors


@cache
def small(family, max_cells=10**7):
    problem = with_redundancy(0.2, family, vocab_size=3, lengths=(3, 3))
    return Problem(problem.model, problem.lengths, problem.label, max_cells=max_cells, n_samples=2048)


def agree(first, second):
    return abs(first.value - second.value) <= Z * math.hypot(first.stderr, second.stderr) + 1e-12


def test_a_table_worked_by_hand():
    # g* is 1.6 on the diagonal and 0.4 off it. Y is the mean of two signs: f_Z = ±0.8, μ = ±0.48, ε = 0.16.
    table = Table([[0.4, 0.1], [0.1, 0.4]], f=[[1, 0], [0, -1]])
    report = audit(table, np.log([[2.0, 1.0], [1.0, 1.0]]), n_landmarks=4, n_draws=4)
    bayes = 0.4 * math.log(2.6 / 1.6) + 0.1 * math.log(1.4 / 0.4) + math.log(2.6 * 1.4) / 4
    excess = (0.4 * math.log(1.5) + 0.6 * math.log(2) + math.log(3 * 8) / 4) / 2 - bayes
    odds_error, surrogate_error = (0.4**2 + 3 * 0.6**2) / 4, (0.08**2 + 0.48**2) / 2
    surrogate_risk, spread = 0.16 + (0.4**2 + 0.8**2) / 2, (1.2**2 + 0.8**2) / 2 / 4
    assert report.excess_cross_entropy.value == pytest.approx(excess)
    assert report.excess_share.value == pytest.approx(excess / (math.log(2) - bayes))
    assert report.normalisation_error.value == pytest.approx(math.sqrt(0.5**2 / 2))
    assert (report.worst_view.words, report.worst_view.mean_odds) == ((0,), pytest.approx(1.5))
    assert "bag of words" not in report.best_linear_risk
    assert report.plug_in_risk["g*"].value == pytest.approx(0.16 + 0.32**2 + 0.64 / 4)
    for name, (measured, bound) in {
        "odds_error": (odds_error, 24 * excess),
        "surrogate_error": (surrogate_error, 0.64 * odds_error),
        "surrogate_risk": (surrogate_risk, 0.16 + (0.4 + surrogate_error**0.5) ** 2),
        "plug_in_risk": (surrogate_risk + spread, 0.16 + (0.4 + (24 * 0.64 * excess) ** 0.5) ** 2 + spread),
    }.items():
        link = report.bounds[name]
        assert (link.measured.value, link.bound.value, link.ratio) == pytest.approx((measured, bound, measured / bound))
        assert link.measured.exact
        assert link.vacuous == (name == "plug_in_risk")


def test_the_best_linear_risks_against_every_draw(family):
    problem = small(family)
    table, critic = problem.table(), Altered(problem.model, np.tanh)
    report, pairs = audit(problem, critic, n_landmarks=2, n_draws=300), list(product(range(len(table.p_z)), repeat=2))
    for name, scores in (("critic", table.scores(critic)), ("g*", None)):
        mean = sum(table.p_z[list(pair)].prod() * table.best_linear_risk(pair, scores).value for pair in pairs)
        assert agree(report.best_linear_risk[name], Estimate(mean))


def test_the_truth_has_no_error_and_no_ratio_of_round_offs(family):
    report = audit(small(family), small(family).model, n_draws=2)
    assert max(report.excess_share.value, report.normalisation_error.value, report.odds_error.value) < 1e-12
    assert report.bounds["odds_error"].ratio is report.bounds["surrogate_error"].ratio is None
    assert not any(link.vacuous for link in report.bounds.values())


def test_a_critic_that_says_nothing_is_normalised_and_has_the_whole_share(family):
    report = audit(small(family), Constant(), n_draws=2)
    assert report.excess_share.value == pytest.approx(1)
    assert report.normalisation_error.value < 1e-12
    assert report.best_linear_risk["critic"].value == pytest.approx(1)


def test_sampling_agrees_with_the_table(family):
    critic = Altered(small(family).model, lambda scores: np.tanh(scores) + 0.3)
    exact, sampled = (audit(small(family, cells), critic, n_draws=4) for cells in (10**7, 0))
    for name in ("excess_cross_entropy", "excess_share", "normalisation_error", "odds_error"):
        assert agree(getattr(exact, name), getattr(sampled, name))
        assert 0 < getattr(sampled, name).stderr < 0.2 * getattr(exact, name).value
    for name, link in sampled.bounds.items():
        assert agree(link.measured, exact.bounds[name].measured)
        if "Δ" in link.statement or "KL" in link.statement:
            assert link.bound.interval()[1] == math.inf  # the clipped critic's Δ has no upper limit
            assert link.bound > exact.bounds[name].bound * 0.9  # a formula's G is no smaller than the table's
        elif name in ("surrogate_error", "surrogate_risk"):
            assert agree(link.bound, exact.bounds[name].bound)
    assert sampled.worst_view is None
    assert sampled.odds_bound == small(family).model.odds_bound(small(family).lengths)
    assert "clipped at the model's G" in str(sampled)


def test_the_sampled_normalisation_error_has_no_bias_from_its_inner_mean():
    # Squaring a mean over 128 views would give about √(Var g*/128), which is over 0.05.
    error = audit(small("single", 0), Constant(), n_landmarks=2, n_draws=2).normalisation_error
    assert small("single").odds_error(Constant()).value / 128 > 0.05**2
    assert error.value < 0.05


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_zero_odds_give_an_infinite_loss(max_cells):
    problem = small("single", max_cells)
    report = audit(problem, Altered(problem.model, lambda scores: np.where(scores < 0, -np.inf, scores)), n_draws=2)
    stored = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert stored["excess_cross_entropy"]["value"] == stored["excess_share"]["value"] == "inf"
    assert 0 < report.bounds["surrogate_risk"].ratio < 1
    assert "inf, vacuous" in str(report)


def test_float32_round_off_is_not_fitted():
    problem = with_redundancy((0.05, 0.15), "single")
    report = audit(problem, Altered(problem.model, lambda scores: scores.astype(np.float32)), n_draws=4)
    assert 0 < report.excess_cross_entropy.value < 1e-12
    assert report.best_linear_risk["critic"].value == pytest.approx(report.best_linear_risk["g*"].value, abs=1e-6)


def test_16_bit_scores_are_pointed_out():
    critic = Altered(small("lda").model, lambda scores: scores.astype(np.float16))
    assert "16-bit" in str(audit(small("lda"), critic, n_draws=2))


def test_a_view_that_cannot_occur_is_not_the_worst_and_independent_views_have_no_share():
    table = Table([[0.25, 0.25], [0.25, 0.25], [0, 0]], f=[[-2, 0], [0, 2], [9, 9]])
    report = audit(table, np.log([[1, 1], [2, 2], [50, 50]]), n_draws=2)
    assert (report.worst_view.row, report.odds_bound) == (1, pytest.approx(2))
    assert report.excess_share is None
    assert "independent views" in str(report)


def test_a_critic_with_no_cross_entropy_keeps_the_other_measures():
    critic = SimpleNamespace(odds=lambda x, z: np.full((x.shape[0], z.shape[0]), -1.0))
    report = audit(Table([[0.4, 0.1], [0.1, 0.4]], f=[[1, 0], [0, -1]]), critic, n_draws=2)
    assert report.excess_cross_entropy is report.bounds["plug_in_risk"].bound is None
    assert report.odds_error.value == pytest.approx((2.6**2 + 1.4**2) / 2)
    assert "negative odds" in str(report)


class Huge(Constant):
    def odds_bound(self):  # or a sample would clip it
        return 1e99


@pytest.mark.parametrize("max_cells", [10**7, 0])
@pytest.mark.parametrize(
    ("critic", "message"), [(Constant(np.nan), "NaN"), (Huge(1e4), "overflow"), (object(), "log_odds")]
)
def test_unusable_critics_are_refused(max_cells, critic, message):
    with pytest.raises(ValueError, match=message):
        audit(small("single", max_cells), critic)


def test_odds_with_a_heavy_tail_give_no_best_risk_over_that_of_predicting_0():
    class Wild:
        def log_odds(self, x, z):
            rng = np.random.default_rng(0)
            return (x @ rng.normal(size=(500, 8))) @ (z @ rng.normal(size=(500, 8))).T

    problem = task("single-5").resampled(0.05, np.random.default_rng(0))
    risk = audit(problem, Wild(), n_draws=8).best_linear_risk["critic"]
    assert risk.interval()[0] < risk.value < problem.label_variance().value + Z * risk.stderr < 1.2


def test_a_critic_that_bounds_its_own_odds_gets_every_bound_without_a_table():
    class Bounded(Constant):
        def odds_bound(self):
            return 1.0

    exact, sampled = (audit(small("single", cells), Bounded(), n_draws=2) for cells in (10**7, 0))
    assert exact.odds_bound <= sampled.odds_bound == pytest.approx(3)  # 1/prior
    assert all(link.ratio < 1.1 for link in sampled.bounds.values())


def test_every_bound_is_there_with_the_sides_that_a_check_finds():
    problem = small("lda")
    critic = Altered(problem.model, np.tanh)
    links = {link.statement: link for link in audit(problem, critic, n_draws=2).bounds.values()}
    parts = {part.name: part for part in verify.check("error-transform", problem, critic, n_draws=2).parts}
    judged = [bound.wording for bound in CLAIMS["error-transform"].bounds if parts[bound.wording].left is not None]
    assert len(judged) >= 6
    for wording in judged:
        link, part = links[wording], parts[wording]
        assert (link.measured.value, link.bound.value) == pytest.approx((part.left, part.right))


@pytest.mark.parametrize("max_cells", [10**7, 0])
@pytest.mark.parametrize("normalise", [False, True])
def test_a_critic_scores_no_block_of_pairs_twice(max_cells, normalise):
    problem, blocks = small("single", max_cells), []

    def log_odds(x, z):
        if min(x.shape[0], z.shape[0]) > 2:  # two views are scored to learn the scores' type
            blocks.append((x.toarray().tobytes(), z.toarray().tobytes()))
        return problem.model.log_odds(x, z)

    audit(problem, SimpleNamespace(log_odds=log_odds), n_landmarks=4, n_draws=2, normalise=normalise)
    assert len(blocks) == len(set(blocks)) > 0
    assert len(blocks) == 1 or not max_cells


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_scores_with_a_term_in_x_are_named_and_normalised(max_cells):
    problem = small("single", max_cells)
    critic, settings = infonce_scores(problem), {"n_landmarks": 16, "n_draws": 4}
    raw, mended = audit(problem, critic, **settings), audit(problem, critic, normalise=True, **settings)
    assert "normalise=True" in str(raw)
    assert "normalise=True" not in str(mended)
    assert raw.excess_share > 1  # worse than a constant
    # A mean over 4,096 views is off by about √(Var g*/4096), which is 0.02.
    assert mended.normalisation_error.value < (1e-12 if max_cells else 0.06)
    assert mended.excess_share.value < (1e-12 if max_cells else 0.01)
    assert mended.best_linear_risk["critic"] < raw.best_linear_risk["critic"].value - 0.05


def infonce_scores(problem):
    return Shifted(problem.model, lambda x: 2.0 * x[:, 0] - 5)


def test_a_matrix_of_scores_is_normalised_and_keeps_its_precision():
    table = with_redundancy((0.05, 0.15), "single").table()
    scores = (table.scores() + np.arange(len(table.p_x))[:, None] / 100).astype(np.float32)
    risks = audit(table, scores, normalise=True, n_draws=4).best_linear_risk
    assert risks["critic"].value == pytest.approx(risks["g*"].value, abs=1e-6)


@pytest.mark.parametrize("features", ["odds", "log"])
def test_one_word_landmarks_against_every_draw_and_with_no_bound(features):
    problem = small("lda")
    critic, words = Altered(problem.model, np.tanh), np.eye(3, dtype=int)
    report = audit(problem, critic, n_landmarks=1, landmark_length=1, features=features, n_draws=300)
    for name, scorer in (("critic", critic), ("g*", None)):
        risks = [problem.best_linear_risk(word[None], scorer, features).value for word in words]
        assert agree(report.best_linear_risk[name], Estimate(np.exp(problem.model.log_prob(words)) @ risks))
    assert (report.plug_in_risk, "best_linear_risk" in report.bounds) == ({}, False)
    assert ("no theorem covers" in str(report)) == (features == "log")
    assert "landmarks of 1 word" in str(report)


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_an_encoder_of_the_posterior_has_the_least_risk_though_it_is_centred(max_cells):
    model = small("single").model
    problem = Problem(model, (3, 3), Label([4, 5, 7]), max_cells=max_cells, n_samples=2048)
    report = audit(problem, encoder=lambda x: model.posterior_mean(x)[:, :2] - 1 / 3, n_draws=2)
    assert list(report.best_linear_risk) == ["encoder", "g*", "untrained", "bag of words"]
    assert report.best_linear_risk["encoder"].value == pytest.approx(report.eps_x.value)
    assert (report.posterior_r2.value, report.n_features) == (pytest.approx(1), 2)
    assert json.loads(json.dumps(report.to_dict()))["n_features"] == len(report.to_frame()) - 2


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_an_encoder_that_tells_one_of_three_topics_apart_explains_half(max_cells):
    problem = Problem(SingleTopic(np.eye(3)), (1, 1), Label([-1, 0, 1]), max_cells=max_cells, n_samples=2048)
    report = audit(problem, encoder=lambda x: x[:, [0]], n_draws=2)
    assert agree(report.posterior_r2, Estimate(1 / 2))
    assert agree(report.best_linear_risk["encoder"], Estimate(1 / 6))
    assert report.posterior_r2.exact == bool(max_cells)
    assert report.posterior_r2.stderr < 0.02


def test_an_encoder_from_torch_on_a_table():
    import torch

    layer, table = torch.nn.Linear(2, 1), Table([[0.4, 0.1], [0.1, 0.4]], f=[[1, 0], [0, -1]])
    torch.nn.init.eye_(layer.weight)
    report = audit(table, encoder=lambda x: layer(torch.tensor(x.toarray()).float()), n_draws=2)
    assert (report.best_linear_risk["encoder"].value, report.posterior_r2) == (pytest.approx(0.16), None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either a critic or an encoder"),
        ({"critic": Constant(), "encoder": abs}, "either a critic or an encoder"),
        ({"encoder": abs, "normalise": True}, "only a critic"),
        ({"encoder": 3}, "encoder must be a function"),
        ({"encoder": lambda x: np.ones((1, 1))}, "encoder gave 1 rows"),
        ({"critic": Constant(), "features": "logs"}, "features must be one of"),
        ({"critic": Constant(), "landmark_length": 0}, "landmark_length"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        audit(small("single"), n_draws=2, **settings)


def test_the_bound_on_short_landmarks_is_measured_with_them():
    problem, settings = small("lda"), {"n_landmarks": 4, "n_draws": 2}
    critic = Altered(problem.model, np.tanh)
    assert "short-landmarks" not in audit(problem, critic, **settings).bounds
    link = audit(problem, critic, landmark_length=1, **settings).bounds["short-landmarks"]
    parts = verify.check("error-transform", problem, critic, landmark_length=1, **settings).parts
    (part,) = (part for part in parts if part.name == link.statement)
    assert (link.measured.value, link.bound.value) == pytest.approx((part.left, part.right))


def test_round_off_is_not_printed_as_a_standard_error():
    report = audit(small("single"), small("single").model, n_draws=8)
    assert report.best_linear_risk["g*"].stderr < 1e-15
    assert "0.2 ± 0 " in str(report)
    assert not re.search(r"± [\d.]+e-1[5-9]", str(report))
