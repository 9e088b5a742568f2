"""Everything that the checker trusts, on random tables. Each draw of landmarks is fitted here by least squares."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import sympy

from verify.claims.central.error_transform import LINEAR
from verify.core.quantities import Inputs, Quantities
from verify.proving import checker, lemmas
from verify.proving.formula import code


def random_inputs(rng):
    shape = rng.integers(2, 4, 2)
    joint, f = rng.random(shape) ** rng.choice([1, 6]) + 1e-4, rng.normal(rng.choice([0, 2]), 1, shape)
    joint /= joint.sum()
    odds = joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)) * rng.lognormal(0, rng.choice([0.05, 1]), shape)
    n_landmarks = int(rng.integers(1, 5))
    delta = rng.uniform(2.0**-n_landmarks, 0.95)
    return Inputs({"joint": joint, "f": f, "odds": odds, "n_landmarks": n_landmarks, "delta": delta})


class World:
    """The value of each of the checker's symbols on one table."""

    def __init__(self, seed):
        inputs = random_inputs(np.random.default_rng(seed))
        self.q = q = Quantities(inputs).given(**LINEAR.terms(Quantities(inputs), inputs))
        self.functions = {"f": q.f, "m": q.learned.mu[:, None]}
        self.values = {name: getattr(q, name) for name in checker.QUANTITIES if not name.startswith("learned_")}
        self.values |= {f"learned_{name}": getattr(q.learned, name) for name in checker.READOUTS}
        for of, word, own in (("", "h", q), ("learned_", "k", q.learned)):
            self.draw(own, of, word)

    def draw(self, q, of, word):
        """`Quantities` has the plug-in risk from the lemma itself, so here it is a sum over every draw."""
        draws, root, plug_in, near = list(product(range(len(q.p_z)), repeat=q.n_landmarks)), np.sqrt(q.p_x), 0, []
        for draw in map(list, draws):
            features, chance = q.odds[:, draw], q.p_z[draw].prod()
            plug_in += chance * q.risk(features @ q.f_z[draw] / len(draw))
            fit = features @ np.linalg.lstsq(root[:, None] * features, root * q.mu)[0]
            near += [(q.risk(fit), chance, fit)] * bool(q.p_x @ (fit - q.mu) ** 2 <= q.eps_lm)
        assert sum(chance for _, chance, _ in near) >= 1 - q.delta
        self.values[f"{of}plug_in_risk"] = plug_in
        self.functions[word] = max(near, key=lambda each: each[0])[2][:, None]

    def cells(self, word):
        joint, found = self.q.joint, self.functions[word[-1]]
        for view in reversed(word[:-1]):
            axis = {"X": 1, "Z": 0, "E": None}[view]
            found = (joint * found).sum(axis, keepdims=True) / joint.sum(axis, keepdims=True)
        return found

    def inner(self, first, second):
        return (self.q.joint * self.cells(first) * self.cells(second)).sum()

    def value(self, polynomial):
        def of(name):
            return self.inner(name[1], name[2:-1]) if name[0] == "<" else self.values[name]

        return float(polynomial.xreplace({symbol: sympy.Float(of(symbol.name)) for symbol in polynomial.free_symbols}))


@pytest.fixture(scope="module")
def worlds():
    return [World(seed) for seed in range(60)]


def read(text):
    return checker.Reader().value(checker.parse(text))


@pytest.mark.parametrize("lemma", lemmas.LEMMAS, ids=lambda lemma: lemma.code)
def test_a_lemma_holds_and_is_printed_as_the_checker_has_it(lemma, worlds):
    slack = read(lemma.code)
    values = np.array([world.value(slack) for world in worlds])
    assert values.min() > -1e-9
    assert (np.abs(values).max() < 1e-9) == lemma.is_equation == (lemma.code in checker.ZEROS)
    assert slack == read(code(sympy.expand(lemma.right - lemma.left)))


def test_every_lemma_is_tested_here_and_proved_in_the_manual():
    assert set(checker.LEMMAS) <= {lemma.code for lemma in lemmas.LEMMAS}
    page = (Path(__file__).parents[3] / "docs" / "proofs.md").read_text("utf-8")
    for name in (*checker.LEMMAS, *lemmas.RULES):
        assert f"`{name.removeprefix('learned_')}`" in page


def test_inner_products_with_one_name_have_one_value(worlds):
    words = ["".join(views) + last for n in range(3) for views in product("XZE", repeat=n) for last in "fmh"]
    for world, (first, second) in zip(worlds * 26, product(words, repeat=2), strict=False):
        assert world.value(checker.inner(first, second)) == pytest.approx(world.inner(first, second), abs=1e-12)


def test_the_pointwise_formulas_have_the_quantities_as_their_means(worlds):
    variables = checker.TRUE, checker.LEARNED, checker.SCALED, checker.LARGER
    means = {name: sympy.lambdify(variables, formula) for name, formula in checker.MEANS.items()}
    moments = {name: sympy.lambdify(variables, [g, v]) for name, (_, g, v) in checker.MOMENTS.items()}
    for world in worlds:
        q, learned = world.q, world.q.learned.odds
        pairs = q.odds, learned, learned / (learned @ q.p_z)[:, None], np.maximum(q.odds, learned)
        assert pairs[3].max() <= q.odds_bound
        for name, formula in means.items():
            assert q.p_x @ formula(*pairs) @ q.p_z == pytest.approx(world.values[name])
        for name, formulas in moments.items():
            (g, v), u = formulas(*pairs), q.f_z - (name == "centred_moment") * (q.f_z.max() + q.f_z.min()) / 2
            error = world.value(read(checker.MOMENTS[name][0]))
            assert q.p_x @ ((g - q.odds) @ (q.p_z * u)) ** 2 == pytest.approx(error, abs=1e-12)
            assert np.max((v * u**2) @ q.p_z) <= world.value(read(name)) * (1 + 1e-9)
