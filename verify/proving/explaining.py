"""A proof, or a counterexample, in words."""

import math
from collections.abc import Iterator
from fractions import Fraction

import sympy

from verify.proving.deciding import Case
from verify.proving.laws import RHO, Law, Piece, W
from verify.proving.terms import Inequality, Side, square_name, summed, unspaced

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_REDUCTION = (
    "E[· | X] and E[· | Z] are orthogonal projections. So, by Halmos's two-subspace theorem, right − left is never "
    "negative if it is not on two fair signs X and Z: for f = aX + bZ at each correlation 0 ≤ ρ ≤ 1, and for f = XZ "
    "and f = 1 at ρ = 0."
)


def proof_steps(inequality: Inequality, cases: list[Case]) -> Iterator[str]:
    first, second = (square_name(h) if h else "" for h in inequality.pair)
    right = [*_terms(inequality.right), (inequality.root, f"√({first}·{second})")]
    opening = "Squaring both sides, it is" if inequality.squared else "In mean squares, it is"
    yield f"{opening} {summed(_terms(inequality.left))} ≤ {summed(right)}."
    eps = inequality.right.eps - inequality.left.eps
    if inequality.root:
        yield (
            f"2√({first}·{second}) is the infimum over 0 < w < 1 of (w²·{first} + (1 − w)²·{second})/(w(1 − w)). "
            "Put that in its place, multiply by w(1 − w), and take every w."
        )
    if eps > 0:
        yield "ε is at least t·ε_X + (1 − t)·ε_Z for any t from 0 to 1, so put that in its place."
    elif eps < 0:
        yield "ε is t·ε_X + (1 − t)·ε_Z with t = 1 or t = 0, so take both."
    yield _REDUCTION
    for (low, high), (start, end), slack in cases:
        where = [f"{low} ≤ w ≤ {high}"] * (high - low < 1)
        where += [f"t = {start}" if start == end else f"t running evenly from {start} to {end}"] * bool(eps)
        aa, ab, bb = map(_factored, slack[:3])
        trace, determinant, product, constant = map(_factored, slack.conditions())
        opening = f"Take {', and '.join(where)}. " if where else ""
        yield (
            f"{opening}At f = aX + bZ it is A·a² + 2B·ab + C·b², where\n"
            f"  A = {aa}\n  B = {ab}\n  C = {bb}\n  A + C = {trace}\n  AC − B² = {determinant}\n"
            f"At f = XZ it is {product}, and at f = 1 it is {constant}. These two, A + C and AC − B² are never "
            "negative, as counting their real roots shows."
        )


def described(law: Law) -> str:
    texts = [_piece(piece, math.sqrt(piece.weight * len(law.pieces))) for piece in law.pieces]
    return texts[0] if len(texts) == 1 else f"two equally likely laws, on separate values: {'; and '.join(texts)}"


def _piece(piece: Piece, scale: float) -> str:
    views = f"X and Z fair signs with correlation {float(piece.rho or 0):.6g}"
    terms = zip((piece.a, piece.b), ("XZ", "1") if piece.rho is None else ("X", "Z"), strict=True)
    label = " + ".join(f"{weight * scale:.6g}·{name}".removeprefix("1·") for weight, name in terms if weight)
    return f"{views}, and f = {label.replace('+ -1·', '− ').replace('+ -', '− ')}"


def _terms(side: Side) -> list[tuple[Fraction, str]]:
    return [*((weight, square_name(h)) for h, weight in side.squares), (side.eps, "ε")]


def _factored(entry: sympy.Poly) -> str:
    """With 1 − ρ² kept whole, and each factor positive in the middle of its range."""
    if entry.is_zero:
        return "0"
    (w_power, rho_power), rest = entry.terms_gcd()
    (w_step, rho_step), rest = rest.deflate()
    constant, factors = rest.factor_list()
    parts = [(sympy.Poly(W), w_power), (sympy.Poly(RHO), rho_power)]
    for factor, power in factors:
        sign = -1 if factor.eval((Fraction(1, 2), Fraction(1, 2))) < 0 else 1
        constant *= sign**power
        parts.append(((sign * factor).as_expr(W**w_step, RHO**rho_step).as_poly(W, RHO), power))
    product = "·".join(_bracketed(part) + _raised(power) for part, power in parts if power)
    return summed([(Fraction(constant), product)]) if product else str(constant)


def _bracketed(factor: sympy.Poly) -> str:
    terms = [
        (Fraction(weight), "".join(f"{gen}{_raised(n)}" for gen, n in zip(factor.gens, powers, strict=True) if n))
        for powers, weight in reversed(factor.terms())
    ]
    text = " ".join(f"{'−' if c < 0 else '+'} {abs(c) if abs(c) != 1 or not name else ''}{name}" for c, name in terms)
    return f"({unspaced(text)})" if len(terms) > 1 else unspaced(text)


def _raised(power: int) -> str:
    return "" if power == 1 else str(power).translate(_RAISED)
