"""The cost of learning ĝ is O(Δ), where Δ is its excess cross-entropy.

Setting: any two views, and a critic; G bounds both g* and ĝ everywhere.
Statement: E[best linear risk] ≤ E[plug-in risk] ≤ ε_X + (√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M, checked
    link by link. For ĝ = g*·exp(t·u), E[(μ̂ − μ)²] is proportional to Δ as t → 0.
    Sharper: E[(μ̂ − μ)²] ≤ 4CΔ, where C = max_x E_Z[f_Z²·m(1+m)] with m = max(ĝ, g*) is about linear in G.
    With no G: E[(μ̃ − μ)²] ≤ ½R²·KL for g̃ = ĝ/E_Z[ĝ], where R is the range of f_Z and KL = E[log(g*/g̃)].
    With v = Var(f_Z | x) and χ² the divergence of g̃ from g* given x, risk(μ̃) ≤ ε_X + (√ε_Z + √E[v·χ²])².
Tight: the rate is, and so are the constants 4 and ½. The first bound is vacuous where G is large.
Source: ours, an explicit form of Tosh, Krishnamurthy and Hsu (ALT 2021), Theorem 10.

>>> import topicsim, verify
>>> print(verify.check("error-transform", topicsim.with_redundancy(0.1, lengths=(2, 2))).verdict)
holds
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicsim import Estimate, task
from topicsim.data import check_integer
from topicsim.display import waiting
from topicsim.parameters import check_choice
from topicsim.population.critics import Perturbed
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.claims.central import readouts
from verify.core import decision
from verify.core.assumptions import Inapplicable, bag_of_words_control, table_for, topic_problem
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin, require_applicable, unless_unresolved
from verify.core.measurement import Measurement
from verify.core.quantities import Inputs, Quantities, divided, relative_entropy
from verify.core.result import WITHIN_ERROR, Part, Verdict
from verify.core.statement import Statement, product
from verify.problems import critics, toys

# Exact sums resolve an error of any size, and a sample only these.
_EXACT_STRENGTHS, _SAMPLED_STRENGTHS = (*critics.SMALL_STRENGTHS, 3e-2, 0.1, 0.3, 1.0), (1e-3, 1e-2, 0.1, 0.3)
_SHRINKS = (1, 0.1, 0.01)
_ERRORS = ("excess_cross_entropy", "odds_error", "surrogate_error", "normalised_error", "normalised_divergence")
_NO_LIMIT = "the critic has no known bound, so a sample gives the left side no upper limit"


def _odds_limit(q: Any) -> Any:
    return 4 * q.odds_bound * (1 + q.odds_bound) * q.excess_cross_entropy


def _risk_within(q: Any, surrogate_error: Any) -> Any:
    return q.eps_x + (q.eps_z**0.5 + surrogate_error**0.5) ** 2


def _gap_within(q: Any, added_risk: Any, surrogate_error: Any) -> Any:
    """risk(μ) + `added_risk`, less `_risk_within`."""
    return added_risk - q.sum_slack - 2 * product(q.eps_z, surrogate_error) ** 0.5 - surrogate_error


def _headline_limit(q: Any) -> Any:
    return _risk_within(q, product(q.f_z_moment, _odds_limit(q))) + q.learned.landmark_variance / q.n_landmarks


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    learned, f_z = q.learned.odds, q.f_z[q.p_z > 0]
    larger, scaled = np.maximum(q.odds, learned), divided(learned, (learned @ q.p_z)[:, None])
    return {
        "odds_weight": ((larger * (1 + larger)) @ (q.p_z * q.f_z**2))[q.p_x > 0].max(),
        "f_z_range": f_z.max() - f_z.min(),
        "normalised_error": q.p_x @ ((scaled - q.odds) @ (q.p_z * q.f_z)) ** 2,
        "normalised_divergence": q.product_mean(relative_entropy(q.odds, scaled)),
    }


def _normalised_terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    found, learned = _terms(q, inputs), q.learned.odds
    scaled, seen = divided(learned, (learned @ q.p_z)[:, None]), q.joint > 0
    mu, v = scaled @ (q.p_z * q.f_z), (q.odds * (q.f_z - q.mu[:, None]) ** 2) @ q.p_z
    hellinger = (scaled**0.5 - q.odds**0.5) ** 2 @ q.p_z
    ratios = [row[where] for row, where in zip(divided(learned, q.odds), seen, strict=True) if where.any()]
    ratio = max(row.max() / row.min() for row in ratios)
    return found | {
        "normalised_risk": q.risk(mu),
        "normalised_variance": q.product_mean((scaled * q.f_z - mu[:, None]) ** 2),
        "chi_square_limit": q.p_x @ (v * (divided((scaled - q.odds) ** 2, q.odds) @ q.p_z)),
        "hellinger_limit": q.p_x @ (2 * (v * hellinger) ** 0.5 + found["f_z_range"] * hellinger) ** 2,
        "ratio_spread": (ratio - 1) ** 2 / (4 * ratio),
    }


def _with_landmarks(q: Any, error: Any) -> Any:
    return q.eps_x + error + q.normalised_variance / q.n_landmarks


def _pinsker(q: Any) -> Any:
    return product(q.f_z_range**2, q.normalised_divergence) / 2


ODDS = Statement(
    "odds", "E[(ĝ − g*)²] ≤ 4G(1+G)Δ", lambda q: (q.odds_error, _odds_limit(q)), constant=4, gap=lambda q: -q.odds_slack
)
SURROGATE = Statement(
    "surrogate",
    "E[(μ̂ − μ)²] ≤ E[f_Z²]·E[(ĝ − g*)²]",
    lambda q: (q.surrogate_error, product(q.f_z_moment, q.odds_error)),
)
RISK = Statement(
    "risk",
    "risk(μ̂) ≤ ε_X + (√ε_Z + √E[(μ̂ − μ)²])²",
    lambda q: (q.learned.surrogate_risk, _risk_within(q, q.surrogate_error)),
    gap=lambda q: _gap_within(q, q.added_risk, q.surrogate_error),
)
HEADLINE = Statement(
    "headline",
    "E[plug-in risk] ≤ ε_X + (√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M",
    lambda q: (q.learned.plug_in_risk, _headline_limit(q)),
    gap=lambda q: _gap_within(q, q.added_risk, product(q.f_z_moment, _odds_limit(q))),
)
LINEAR = Statement(
    "linear",
    "E[(μ̂ − μ)²] ≤ 4CΔ",
    lambda q: (q.surrogate_error, 4 * product(q.odds_weight, q.excess_cross_entropy)),
    constant=4,
    terms=_terms,
)
NORMALISED = Statement(
    "normalised", "E[(μ̃ − μ)²] ≤ ½R²·KL", lambda q: (q.normalised_error, _pinsker(q)), constant=0.5, terms=_terms
)
_no_g = partial(Statement, terms=_normalised_terms)
CHI_SQUARE = _no_g("chi-square", "E[(μ̃ − μ)²] ≤ E[v·χ²]", lambda q: (q.normalised_error, q.chi_square_limit))
BOUNDED_RATIO = _no_g(
    "bounded-ratio", "E[(μ̃ − μ)²] ≤ 4ε·sinh²t", lambda q: (q.normalised_error, 4 * q.eps * q.ratio_spread), constant=4
)
HELLINGER = _no_g("hellinger", "E[(μ̃ − μ)²] ≤ E[(2√v·h + R·h²)²]", lambda q: (q.normalised_error, q.hellinger_limit))


def _risk_from(name: str, text: str, limit: str) -> Statement:
    return _no_g(
        name,
        f"risk(μ̃) ≤ ε_X + (√ε_Z + √{text})²",
        lambda q: (q.normalised_risk, _risk_within(q, getattr(q, limit))),
        gap=lambda q: _gap_within(q, q.normalised_added_risk, getattr(q, limit)),
    )


NORMALISED_RISK = _risk_from("normalised-risk", "E[v·χ²]", "chi_square_limit")
# A trained critic gives some weight to pairs that hardly occur, which makes χ² huge and leaves h small.
HELLINGER_RISK = _risk_from("hellinger-risk", "E[(2√v·h + R·h²)²]", "hellinger_limit")
# All but ε_X and M belong to the short landmarks Z′, with their unbiased weights u for f_Z.
SHORT = _no_g(
    "short-landmarks",
    "with short landmarks, E[plug-in risk of g̃] ≤ ε_X + ½R′²·KL′ + σ̃′²/M",
    lambda q: (_with_landmarks(q, q.normalised_error), _with_landmarks(q, _pinsker(q))),
    gap=lambda q: q.normalised_error - _pinsker(q),
)


def run(
    request: CheckRequest,
    slope: float = 1,
    *,
    n_landmarks: int = 64,
    n_draws: int = 32,
    training: str | None = None,
    n_docs: int = 100_000,
    landmark_length: int | None = None,
) -> Findings:
    """Follow the links from Δ to the risk for the given critic, for a series of trained ones, or for g* perturbed."""
    check_integer(n_docs, "n_docs", 4)
    check_choice(training, "training", (None, *critics.TRAININGS))
    if training and request.critic is not None:
        raise ValueError("give critic or training, not both: training fits critics of its own")
    perturbing = request.critic is None and training is None
    if slope != 1 and not perturbing:
        raise ValueError("this twin is about perturbed g*, so it takes no critic and no training")
    q = readouts.measure(request, n_draws, fewest=2, n_landmarks=n_landmarks, landmark_length=landmark_length)
    request.subject.with_landmarks(landmark_length)  # a length that cannot be had is refused before any training

    series: Iterator[tuple[str, float, Any]]
    if training:
        series = critics.trained_critics(topic_problem(request.subject), training, n_docs, request.seed)
    elif perturbing:
        strengths = _EXACT_STRENGTHS if q.exact else _SAMPLED_STRENGTHS
        series = ((kind, t, Perturbed(kind, t, q.seed)) for kind in critics.ERROR_KINDS for t in strengths)
    else:
        series = iter([("given", 0, request.critic)])
    rows, chains = list[dict[str, Any]](), list[list[Part]]()
    for name, step, critic in series:
        with waiting(f"the errors of the critic {name}, {step:g}", enabled=False):
            is_refuted = any(part.verdict == Verdict.VIOLATED for chain in chains for part in chain)
            row, chain = follow(request.bounds, q.with_critic(critic), may_enlarge=not is_refuted)
        where = f"critic: {name}, {step:g}; Δ = {float(row['excess_cross_entropy']):.3g}"
        rows.append({"series": name, "step": step} | row)
        chains.append([p if p.verdict == Verdict.NOT_APPLICABLE else decision.noted(p, where) for p in chain])
    parts = [part for same_link in zip(*chains, strict=True) for part in _over_critics(same_link)]

    if perturbing:
        slopes = [_slope(q, kind, slope) for kind in critics.ERROR_KINDS]
        parts += slopes if slope == 1 else require_applicable(slopes)
    if perturbing and q.exact:
        parts.append(_free_of_cost(replace(q, landmark_length=None).with_critic(Perturbed("u(z)", 1.0, q.seed))))
    details: dict[str, Any] = {"eps_x": q.eps_x, "label_variance": q.label_variance}
    details |= bag_of_words_control(q.population)
    if "best_linear_risk" in rows[0]:
        details["best_linear_risk"] = q.best_linear_risk
    if len(rows) == 1:
        details |= {name: Estimate(0) + rows[0][name] for name in _ERRORS[:3]}
    return parts, details | {"critics": rows}


def _over_critics(same_link: Sequence[Part]) -> list[Part]:
    """The worst case of one link over the critics.

    For a critic very near g*, the headline can be too near an equality for a sample to decide. If it holds for the
    other critics, they give the verdict, and that critic is reported beside them.
    """
    worst = decision.worst_case(same_link)
    decided = [p for p in same_link if WITHIN_ERROR not in decision.as_side_bound(replace(p, headline=False)).note]
    if worst.headline and 0 < len(decided) < len(same_link):
        closest = decision.worst_case(decided)
        if closest.verdict == Verdict.HOLDS:
            return [closest, replace(worst, headline=False)]
    return [worst]


def follow(
    bounds: Mapping[str, Statement], q: Measurement, may_enlarge: bool = True
) -> tuple[dict[str, Any], list[Part]]:
    """One critic's numbers, and the links of the chain for it."""
    enlargements = [q]
    if may_enlarge and not q.exact:
        # The label's quantities are sampled further before the critic's are, since they cost far less.
        largest = q.population.largest_effort()
        efforts = [(effort, 1) for effort in (4, 16) if effort <= largest] + [(largest, 4)] * (largest > 1)
        enlargements += [replace(q, effort=effort, critic_effort=of_critic) for effort, of_critic in efforts]
    links, used = q.until_decided(partial(_links, bounds), enlargements)
    links.append(_short_link(bounds["short-landmarks"], q))
    limits = {part.name: math.inf if part.right is None else part.right for part in links}
    measured = {name: getattr(used, name) for name in _ERRORS} | {"plug_in_risk": used.learned.plug_in_risk}
    measured["normalised_risk"] = used.normalised_risk
    row = {name: found.value if found.exact else found for name, found in measured.items()}
    row["odds_bound"] = used.odds_bound if used.has_odds_bound else math.inf
    row["surrogate_error_bound"] = product(used.f_z_moment.value, ODDS.limit(used)) if used.has_odds_bound else math.inf
    columns = {"linear_bound": "linear", "normalised_bound": "normalised", "bound": "headline"}
    columns |= {"short_landmarks_bound": "short-landmarks"}
    row |= {column: limits[bounds[name].wording] for column, name in columns.items()}
    row["normalised_risk_bound"] = min(limits[bounds[name].wording] for name in ("hellinger-risk", "normalised-risk"))
    if q.exact and q.landmark_length is None:
        risks = q.learned.drawn_risks
        row["best_linear_cost"] = risks.mean_of(risks.best - q.drawn_risks.best)
    if q.population.with_landmarks(q.landmark_length).table_for(q.critic) or not isinstance(q.critic, Perturbed):
        row["best_linear_risk"] = q.learned.best_linear_risk
    return row, [unless_unresolved(part, used) for part in links]


