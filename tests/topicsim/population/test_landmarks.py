import numpy as np
import pytest
from scipy import stats

from topicsim import with_redundancy
from topicsim.combinatorics import compositions
from topicsim.kernels.multinomial import Multinomial
from topicsim.population import landmarks
from verify.problems.critics import RandomMixture

LAW = np.array([0.55, 0.0, 0.4495, 0.0005])


@pytest.mark.parametrize("size", [1, 8, 9, 40])
def test_counts_follow_the_multinomial_law(size):
    counts = Multinomial(LAW, size).counts(200_000, np.random.default_rng(0))
    possible = compositions(size, 4)
    expected = len(counts) * stats.multinomial.pmf(possible, size, LAW)
    digits = (size + 1) ** np.arange(4)
    seen = np.bincount((counts @ digits).astype(int), minlength=(size + 1) ** 4)[possible @ digits]
    assert seen[expected > 0].sum() == len(counts)
    common = expected > 20
    rest = [[part[~common].sum()] * bool(expected[~common].sum()) for part in (seen, expected)]
    assert stats.chisquare([*seen[common], *rest[0]], [*expected[common], *rest[1]]).pvalue > 1e-4


@pytest.mark.parametrize("size", [0, 3, 128, 30_000, 10**9])
def test_the_last_draw_has_a_law_of_its_own_at_any_size(size):
    counts = Multinomial(LAW, size, last=np.array([0, 1.0, 0, 0])).counts(20_000, np.random.default_rng(0))
    assert (counts[:, 1] == 1).all()
    assert (counts.sum(axis=1) == size + 1).all()
    assert counts[:, 0].mean() == pytest.approx(size * 0.55, abs=4 * stats.sem(counts[:, 0]))
    assert counts[:, 0].var() == pytest.approx(size * 0.55 * 0.45, rel=4 * np.sqrt(2 / len(counts)))


@pytest.mark.parametrize("critic", [None, RandomMixture(0)])
def test_fits_made_together_are_those_of_the_table(family, critic):
    table = with_redundancy(0.02, family).table_for(critic)
    risks = table.compare(critic).draws().risks(6, 200, np.random.default_rng(0))
    counts = Multinomial(table.p_z, 6).counts(200, np.random.default_rng(0))
    odds = table.odds(critic)
    alone = [table.linear_fit(odds[:, row > 0]).risk for row in counts]
    assert (np.abs(risks.best - alone) <= risks.roundoff).all()


def test_a_fit_does_not_depend_on_those_made_beside_it():
    table = with_redundancy(0.02).table_for()
    best = table.compare().draws().risks(6, 200, np.random.default_rng(0)).best
    landmarks._known_fits.cache_clear()
    alone = table.compare().draws()
    counts = Multinomial(table.p_z, 6).counts(200, np.random.default_rng(0))
    assert best.tolist() == [alone.best_with(row > 0)[0] for row in counts]
