"""Whatever reports a number takes it from one place, so all agree for one seed."""

import numpy as np
import pytest
from scipy.stats import chisquare

import verify
from tests.doubles import Altered
from topicsim import LDA, Label, Problem, SingleTopic, Table, dirichlet_topics, with_redundancy
from verify.core.intervals import Budget
from verify.core.measurement import Measurement

TOPICS, LABEL = dirichlet_topics(3, 6, 0.3, seed=0), Label([-1, 0, 1])


@pytest.mark.parametrize("max_cells", [10**7, 0], ids=["table", "sample"])
@pytest.mark.parametrize("model", [SingleTopic(TOPICS), LDA(TOPICS, 0.3)], ids=["single", "lda"])
def test_checks_audits_and_decompositions_report_one_best_linear_risk(model, max_cells):
    problem, settings = (
        Problem(model, (3, 2), LABEL, max_cells=max_cells, n_samples=2000),
        {"n_landmarks": 4, "seed": 3},
    )
    critic = problem.clipped(Altered(model, lambda scores: 0.9 * scores))
    measured = Measurement(problem, critic, n_draws=32, **settings)
    report = verify.audit(problem, critic, n_draws=32, **settings).best_linear_risk
    assert (report["g*"], report["critic"]) == (measured.best_linear_risk, measured.learned.best_linear_risk)
    chain = verify.check("error-transform", problem, critic, n_draws=32, **settings).details
    assert (chain["best_linear_risk"], chain["critics"][0]["best_linear_risk"]) == (report["g*"], report["critic"])
    assert Measurement(problem, n_draws=32, n_landmarks=4, seed=4).best_linear_risk != report["g*"]
    if max_cells:  # on a sample, a decomposition takes the mean of the draws, with no cap on it
        parts = verify.decompose(problem, critic, n_draws=32, **settings)
        terms = parts.redundancy.measured + parts.landmarks.measured + parts.critic.measured
        assert terms.value == pytest.approx(report["critic"].value)


@pytest.mark.parametrize("max_cells", [10**7, 0], ids=["table", "sample"])
def test_with_default_settings_the_redundancy_claim_an_audit_and_an_inequality_agree(max_cells):
    problem = Problem(SingleTopic(TOPICS), (2, 2), LABEL, max_cells=max_cells, n_samples=2000)
    (row,) = verify.check("redundancy", problem, n_landmarks=2, rate=False).details["by_landmarks"]
    own = verify.check(verify.inequality("")(lambda q: (q.best_linear_risk, 1)), problem, n_landmarks=2)
    audited = verify.audit(problem, problem.model, n_landmarks=2).best_linear_risk["g*"]
    assert row["best_linear_risk"] == audited
    assert own.parts[0].left == audited.value


def test_an_audit_scores_a_critic_on_its_table_once():
    problem, sizes = Problem(SingleTopic(TOPICS), (2, 2), LABEL), []
    verify.audit(problem, Altered(problem.model, lambda scores: sizes.append(scores.size) or scores), n_draws=2)
    assert sizes.count(problem.table().joint.size) == 1


def test_an_audit_takes_any_number_of_landmarks_on_a_table():
    problem = Problem(SingleTopic(TOPICS), (2, 2), LABEL)
    risk = verify.audit(problem, problem.model, n_landmarks=10**7).best_linear_risk["critic"]
    assert risk.value == pytest.approx(problem.eps_x().value)


def test_more_effort_keeps_an_exact_eps_that_the_dial_knows():
    problem = with_redundancy(0.01, "lda", n_topics=10, vocab_size=100, lengths=(20, 20))
    assert not problem.has_table(merge=True)
    assert Measurement(problem, budget=Budget(effort=2)).eps_x == problem.eps_x()
    assert problem.eps_x().exact


# Words 0 and 1 are interchangeable, and so are 2 and 3. So g* has a smaller table than a critic has.
BLOCKS = Problem(LDA([[0.3, 0.3, 0.1, 0.1, 0.2], [0.05, 0.05, 0.45, 0.45, 0]], [0.2, 0.6]), (3, 2), Label([1, -1]))