def _links(bounds: Mapping[str, Statement], q: Measurement) -> list[Part]:
    variance, label_size = q.label_variance, q.second_moment.value
    odds_size = 2 * q.odds_error.value + 4 * q.comparison.odds_moment()

    def link(name: str, tolerance: float, vacuous_from: Estimate | float = variance, note: str = "") -> Part:
        try:
            part = bounds[name].judge(q, tolerance, "", vacuous_from, "" if q.exact else note)
        except Inapplicable as reason:
            return decision.not_applicable(bounds[name].wording, "bound", str(reason))
        if part.verdict == Verdict.INCONCLUSIVE and not has_g and part.interval and math.isinf(part.interval[1]):
            return decision.not_applicable(part.name, "bound", _NO_LIMIT)
        return part

    def of_error(error: Estimate, size: float) -> float:
        """An error squares a difference of terms of this mean square, and inherits their round-off."""
        return float(of_a_square(abs(error.value), ROUNDOFF * math.sqrt(size)))

    has_g, of_risk = q.has_odds_bound, partial(readouts.roundoff_of_risk, q)
    headline = link("headline", of_risk(q.learned.plug_in_risk))
    steps = [
        link("odds", of_error(q.odds_error, odds_size), math.inf),
        link("surrogate", of_error(q.surrogate_error, odds_size * label_size), math.inf),
        link("risk", of_risk(q.learned.surrogate_risk)),
    ]
    linear = link("linear", of_error(q.surrogate_error, odds_size * label_size), note="with (1+G)(1+N)·max Y² for C")
    # KL is a sum of terms that cancel, each good to ROUNDOFF.
    tolerance = of_error(q.normalised_error, label_size) + ROUNDOFF * q.f_z_range**2
    normalised = link("normalised", tolerance, note="with R the range of Y")
    with_no_g = [link(name, tolerance) for name in ("chi-square", "bounded-ratio", "hellinger")]
    # The headline in G is often vacuous, so a bound on risk(μ̃) that holds gives the claim its verdict too.
    for risk in (link(name, of_risk(q.normalised_risk)) for name in ("hellinger-risk", "normalised-risk")):
        with_no_g.append(decision.headline(risk) if risk.verdict == Verdict.HOLDS else risk)
    if q.exact:
        loss, risks = q.comparison.cross_entropy().value, replace(q, landmark_length=None).learned.drawn_risks
        name, excess = "Δ as a Bregman divergence = CE(ĝ) − CE(g*)", q.excess_cross_entropy.value
        steps.insert(0, decision.identity(name, excess, loss - q.bayes_cross_entropy.value, ROUNDOFF * (1 + loss)))
        assert risks.plug_in is not None
        steps.append(decision.bound_on_each("best ≤ plug-in risk", risks.best, risks.plug_in, risks.roundoff))
    if has_g:
        return [decision.headline(headline), *steps, linear, normalised, *with_no_g]
    return [headline, *steps, linear, decision.headline(normalised), *with_no_g]


