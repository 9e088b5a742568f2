"""A proof or a counterexample in words. A step marks its formulas with $…$, so that it can also be set in LaTeX."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

import regex
import sympy

from verify.proving.formula import Formula, Square, bracketed, shown
from verify.proving.functions import format_sum, function_name
from verify.proving.identity import Cross, Factor, Identity
from verify.proving.lemmas import RULES, Lemma
from verify.proving.signs import RHO, Inequality, Law, Piece, ProofCase, W


def opening(formula: Formula) -> str:
    return f"{'Squaring both sides' if formula.squared else 'In symbols'}, it is ${formula}$."


def identity_steps(identity: Identity, lemmas: Sequence[str]) -> Iterator[str]:
    used = dict.fromkeys(factor for case in identity.cases for factor in case if isinstance(factor, Lemma))
    stated = {name: [str(lemma) for lemma in used if lemma.code.removeprefix("learned_") == name] for name in lemmas}
    if lemmas:
        lines = (f"\n  {name}: {text}" for name in lemmas for text in stated[name] or [RULES[name]])
        yield "It is proved from these lemmas:" + "".join(lines)
    yield from (f"We have {lemma}" for lemma in used if lemma.is_lifted)
    for root in identity.formula.roots:
        name, (a, b, w) = format_sum([root.term()]), root
        yield f"${name}$ is the infimum of ${shown(w * a + b / w)}$ over ${w} > 0$, so put that in its place."
    if all(lemma.is_lifted for lemma in used) and identity.cases == (dict.fromkeys(used, 1),) and len(used) == 1:
        return
    openings = ["Where $ε = ε_X$, the", "Where $ε = ε_Z$, the"] if identity.cases[1:] else ["The"]
    for start, case in zip(openings, identity.cases, strict=True):
        terms = [_term(times, factor) for factor, times in case.items()] or ["0"]
        lines = (f"\n  ${'+ ' if index else ''}{term}$" for index, term in enumerate(terms))
        yield f"{start} right side less the left is this sum, in which no term is negative:" + "".join(lines)
    yield "To check this, expand each square, and use that conditional means are orthogonal projections."


def _term(times: sympy.Expr, factor: Factor) -> str:
    match factor:
        case None:
            return shown(times)
        case Lemma():
            name = f"({shown(factor.right)} − {bracketed(factor.left)})"
        case Cross(w, a, b):
            name = f"E[({w}·({function_name(a)}) + {function_name(b)})²]".replace("+ −", "− ")
        case _:
            name = str(Square.of(factor))
    weight = f"({shown(times)})" if re.search("[-+/]", str(times)) else shown(times)
    return name if times == 1 else f"{weight}·{name}"


def sign_steps(inequality: Inequality, cases: list[ProofCase]) -> Iterator[str]:
    """The proof by two fair signs, for a bound that has no short identity."""
    yield f"It is proved from these lemmas:\n  two_subspaces: {RULES['two_subspaces']}"
    eps = inequality.net_eps(1)
    if inequality.root:
        a, b = inequality.pair
        yield (
            f"$2·√({a}·{b})$ is the infimum over $0 < w < 1$ of $(w²·{a} + (1 − w)²·{b})/(w·(1 − w))$. "
            "Put that in its place, multiply by $w·(1 − w)$, and take every $w$."
        )
    if eps > 0:
        yield "$ε$ is at least $t·ε_X + (1 − t)·ε_Z$ for any $t$ from 0 to 1, so put that in its place."
    elif eps < 0:
        yield "$ε$ is $t·ε_X + (1 − t)·ε_Z$ with $t = 1$ or $t = 0$, so take both."
    for (low, high), (start, end), slack in cases:
        where = [f"${low} ≤ w ≤ {high}$"] * (high - low < 1)
        where += [f"$t = {start}$" if start == end else f"$t$ running evenly from ${start}$ to ${end}$"] * bool(eps)
        take = f"Take {', and '.join(where)}. " if where else ""
        aa, ab, bb = map(_factored, slack[:3])
        trace, determinant, product, constant = map(_factored, slack.conditions())
        yield (
            f"{take}The right side less the left is ${product}$ at $f = X·Z$, "
            f"and ${constant}$ at $f = 1$. At $f = a·X + b·Z$ it is $p·a² + 2·q·a·b + r·b²$, where\n"
            f"  $p = {aa}$\n  $q = {ab}$\n  $r = {bb}$\n  $p + r = {trace}$\n  $p·r − q² = {determinant}$\n"
            "In the range taken, no factor of odd power in those two values, this trace or this determinant changes "
            "its sign, and each product is at least 0."
        )


def _factored(entry: sympy.Poly) -> str:
    """The polynomial as a product, with 1 − ρ² kept whole and each factor positive at w = ρ = ½."""
    if entry.is_zero:
        return "0"
    (w_power, rho_power), rest = entry.terms_gcd()
    (w_step, rho_step), rest = rest.deflate()
    constant, factors = rest.factor_list()
    product = W**w_power * RHO**rho_power
    for factor, power in factors:
        sign = -1 if factor.eval((Fraction(1, 2), Fraction(1, 2))) < 0 else 1
        constant *= sign**power
        product *= (sign * factor).as_expr(W**w_step, RHO**rho_step) ** power
    return format_sum([(Fraction(constant), bracketed(product))])


def describe_law(law: Law) -> str:
    texts = [_describe_piece(piece, math.sqrt(piece.weight * len(law.pieces))) for piece in law.pieces]
    return texts[0] if len(texts) == 1 else f"two equally likely laws, on separate values: {'; and '.join(texts)}"


def _describe_piece(piece: Piece, scale: float) -> str:
    views = f"X and Z fair signs with correlation {float(piece.rho or 0):.6g}"
    terms = zip((piece.a, piece.b), ("XZ", "1") if piece.rho is None else ("X", "Z"), strict=True)
    label = " + ".join(f"{weight * scale:.6g}·{name}".removeprefix("1·") for weight, name in terms if weight)
    return f"{views}, and f = {label.replace('+ -1·', '− ').replace('+ -', '− ')}"


# The same steps in LaTeX, with the notation that they use.

_SETTING = (
    "Let $X$ and $Z$ be two views and $Y$ a label, with any joint distribution. Write $f = E[Y | X, Z]$, "
    "$f_X = E[f | X]$, $f_Z = E[f | Z]$ and $μ = E[f_Z | X]$. For a function $u$ let $risk(u) = E[(u − f)²]$, and let "
    "$ε$ be the larger of $ε_X = risk(f_X)$ and $ε_Z = risk(f_Z)$."
)
# Each sentence is given if its pattern occurs in the proof, or in a later sentence that is given.
_NOTATION = {
    r"g\*|E_⊗": "The odds ratio is $g* = P(x, z)/(P(x)·P(z))$, and $E_⊗$ is a mean over independent views.",
    "ĝ|μ̂": "A critic $ĝ$ is an estimate of $g*$, and $μ̂ = E_Z[f_Z·ĝ]$, with $E_Z$ the mean over $Z$ at a fixed $X$.",
    r"\bM\b| risk\]|readout": (
        "A readout is a linear combination of the $g*(X, l)$, over $M$ landmarks $l$ drawn independently from the law "
        "of $Z$. The plug-in readout has the weights $f_Z(l)/M$, and the best linear one has the least risk."
    ),
    r" risk\]| risk of ĝ\]": "The mean of a readout's risk is over the draws of the landmarks.",
    "σ": "Let $σ² = E_⊗[(f_Z·g* − μ)²]$.",
    "_δ": "With probability $1 − δ$ over the landmarks, the best linear risk is at most $Q_δ$, the least such number.",
    "_lm": "Let $ε_lm = 2·V/⌊M/max(1, log_2(1/δ))⌋$, where $V$ is the variance of $f_Z·g*$ over independent views.",
    "of ĝ|σ̂|Q̂|ε̂": "A quantity with a hat, or of $ĝ$, has $ĝ$ in the place of $g*$.",
    r"\bG\b": "Let $G$ bound both $g*$ and $ĝ$.",
    r"\bC\b": "Let $C$ be the largest value of $E_Z[f_Z²·m·(1 + m)]$, where $m = max(g*, ĝ)$.",
    "Δ": (
        "The critic's excess cross-entropy is $Δ = E_⊗[B]/2$, where "
        "$B = g*·log(g*/ĝ) − (1 + g*)·log((1 + g*)/(1 + ĝ))$."
    ),
    r"μ̃|KL|\bR\b": (
        "Let $g̃ = ĝ/E_Z[ĝ]$, $μ̃ = E_Z[f_Z·g̃]$ and $KL = E_⊗[g*·log(g*/g̃)]$, and let $R$ be the range of $f_Z$."
    ),
}
_COMMANDS = {"ε": "varepsilon", "μ": "mu", "σ": "sigma", "δ": "delta", "Δ": "Delta", "ρ": "rho", "≤": "le", "≥": "ge"}
_COMMANDS |= {"⊗": "otimes", "|": "mid", "⌊": "lfloor", "⌋": "rfloor", "·": ","}
_CHARACTERS = str.maketrans({sign: f"\\{name} " for sign, name in _COMMANDS.items()} | {"−": "-", "*": "^{*}"})
_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_REWRITES = {
    r"[A-Za-z][a-z]{2,}([ -][a-z]{2,})* ?|KL": r"\\mbox{\g<0>}",
    r"^\+": "{}+",
    "ĝ": "g\u0302",
    "ĥ": "h\u0302",
    r"√(\(((?:[^()]|(?1))*)\))": r"\\sqrt{\2}",
    r"\((\d+)/(\d+)\)": r"\\frac{\1}{\2}",
    r"_(lm)|(?<=\bw)(\d+)": r"_{\\mathrm{\1\2}}",
    r"\bE(?=[\[_])": r"\\mathrm{E}",
    "(.)\u0302": r"{\\hat \1}",
    "(.)\u0303": r"{\\tilde \1}",
}


def latex(steps: Sequence[str]) -> str:
    """The steps as a piece of a LaTeX document, in ASCII. It needs no package."""
    statement = steps[0].partition(" it is ")[2]
    notation: list[str] = []
    for pattern, sentence in reversed(_NOTATION.items()):
        if re.search(pattern, " ".join([*steps, *notation])):
            notation.insert(0, sentence)
    proposition = " ".join([_SETTING, *notation, f"Wherever these quantities are finite,\n  {statement}"])
    proof = "\n\n".join(map(_paragraph, steps[1:]))
    return f"\\paragraph{{Proposition.}}\n{_paragraph(proposition)}\n\n\\paragraph{{Proof.}}\n{proof}\n"


def _paragraph(step: str) -> str:
    """Indented lines are set off, and may break like any text."""
    pieces = step.split("$")
    text = "$".join(_math(piece) if index % 2 else _prose(piece) for index, piece in enumerate(pieces))
    text = re.sub(r"(?m)^(  .*)\n(?=  )", r"\1\\par\n", text)
    return re.sub(r"(\n  .*)+", r"\n\\begin{quote}\\raggedright\g<0>\n\\end{quote}", text)


def _prose(text: str) -> str:
    return re.sub(r"(?m)^  (\w+): ", r"  \\emph{\1:} ", text).replace("_", r"\_").replace("–", "--")


def _math(formula: str) -> str:
    for pattern, replacement in _REWRITES.items():
        formula = regex.sub(pattern, replacement, formula)
    formula = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda found: f"^{{{found[0].translate(_DIGITS)}}}", formula)
    return formula.translate(_CHARACTERS)
