import numpy as np
import pytest
from sklearn.cross_decomposition import CCA

import verify
from tests.verify.claims.edge_subjects import ODD, violated, with_shrunk_odds
from topicsim import LDA, Label, Problem, Table, block_topics, with_redundancy
from verify.problems.toys import faint_marker, uneven


def test_scikit_learn_finds_the_same_correlations_and_coefficients_on_samples(family):
    problem, n_docs = uneven(family), 100_000
    corpus = problem.sample(n_docs, seed=0)
    # The counts sum to a constant, so one word is left out.
    x, z = CCA(2, tol=1e-10).fit_transform(*(view.toarray()[:, :-1] for view in (corpus.x, corpus.z)))
    x, z = x / x.std(axis=0), z / z.std(axis=0)
    exact, allowed = verify.check("cca", problem).details["x"], 5 / np.sqrt(n_docs)
    assert (x * z).mean(axis=0) == pytest.approx(exact["correlations"][:2], abs=allowed)
    assert np.abs(corpus.y @ x / n_docs) == pytest.approx(np.abs(exact["coefficients"][:2]), abs=allowed)


def test_disjoint_topics_under_lda_have_a_closed_form():
    details = verify.check("cca", Problem(LDA(block_topics(3, 3), 0.5), (4, 2), Label([-1, 0, 1]))).details
    assert details["x"]["correlations"] == pytest.approx([np.sqrt(4 / 5.5 * 2 / 3.5)] * 2, rel=1e-12)
    assert details["eps_linear"] == pytest.approx(details["eps"], rel=1e-10)  # the posterior mean is linear


@pytest.mark.parametrize("rho", [0.0, 0.6, 0.999])
def test_correlated_signs_approach_the_sharper_bound(rho):
    """Y = X + Z has b = 1 + ρ and ε_lin = 1 − ρ²."""
    table = Table(np.array([[1 + rho, 1 - rho], [1 - rho, 1 + rho]]) / 4, [[-2, 0], [0, 2]])
    sharper = verify.check("cca", table).parts[1]
    assert (sharper.left, sharper.right) == pytest.approx(((1 + rho) * (1 - rho**2), 2 * (1 - rho**2)), rel=1e-9)


def test_merging_words_changes_nothing(family):
    problem = with_redundancy((0.05, 0.1), family, lengths=(3, 3))
    merged, full = (verify.check("cca", problem.table(merge)).details["x"] for merge in (True, False))
    assert len(merged["correlations"]) < len(full["correlations"])
    assert merged["disagreement"] == pytest.approx(full["disagreement"], rel=1e-10)


def test_random_tables_obey_every_part():
    rng = np.random.default_rng(0)
    for rows, columns in rng.integers(1, 7, (100, 2)):
        joint = rng.dirichlet(np.full(rows * columns, 0.1)).reshape(rows, columns)
        views = (rng.integers(3, size=(size, 3)) for size in (rows, columns))
        assert not violated(verify.check("cca", Table(joint, rng.normal(size=joint.shape), *views)))


@pytest.mark.parametrize(
    ("twin", "ending"), [("1.5-eps", "≤ 1.5ε_lin"), ("no-threshold", "0.99 ≤ 4ε_lin"), ("nonlinear-eps", "≤ 4ε")]
)
def test_each_twin_breaks_its_own_part(twin, ending):
    problem = faint_marker("single") if twin == "nonlinear-eps" else with_redundancy(0.02, "single")
    names = violated(verify.check("cca", problem, twin=twin, threshold=0.99))
    assert [name.endswith(ending) for name in names] == [True, True]


def test_a_label_that_is_linearly_redundant_fails_the_demonstration():
    assert verify.check("cca", with_redundancy(0.02), demonstrate="nonlinear").verdict == "violated"


def test_a_fault_that_keeps_the_marginals_is_caught(family):
    assert verify.check("cca", with_shrunk_odds(family)).verdict == "violated"


@pytest.mark.parametrize("name", ODD)
def test_odd_subjects(name):
    assert verify.check("cca", ODD[name]()).verdict in ("holds", "vacuous", "not-applicable")


@pytest.mark.parametrize("settings", [{"threshold": 1}, {"threshold": 0}, {"threshold": "high"}, {"demonstrate": "x"}])
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        verify.check("cca", uneven("single"), **settings)
