"""Nothing that we draw inside a call repeats what a user draws from a seed."""

import numpy as np
import pytest

import topicsim
import verify
from topicsim import LDA, Label, Problem

MODEL, LABEL = LDA(topicsim.separated_topics(3, 300, 0.8), 0.3), Label([-1, 0, 1])
DOC = MODEL.sample(1, (3, 0), seed=0).x


def sampled(seed):
    return Problem(MODEL, (3, 3), LABEL, max_cells=0, n_samples=500, seed=seed)


def state(rng):
    return rng.bit_generator.state["state"]["inc"]  # fixed when it is seeded


def of_users(seed):
    keys = [seed, *([seed, index] for index in range(8)), *np.random.SeedSequence(seed).spawn(8)]
    return {state(np.random.default_rng(key)) for key in keys}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "call",
    [
        lambda seed: sampled(seed).best_linear_risk(DOC),
        lambda seed: sampled(seed).surrogate_risk(MODEL),
        lambda seed: topicsim.bracket_redundancy(MODEL, (2, 2), LABEL, seed, n_docs=100, n_sweeps=1),
        lambda seed: verify.audit(sampled(seed), MODEL, n_landmarks=2, n_draws=2, seed=seed),
        lambda seed: verify.check("factorisation", sampled(seed), seed=seed, n_landmarks=2, n_docs=2),
    ],
    ids=["readout", "critic", "bracket", "audit", "check"],
)
def test_no_document_of_ours_comes_from_a_users_stream(monkeypatch, call, seed):
    used, draw = set(), topicsim.models.dirichlet.draw
    monkeypatch.setattr(
        "topicsim.models.dirichlet.draw", lambda alpha, n, rng: used.add(state(rng)) or draw(alpha, n, rng)
    )
    call(seed)
    assert used
    assert not used & (of_users(0) | of_users(1))


def test_a_predictor_that_remembers_a_users_sample_gains_nothing():
    problem = Problem(MODEL, (20, 20), LABEL, max_cells=0, n_samples=500)
    remembered = {row.tobytes() for row in problem.sample(500, seed=0).x.toarray()}
    scored = set()
    problem.risk(lambda x: scored.update(row.tobytes() for row in x.toarray()) or np.zeros(x.shape[0]))
    assert len(scored) == 500
    assert not scored & remembered


def test_a_single_topic_sample_is_not_the_users_either():
    problem, scored = topicsim.task("single-20"), []
    problem.risk(lambda x: scored.append(x) or np.zeros(x.shape[0]))
    shared_words = scored[0].multiply(problem.sample(problem.n_samples, seed=0).x).sum(axis=1)
    assert (shared_words > 0).mean() < 0.05
