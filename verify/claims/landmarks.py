"""A few landmarks are enough to express μ, with high probability.

Setting: any two views, and M landmarks drawn independently from P_Z.
Statement: with probability 1 − δ, some w has E[(w·φ* − μ)²] ≤ ε_lm = 2·Var[f_Z(Z)·g*(X, Z)]/n, where X and Z
    are independent and n = ⌊M/max(1, log₂(1/δ))⌋ ≥ 1.
Tight: yes, the 2 is approached with one landmark and δ = ½.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 2, as printed for δ ≤ ½. The max, for δ > ½, is ours.

>>> import topicsim, verify
>>> print(verify.check("landmarks", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from functools import partial

from topicsim import Table
from verify.claims import shares
from verify.core.assumptions import table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.result import Verdict
from verify.core.statement import LIKELY, Statement
from verify.problems import toys

COUNTEREXAMPLE_SETTINGS = {"n_landmarks": 1, "delta": 0.9}


def counterexample() -> Table:
    """One landmark misses half of X, so the error is always ½; the printed bound is ⅓."""
    return toys.copied([0.5, 0.5], [1, 1])


def lemma_2(capped: bool, remark: str) -> Statement:
    return Statement(
        "lemma-2",
        LIKELY + "min_w E[(w·φ* − μ)²] ≤ ε_lm",
        lambda q: (q.missing_mu, shares.eps_lm(q, capped)),
        constant=2,
        terms=lambda q, _: shares.missing_mu(q, q.odds, q.n_landmarks, q.delta),
        remark=remark,
    )


_LEMMA = lemma_2(True, "ε_lm = 2·Var/⌊M/max(1, log₂(1/δ))⌋")


def judge(request: CheckRequest, statement: Statement, n_landmarks: int, delta: float) -> Findings:
    table, given = table_for(request.subject), shares.checked(n_landmarks, delta)
    variance = shares.pair_variance(table)
    part, limit = shares.share_missing_mu(request, statement, table, None, pair_variance=variance, **given)
    return [part], {"eps_lm": limit * _LEMMA.constant / statement.constant}


def run(request: CheckRequest, *, n_landmarks: int = 256, delta: float = 0.05) -> Findings:
    return judge(request, request.bounds["lemma-2"], n_landmarks, delta)


# 60 landmarks miss the rare view three times in ten.
_rare, _RARE_SETTINGS = partial(toys.copied, [0.49, 0.49, 0.02], [-0.2, 0.2, 1]), {"n_landmarks": 60, "delta": 0.25}

CLAIM = Claim(
    name="landmarks",
    statement="with probability 1 − δ, some w has E[(w·φ* − μ)²] ≤ ε_lm = 2·Var[f_Z·g*]/⌊M/max(1, log₂(1/δ))⌋",
    source=f"{PAPER_A}, Lemma 2, as printed for δ ≤ ½; the max is ours",
    assumptions="M ≥ log₂(1/δ); a table of the views",
    false_twins={"tenth": _LEMMA.but(LIKELY + "min_w E[(w·φ* − μ)²] ≤ 0.1ε_lm", 0.2)},
    run=run,
    cases=(
        *(Case(family, partial(toys.moderate, family)) for family in toys.FAMILY_NAMES),
        Case(
            "copied bit",
            counterexample,
            COUNTEREXAMPLE_SETTINGS,
            expected=Verdict.VACUOUS,
            why="it holds on the printed form's counterexample, where μ is a constant",
        ),
        Case("rare view", _rare, _RARE_SETTINGS | {"n_landmarks": 200}),
        Case("rare view", _rare, _RARE_SETTINGS, twin="tenth"),
    ),
    bounds=(_LEMMA,),
)
