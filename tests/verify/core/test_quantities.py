"""The arithmetic-neutral quantities, against topicsim's own and against brute force."""

import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy

from topicsim.population.table import LabelledTable
from verify import Quantities
from verify.core import quantities, shapes
from verify.core.assumptions import full_table
from verify.core.exact import Exact, exactly
from verify.core.quantities import Inputs, table_inputs
from verify.problems import model_files
from verify.search.witness import inputs_of


@pytest.fixture(params=shapes.EVERY_SHAPE, ids=lambda shape: f"{shape.family}-{shape.rows}x{shape.columns}")
def model(request):
    free = shapes.Coordinates(np.random.default_rng(0).normal(size=100), digits=3)
    document = json.loads(json.dumps(request.param.document(free, {"odds_factor"}), default=np.ndarray.tolist))
    table = full_table(model_files.parse(document | {"witness": None})[0])
    document["witness"] |= {"n_landmarks": 3, "delta": 0.3}
    return document, table, table.scores() + np.log(document["witness"]["odds_factor"])


@pytest.fixture(params=[np.asarray, exactly], ids=["floats", "exact"])
def q(request, model):
    return Quantities(inputs_of(model[0], request.param))


def close(found, wanted):
    return Exact.of(found).middle == pytest.approx(float(wanted), rel=1e-9, abs=1e-13)


def test_they_agree_with_the_table(model, q):
    _, table, scores = model
    for name in ("label_mean", "label_variance", "eps_x", "eps_z", "bayes_cross_entropy"):
        assert close(getattr(q, name), getattr(table, name)()), name
    for name in ("surrogate_risk", "landmark_variance"):
        assert close(getattr(q, name), getattr(table, name)()), name
        assert close(getattr(q.learned, name), getattr(table, name)(scores)), name
    for name in ("excess_cross_entropy", "odds_error", "surrogate_error", "odds_bound"):
        assert close(getattr(q, name), getattr(table, name)(scores)), name


def test_risks_over_landmarks_agree_with_listing_every_draw(model, q):
    _, table, scores = model
    draws = [list(draw) for draw in product(range(len(table.p_z)), repeat=3)]
    chances = np.array([table.p_z[draw].prod() for draw in draws])
    for either, critic in ((q, None), (q.learned, scores)):
        best = np.array([table.best_linear_risk(draw, critic).value for draw in draws])
        assert close(either.best_linear_risk, chances @ best)
        assert close(either.best_linear_quantile, min(t for t in best if chances[best > t].sum() <= 0.3))
        assert close(either.plug_in_risk, chances @ [table.plug_in_risk(draw, critic).value for draw in draws])


def test_information_is_a_difference_of_entropies():
    rng = np.random.default_rng(0)
    joint, law = rng.dirichlet(np.ones(6)).reshape(2, 3), rng.dirichlet(np.ones(4), (2, 3))
    q, full = Quantities(table_inputs(LabelledTable(joint, [-1, 0, 0.5, 1], law))), joint[:, :, None] * law

    def h(*summed):
        return entropy(full.sum(axis=summed).ravel())

    assert q.information_x == pytest.approx(h(1) - h(1, 2) - h() + h(2))
    assert q.information_z == pytest.approx(h(0) - h(0, 2) - h() + h(2))


@pytest.mark.parametrize("delta", [0.5, 0.25, 0.125, 0.05, 0.7071067811865476, 0.7071067811865475, 0.9, 0.95, 1e-9])
def test_block_sizes_are_exact_where_a_logarithm_would_round(delta):
    exact = Fraction(repr(delta))
    for size in range(1, 40):
        n = quantities.block_size(size, delta, capped=False)
        assert exact**n * 2**size >= 1 > exact ** (n + 1) * 2**size
        assert quantities.block_size(size, delta) == (n if delta <= 0.5 else size)


def test_mutual_information_and_the_spectrum(model, q):
    table = model[1]
    assert close(q.mutual_information, entropy(table.p_x) + entropy(table.p_z) - entropy(table.joint.ravel()))
    found = [Exact.of(value).middle for value in q.canonical_correlations]
    there_and_back = (table.joint / table.p_x[:, None]) @ (table.joint / table.p_z).T
    squares = np.sort(np.linalg.eigvals(there_and_back).real)[::-1][1 : min(table.joint.shape)]
    assert np.square(found) == pytest.approx(squares, abs=1e-12)


def test_copied_values_have_correlations_of_exactly_1():
    joint = exactly(np.diag([0.5, 0.3, 0.2, 0]))
    assert list(Quantities(Inputs({"joint": joint, "f": joint})).canonical_correlations) == [1, 1, 0]