def test_a_critic_meets_the_landmarks_of_g_where_words_are_interchangeable():
    settings = {"n_landmarks": 2, "n_draws": 32}
    risks = verify.audit(BLOCKS, BLOCKS.model, **settings).best_linear_risk
    (row,) = verify.check("redundancy", BLOCKS, rate=False, **settings).details["by_landmarks"]
    parts, study = verify.decompose(BLOCKS, **settings), verify.scaling(BLOCKS, [BLOCKS.model], **settings)
    others = risks["critic"], row["best_linear_risk"], parts.redundancy.measured + parts.landmarks.measured
    assert [each.value for each in others] == pytest.approx([risks["g*"].value] * 3)
    assert study.points[0].excess_risk.value == pytest.approx(study.true_excess_risk.value)


def test_landmarks_that_follow_those_of_g_have_the_law_of_z():
    drawn = np.concatenate(list(BLOCKS.compare(BLOCKS.model).draws().landmarks(50, 1000, np.random.default_rng(0))))
    assert chisquare(np.bincount(drawn), BLOCKS.table().p_z * len(drawn)).pvalue > 1e-6


def test_the_interval_of_a_risk_on_a_table_allows_for_draws_that_miss_a_topic():
    problem = Problem(SingleTopic(np.eye(2), [0.9, 0.1]), (1, 1), Label([0, 1]))
    low, high = Measurement(problem, n_landmarks=100).best_linear_risk.interval()
    assert low <= 0.9**100 * 0.1 <= high < 0.002


def test_a_critic_is_not_clipped_under_g_against_landmarks_that_are_longer_than_z():
    model = LDA(0.88 * np.eye(4) + 0.03, 0.3)
    problem = Problem(model, (8, 1), Label(np.zeros(4), np.eye(4)), max_cells=0, n_samples=500)
    critic, corpus = problem.clipped(Altered(model, lambda scores: scores)), model.sample(50, (8, 8), seed=0)
    odds = np.exp(model.log_odds(corpus.x, corpus.z))
    assert odds.max() > critic.bound
    assert Measurement(problem, critic, landmark_length=8).learned.draws.score(corpus.x, corpus.z) == pytest.approx(
        odds
    )


def test_landmarks_with_no_table_leave_an_unbounded_critic_no_upper_limit_though_the_views_have_one():
    problem = Problem(SingleTopic(TOPICS), (2, 1), LABEL, max_cells=200, n_samples=500)
    critic, settings = Altered(problem.model, np.sin), {"landmark_length": 3, "n_landmarks": 2, "n_draws": 2}
    parts = verify.decompose(problem, critic, ridge=0.1, **settings)
    assert problem.has_table()
    assert parts.total.interval()[1] == np.inf
    assert any("held-out" in note for note in parts.notes)


def test_views_that_never_occur_do_not_stand_in_the_way_of_log_odds():
    joint, f = np.array([[0.3, 0.1], [0.1, 0.2], [0.1, 0.2]]), np.array([[1, 0], [2, -1], [0, 3]])
    plain, padded = Table(joint, f), Table(np.pad(joint, (0, 1)), np.pad(f, (0, 1)))
    risks = [table.best_linear_risk([0], features="log").value for table in (plain, padded)]
    totals = [
        verify.decompose(table, features="log", n_landmarks=1, n_draws=2).total.value for table in (plain, padded)
    ]
    assert (risks[0], totals[0]) == pytest.approx((risks[1], totals[1]))


def test_a_scaling_law_and_its_errors_do_not_depend_on_the_unit_of_the_label():
    model = SingleTopic(TOPICS)
    critics = [Altered(model, lambda scores, t=t: scores + t * np.sin(5 * scores)) for t in (0.01, 0.03, 0.1)]
    problems = (Problem(model, (2, 2), Label(unit * LABEL.topic)) for unit in (1, 1e-14))
    usual, tiny = (verify.scaling(problem, critics, n_landmarks=4) for problem in problems)
    assert tiny.slope().value == pytest.approx(usual.slope().value)
    assert "± 0\n" not in str(tiny)


def test_an_inequality_gets_the_saturated_risk_of_the_critic():
    table = Table([[0.4, 0.1], [0.1, 0.4]], [[1, 1], [-1, -1]])

    class Constant:
        def log_odds(self, x, z):
            return np.zeros((x.shape[0], z.shape[0]))

    claim = verify.inequality("")(lambda q: (q.learned.saturated_risk, 2))
    assert verify.check(claim, table, Constant()).parts[0].left == pytest.approx(1)
