"""The cost of learning ĝ is O(Δ), where Δ is its excess cross-entropy.

Setting: a problem small enough for a table, and a critic; G bounds both g* and ĝ everywhere.
Statement: E[best linear risk] ≤ E[plug-in risk] ≤ ε_X + (√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M, checked
    link by link. For ĝ = g*·exp(t·u), E[(μ̂ − μ)²] is proportional to Δ as t → 0.
Tight: the rate is; the constant is not, and the bound is vacuous where G is large.
Source: ours, an explicit form of Tosh, Krishnamurthy and Hsu (ALT 2021), Theorem 10.

>>> import topicsim, verify
>>> print(verify.check("error-transform", topicsim.with_redundancy(0.1, lengths=(2, 2))).verdict)
holds
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Table
from topicsim.data import check_integer
from verify import critics, judging, problems
from verify.claims.claim import PAPER_A, Case, Claim, Findings, demanded
from verify.critics import Scored
from verify.draws import Risks, TableDraws
from verify.quantities import Quantities
from verify.results import Part, Verdict
from verify.search.bound import Bound, Sides
from verify.streams import stream
from verify.subjects import (
    Subject,
    bag_of_words_risk,
    has_table,
    landmark_labels,
    require_signal,
    table_of,
    topic_problem,
)

_SMALL_STRENGTHS = (1e-4, 1e-3, 3e-3, 1e-2)
_STRENGTHS = (*_SMALL_STRENGTHS, 3e-2, 0.1, 0.3, 1.0)
_SHRINKS = (1, 0.1, 0.01)
_ERRORS = ("excess_cross_entropy", "odds_error", "surrogate_error")
_SURROGATE_ERROR = "E[(μ̂ − μ)²] ≤ E[f_Z²]·E[(ĝ − g*)²]"
_SURROGATE_RISK = "risk(μ̂) ≤ ε_X + (√ε_Z + √E[(μ̂ − μ)²])²"
_HEADLINE = "E[plug-in risk] ≤ ε_X + (√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M"


def run(
    problem: Subject,
    critic: Critic | None,
    seed: int,
    twin: str | None,
    *,
    n_landmarks: int = 64,
    n_draws: int = 32,
    training: str | None = None,
    n_docs: int = 100_000,
) -> Findings:
    n_landmarks, n_draws = check_integer(n_landmarks, "n_landmarks", 1), check_integer(n_draws, "n_draws", 2)
    n_docs = check_integer(n_docs, "n_docs", minimum=4)
    if training not in (None, *critics.TRAININGS):
        raise ValueError(f"training must be one of {', '.join(critics.TRAININGS)}, not {training!r}")
    if training and critic is not None:
        raise ValueError("give critic or training, not both: training fits critics of its own")
    perturbing = critic is None and training is None
    if twin == "root-rate" and not perturbing:
        raise ValueError("twin='root-rate' is about perturbed g*, so it takes no critic and no training")
    merge = perturbing and not has_table(problem)
    if not has_table(problem, merge):
        reason = "G must bound g* and ĝ everywhere, and the views are too many to enumerate"
        measured = {} if critic is None else {name: getattr(problem, name)(critic) for name in _ERRORS}
        return [judging.headline(judging.not_applicable(_HEADLINE, "bound", reason))], measured

    table = table_of(problem, merge)
    require_signal(problem)
    if training:
        series = critics.trained(topic_problem(problem), training, n_docs, seed)
    elif perturbing:
        series = (critics.perturbed(table, kind, t, seed) for kind in critics.ERROR_KINDS for t in _STRENGTHS)
    else:
        series = iter([Scored("given", 0, table.scores(critic))])
    chain = Chain(problem, table, n_landmarks, n_draws, seed, twin)
    rows, links = zip(*map(chain.follow, series), strict=True)
    parts = [_most_telling(same_link) for same_link in zip(*links, strict=True)]
    if perturbing:
        slopes = [chain.slope(kind) for kind in critics.ERROR_KINDS]
        parts += demanded(slopes) if twin == "root-rate" else slopes
        parts.append(chain.free_of_cost(critics.perturbed(table, "u(z)", 1.0, seed)))
    details = {
        "eps_x": table.eps_x(),
        "label_variance": table.label_variance(),
        "bag_of_words_risk": bag_of_words_risk(problem),
        "best_linear_risk": Estimate.mean_of(chain.with_truth.best),
        "critics": list(rows),
    }
    return parts, details


class Chain:
    """The links from Δ to downstream risk. Every critic meets the same draws of landmarks as g*."""

    def __init__(
        self, problem: Subject, table: Table, n_landmarks: int, n_draws: int, seed: int, twin: str | None = None
    ) -> None:
        self.table, self.n_landmarks, self.n_draws, self.seed, self.twin = table, n_landmarks, n_draws, seed, twin
        self.f_z = landmark_labels(problem, table)
        self.f_z_moment = float(table.p_z @ self.f_z**2)
        self.odds_moment = float((table.joint * table.odds()).sum())
        self.eps_x, self.eps_z = table.eps_x().value, table.eps_z().value
        self.with_truth = self.risks(Scored("g*", 0, table.scores()))

    def risks(self, critic: Scored) -> Risks:
        draws = TableDraws(self.table, self.table.odds(critic.scores), self.f_z)
        return draws.risks(self.n_landmarks, self.n_draws, stream(self.seed, "landmarks"))

    def cost(self, risks: Risks) -> Estimate:
        """What a critic adds to the best linear risk of g*."""
        return Estimate.mean_of(risks.best - self.with_truth.best)

    def follow(self, critic: Scored) -> tuple[dict[str, Any], list[Part]]:
        table, scores = self.table, critic.scores
        excess, odds_error, surrogate_error = (getattr(table, name)(scores).value for name in _ERRORS)
        largest, risks = table.odds_bound(scores), self.risks(critic)
        constant = 4 * largest * (1 + largest)
        claimed, symbol = (excess, "Δ") if self.twin == "no-constant" else (constant * excess, "4G(1+G)Δ")
        error_bound = self.f_z_moment * constant * excess if self.f_z_moment else 0.0
        surrogate_risk = table.surrogate_risk(scores).value
        spread = table.landmark_variance(scores).value / self.n_landmarks
        risk_bound = self.risk_within(error_bound) + spread
        variance, loss = table.label_variance().value, table.cross_entropy(scores).value
        label_scale = variance + table.label_mean().value ** 2

        def risk_link(name: str, left: float, right: float) -> Part:
            tolerance = judging.ROUNDOFF * (left + label_scale)
            return judging.bound(name, Estimate(left), Estimate(right), tolerance, vacuous_from=variance)

        def error_link(name: str, left: float, right: float, size: float) -> Part:
            """Each side squares a difference of terms of this mean square, and inherits their round-off."""
            shift = judging.ROUNDOFF * math.sqrt(size)
            return judging.bound(name, Estimate(left), Estimate(right), shift * (2 * math.sqrt(left) + shift))

        odds_size = 2 * odds_error + 4 * self.odds_moment
        difference = loss - table.bayes_cross_entropy().value
        links = [
            judging.headline(risk_link(_HEADLINE, surrogate_risk + spread, risk_bound)),
            judging.identity(
                "Δ as a Bregman divergence = CE(ĝ) − CE(g*)", excess, difference, judging.ROUNDOFF * (1 + loss)
            ),
            error_link(f"E[(ĝ − g*)²] ≤ {symbol}", odds_error, claimed, odds_size),
            error_link(_SURROGATE_ERROR, surrogate_error, self.f_z_moment * odds_error, odds_size * label_scale),
            risk_link(_SURROGATE_RISK, surrogate_risk, self.risk_within(surrogate_error)),
            judging.bound_on_each("best ≤ plug-in risk", risks.best, risks.plug_in, risks.roundoff),
        ]
        row = {
            "series": critic.series,
            "step": critic.step,
            "excess_cross_entropy": excess,
            "odds_bound": largest,
            "odds_error": odds_error,
            "surrogate_error": surrogate_error,
            "surrogate_error_bound": error_bound,
            "plug_in_risk": surrogate_risk + spread,
            "best_linear_risk": Estimate.mean_of(risks.best),
            "best_linear_cost": self.cost(risks),
            "bound": risk_bound,
        }
        where = f"critic: {critic.series}, {critic.step:g}; Δ = {excess:.3g}"
        return row, [replace(part, note="; ".join(filter(None, [part.note, where]))) for part in links]

    def risk_within(self, surrogate_error: float) -> float:
        return self.eps_x + (math.sqrt(self.eps_z) + math.sqrt(surrogate_error)) ** 2

    def slope(self, kind: str) -> Part:
        """Where an error's first-order effect on μ nearly cancels, the limit sets in only at a smaller t."""
        table, slope = self.table, 0.5 if self.twin == "root-rate" else 1
        name = f"{kind}: E[(μ̂ − μ)²] has the log-log slope {slope:g} in Δ"
        part = judging.not_applicable(name, "rate", "this error leaves μ unchanged")
        for shrink in _SHRINKS:
            series = (critics.perturbed(table, kind, t * shrink, self.seed).scores for t in _SMALL_STRENGTHS)
            excess, error = np.array(
                [(table.excess_cross_entropy(s).value, table.surrogate_error(s).value) for s in series]
            ).T
            if error.min() <= judging.ROUNDOFF**2 * self.f_z_moment:
                break
            part = judging.limiting_rate(name, excess, error, slope)
            if part.verdict != Verdict.INCONCLUSIVE:
                break
        return part

    def free_of_cost(self, critic: Scored) -> Part:
        """The converse fails: rescaling each landmark's feature raises Δ, and leaves their span alone."""
        risks, truth = self.risks(critic), self.with_truth
        name = "u(z): the best linear risk is that of g*"
        part = judging.agreement(name, risks.best, truth.best, risks.roundoff + truth.roundoff)
        if part.verdict == Verdict.VIOLATED:
            ranks = {self.table.linear_fit(self.table.odds(scores)).rank for scores in (critic.scores, None)}
            if len(ranks) > 1:
                return judging.not_applicable(name, "identity", "g* has a direction too faint to tell from round-off")
        return part


