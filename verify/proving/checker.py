"""Check a certificate of `verify.prove`. This file needs only sympy, and runs alone: python checker.py FILE [CLAIM]

In both versions ε = max(ε_X, ε_Z), and a function is a sum of words: "XZf" is E[E[f | Z] | X], and "Ef" is E[f]. What
each version takes on trust is stated above its code.
"""

import ast
import json
import re
import sys
from itertools import pairwise, product
from typing import Any

from sympy import Add, Poly, Rational, Symbol, cancel, expand, factor_list, fraction, log, prod, symbols

MOST_BYTES, MOST_CASES, MOST_TERMS, MOST_LETTERS, MOST_DIGITS = 2**20, 16, 500, 16, 1000
MOST_CHARACTERS, MOST_STEPS = 20_000, 50_000


class TooLarge(ValueError):
    """The certificate is over a limit of size, so it was not examined."""


def read_certificate(path: str) -> Any:
    with open(path, "rb") as file:
        limit(len(data := file.read(MOST_BYTES + 1)), MOST_BYTES, "bytes")
    return json.loads(data)


def check(certificate: Any, claim: str | None = None) -> str:
    """Return what the certificate proves, or raise a ValueError. Given `claim`, a formula, it must prove just that."""
    try:
        version = certificate["format_version"]
        known = type(version) is int and version in (1, 2)
        require(known, f"its format_version is {version!r:.40}, and this release reads 1 and 2")
        if version == 1:
            proved, formula = check_signs(certificate), formula_of(certificate)
        else:
            lemmas, formula = check_identity(certificate), certificate["claim"]
            proved = formula + f", proved from these lemmas: {', '.join(lemmas)}" * bool(lemmas)
        if claim is not None:
            require(meaning(formula) == meaning(claim), f"it proves {formula}, which does not match the claim {claim}")
        return proved
    except (TypeError, KeyError, AttributeError, ValueError, SyntaxError, RecursionError, MemoryError) as error:
        kind = TooLarge if isinstance(error, TooLarge) else ValueError
        raise kind(f"the certificate is rejected: {error}") from None


# Version 2 writes right − left as a sum of products of things that are never negative. It trusts the tables below, and:
#
# 1. X, Z and E are orthogonal projections, E absorbs the other two, and X fixes the functions m, h and k. m is the
#    critic's μ̂, and h and k are readouts that Lemma 2 supplies, for g* and for the critic.
# 2. 2√(ab) is the infimum of w·a + b/w over w > 0, so it is enough to have an identity in a fresh symbol w.

# These, and the same with "learned_" in front, are never negative.
READOUTS = ("landmark_variance", "plug_in_risk", "best_linear_risk", "best_linear_quantile", "eps_lm")
QUANTITIES = (
    *READOUTS,
    *(f"learned_{name}" for name in READOUTS),
    *("eps", "n_landmarks", "odds_bound", "odds_weight", "f_z_range"),
    *("odds_error", "excess_cross_entropy", "normalised_error", "normalised_divergence"),
)
DEFINITIONS = {
    "eps_x": "sq(Xf - f)",
    "eps_z": "sq(Zf - f)",
    "eps_over_x": "eps - eps_x",
    "eps_over_z": "eps - eps_z",
    "label_variance": "sq(Ef - f)",
    "surrogate_risk": "sq(XZf - f)",
    "learned_surrogate_risk": "sq(m - f)",
    "pair_variance": "landmark_variance + sq(XZf - Ef)",
    "surrogate_error": "sq(m - XZf)",
    "f_z_moment": "sq(Zf)",
    "centred_moment": "f_z_range**2/4",
}
# No lemma is ever negative, and those in ZEROS are 0. docs/proofs.md proves them.
LEMMAS = {"one_landmark": "n_landmarks - 1", "unit_odds": "odds_bound - 1"}
for of, mu, readout in (("", "XZf", "h"), ("learned_", "m", "k")):
    LEMMAS |= {
        f"{of}plug_in": f"sq({mu} - f) + {of}landmark_variance/n_landmarks - {of}plug_in_risk",
        f"{of}best_readout": f"{of}plug_in_risk - {of}best_linear_risk",
        f"{of}zero_readout": f"sq(f) - {of}best_linear_risk",
        f"{of}one_view": f"{of}best_linear_risk - eps_x",
        f"{of}lemma_2": f"{of}eps_lm - sq({readout} - {mu})",
        f"{of}lemma_2_readout": f"sq({readout} - f) - {of}best_linear_quantile",
    }