def _short_link(statement: Statement, q: Measurement) -> Part:
    """A given critic need not score documents of other lengths than its views', so it is asked to only on request."""
    try:
        if q.landmark_length is None and not isinstance(q.critic, Perturbed):
            raise Inapplicable("give landmark_length, to have the critic score short landmarks")
        if isinstance(q.critic, Perturbed) and "z" not in q.critic.kind:
            raise Inapplicable("normalising removes an error that depends on x alone")
        short = q.of_short_landmarks(size=1 / 4)
        tolerance = ROUNDOFF * (short.normalised_variance.value + short.f_z_range**2 + q.second_moment.value)
        return statement.judge(short.given(eps_x=q.eps_x), tolerance, vacuous_from=q.label_variance)
    except Inapplicable as reason:
        return decision.not_applicable(statement.wording, "bound", str(reason))


def _slope(q: Measurement, kind: str, slope: float) -> Part:
    """Where an error's first-order effect on μ nearly cancels, the limit sets in only at a smaller t."""
    name = f"{kind}: E[(μ̂ − μ)²] has the log-log slope {slope:g} in Δ"
    part = decision.not_applicable(name, "rate", "this error moves μ too little to be measured")
    for shrink in _SHRINKS:
        series = (q.with_critic(Perturbed(kind, t * shrink, q.seed)) for t in critics.SMALL_STRENGTHS)
        excesses, errors = zip(*((each.excess_cross_entropy, each.surrogate_error) for each in series), strict=True)
        if min(error.interval()[0] for error in errors) <= ROUNDOFF**2 * q.f_z_moment.value:
            break
        part = decision.limiting_rate(name, np.array(excesses, dtype=float), np.array(errors, dtype=float), slope)
        if not q.exact:
            return replace(part, exact=False, note="every strength is measured on the same sample")
        if part.verdict != Verdict.INCONCLUSIVE:
            break
    return part