def _most_telling(parts: tuple[Part, ...]) -> Part:
    """One link over many critics: a violation if there is one, else the closest call that is not vacuous."""
    order = [Verdict.VIOLATED, Verdict.HOLDS, Verdict.VACUOUS]

    def closeness(part: Part) -> tuple[int, float]:
        relative = part.kind == "bound" and part.left and part.right
        return order.index(part.verdict), -(part.left or 0) / (part.right or 1) if relative else part.slack or 0

    chosen = min(parts, key=closeness)
    if len(parts) == 1:
        return chosen
    tally = ", ".join(f"{count} {verdict}" for verdict in order if (count := sum(p.verdict == verdict for p in parts)))
    return replace(chosen, note=f"{chosen.note}; of {len(parts)} critics, {tally}")


def _cases() -> Iterator[Case]:
    for family in problems.FAMILY_NAMES:
        case, problem = partial(Case, "error-transform"), partial(problems.moderate, family)
        yield case(f"{family} perturbed", problem)
        for training in critics.TRAININGS:
            yield case(f"{family} {training}", partial(problems.learnable, family), {"training": training}, trains=True)
        for twin in ("no-constant", "root-rate"):
            yield case(f"{family} perturbed", problem, {"n_draws": 2}, twin=twin)


def _odds_limit(q: Quantities) -> Any:
    return 4 * q.odds_bound * (1 + q.odds_bound) * q.excess_cross_entropy


