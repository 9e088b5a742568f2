"""Whatever reports a number takes it from one place, so all agree for one seed."""

import pytest

import verify
from tests.doubles import Altered
from topicsim import LDA, Label, Problem, SingleTopic, dirichlet_topics, with_redundancy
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
