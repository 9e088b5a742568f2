"""A bound as two sympy expressions in quantities and mean squares, and the two ways in which it is written out."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import sympy

from verify.proving.functions import GAP_X, GAP_Z, Function, combined, format_sum, function, square_name

# The attributes of `Quantities` that stay symbols. With "_" for ".", these are also their names in a certificate.
QUANTITIES = {
    name: sympy.Symbol(symbol, nonnegative=True)
    for name, symbol in {
        "eps": "ε",
        "landmark_variance": "σ²",
        "plug_in_risk": "E[plug-in risk]",
        "best_linear_risk": "E[best linear risk]",
        "best_linear_quantile": "Q_δ",
        "eps_lm": "ε_lm",
        "learned.landmark_variance": "σ̂²",
        "learned.plug_in_risk": "E[plug-in risk of ĝ]",
        "learned.best_linear_risk": "E[best linear risk of ĝ]",
        "learned.best_linear_quantile": "Q̂_δ",
        "learned.eps_lm": "ε̂_lm",
        "odds_bound": "G",
        "odds_weight": "C",
        "f_z_range": "R",
        "odds_error": "E_⊗[(ĝ − g*)²]",
        "excess_cross_entropy": "Δ",
        "normalised_error": "E[(μ̃ − μ)²]",
        "normalised_divergence": "KL",
    }.items()
} | {"n_landmarks": sympy.Symbol("M", positive=True)}
EPS, M = QUANTITIES["eps"], QUANTITIES["n_landmarks"]
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class UnsupportedTerm(Exception):
    """The statement has a term that the prover cannot follow. The message names it."""


class Square(sympy.Symbol):  # type: ignore[misc]  # sympy has no types
    """The symbol for the mean square of `function`."""

    function: Function

    @classmethod
    def of(cls, h: Function) -> "Square":
        """h and −h are one square, written so that its longest word is added."""
        h = h if h[-1][1] > 0 else combined((-1, h))
        symbol = cls(square_name(h), nonnegative=True)
        symbol.function = h
        return symbol


EPS_X, EPS_Z, _F_Z_MOMENT = map(Square.of, (GAP_X, GAP_Z, function({"Zf": 1})))


class Root(NamedTuple):
    """2√(ab), which is the infimum of w·a + b/w over w > 0."""

    a: sympy.Expr
    b: sympy.Expr
    w: sympy.Symbol

    def term(self, factor: Fraction = Fraction(1)) -> tuple[Fraction, str]:
        """A multiple of the root, as a weight and a name for `format_sum`."""
        outside = sympy.sqrt(self.b.as_coeff_Mul()[0]).as_coeff_Mul()[0]
        return 2 * factor * Fraction(outside), f"√({shown(self.a * self.b / outside**2)})"


@dataclass(frozen=True)
class Formula:
    """left ≤ factor·(polynomial + the roots). `squared` says that both sides of the statement were squared."""

    left: sympy.Expr
    polynomial: sympy.Expr
    roots: tuple[Root, ...]
    squared: bool
    factor: Fraction = Fraction(1)

    @classmethod
    def of(cls, left: sympy.Expr, right: sympy.Expr) -> "Formula":
        """Sort the terms of two sides into polynomials, and roots on the right."""
        left, right = sympy.expand(left), sympy.expand(right)
        if squared := bool(not _is_polynomial(left) and left.is_nonnegative and right.is_nonnegative):
            left, right = sympy.expand(left**2), sympy.expand(right**2)
        others = [[term for term in sympy.Add.make_args(side) if not is_monomial(term)] for side in (left, right)]
        for term in (*others[0], *others[1]):
            if not _is_polynomial(sympy.expand(term**2)):
                raise UnsupportedTerm(f"the term {term}")
            if term in others[0] or not term.is_nonnegative:
                raise UnsupportedTerm(f"the root {term}, which is not added to the right side")
        roots = tuple(_root(term, index) for index, term in enumerate(sorted(others[1], key=str), 1))
        return cls(left, right - sum(others[1]), roots, squared)

    @property
    def right(self) -> sympy.Expr:
        return self.factor * (self.polynomial + sum(2 * sympy.sqrt(a * b) for a, b, _ in self.roots))

    def scaled(self, factor: Fraction) -> "Formula":
        """With the statement's right side multiplied by `factor`."""
        return replace(self, factor=factor**2 if self.squared else factor)

    def code(self) -> str:
        """The claim as the checker reads it."""
        roots = [f"{2 * self.factor}*sqrt(({code(a)})*({code(b)}))" for a, b, _ in self.roots]
        return f"{code(self.left)} <= {' + '.join([code(self.factor * self.polynomial), *roots])}"

    def __str__(self) -> str:
        polynomial = sympy.collect(self.factor * self.polynomial, QUANTITIES["excess_cross_entropy"], _factored)
        roots = [root.term(self.factor) for root in self.roots]
        return f"{shown(self.left)} ≤ {format_sum([*_summands(polynomial), *roots])}"