def _headline_sides(q: Quantities) -> Sides:
    limit = q.eps_x + (q.eps_z**0.5 + (q.p_z @ q.f_z**2 * _odds_limit(q)) ** 0.5) ** 2
    return q.learned.plug_in_risk, limit + q.learned.landmark_variance / q.n_landmarks


_BOUNDS = (
    Bound("odds", "E[(ĝ − g*)²] ≤ 4G(1+G)Δ", lambda q: (q.odds_error, _odds_limit(q)), constant=4),
    Bound("surrogate", _SURROGATE_ERROR, lambda q: (q.surrogate_error, q.p_z @ q.f_z**2 * q.odds_error)),
    Bound(
        "risk",
        _SURROGATE_RISK,
        lambda q: (q.learned.surrogate_risk, q.eps_x + (q.eps_z**0.5 + q.surrogate_error**0.5) ** 2),
    ),
    Bound("headline", _HEADLINE, _headline_sides),
)

CLAIM = Claim(
    name="error-transform",
    statement=f"E[best linear risk] ≤ {_HEADLINE}",
    source=f"ours, an explicit form of {PAPER_A}, Theorem 10",
    assumptions="a table of the views, so that G bounds g* and ĝ everywhere",
    twins={"no-constant": "E[(ĝ − g*)²] ≤ Δ, without the factor 4G(1+G)", "root-rate": "E[(μ̂ − μ)²] grows as √Δ"},
    run=run,
    cases=tuple(_cases()),
    bounds=_BOUNDS,
    takes_critic=True,
)
