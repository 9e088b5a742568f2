"""The facts that an identity may use. The checker has its own list, and a certificate only names them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy

from verify.proving.formula import shown
from verify.proving.tracing import Symbols


class Lemma(NamedTuple):
    """left ≤ right, or left = right. `code` is right − left in a certificate, and `reason` has its formulas in $…$."""

    code: str
    left: sympy.Expr
    right: sympy.Expr
    reason: str
    is_equation: bool = False

    @property
    def is_lifted(self) -> bool:
        return "(" in self.code

    def __str__(self) -> str:
        sign, reason = "=" if self.is_equation else "≤", self.reason[0].upper() + self.reason[1:]
        return f"${shown(self.left)} {sign} {shown(self.right)}$. {reason}."


# The lemmas that are rules, and not inequalities between quantities.
RULES = {
    "mean": "an inequality that holds at every pair of views holds for the means over independent views.",
    "cauchy_schwarz": "if $e² ≤ v·c$ at every pair of views, with $v, c ≥ 0$, then $(E_Z[u·e])² ≤ E_Z[u²·v]·E_Z[c]$.",
    "centring": (
        "both $g*$ and $g̃$ have the mean 1 over $Z$. So $μ̃ − μ = E_Z[u·(g̃ − g*)]$, where $u$ is $f_Z$ less its "
        "midrange, and $E_Z[u²·(g* + 2·g̃)/3] ≤ R²/4$."
    ),
    "two_subspaces": (
        "by Halmos's theorem on two subspaces (1969), a sum of multiples of mean squares is never negative if it is "
        "not on two fair signs $X$ and $Z$: for $f = a·X + b·Z$ at each correlation $0 ≤ ρ ≤ 1$, and for $f = X·Z$ and "
        "$f = 1$ at $ρ = 0$."
    ),
}
_TANGENT = (
    "${}$. There the difference of the sides and its derivative in $g*$ are 0 at $g* = {}$, and the second derivative "
    "is ${} ≥ 0$"
)


def _lemma(code: str, left: Any, right: Any, reason: str, is_equation: bool = False) -> Lemma:
    return Lemma(code, left.q.number(left), left.q.number(right), reason, is_equation)


def _of_readouts(q: Symbols, of: str, word: str) -> Iterator[Lemma]:
    best, h, plug_in = q.best_linear_risk, q.word(word), q.surrogate_risk + q.landmark_variance / q.n_landmarks
    reason = f"the plug-in readout is a mean of $M$ independent terms, each with the mean ${q.mu}$"
    yield _lemma(f"{of}plug_in", q.plug_in_risk, plug_in, reason, is_equation=True)
    yield _lemma(f"{of}best_readout", best, q.plug_in_risk, "the plug-in readout is linear")
    yield _lemma(f"{of}zero_readout", best, q.mean_square(q.f), "the readout $0$ is linear")
    yield _lemma(f"{of}one_view", q.eps_x, best, "no function of $X$ predicts better than $f_X$")
    reason = (
        "by Lemma 2 of Tosh, Krishnamurthy and Hsu (ALT 2021), with probability $1 − δ$ some readout lies this near "
        f"${q.mu}$; let ${h}$ be the function of $X$ of greatest risk that does"
    )
    yield _lemma(f"{of}lemma_2", q.mean_square(h - q.mu), q.eps_lm, reason)
    reason = f"on those draws, the best readout is no worse than ${h}$"
    yield _lemma(f"{of}lemma_2_readout", q.best_linear_quantile, q.risk(h), reason)


def _of_critics(q: Symbols) -> Iterator[Lemma]:
    """The checker does not take these by name. It proves each pointwise inequality, and applies the rule named."""
    delta, error, limit = q.excess_cross_entropy, q.surrogate_error, 4 * q.odds_bound * (1 + q.odds_bound)
    code = "mean(4*odds_bound*(1 + odds_bound), excess_cross_entropy)"
    reason = "take the mean of " + _TANGENT.format(
        "(ĝ − g*)²/(2·G·(1 + G)) ≤ B", "ĝ", "1/(g*·(1 + g*)) − 1/(G·(1 + G))"
    )
    yield _lemma(code, q.odds_error, limit * delta, f"since $Δ = E_⊗[B]/2$, {reason}")

    over_z = "apply Cauchy–Schwarz to $μ̂ − μ = E_Z[f_Z·(ĝ − g*)]$"
    yield _lemma("cauchy_schwarz(f_z_moment, 1, odds_error)", error, q.f_z_moment * q.odds_error, over_z)

    code = "cauchy_schwarz(odds_weight, 4, excess_cross_entropy)"
    pointwise = _TANGENT.format("(ĝ − g*)²/(2·m·(1 + m)) ≤ B", "ĝ", "1/(g*·(1 + g*)) − 1/(m·(1 + m))")
    reason = f"since $Δ = E_⊗[B]/2$, {over_z}, holding $m$ fixed in {pointwise}"
    yield _lemma(code, error, 4 * q.odds_weight * delta, reason)

    code = "cauchy_schwarz(centred_moment, 2, normalised_divergence)"
    pointwise = _TANGENT.format(
        "3·(g̃ − g*)²/(2·g* + 4·g̃) ≤ g*·log(g*/g̃) − g* + g̃", "g̃", "(g* − g̃)²·(g* + 8·g̃)/(g*·(g* + 2·g̃)³)"
    )
    limit = q.f_z_range**2 * q.normalised_divergence / 2
    yield _lemma(code, q.normalised_error, limit, f"centre, and apply Cauchy–Schwarz with {pointwise}")


def _all() -> Iterator[Lemma]:
    q = Symbols()
    yield _lemma("eps_over_x", q.eps_x, q.eps, "by the definition of $ε$")
    yield _lemma("eps_over_z", q.eps_z, q.eps, "by the definition of $ε$")
    yield _lemma("one_landmark", 0 * q.eps + 1, q.n_landmarks, "there is at least one landmark")
    yield _lemma("unit_odds", 0 * q.eps + 1, q.odds_bound, "the mean of $g*$ over independent views is $1$")
    yield from _of_readouts(q, "", "h")
    yield from _of_readouts(q.learned, "learned_", "k")
    yield from _of_critics(q)


LEMMAS = tuple(_all())
