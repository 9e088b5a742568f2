"""The search for an identity: right − left as a sum of multiples of lemmas and of mean squares.

A linear programme picks the terms from a fixed stock, and their weights are then solved for in fractions. Nothing here
is trusted, since the checker verifies what is found.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, lru_cache
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy import sparse
from scipy.optimize import linprog

from verify.proving.formula import EPS, EPS_X, EPS_Z, Formula, Root, Square, code, function_code, is_monomial
from verify.proving.functions import GAP_X, GAP_Z, Function, combined, function, given
from verify.proving.lemmas import LEMMAS, Lemma

# A polynomial's coefficients, by a monomial and the name of the inner product that it multiplies, if any.
Column = dict[tuple[sympy.Expr, str], Fraction]

_ONE, _LONGEST_CHAIN, _MOST_PAIRED = sympy.S.One, 4, 40
_PAIR_WEIGHTS = [sign * weight for weight in (Fraction(1), Fraction(2), Fraction(1, 2)) for sign in (1, -1)]
_USUAL = (GAP_X, GAP_Z, function({"f": -1, "XZf": 1}))


class Cross(NamedTuple):
    """E[(w·a + b)²], which over w is the Cauchy–Schwarz inequality behind a root."""

    w: sympy.Symbol
    a: Function
    b: Function


# A lemma's right − left, or a mean square. None stands for 1.
Factor = Lemma | Function | Cross | None
Term = tuple[sympy.Expr, Factor]


@dataclass(frozen=True)
class Identity:
    """A proof of `formula`. A case maps each factor to what multiplies it. Two cases are ε = ε_X and ε = ε_Z."""

    formula: Formula
    cases: tuple[dict[Factor, sympy.Expr], ...]

    def certificate(self) -> dict[str, Any]:
        identities = [[_term_code(times, factor) for factor, times in case.items()] for case in self.cases]
        return {"format_version": 2, "claim": self.formula.code(), "identities": identities}

    def weakened(self, factor: Fraction) -> "Identity":
        """The proof for a larger factor on the right, which adds the extra right side as a term."""
        extra = sympy.expand((factor - self.formula.factor) * _relaxed_right(self.formula))
        cases = ({**case, None: case.get(None, 0) + extra} if extra else case for case in self.cases)
        return Identity(replace(self.formula, factor=factor), tuple(cases))


def _term_code(times: sympy.Expr, factor: Factor) -> str:
    match factor:
        case None:
            return code(times)
        case Lemma():
            text = factor.code
        case Cross(w, a, b):
            text = f"sq({w}*({function_code(a)}) + ({function_code(b)}))"
        case _:
            text = f"sq({function_code(factor)})"
    return text if times == 1 else f"({code(times)})*{text}"


def shortest(formula: Formula) -> Identity | None:
    """A short proof of the formula, if the stock has one."""
    if found := _search(formula, paired=False) or _search(formula, paired=True):
        return found
    # With very little slack, floats lose the term that takes it up.
    found = sharpest(formula)
    return found.weakened(formula.factor) if found and found.formula.factor <= formula.factor else None


def sharpest(formula: Formula) -> Identity | None:
    """The proof with the least factor on the right that the stock allows. That need not be the least true one."""
    if min(_relaxed_right(formula).as_coefficients_dict().values()) <= 0:
        return None
    return _search(replace(formula, factor=Fraction(1)), paired=True, minimise=True)


def _relaxed_right(formula: Formula) -> sympy.Expr:
    return sympy.expand(formula.polynomial + sum(w * a + b / w for a, b, w in formula.roots))


@lru_cache(64)
def _search(formula: Formula, paired: bool, minimise: bool = False) -> Identity | None:
    right, found = _relaxed_right(formula), []
    slack = sympy.expand(formula.factor * right - formula.left)
    eps_is_smaller = any(term.has(EPS) and weight < 0 for term, weight in slack.as_coefficients_dict().items())
    for eps in (EPS_X, EPS_Z) if eps_is_smaller else (EPS,):
        terms = _lemma_terms([right, -formula.left] if minimise else [slack], eps)
        terms += _square_terms(terms, formula, paired)
        columns = [_column(times, factor, eps) for times, factor in terms]
        costs = [_length(term) for term in terms]
        if minimise:
            columns, costs = [*columns, _column(-right, None, eps)], [*(1e-8 * cost for cost in costs), 1]
        weights = _solve(columns, costs, _column(-formula.left if minimise else slack, None, eps))
        if weights is None:
            return None
        least = weights.pop(len(terms), Fraction(0)) if minimise else formula.factor
        case: dict[Factor, sympy.Expr] = defaultdict(int)
        for index, weight in weights.items():
            case[terms[index][1]] += weight * terms[index][0]
        found.append(Identity(replace(formula, factor=least), (dict(case),)))
    most = max(each.formula.factor for each in found)
    return Identity(replace(formula, factor=most), tuple(each.weakened(most).cases[0] for each in found))


def _lemma_terms(sides: list[sympy.Expr], eps: sympy.Symbol) -> list[Term]:
    """Each multiple of a lemma that can cancel a quantity in the sides or in another such, and each monomial met."""
    wanted = dict.fromkeys(each for side in sides for each in _signed(side))
    terms: dict[tuple[sympy.Expr, Lemma], None] = {}
    fresh = list(wanted)
    for _ in range(_LONGEST_CHAIN):
        terms |= dict.fromkeys(
            (times, lemma) for term in fresh for lemma in LEMMAS for times in _multiples(lemma, term)
        )
        met = dict.fromkeys(-times * own for times, lemma in terms for own in _entries(lemma))
        fresh = [term for term in met if term not in wanted]
        wanted |= met
    monomials = dict.fromkeys(term.as_coeff_Mul()[1].xreplace({EPS: eps}) for term in wanted)
    return [*terms, *((monomial, None) for monomial in monomials)]


def _multiples(lemma: Lemma, term: sympy.Expr) -> Iterator[sympy.Expr]:
    """What to multiply the lemma by for it to have this term. Mean squares are left to `_square_terms`."""
    for own in _entries(lemma):
        is_near = term.free_symbols & (own.free_symbols or lemma.right.free_symbols)
        if is_near and not isinstance(own.as_coeff_Mul()[1], Square) and is_monomial(times := term / own):
            yield from [times] * (lemma.is_equation or times.as_coeff_Mul()[0].is_positive)


def _signed(polynomial: sympy.Expr) -> list[sympy.Expr]:
    """Its terms, each with the weight 1 or −1."""
    terms = (term.as_coeff_Mul() for term in polynomial.as_ordered_terms())
    return [sympy.sign(weight) * monomial for weight, monomial in terms if weight]


@cache
def _entries(lemma: Lemma) -> list[sympy.Expr]:
    return _signed(sympy.expand(lemma.right - lemma.left))


def _square_terms(terms: list[Term], formula: Formula, paired: bool) -> list[Term]:
    """Squares of the functions met, of their projections and, if `paired`, of sums of two of those."""
    met: dict[sympy.Expr, list[Function]] = defaultdict(list, {_ONE: [*_USUAL]})
    for monomial, factor in terms:
        times, h = _split(monomial)
        met[times] += [h] if factor is None and h else []
    found: list[Term] = []
    for times, functions in met.items():
        near = _with_projections(functions)
        pairs = combinations(near[:_MOST_PAIRED], 2) if paired and len(functions) > 1 else ()
        sums = [combined((1, a), (weight, b)) for a, b in pairs for weight in _PAIR_WEIGHTS]
        found += [(times, h) for h in _distinct([*_with_projections(near), *sums])]
    for root in formula.roots:
        firsts, seconds = _with_projections(met[root.w]), _with_projections(met[1 / root.w])
        for a, b, weight in product(firsts, seconds, _cross_weights(root, formula)):
            found.append((1 / root.w, Cross(root.w, a, combined((weight, b)))))
    return found


def _cross_weights(root: Root, formula: Formula) -> list[Fraction]:
    """The right weight is that of the inner product that the root bounds, so these are its likely sources."""
    sizes = [1, sympy.sqrt(root.b.as_coeff_Mul()[0]), *formula.left.as_coefficients_dict().values()]
    return sorted({sign * Fraction(size) for size in sympy.sympify(sizes) if size.is_Rational for sign in (1, -1)})


def _with_projections(functions: list[Function]) -> list[Function]:
    views = "XZE" if any(word[0] == "E" for h in functions for word, _ in h) else "XZ"
    parts = [(given(view, h), combined((1, h), (-1, given(view, h)))) for h in functions for view in views]
    return _distinct([*functions, *(part for pair in parts for part in pair)])


def _distinct(functions: Iterable[Function]) -> list[Function]:
    """One from each line through 0."""
    return list(dict.fromkeys(combined((1 / h[-1][1], h)) for h in functions if h))


def _split(monomial: sympy.Expr) -> tuple[sympy.Expr, Function]:
    """A monomial's one mean square, and the rest. A product of mean squares is left whole."""
    for square in monomial.atoms(Square):
        if not (rest := monomial / square).atoms(Square):
            return rest, square.function
    return monomial, ()


