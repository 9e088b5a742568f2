"""A few landmarks are enough to express μ, with high probability.

Setting: any two views, and M landmarks drawn independently from P_Z.
Statement: with probability 1 − δ, some w has E[(w·φ* − μ)²] ≤ ε_lm = 2·Var[f_Z(Z)·g*(X, Z)]/n, where X and Z
    are independent and n = ⌊M/⌈log₂(1/δ)⌉⌋ ≥ 1.
Tight: yes, the 2 is approached with one landmark and δ = ½.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 2. Rounding the logarithm up is ours.

>>> import topicsim, verify
>>> print(verify.check("landmarks", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from functools import partial

from topicsim import Table
from verify import problems, shares
from verify.claims.claim import PAPER_A, Case, Claim, Findings
from verify.quantities import Quantities
from verify.results import Verdict
from verify.search.bound import Bound, Sides
from verify.subjects import Subject, table_of

COUNTEREXAMPLE_SETTINGS = {"n_landmarks": 1, "delta": 0.9}


def counterexample() -> Table:
    """One landmark misses half of X, so the error is always ½; the printed bound is ⅓."""
    return problems.copied([0.5, 0.5], [1, 1])


def judge(subject: Subject, seed: int, n_landmarks: int, delta: float, rounded: bool, factor: float = 1) -> Findings:
    table = table_of(subject, merge=True)
    eps_lm = shares.landmark_error(shares.pair_variance(table), n_landmarks, delta, rounded)
    name = f"min_w E[(w·φ* − μ)²] > {'' if factor == 1 else factor}ε_lm"
    part = shares.share_missing_mu(name, table, table.scores(), factor * eps_lm, n_landmarks, delta, seed)
    return [part], {"eps_lm": eps_lm}


def run(
    subject: Subject, critic: None, seed: int, twin: str | None, *, n_landmarks: int = 256, delta: float = 0.05
) -> Findings:
    return judge(subject, seed, n_landmarks, delta, rounded=True, factor=0.1 if twin else 1)


def sides(q: Quantities, rounded: bool = True) -> Sides:
    left = shares.mu_quantile(q, q.odds, q.n_landmarks, q.delta)
    return left, shares.landmark_error(q.pair_variance, q.n_landmarks, q.delta, rounded)


_case = partial(Case, "landmarks")
# 60 landmarks miss the rare view three times in ten.
_rare, _RARE_SETTINGS = partial(problems.copied, [0.49, 0.49, 0.02], [-0.2, 0.2, 1]), {"n_landmarks": 60, "delta": 0.25}

CLAIM = Claim(
    name="landmarks",
    statement="with probability 1 − δ, some w has E[(w·φ* − μ)²] ≤ ε_lm = 2·Var[f_Z·g*]/⌊M/⌈log₂(1/δ)⌉⌋",
    source=f"{PAPER_A}, Lemma 2; rounding the logarithm up is ours",
    assumptions="M ≥ ⌈log₂(1/δ)⌉; a table of the views",
    twins={"tenth": "the same with ε_lm/10"},
    run=run,
    cases=(
        *(_case(family, partial(problems.moderate, family)) for family in problems.FAMILY_NAMES),
        _case(
            "copied bit",
            counterexample,
            COUNTEREXAMPLE_SETTINGS,
            expected=Verdict.VACUOUS,
            why="it holds on the printed form's counterexample, where μ is a constant",
        ),
        _case("rare view", _rare, _RARE_SETTINGS | {"n_landmarks": 200}),
        _case("rare view", _rare, _RARE_SETTINGS, twin="tenth"),
    ),
    bounds=(Bound("lemma-2", "with probability 1 − δ, E[(w·φ* − μ)²] ≤ 2·Var/⌊M/⌈log₂(1/δ)⌉⌋", sides, constant=2),),
)
