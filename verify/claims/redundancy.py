"""When the views are redundant, a linear readout of the landmark embedding is nearly optimal.

Setting: a problem with redundancy ε, and M landmarks drawn independently from P_Z.
Statement: E[best linear risk] ≤ 4ε + σ²/M. Sharper: risk(μ) ≤ ε_X + ε_Z ≤ 2ε, and
    E[plug-in risk] = risk(μ) + σ²/M. With probability 1 − δ, best linear risk ≤ ε_X + (√ε_Z + √ε_lm)².
Tight: the 2 is, as the topics become identical; the 4 is not.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 1–2 and Theorem 3. The equality is implicit in their proof
    of Lemma 2, and the sharper bounds are ours.

>>> import topicsim, verify
>>> print(verify.check("redundancy", topicsim.with_redundancy(0.1), n_landmarks=16).verdict)
holds
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from topicsim import task, with_redundancy
from topicsim.data import check_integer
from topicsim.parameters import check_choice, check_share, check_sizes
from topicsim.waiting import waiting
from verify.claims import shares
from verify.claims.claim import PAPER_A, Ask, Case, Claim, Findings, InSweeps, demanded, saying_if_clipped
from verify.claims.redundancy_readouts import Readouts, SampledReadouts
from verify.claims.settings import MOST_DRAWS, MOST_LANDMARKS, counted
from verify.problems import Inapplicable, critics, require_signal, topic_problem, toys
from verify.problems.affording import require_time
from verify.statements.statement import LIKELY, Statement
from verify.verdicts import Part, Verdict, budget, judging

_DEMONSTRATIONS = (None, "private", "bag-of-words")
_FALLS_SHORT = "the critic falls short of a bound for g*, which says nothing against the theorem"


def _mean(name: str, c: float, remark: str = "") -> Statement:
    wording = f"E[best linear risk] ≤ {c:g}ε + σ²/M"
    return Statement(
        name, wording, lambda q: (q.best_linear_risk, c * q.eps + q.landmark_variance / q.n_landmarks), remark=remark
    )


def _likely(name: str, text: str, limit: Callable[[Any, Any], Any]) -> Statement:
    wording = f"{LIKELY}best linear risk ≤ {text}"
    return Statement(name, wording, lambda q: (q.best_linear_quantile, limit(q, shares.eps_lm(q))))


_SURROGATE = Statement("surrogate", "risk(μ) ≤ 4ε", lambda q: (q.surrogate_risk, 4 * q.eps), constant=4)
LEMMA_1 = Statement(
    "lemma-1", "risk(μ) ≤ ε_X + 2√(ε_X·ε_Z) + ε_Z", lambda q: (q.surrogate_risk, (q.eps_x**0.5 + q.eps_z**0.5) ** 2)
)
_SUM = Statement("sum", "risk(μ) ≤ ε_X + ε_Z", lambda q: (q.surrogate_risk, q.eps_x + q.eps_z))
_HEADLINE, _SHARPER = _mean("headline", 4), _mean("sharper-headline", 2)
_LIKELY = (
    _likely("theorem-3", "(√ε_X + √ε_Z + √ε_lm)²", lambda q, lm: (q.eps_x**0.5 + q.eps_z**0.5 + lm**0.5) ** 2),
    _likely("likely", "ε_X + (√ε_Z + √ε_lm)²", lambda q, lm: q.eps_x + (q.eps_z**0.5 + lm**0.5) ** 2),
    _likely("likely-headline", "3ε + 2ε_lm", lambda q, lm: 3 * q.eps + 2 * lm),
)


def run(
    ask: Ask,
    *,
    n_landmarks: int | Sequence[int] = (4, 16, 64, 256),
    delta: float = 0.05,
    n_draws: int = 256,
    demonstrate: str | None = None,
    rate: bool = True,
) -> Findings:
    problem, critic, _, twin = ask
    sizes, delta = check_sizes(n_landmarks, "n_landmarks"), check_share(delta, "delta")
    n_draws = check_integer(n_draws, "n_draws", minimum=32)
    counted(n_draws * budget.effort(), "n_draws times effort", 1, MOST_DRAWS)
    counted(sizes[-1], "n_landmarks", 1, MOST_LANDMARKS // 16)  # the rate may be fitted up to 16 times M
    check_choice(demonstrate, "demonstrate", _DEMONSTRATIONS)
    if twin == "root-rate" and not rate:
        raise ValueError("twin='root-rate' is about the rate, so it needs rate=True")
    tabled = problem.has_table(merge=critic is None)
    if not tabled:
        require_time(problem, 4 * topic_problem(problem).n_samples, n_blocks=128)
    require_signal(problem)
    if demonstrate == "bag-of-words" and not problem.has_documents:
        raise Inapplicable("a table with no x_views has no bag of words")
    critic = critics.clipped_if_unbounded(problem, critic)
    ask = ask._replace(critic=critic)
    readouts = (Readouts if tabled else SampledReadouts)(ask, CLAIM.stated(twin), delta, n_draws)
    parts = []
    for size in sizes:
        with waiting(f"the best readout at M={size}", enabled=False):
            parts += readouts.best_readout(size)
        readouts.rows[size]["bound"] = _HEADLINE.estimates(readouts.readings(size))[1]
    parts += readouts.surrogate() + readouts.plug_in_readout(sizes, rate)
    if twin == "root-rate":
        demanded(parts[-1:])
    if demonstrate == "private":
        parts += demanded([readouts.private_gap()])
    if demonstrate == "bag-of-words":
        name, control = f"M={sizes[-1]}: 4ε + σ²/M < bag-of-words risk", readouts.truth["bag_of_words_risk"]
        limit = (
            4 * max(readouts.truth["eps_x"], readouts.truth["eps_z"]) + readouts.truth["landmark_variance"] / sizes[-1]
        )
        parts.append(judging.bound(name, limit, control, readouts.roundoff(control), strict=True))
    details = readouts.truth | {"by_landmarks": [readouts.rows[size] for size in sizes]}
    if critic is None:
        return parts, details
    details |= {f"learned_{name}": getattr(problem, name)(critic) for name in ("surrogate_risk", "landmark_variance")}
    return saying_if_clipped(critic, [_as_the_critics(part) for part in parts], details)


def _as_the_critics(part: Part) -> Part:
    """With a critic the left sides are its own, and the bounds are still those that the theorem gives for g*."""
    name = part.name.replace("risk(μ)", "risk(μ̂)")
    name = re.sub("(best linear|plug-in) risk", r"\g<0> of ĝ", name)
    if part.kind == "identity":
        return replace(part, name=name.replace("σ²", "σ̂²"))
    falls_short = part.verdict == Verdict.VIOLATED and name != part.name and part.kind != "rate"
    return judging.noted(replace(part, name=name), _FALLS_SHORT if falls_short else "")


def _sweep_columns(details: Mapping[str, Any]) -> dict[str, Any]:
    drawn = details["by_landmarks"][0]
    low, high = drawn["best_linear_risk_interval"]
    row = {"best_linear_risk_low": low, "best_linear_risk_high": high, "bound": drawn["bound"].value}
    row |= {f"{name}_samples": drawn[name].n_samples for name in ("best_linear_risk", "plug_in_excess")}
    row |= {name: value for name, value in details.items() if name.startswith("learned_")}
    return row | {name: drawn[name] for name in ("plug_in_risk", "plug_in_excess", "best_linear_risk")}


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


def _scale_cases() -> Iterator[Case]:
    single, lda = partial(task, "single-20"), partial(task, "lda-20")
    yield Case("single-20", single)
    yield Case("lda-20", lda, expected=Verdict.VACUOUS, why="σ² is over 10,000, so σ²/M exceeds Var f at these M")
    yield Case("lda-5", partial(task, "lda-5"))
    yield Case("single-20", single, {"n_landmarks": 16_384}, twin="half-eps")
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
        "1.1-variance": "E[plug-in risk] = risk(μ) + 1.1σ²/M",
        "root-rate": "the plug-in readout's excess risk falls as 1/√M",
    },
    run=run,
    cases=tuple(case for family in toys.FAMILY_NAMES for case in _cases(family)),
    scale_cases=tuple(_scale_cases()),
    bounds=(_SURROGATE, LEMMA_1, _SUM, _HEADLINE, _SHARPER, *_LIKELY),
    # A cell is about one M: the report fits the rate across cells.
    in_sweeps=InSweeps(_HEADLINE, {"rate": False}, _sweep_columns),
    takes_critic=True,
)
