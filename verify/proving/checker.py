"""Check a certificate of `verify.prove`. This file needs only sympy, and runs alone: python checker.py FILE

A side is a sum of multiples of mean squares and of ε = max(ε_X, ε_Z), and the right one may add √(E[g²]·E[h²]). Each
function is a sum of words: "XZf" is E[E[f | Z] | X], and "Ef" is E[f]. Three facts are taken on trust.

1. ε is the greatest t·ε_X + (1 − t)·ε_Z over 0 ≤ t ≤ 1.
2. 2√(ab) is the infimum of (w²a + (1 − w)²b)/(w(1 − w)) over 0 < w < 1.
3. A sum of multiples of mean squares is never negative, for any distribution and label, if it is not on two fair signs
   X and Z: for f = aX + bZ at each correlation ρ, and for f = XZ and f = 1 at ρ = 0 (Halmos, "Two subspaces", 1969).
"""

import json
import re
import sys
from itertools import pairwise, product
from typing import Any

from sympy import Poly, Rational, expand, prod, symbols

W, RHO, A, B = symbols("w ρ a b")
CELLS = list(product((1, -1), repeat=2))
HALF = Rational(1, 2)
MOST_BYTES, MOST_CASES, MOST_TERMS, MOST_LETTERS, MOST_DIGITS = 2**20, 16, 500, 16, 1000


class TooLarge(ValueError):
    """The certificate is over a limit of size, so it was not examined."""

    pass


def read_certificate(path: str) -> Any:
    with open(path, "rb") as file:
        limit(len(data := file.read(MOST_BYTES + 1)), MOST_BYTES, "bytes")
    return json.loads(data)


def check_certificate(certificate: dict[str, Any]) -> str:
    """Check a certificate of `verify.prove`, with code that shares nothing with the prover.

    Parameters
    ----------
    certificate : dict
        A proof's `certificate`, or the JSON that its `save` wrote.

    Returns
    -------
    str
        The inequality that the certificate proves for every distribution.

    Raises
    ------
    ValueError
        If the certificate is malformed, too large, or does not prove its inequality.

    Examples
    --------
    >>> import verify
    >>> check_certificate(verify.prove("redundancy", "surrogate").certificate)
    '1·E[(-1·f + 1·XZf)²] ≤ 4·ε'
    """
    try:
        version, left, right, cases = fields(certificate, "format_version left right cases")
        known = type(version) is int and version == 1
        require(known, f"its format_version is {version!r:.40}, and this release reads 1")
        fields(left, "squares eps"), fields(right, "squares eps root" if "root" in right else "squares eps")
        check_size(left, right, cases)
        spans = [check_case(left, right, case) for case in cases]
        if number(right["eps"]) < number(left["eps"]):
            require(spans == [(0, 1, 1, 1), (0, 1, 0, 0)], "ε is on the smaller side, so it needs t = 1 and t = 0")
        else:
            require([0, *(span[1] for span in spans)] == [*(span[0] for span in spans), 1], "it leaves out some w")
        return f"{written(left)} ≤ {written(right)}"
    except (TypeError, KeyError, AttributeError, ValueError) as error:
        kind = TooLarge if isinstance(error, TooLarge) else ValueError
        raise kind(f"the certificate is rejected: {error}") from None


def check_size(left: Any, right: Any, cases: Any) -> None:
    terms = [*left["squares"], *right["squares"]]
    terms += [{"times": right["root"]["times"], "of": h} for h in right["root"]["of"]] if "root" in right else []
    words = [word for term in terms for word in term["of"]]
    limit(len(cases), MOST_CASES, "cases")
    limit(max(len(terms), len(words)), MOST_TERMS, "squares or words")
    limit(max(map(len, words), default=0), MOST_LETTERS, "letters in a word")
    numbers = [text for term in terms for text in (term["times"], *term["of"].values())]
    for text in (*numbers, *(text for case in cases for text in (*case["w"], *case["t"]))):
        number(text)