def _free_of_cost(q: Measurement) -> Part:
    """The converse fails: rescaling each landmark's feature raises Δ, and leaves their span alone."""
    risks, truth, table = q.learned.drawn_risks, q.drawn_risks, table_for(q.population, q.critic)
    name = "u(z): the best linear risk is that of g*"
    part = decision.agreement(name, risks.best, truth.best, risks.roundoff + truth.roundoff)
    if part.verdict == Verdict.VIOLATED and len({table.linear_fit(table.odds(c)).rank for c in (q.critic, None)}) > 1:
        return decision.not_applicable(name, "identity", "g* has a direction too faint to tell from round-off")
    return part


_TWINS: dict[str, Statement | Twin] = {
    "no-constant": ODDS.but("E[(ĝ − g*)²] ≤ Δ", right=lambda q: q.excess_cross_entropy),
    "root-rate": Twin("E[(μ̂ − μ)²] grows as √Δ", slope=0.5),
    "no-odds": LINEAR.but(
        "E[(μ̂ − μ)²] ≤ 4E[f_Z²]·Δ", right=lambda q: 4 * product(q.f_z_moment, q.excess_cross_entropy)
    ),
    "unnormalised": replace(
        NORMALISED, wording="E[(μ̂ − μ)²] ≤ ½R²·KL", sides=lambda q: (q.surrogate_error, _pinsker(q))
    ),
    "unnormalised-chi-square": replace(
        CHI_SQUARE, wording="E[(μ̂ − μ)²] ≤ E[v·χ²]", sides=lambda q: (q.surrogate_error, q.chi_square_limit)
    ),
}
_WITH_NO_G = CHI_SQUARE, BOUNDED_RATIO, HELLINGER, NORMALISED_RISK, HELLINGER_RISK, SHORT