ZEROS = ("plug_in", "learned_plug_in")

# At one pair of views: g*, ĝ, the normalised critic g̃, a number over g* and ĝ, and one over them at every pair.
TRUE, LEARNED, SCALED, LARGER, G = symbols("true learned scaled larger odds_bound")
LOSS = (TRUE * log(1 + 1 / LEARNED) + log(1 + LEARNED)) / 2
# Each of these quantities is the mean of its formula over independent views.
MEANS = {
    "odds_error": (LEARNED - TRUE) ** 2,
    "excess_cross_entropy": LOSS - LOSS.subs(LEARNED, TRUE),
    "normalised_divergence": TRUE * log(TRUE / SCALED) - TRUE + SCALED,
}
# name: (error, g, v). For some u(z), the error is E_X[(E_Z[u·(g − g*)])²], and E_Z[u²·v] is at most `name` at every x.
# The first two are definitions, with u = f_Z. The last is the lemma "centring", with u = f_Z less its midrange.
MOMENTS = {
    "f_z_moment": ("surrogate_error", LEARNED, 1),
    "odds_weight": ("surrogate_error", LEARNED, LARGER * (1 + LARGER)),
    "centred_moment": ("normalised_error", SCALED, (TRUE + 2 * SCALED) / 3),
}


def check_identity(certificate: Any) -> list[str]:
    """Return the names of the lemmas used. Two identities are the cases ε = ε_X and ε = ε_Z."""
    _, claim, identities = fields(certificate, "format_version claim identities")
    limit(len(json.dumps(certificate)), MOST_CHARACTERS, "characters")
    require(type(identities) is list and len(identities) in (1, 2), "it must have one identity or two")
    lemmas: set[str] = set()
    for terms, eps in zip(identities, ["eps_x", "eps_z"] if identities[1:] else [None], strict=True):
        require(type(terms) is list, "an identity must be a list of terms")
        reader = Reader(eps)
        slack, roots = reader.read_claim(claim)
        for index, (times, a, b) in enumerate(roots, 1):
            w = Symbol(f"w{index}")
            slack += reader.times(times / 2, reader.times(w, a) + reader.times(1 / w, b))
        slack -= Add(*(reader.never_negative(parse(term)) for term in terms))
        require(slack == 0, "its terms do not add up to right − left")
        lemmas |= reader.lemmas
    return sorted(lemmas)


def meaning(claim: str) -> tuple[Any, ...]:
    """What two ways to write one claim share: right − left without its roots, and the square of each root."""
    limit(len(claim), MOST_CHARACTERS, "characters")
    reader = Reader()
    slack, roots = reader.read_claim(claim)
    return slack, sorted(str(reader.times(reader.times(k, a), reader.times(k, b))) for k, a, b in roots)


