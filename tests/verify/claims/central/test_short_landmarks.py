import numpy as np
import pytest

import verify
from tests.doubles import Constant
from topicsim import LDA, Label, Problem, Table, dirichlet_topics, task
from verify.problems import toys


def test_one_word_of_disjoint_topics_by_hand():
    """With two topics u = ±1 and g* = 2·E[θ_k | x], so E[u²g*²] = 1 + F, and σ′² = 1."""
    problem = Problem(LDA(np.eye(2), 0.5), (3, 3), Label([-1, 1]))
    details = verify.check("short-landmarks", problem, n_landmarks=8).details
    size = 0.5 * 3 / 4  # Var Y·m/(α₀ + m)
    assert details["f_x_moment"].value == pytest.approx(size)
    assert details["short_variance"].value == pytest.approx(1)
    assert details["by_landmarks"][0]["bound"].value == pytest.approx(problem.eps_x().value + size / (1 + 8 * size))


@pytest.mark.parametrize("label", [Label([1, 0, -1]), Label([-0.7] * 3, quadratic=np.eye(3))], ids=["linear", "purity"])
def test_dense_topics_give_one_answer_with_a_table_and_without(label):
    model = LDA(0.94 * np.eye(3).repeat(2, axis=1) / 2 + 0.06 * dirichlet_topics(3, 6, 1.0, seed=0), 0.3)
    exact, sampled = (
        verify.check("short-landmarks", Problem(model, (5, 5), label, **settings), n_landmarks=256)
        for settings in ({}, {"max_cells": 0, "n_samples": 4000})
    )
    assert exact.verdict == sampled.verdict == "holds"
    for name in ("short_variance", "f_x_moment"):
        low, high = sampled.details[name].interval(0.999)
        assert low <= exact.details[name].value <= high


def test_the_default_length_is_the_labels_degree():
    problems = task("lda-toy"), toys.needs_embedding("lda")
    assert [verify.check("short-landmarks", p, n_landmarks=64).details["landmark_length"] for p in problems] == [1, 2]


def test_a_table_has_no_short_landmarks():
    assert verify.check("short-landmarks", Table(np.eye(2) / 2, np.eye(2))).verdict == "not-applicable"


def test_a_useless_critic_falls_short_and_the_note_spares_the_theorem():
    result = verify.check("short-landmarks", task("lda-toy"), Constant(), n_landmarks=64)
    (part,) = (part for part in result.parts if part.verdict == "violated")
    assert "of ĝ" in part.name
    assert "nothing against the theorem" in part.note