def _column(times: sympy.Expr, factor: Factor, eps: sympy.Symbol) -> Column:
    column: Column = defaultdict(Fraction)
    for monomial, weight, a, b in _products(times, factor, eps):
        for (u, first), (v, second) in product(a, b):
            column[monomial, _inner(u, v)] += weight * first * second
        if not a:
            column[monomial, ""] += weight
    return column


def _products(times: sympy.Expr, factor: Factor, eps: sympy.Symbol) -> Iterator[tuple[Any, Any, Function, Function]]:
    """The term as a sum of monomial·weight·E[a·b]. With no a and b, there is no such mean."""
    if isinstance(factor, Cross):
        w, a, b = factor
        yield from ((times * w**2, 1, a, a), (times * w, 2, a, b), (times, 1, b, b))
    elif isinstance(factor, Lemma) or factor is None:
        polynomial = sympy.expand(times * (factor.right - factor.left if factor else 1)).xreplace({EPS: eps})
        for term, weight in polynomial.as_coefficients_dict().items():
            monomial, h = _split(term)
            yield monomial, Fraction(weight), h, h
    else:
        yield times, 1, factor, factor


@cache
def _inner(u: str, v: str) -> str:
    """A name for E[u·v]: move each projection of u over to v, and likewise from v to u, and keep the lesser result."""

    def moved(first: str, second: str) -> str:
        h = function({second: 1})
        for view in first[:-1]:
            h = given(view, h)
        return first[-1] + (h[0][0] if first[-1] == "f" else re.sub("^X", "", h[0][0]))

    return min(moved(u, v), moved(v, u))