class Reader:
    """Turns formulas into expanded polynomials in the quantities and in inner products, and notes the lemmas met."""

    def __init__(self, eps: str | None = None) -> None:
        self.definitions = DEFINITIONS | ({"eps": eps} if eps else {})
        self.lemmas: set[str] = set()
        self.steps = 0

    def read_claim(self, claim: str) -> tuple[Any, list[list[Any]]]:
        """right − left without the summands k*sqrt(a*b) of the right side, and the [k, a, b] of each of those."""
        match parse(claim):
            case ast.Compare(left, [ast.LtE()], [right]) as tree:
                names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
            case _:
                raise ValueError("a claim must have the form left <= right")
        allowed = [*QUANTITIES, *DEFINITIONS, "sq", "sqrt", "[XZE]*[fm]"]
        for name in names:
            require(re.fullmatch("|".join(allowed), name), f"a claim cannot use the name {name:.40}")
        slack, roots, summands = -self.value(left), [], [right]
        while summands:
            match summands.pop():
                case ast.BinOp(first, ast.Add(), second):
                    summands += [second, first]
                case ast.BinOp(k, ast.Mult(), ast.Call(ast.Name("sqrt"), [ast.BinOp(a, ast.Mult(), b)], [])):
                    roots.append([self.never_negative(part) for part in (k, a, b)])
                case ast.Call(ast.Name("sqrt"), [ast.BinOp(op=ast.Mult())], []) as root:
                    summands.append(ast.BinOp(ast.Constant(1), ast.Mult(), root))
                case summand:
                    slack += self.value(summand)
        return slack, roots

    def never_negative(self, node: ast.expr) -> Any:
        """The value of a formula that has no negative coefficient, as a polynomial in its names and calls."""
        form = self.value(node, "opaque").xreplace(dict.fromkeys(symbols(ZEROS), Rational(0)))
        require(min(Add(form).as_coefficients_dict().values()) >= 0, f"{ast.unparse(node):.60} may be negative")
        return self.value(node)

    def value(self, node: ast.expr, mode: str = "number") -> Any:
        """In the mode "opaque" each name and call stays a symbol. In the mode "function" the names are words."""
        match node:
            case ast.Constant(whole) if type(whole) is int:
                return number(str(whole))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.value(operand, mode)
            case ast.BinOp(first, ast.Add() | ast.Sub() as sign, second):
                return self.value(first, mode) + (1 if type(sign) is ast.Add else -1) * self.value(second, mode)
            case ast.BinOp(first, ast.Mult(), second):
                return self.times(self.value(first, mode), self.value(second, mode))
            case ast.BinOp(first, ast.Div(), second):
                return self.times(self.value(first, mode), inverse(self.value(second, mode)))
            case ast.BinOp(ast.Name() | ast.Call() as base, ast.Pow(), exponent):
                power = self.value(exponent)
                require(power.is_Integer and 0 < abs(power) <= MOST_LETTERS, "an exponent must be small and whole")
                factor = self.value(base, mode) if power > 0 else inverse(self.value(base, mode))
                return self.times(*[factor] * abs(power))
            case ast.Name(name) if re.fullmatch("w[0-9]+", name):
                return Symbol(name)
            case ast.Name(name) if mode == "function" and re.fullmatch("[XZE]*[fmhk]", name):
                return Symbol(name, commutative=False)
            case ast.Name() | ast.Call() if mode == "opaque":
                return Symbol(ast.unparse(node))
            case ast.Name() | ast.Call() if mode == "number":
                return self.atom(node)
        raise ValueError(f"cannot read {ast.unparse(node):.60}")

    def atom(self, node: ast.expr) -> Any:
        """The value of a name or a call, none of which is ever negative."""
        match node:
            case ast.Name(name) if name in self.definitions:
                return self.value(parse(self.definitions[name]))
            case ast.Name(name) if name in QUANTITIES:
                return Symbol(name)
            case ast.Name(name) if name in LEMMAS:
                self.lemmas.add(name.removeprefix("learned_"))
                return self.value(parse(LEMMAS[name]))
            case ast.Call(ast.Name("sq"), [function], []):
                return self.square(self.value(function, "function"))
            case ast.Call(ast.Name("mean"), [times, ast.Name(mean)], []):
                # If (ĝ − g*)² ≤ k·c at every pair, then the same holds for their means.
                self.lemmas.add("mean")
                return self.lifted(times, mean, LEARNED, 1) - Symbol("odds_error")
            case ast.Call(ast.Name("cauchy_schwarz"), [ast.Name(name) as moment, times, ast.Name(mean)], []):
                # If (g − g*)² ≤ v·k·c at every pair, then (E_Z[u·(g − g*)])² ≤ E_Z[u²·v]·E_Z[k·c] at every x.
                self.lemmas |= {"cauchy_schwarz", "centring"} if name == "centred_moment" else {"cauchy_schwarz"}
                error, odds, weight = MOMENTS[name]
                return self.times(self.atom(moment), self.lifted(times, mean, odds, weight)) - self.value(parse(error))
        raise ValueError(f"cannot read {ast.unparse(node):.60}")

    def lifted(self, times: ast.expr, mean: str, odds: Any, weight: Any) -> Any:
        """k times the mean of c, once (odds − g*)² ≤ weight·k·c is proved at every pair of views."""
        k = self.value(times)
        require(k.free_symbols <= {G} and Poly(k, G).degree() <= 4, "a lift's factor must be a small polynomial in G")
        require(is_over_tangent(k * MEANS[mean] - (odds - TRUE) ** 2 / weight, odds), "a pointwise inequality fails")
        return self.times(k, Symbol(mean))

    def square(self, function: Any) -> Any:
        parts = [term.args_cnc() for term in Add.make_args(function) if term != 0]
        require(all(len(words) == 1 and words[0].is_Symbol for _, words in parts), "sq takes a sum of words")
        self.count(len(parts) ** 2)
        return Add(*(prod(a + b) * inner(u.name, v.name) for (a, [u]), (b, [v]) in product(parts, repeat=2)))

    def times(self, *factors: Any) -> Any:
        self.count(prod(len(Add.make_args(factor)) for factor in factors))
        return Add(*map(prod, product(*map(Add.make_args, factors))))

    def count(self, steps: int) -> None:
        self.steps += steps
        limit(self.steps, MOST_STEPS, "multiplications")


