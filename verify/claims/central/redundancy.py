"""When the views are redundant, a linear readout of the landmark embedding is nearly optimal.

Setting: a problem with redundancy ε, and M landmarks drawn independently from P_Z.
Statement: E[best linear risk] ≤ 4ε + σ²/M. Sharper: risk(μ) ≤ ε_X + ε_Z ≤ 2ε, and
    E[plug-in risk] = risk(μ) + σ²/M. With probability 1 − δ, best linear risk ≤ ε_X + (√ε_Z + √ε_lm)².
    With ν(z) = E[f_X | z] and c(z) = E_X[g*²], E[best linear risk] ≤ E[f²] − E[ν²·M/(M − 1 + c)], however large σ² is.
Tight: the 2 is, as the topics become identical; the 4 is not.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 1–2 and Theorem 3. The equality is implicit in their proof
    of Lemma 2, and the sharper bounds are ours.

>>> import topicsim, verify
>>> print(verify.check("redundancy", topicsim.with_redundancy(0.1), n_landmarks=16).verdict)
holds
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicsim import Estimate, task, with_redundancy
from topicsim.display import waiting
from topicsim.parameters import check_choice
from topicsim.population.landmarks import USUAL_DRAWS, USUAL_STDERR, TableDraws
from topicsim.population.sampled_landmarks import MOST_FITTED_LANDMARKS
from verify.claims.central import readouts
from verify.claims.central.readouts import judge_risk, roundoff_of_risk
from verify.core import decision
from verify.core.assumptions import Inapplicable, bag_of_words_control, table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, InSweeps, Twin, unless_unresolved
from verify.core.intervals import Span
from verify.core.measurement import Measurement
from verify.core.result import Part, Verdict
from verify.core.statement import LIKELY, Statement
from verify.problems import toys

Bounds = Mapping[str, Statement]

_DETAILS = ("label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance")


def _mean(name: str, c: float, remark: str = "") -> Statement:
    wording = f"E[best linear risk] ≤ {c:g}ε + σ²/M"
    return Statement(
        name, wording, lambda q: (q.best_linear_risk, c * q.eps + q.landmark_variance / q.n_landmarks), remark=remark
    )


def _likely(name: str, text: str, limit: Callable[[Any], Any]) -> Statement:
    wording = f"{LIKELY}best linear risk ≤ {text}"
    return Statement(name, wording, lambda q: (q.best_linear_quantile, limit(q)))


_SURROGATE = Statement("surrogate", "risk(μ) ≤ 4ε", lambda q: (q.surrogate_risk, 4 * q.eps), constant=4)
LEMMA_1 = Statement(
    "lemma-1",
    "risk(μ) ≤ ε_X + 2√(ε_X·ε_Z) + ε_Z",
    lambda q: (q.surrogate_risk, (q.eps_x**0.5 + q.eps_z**0.5) ** 2),
    gap=lambda q: -q.sum_slack - 2 * (q.eps_x * q.eps_z) ** 0.5,
)
_SUM = Statement(
    "sum", "risk(μ) ≤ ε_X + ε_Z", lambda q: (q.surrogate_risk, q.eps_x + q.eps_z), gap=lambda q: -q.sum_slack
)
_SATURATING = Statement(
    "saturating", "E[best linear risk] ≤ E[f²] − E[ν²·M/(M − 1 + c)]", lambda q: (q.best_linear_risk, q.saturated_risk)
)
_HEADLINE, _SHARPER = _mean("headline", 4), _mean("sharper-headline", 2)
_LIKELY = (
    _likely("theorem-3", "(√ε_X + √ε_Z + √ε_lm)²", lambda q: (q.eps_x**0.5 + q.eps_z**0.5 + q.eps_lm**0.5) ** 2),
    _likely("likely", "ε_X + (√ε_Z + √ε_lm)²", lambda q: q.eps_x + (q.eps_z**0.5 + q.eps_lm**0.5) ** 2),
    _likely("likely-headline", "3ε + 2ε_lm", lambda q: 3 * q.eps + 2 * q.eps_lm),
)


def run(
    request: CheckRequest,
    variance_factor: float = 1,
    slope: float = -1,
    *,
    n_landmarks: Sequence[int] = (4, 16, 64, 256),
    delta: float = 0.05,
    n_draws: int = USUAL_DRAWS,
    demonstrate: str | None = None,
    rate: bool = True,
    stderr: float = USUAL_STDERR,
) -> Findings:
    """The bounds are always those of g*. A critic supplies the features that have to meet them."""
    check_choice(demonstrate, "demonstrate", (None, "private", "bag-of-words"))
    if slope != -1 and not rate:
        raise ValueError("this twin is about the rate, so it needs rate=True")
    if request.critic is not None and request.bounds["saturating"] is not _SATURATING:
        raise ValueError("this twin is about g*, so it takes no critic")
    q, parts, rows = readouts.measure(request, n_draws, n_blocks=128, delta=delta, stderr=stderr), [], {}

    for size in n_landmarks:
        with waiting(f"the best readout at M={size}", enabled=False):
            enlargements = q.at(size).enlargements(q.learned.draws.efforts)
            found, used = q.until_decided(partial(_best_readout, request.bounds), enlargements)
        parts += found
        rows[size] = readouts.best_readout_row(_HEADLINE, used, found[0])
        # The saturating bound is nearly an equality at a small M: a larger sample would not decide it, and only g*
        # can meet it.
        if request.critic is None:
            parts.append(judge_risk(request.bounds["saturating"], used, used.best_linear_risk, f"M={size}"))
            rows[size]["saturating_bound"] = used.saturated_risk

    found, used = q.until_decided(partial(_surrogate, request.bounds))
    parts += [unless_unresolved(part, used) for part in found]

    rate_slope = slope if rate else None
    found, excesses = readouts.judge_plug_in(q.learned, n_landmarks, variance_factor, rate_slope, "risk(μ)", "σ²")
    parts += found
    for size, row in rows.items():
        row |= {"plug_in_risk": q.learned.surrogate_risk + excesses[size], "plug_in_excess": excesses[size]}

    if demonstrate:
        parts.append(_private_gap(q) if demonstrate == "private" else _beats_bag_of_words(q.at(n_landmarks[-1])))
    details = {name: getattr(q, name) for name in _DETAILS} | bag_of_words_control(request.subject)
    details["by_landmarks"] = list(rows.values())
    if request.critic is None:
        return parts, details
    details |= {f"learned_{name}": getattr(q.learned, name) for name in ("surrogate_risk", "landmark_variance")}
    return [readouts.as_the_critics(part) for part in parts], details


def _best_readout(bounds: Bounds, q: Measurement) -> list[Part]:
    """E[best linear risk] ≤ 4ε + σ²/M, its sharper form, and the statements about single draws of landmarks."""
    mean, risks = q.learned.best_linear_risk, q.learned.drawn_risks
    with_mean, where = q.given(best_linear_risk=mean), f"M={q.n_landmarks}"
    headline, sharper = (judge_risk(bounds[name], with_mean, mean, where) for name in ("headline", "sharper-headline"))
    on_draws = []
    if risks.plug_in is not None:
        floor = np.full(len(risks.best), q.eps_x.value)
        on_draws.append(decision.bound_on_each("ε_X ≤ best linear risk", floor, risks.best, risks.roundoff))
        on_draws.append(decision.bound_on_each("best ≤ plug-in risk", risks.best, risks.plug_in, risks.roundoff))
    elif q.n_landmarks > MOST_FITTED_LANDMARKS:
        note = f"the risk is that of {MOST_FITTED_LANDMARKS} landmarks, which more cannot raise"
        headline, sharper = decision.noted(headline, note), decision.noted(sharper, note)
    for statement in _LIKELY:
        try:
            on_draws.append(_judge_share(statement, q))
        except Inapplicable as reason:
            on_draws.append(decision.not_applicable(statement.share_name, "probability", str(reason)))
    return [decision.headline(headline), sharper, *(replace(part, name=f"{where}: {part.name}") for part in on_draws)]


def _judge_share(statement: Statement, q: Measurement) -> Part:
    """Where the bound is only known to lie in an interval, its lower end can confirm it, and cannot refute it."""
    risks, variance = q.learned.drawn_risks, q.budget.span(q.label_variance)
    right_only = q.given(best_linear_quantile=0.0)
    least, most, _ = Span.of(*[statement.limit(right_only)] * 2) if q.exact else statement.spans(right_only)[1]
    if not q.exact and least >= risks.ceiling:
        note = f"the bound is {least:.4g} or more, which w = 0 meets on every draw"
        return Part(statement.share_name, "probability", Verdict.VACUOUS, 0, "≤", q.delta, (0, 0), q.delta, note=note)
    if not q.learned.draws.is_bounded:
        raise Inapplicable("neither the critic nor the model has a known bound, so a sample limits no draw's risk")
    best = risks.best - risks.roundoff + (q.budget.span(q.eps_x).high - q.eps_x.value)
    may_be_vacuous = least < variance.high and most >= variance.low
    note = "" if q.exact else " or more" + f"; {decision.MAY_BE_VACUOUS}" * may_be_vacuous
    part = statement.judge_share(best, least, q.delta, least >= variance.high, q.budget, note)
    may_draw_more = len(best) >= q.n_draws * q.effort * q.budget.effort and q.effort < 16
    if not q.exact and (
        part.verdict == Verdict.VIOLATED or (part.verdict == Verdict.INCONCLUSIVE and not may_draw_more)
    ):
        raise Inapplicable(f"with no table, {len(best)} draws and the bound's lower end, {least:.4g}, cannot tell")
    return part


def _surrogate(bounds: Bounds, q: Measurement) -> list[Part]:
    """risk(μ) ≤ 4ε, and its two sharper forms."""
    risk = q.learned.surrogate_risk
    if q.critic is not None:
        q = q.given(surrogate_risk=risk, sum_slack=q.eps_x + q.eps_z - risk)
    return [judge_risk(bounds[name], q, risk) for name in ("surrogate", "sum", "lemma-1")]


def _private_gap(q: Measurement) -> Part:
    table, draws = table_for(q.population, q.critic), q.learned.draws
    assert isinstance(draws, TableDraws)
    best, roundoff = draws.best_with(table.p_z > 0)
    return decision.bound("ε_X < best linear risk with every landmark", q.eps_x, Estimate(best), roundoff, strict=True)


def _beats_bag_of_words(q: Measurement) -> Part:
    if not q.population.has_documents:
        raise Inapplicable("a table with no x_views has no bag of words")
    name, control = f"M={q.n_landmarks}: 4ε + σ²/M < bag-of-words risk", q.population.bag_of_words_risk()
    limit = 4 * q.eps + q.landmark_variance / q.n_landmarks
    return decision.bound(name, limit, control, roundoff_of_risk(q, control.value), strict=True, budget=q.budget)


def _cases(family: str) -> Iterator[Case]:
    def dialled(eps: float, settings: Mapping[str, Any] | None = None, **others: Any) -> Case:
        return Case(f"{family} eps={eps:g}", partial(with_redundancy, eps, family), settings or {}, **others)

    for eps in (1e-6, 1e-3, 0.02, 0.2):
        yield dialled(eps)
    yield dialled(0.45, expected=Verdict.VACUOUS, why="4ε exceeds Var f, though the sharper 2ε does not")
    if family == "lda":
        yield Case("lda eps=0.05 dial=length", partial(with_redundancy, 0.05, family, dial="length"))
    yield Case(f"{family} private", partial(toys.private, family), {"demonstrate": "private"})
    settings = {"demonstrate": "bag-of-words", "n_landmarks": (16, 64)}
    yield Case(f"{family} quadratic", partial(toys.needs_embedding, family), settings)
    yield Case(f"{family} shared-words", partial(toys.overlapping, family), {"n_landmarks": (16, 64)})
    for twin, eps in (("1.5-eps", 0.45), ("half-eps", 0.2), ("1.1-variance", 0.02), ("root-rate", 0.02)):
        yield dialled(eps, {"n_landmarks": 64}, twin=twin)
    yield dialled(0.02, {"n_landmarks": 1, "n_draws": 4096, "rate": False}, twin="0.8-saturating")


def _scale_cases() -> Iterator[Case]:
    single, lda = partial(task, "single-20"), partial(task, "lda-20")
    yield Case("single-20", single)
    why = "σ² is over 10,000, so σ²/M exceeds Var f at these M"
    yield Case("lda-20", lda, {"stderr": 2 * USUAL_STDERR}, expected=Verdict.VACUOUS, why=why)
    yield Case("lda-5", partial(task, "lda-5"))
    yield Case("single-20", single, {"n_landmarks": 16_384, "rate": False}, twin="half-eps")
    yield Case("single-20", single, {"n_landmarks": 1, "n_draws": 4096, "rate": False}, twin="0.8-saturating")
    for name, problem in (("single-20", single), ("lda-20", lda)):
        for twin in ("1.1-variance", "root-rate"):
            yield Case(name, problem, {"n_landmarks": 16}, twin=twin)
    # These twins are false only where the views say little, so the tasks' topics are blurred.
    for family in toys.FAMILY_NAMES:
        yield Case(f"{family}-20 blurred", partial(toys.blurred_at_scale, family), {"n_landmarks": 16}, twin="1.5-eps")


CLAIM = Claim(
    name="redundancy",
    statement="E[best linear risk] ≤ 4ε + σ²/M; risk(μ) ≤ ε_X + ε_Z; E[plug-in risk] = risk(μ) + σ²/M",
    source=f"{PAPER_A}, Lemmas 1–2 and Theorem 3; the bound ε_X + ε_Z is ours",
    assumptions="any two views; landmarks drawn independently from P_Z",
    false_twins={
        "1.5-eps": _SURROGATE.but("risk(μ) ≤ 1.5ε", 1.5, remark="false once ε is near ½"),
        "half-eps": _mean("headline", 0.5, "false once M is large"),
        "0.8-saturating": _SATURATING.but(
            "E[best linear risk] ≤ 0.8(E[f²] − E[ν²·M/(M − 1 + c)])", 0.8, remark="false while M is small"
        ),
        "1.1-variance": Twin("E[plug-in risk] = risk(μ) + 1.1σ²/M", variance_factor=1.1),
        "root-rate": Twin("the plug-in readout's excess risk falls as 1/√M", slope=-0.5),
    },
    run=run,
    cases=tuple(case for family in toys.FAMILY_NAMES for case in _cases(family)),
    scale_cases=tuple(_scale_cases()),
    bounds=(_SURROGATE, LEMMA_1, _SUM, _HEADLINE, _SHARPER, *_LIKELY, _SATURATING),
    # A cell is about one M: the report fits the rate across cells.
    in_sweeps=InSweeps(_HEADLINE, {"rate": False, "stderr": 4 * USUAL_STDERR}, readouts.sweep_columns),
    takes_critic=True,
    clips_critic=True,
)