def _length(term: Term) -> float:
    """A cost that grows with the term's length in print. It scales as a square does, or splitting one would pay."""
    factor = term[1]
    if factor is None or isinstance(factor, Lemma):
        return 1
    h = factor.a + factor.b if isinstance(factor, Cross) else factor
    return float(sum(weight**2 for _, weight in h)) * sum(len(word) + (abs(weight) != 1) for word, weight in h)


def _solve(columns: list[Column], costs: list[float], target: Column) -> dict[int, Fraction] | None:
    """Positive weights, by index, with which the columns add up to the target exactly."""
    if not any(target.values()):
        return {}
    rows = {key: row for row, key in enumerate(dict.fromkeys(key for each in (*columns, target) for key in each))}
    entries = [(float(value), rows[key], j) for j, each in enumerate((*columns, target)) for key, value in each.items()]
    values, *places = map(np.array, zip(*entries, strict=True))
    matrix = sparse.csc_array((values, tuple(places)), shape=(len(rows), len(columns) + 1))
    wanted = matrix[:, [-1]].toarray().ravel()
    options = {"dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
    found = linprog(costs, A_eq=matrix[:, :-1], b_eq=wanted / abs(wanted).max(), method="highs-ds", options=options)
    if not found.success:
        return None
    used = np.flatnonzero(found.x > 1e-13).tolist()
    system = [[each.get(key, 0) for each in (*(columns[j] for j in used), target)] for key in rows]
    reduced, pivots = sympy.Matrix([row for row in system if any(row)]).rref()
    if len(used) in pivots or min(reduced[:, -1]) < 0:
        return None
    return {used[pivot]: Fraction(reduced[row, -1]) for row, pivot in enumerate(pivots) if reduced[row, -1]}