def is_monomial(term: sympy.Expr) -> bool:
    """Whether it is a fraction times whole powers of symbols, of which only positive ones divide."""
    weight, rest = term.as_coeff_Mul()
    powers = rest.as_powers_dict().items() if rest != 1 else ()
    return weight.is_Rational and all(s.is_Symbol and n.is_Integer and (n > 0 or s.is_positive) for s, n in powers)


def _is_polynomial(expression: sympy.Expr) -> bool:
    return all(map(is_monomial, sympy.Add.make_args(expression)))


def _factored(expression: sympy.Expr) -> sympy.Expr:
    """With the common factor taken out, if there is one."""
    common = sympy.gcd_list(sympy.Add.make_args(expression))
    return sympy.factor_terms(expression) if common.free_symbols else expression


def _root(term: sympy.Expr, index: int) -> Root:
    """Any split into a·b is valid. A proof is likeliest with a risk for a, and the factors of an error together."""
    weight, product = sympy.factor_terms(sympy.expand(term**2 / 4)).as_coeff_Mul()
    a = min(
        sympy.Mul.make_args(product),
        key=lambda s: (s not in (EPS_X, EPS_Z, EPS), s == _F_Z_MOMENT, not isinstance(s, Square), str(s)),
    )
    return Root(a, weight * (product / a), sympy.Symbol(f"w{index}", positive=True))


def code(expression: sympy.Expr) -> str:
    """A polynomial in the names of a certificate."""
    names = {symbol: name.replace(".", "_") for name, symbol in QUANTITIES.items()}
    names |= {square: f"sq({function_code(square.function)})" for square in expression.atoms(Square)}
    return str(expression.xreplace({symbol: sympy.Symbol(name) for symbol, name in names.items()}))


def function_code(h: Function) -> str:
    return str(sum(weight * sympy.Symbol(word) for word, weight in h))


def shown(expression: sympy.Expr) -> str:
    """A polynomial, or a product of them, for reading.

    >>> shown(EPS * (1 - EPS_X**2) / M)
    '(1 − ε_X²)·ε/M'
    """
    return format_sum(_summands(expression))


def bracketed(expression: sympy.Expr) -> str:
    return f"({shown(expression)})" if expression.is_Add else shown(expression)


def _summands(expression: sympy.Expr) -> list[tuple[Fraction, str]]:
    def power(base: sympy.Expr, exponent: int) -> str:
        name = bracketed(base) if base.is_Add else str(base)
        name = f"({name})" if exponent > 1 and name.endswith(("²", " f")) else name
        return name + (str(exponent).translate(_SUPERSCRIPTS) if exponent > 1 else "")

    def product(term: sympy.Expr) -> str:
        powers = sorted(term.as_powers_dict().items(), key=lambda pair: (_place(pair[0]), str(pair)))
        above = "·".join(power(base, n) for base, n in powers if n > 0)
        return "/".join([above or "1", *(power(base, -n) for base, n in powers if n < 0)])

    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(expression)]
    terms.sort(key=lambda term: (bool(term[0] < 0), sympy.count_ops(term[1]), str(term[1])))
    return [(Fraction(weight), product(rest)) for weight, rest in terms]


def _place(factor: sympy.Expr) -> int:
    """A product shows its constants first, then its sums, and then its means, as in G·(1 + G)·Δ."""
    return 1 if factor.is_Add else 2 * str(factor).startswith(("E", "Δ", "KL", "ε", "σ", "risk", "Var"))