def inner(first: str, second: str) -> Any:
    """E[first·second] as a symbol, whose name is the same for any two words that the rules of projections equate."""
    start, end, views = first[-1], second[-1], first[-2::-1] + second[:-1]
    views = "E" if "E" in views else re.sub(r"(.)\1+", r"\1", views)
    views = views if start == "f" else views.removeprefix("X")
    views = views if end == "f" else views.removesuffix("X")
    return Symbol(f"<{min(start + views + end, end + views[::-1] + start)}>")


def is_over_tangent(phi: Any, odds: Any) -> bool:
    """Whether φ and φ′ are 0 at g* = odds, and φ″ ≥ 0 from there to any g*. Then φ is never negative.

    Along the way g* stays under LARGER and G, unless it starts at g̃, which they need not bound. Each factor of φ″ must
    have an even power, or coefficients of one sign in variables that are never negative.
    """
    if any(cancel(each.subs(TRUE, odds)) != 0 for each in (phi, phi.diff(TRUE))):
        return False
    over = {bound: TRUE + Symbol(f"{bound} - g*") for bound in (LARGER, G) if odds == LEARNED}
    sign, factors = factor_list(prod(fraction(cancel(phi.diff(TRUE, 2).subs(over)))))
    for factor, power in factors:
        coefficients = Poly(factor, *factor.free_symbols).coeffs()
        if power % 2 and min(coefficients) < 0 < max(coefficients):
            return False
        sign *= coefficients[0] ** power
    return bool(sign >= 0)


def inverse(value: Any) -> Any:
    positive = all(re.fullmatch("n_landmarks|w[0-9]+", symbol.name) for symbol in value.free_symbols)
    require(positive and value != 0 and not value.is_Add, "a divisor must be a product of numbers, M and w")
    return 1 / value


def parse(formula: str) -> ast.expr:
    require(re.fullmatch(r"[\w ()*/+,<=-]+", formula, re.ASCII), f"{formula!r:.60} is no formula in whole numbers")
    return ast.parse(formula.strip(), mode="eval").body


# Version 1 has sums of multiples of mean squares and of ε, and the right side may add √(E[g²]·E[h²]). It trusts:
#
# 1. ε is the greatest t·ε_X + (1 − t)·ε_Z over 0 ≤ t ≤ 1.
# 2. 2√(ab) is the infimum of (w²a + (1 − w)²b)/(w(1 − w)) over 0 < w < 1.
# 3. A sum of multiples of mean squares is never negative, for any distribution and label, if it is not on two fair
#    signs X and Z: for f = aX + bZ at each correlation ρ, and for f = XZ and f = 1 at ρ = 0 (Halmos, "Two subspaces").

W, RHO, A, B = symbols("w ρ a b")
CELLS = list(product((1, -1), repeat=2))
HALF = Rational(1, 2)


def check_signs(certificate: Any) -> str:
    _, left, right, cases = fields(certificate, "format_version left right cases")
    fields(left, "squares eps"), fields(right, "squares eps root" if "root" in right else "squares eps")
    check_size(left, right, cases)
    spans = [check_case(left, right, case) for case in cases]
    if number(right["eps"]) < number(left["eps"]):
        require(spans == [(0, 1, 1, 1), (0, 1, 0, 0)], "ε is on the smaller side, so it needs t = 1 and t = 0")
    else:
        require([0, *(span[1] for span in spans)] == [*(span[0] for span in spans), 1], "it leaves out some w")
    return f"{written(left)} ≤ {written(right)}"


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


def formula_of(certificate: Any) -> str:
    """The claim of a checked certificate of version 1, as version 2 would write it."""
    text = f"{written(certificate['left'])} <= {written(certificate['right'])}".replace("E[()²]", "0")
    for sign, code in {"E[": "sq", "²]": "", "·": "*", "−": "-", "ε": "eps", "√": "sqrt"}.items():
        text = text.replace(sign, code)
    return text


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
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: python checker.py FILE [CLAIM]")
    try:
        print("proved for every distribution:", check(read_certificate(sys.argv[1]), *sys.argv[2:]))
    except (OSError, RecursionError, ValueError) as failure:
        sys.exit(f"error: {failure}")
    print("It matches the claim.\n" * len(sys.argv[2:]), end="")