def check_case(left: Any, right: Any, case: Any) -> tuple[Any, ...]:
    """Compute right − left for one range of w, and require it to be as stated and never negative."""
    span, weights, stated = fields(case, "w t slack")
    (low, high), (start, end) = map(number, span), map(number, weights)
    require(0 <= low < high <= 1 and 0 <= start <= 1 and 0 <= end <= 1, "w and t must lie from 0 to 1")
    t, eps = start + (end - start) * (W - low) / (high - low), number(right["eps"]) - number(left["eps"])
    require(eps != 0 or start == end == 1, "with no ε, t must be 1")
    terms = [(eps * t, {"f": "1", "Xf": "-1"}), (eps * (1 - t), {"f": "1", "Zf": "-1"})]
    for sign, side in ((-1, left), (1, right)):
        terms += [(sign * number(times), h) for times, h in (fields(term, "times of") for term in side["squares"])]
    if "root" in right:
        times, (g, h) = fields(right["root"], "times of")
        require(number(times) > 0, "a root must be added")
        terms = [(W * (1 - W) * weight, function) for weight, function in terms]
        terms += [(number(times) / 2 * W**2, g), (number(times) / 2 * (1 - W) ** 2, h)]

    def slack(f: list[Any], rho: Any) -> Any:
        return expand(sum(weight * mean_square(function, f, rho) for weight, function in terms))

    plane = Poly(slack([A * x + B * z for x, z in CELLS], RHO), A, B)
    aa, ab, bb = plane.coeff_monomial(A**2), plane.coeff_monomial(A * B) / 2, plane.coeff_monomial(B**2)
    corners = slack([x * z for x, z in CELLS], 0), slack([1] * 4, 0)
    for found, given in zip((aa, ab, bb, *corners), fields(stated, "aa ab bb product constant"), strict=True):
        wanted = [[str(c), i, j] for (i, j), c in Poly(found, W, RHO).terms() if c]
        require(given == wanted, "its slack is not right − left")
    for condition in (aa + bb, aa * bb - ab**2, *corners):
        require(never_negative(Poly(condition, W, RHO, domain="QQ"), low, high), "right − left can be negative")
    return low, high, start, end


def mean_square(function: dict[str, str], f: list[Any], rho: Any) -> Any:
    """The mean square of a function of the label f, as a sum over the four values of two fair signs."""
    chances, total = [(1 + rho * x * z) * HALF**2 for x, z in CELLS], [0] * 4
    for word, weight in function.items():
        require(re.fullmatch("[XZE]*f", word), f"{word!r} is no word")
        h = f
        for view in reversed(word[:-1]):
            given = [{"X": x, "Z": z, "E": 0}[view] for x, z in CELLS]
            sums = [sum(p * y for p, y, seen in zip(chances, h, given, strict=True) if seen == own) for own in given]
            h = [expand(value * (1 if view == "E" else 2)) for value in sums]
        total = [so_far + number(weight) * value for so_far, value in zip(total, h, strict=True)]
    return expand(sum(p * value**2 for p, value in zip(chances, total, strict=True)))


def never_negative(p: Any, low: Any, high: Any) -> bool:
    """Whether p ≥ 0 for low ≤ w ≤ high and 0 ≤ ρ ≤ 1. No factor of odd multiplicity may change its sign there."""
    sign, factors = p.factor_list()
    for factor in (factor for factor, multiplicity in factors if multiplicity % 2):
        # Its roots in w change in number only at a ρ where two of them meet, or where one reaches an end.
        changes = [factor.resultant(factor.diff(W)), factor.eval(W, low), factor.eval(W, high)]
        values = []
        for rho in between_roots(changes, 0, 1):
            section = factor.eval(RHO, rho)
            values += [section.eval(w) for w in between_roots([section], low, high)]
        if min(values) < 0 < max(values):
            return False
        sign *= -1 if min(values) < 0 else 1
    return bool(sign >= 0)


def between_roots(polynomials: list[Any], low: Any, high: Any) -> list[Any]:
    """A rational point in each interval into which their real roots cut (low, high)."""
    whole = prod(p for p in polynomials if not p.is_zero)
    whole, width = (whole * (whole.gen - low) * (whole.gen - high)).sqf_part(), HALF
    while True:
        roots = sorted(whole.intervals(eps=width, sqf=True, fast=True))
        if all(before[1] < after[0] for before, after in pairwise(roots)):
            middles = [(before[1] + after[0]) / 2 for before, after in pairwise(roots)]
            return [middle for middle in middles if low < middle < high]
        width /= 16


def written(side: Any) -> str:
    def square(function: dict[str, str]) -> str:
        return "E[(" + " + ".join(f"{weight}·{word}" for word, weight in function.items()) + ")²]"

    terms = [f"{term['times']}·{square(term['of'])}" for term in side["squares"]]
    terms += [f"{side['eps']}·ε"] if number(side["eps"]) else []
    terms += [f"{side['root']['times']}·√({'·'.join(map(square, side['root']['of']))})"] if "root" in side else []
    return " + ".join(terms).replace("+ -", "− ") or "0"


def number(text: str) -> Any:
    require(re.fullmatch("-?[0-9]+(/[1-9][0-9]*)?", text), f"{text!r:.40} is no fraction")
    limit(max(map(len, text.lstrip("-").split("/"))), MOST_DIGITS, "digits in a number")
    return Rational(*map(int, text.split("/")))


def fields(record: dict[str, Any], names: str) -> list[Any]:
    require(sorted(record.keys()) == sorted(names.split()), f"one of its parts must have just the keys {names}")
    return [record[name] for name in names.split()]


def limit(amount: int, most: int, what: str) -> None:
    if amount > most:
        raise TooLarge(f"too many {what}: the limit is {most:,}")


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # a Windows code page has no ≤ or ε
    try:
        print("proved for every distribution:", check_certificate(read_certificate(sys.argv[1])))
    except (IndexError, OSError, RecursionError, ValueError) as failure:
        sys.exit(f"error: {failure}" if sys.argv[1:] else "usage: python checker.py FILE")