def _scale_cases() -> Iterator[Case]:
    single, trained = partial(task, "single-20"), partial(critics.fit_mixture, n_docs=20_000, rank=32)
    yield Case("single-20 perturbed", single)
    yield Case("single-20 trained", single, critic=trained, trains=True)
    yield Case("lda-20 perturbed", partial(task, "lda-20"))
    for name in ("single-20", "lda-20"):
        # A sample's E[v·χ²] is approximate, and so refutes nothing.
        for twin in (twin for twin in _TWINS if "chi-square" not in twin):
            yield Case(f"{name} perturbed", partial(task, name), twin=twin)


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        problem = partial(toys.moderate, family)
        yield Case(f"{family} perturbed", problem)
        for training in critics.TRAININGS:
            yield Case(f"{family} {training}", partial(toys.learnable, family), {"training": training}, trains=True)
        for twin in _TWINS:
            yield Case(f"{family} perturbed", problem, {"n_draws": 2}, twin=twin)


CLAIM = Claim(
    name="error-transform",
    statement=f"E[best linear risk] ≤ {HEADLINE.wording}",
    source=f"ours, an explicit form of {PAPER_A}, Theorem 10",
    assumptions="a number G that bounds g* and ĝ everywhere, from a table or a formula; the bounds on g̃ need none",
    false_twins=_TWINS,
    run=run,
    cases=tuple(_cases()),
    scale_cases=tuple(_scale_cases()),
    bounds=(ODDS, SURROGATE, RISK, HEADLINE, LINEAR, NORMALISED, *_WITH_NO_G),
    takes_critic=True,
    clips_critic=True,
)
