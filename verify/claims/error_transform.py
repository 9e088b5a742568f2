"""The cost of learning ĝ is O(Δ), where Δ is its excess cross-entropy.

Setting: any two views, and a critic; G bounds both g* and ĝ everywhere.
Statement: E[best linear risk] ≤ E[plug-in risk] ≤ ε_X + (√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M, checked
    link by link. For ĝ = g*·exp(t·u), E[(μ̂ − μ)²] is proportional to Δ as t → 0.
    Sharper: E[(μ̂ − μ)²] ≤ 4CΔ, where C = max_x E_Z[f_Z²·m(1+m)] with m = max(ĝ, g*) is about linear in G.
    With no G: E[(μ̃ − μ)²] ≤ ½R²·KL for g̃ = ĝ/E_Z[ĝ], where R is the range of f_Z and KL = E[log(g*/g̃)].
Tight: the rate is, and so are the last two constants. The first bound is vacuous where G is large.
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

from topicsim import Estimate, normalised, task
from topicsim.data import Floats
from topicsim.roundoff import ROUNDOFF, of_a_square
from topicsim.streams import stream
from verify.claims.claim import PAPER_A, Ask, Case, Claim, Findings, demanded, saying_if_clipped
from verify.claims.error_transform_sampled import SampledChain
from verify.claims.settings import MOST_DRAWS, MOST_LANDMARKS, counted
from verify.measures import Inputs, Quantities, Readings, TableDraws
from verify.measures.draws import Risks
from verify.measures.quantities import divided, relative_entropy
from verify.problems import Subject, critics, require_signal, table_of, topic_problem, toys
from verify.problems.affording import require_time
from verify.problems.critics import Scored
from verify.problems.subjects import bag_of_words_control
from verify.statements.statement import Statement, product
from verify.verdicts import Part, Verdict, judging

_STRENGTHS = (*critics.SMALL_STRENGTHS, 3e-2, 0.1, 0.3, 1.0)
_SHRINKS = (1, 0.1, 0.01)


def _odds_limit(q: Any) -> Any:
    return 4 * q.odds_bound * (1 + q.odds_bound) * q.excess_cross_entropy


def _risk_within(q: Any, surrogate_error: Any) -> Any:
    return q.eps_x + (q.eps_z**0.5 + surrogate_error**0.5) ** 2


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


def _pinsker(q: Any) -> Any:
    return product(q.f_z_range**2, q.normalised_divergence) / 2


ODDS = Statement("odds", "E[(ĝ − g*)²] ≤ 4G(1+G)Δ", lambda q: (q.odds_error, _odds_limit(q)), constant=4)
SURROGATE = Statement(
    "surrogate",
    "E[(μ̂ − μ)²] ≤ E[f_Z²]·E[(ĝ − g*)²]",
    lambda q: (q.surrogate_error, product(q.f_z_moment, q.odds_error)),
)
RISK = Statement(
    "risk",
    "risk(μ̂) ≤ ε_X + (√ε_Z + √E[(μ̂ − μ)²])²",
    lambda q: (q.learned.surrogate_risk, _risk_within(q, q.surrogate_error)),
)
HEADLINE = Statement(
    "headline",
    "E[plug-in risk] ≤ ε_X + (√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M",
    lambda q: (q.learned.plug_in_risk, _headline_limit(q)),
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


def run(
    ask: Ask, *, n_landmarks: int = 64, n_draws: int = 32, training: str | None = None, n_docs: int = 100_000
) -> Findings:
    problem, critic, seed, twin = ask
    n_landmarks = counted(n_landmarks, "n_landmarks", 1, MOST_LANDMARKS)
    n_draws, n_docs = counted(n_draws, "n_draws", 2, MOST_DRAWS), counted(n_docs, "n_docs", 4, 10**8)
    if training not in (None, *critics.TRAININGS):
        raise ValueError(f"training must be one of {', '.join(critics.TRAININGS)}, not {training!r}")
    if training and critic is not None:
        raise ValueError("give critic or training, not both: training fits critics of its own")
    perturbing = critic is None and training is None
    if twin == "root-rate" and not perturbing:
        raise ValueError("twin='root-rate' is about perturbed g*, so it takes no critic and no training")
    merge = perturbing and not problem.has_table()
    if not problem.has_table(merge):
        return _sampled(ask, n_landmarks, n_draws, training, n_docs)

    table = table_of(problem, merge)
    require_signal(problem)
    if training:
        series = critics.trained(topic_problem(problem), training, n_docs, seed)
    elif critic is None:
        series = (critics.perturbed(table, kind, t, seed) for kind in critics.ERROR_KINDS for t in _STRENGTHS)
    else:
        series = iter([critics.given(table, critic)])
    chain = Chain(problem, merge, n_landmarks, n_draws, seed, twin)
    rows, links = zip(*map(chain.follow, series), strict=True)
    parts = [judging.most_telling(same_link) for same_link in zip(*links, strict=True)]
    if perturbing:
        slopes = [chain.slope(kind) for kind in critics.ERROR_KINDS]
        parts += demanded(slopes) if twin == "root-rate" else slopes
        parts.append(chain.free_of_cost(critics.perturbed(table, "u(z)", 1.0, seed)))
    details = {
        "eps_x": table.eps_x(),
        "label_variance": table.label_variance(),
        **bag_of_words_control(problem),
        "best_linear_risk": Estimate.mean_of(chain.with_truth.best),
        "critics": list(rows),
    }
    return parts, details


def _sampled(ask: Ask, n_landmarks: int, n_draws: int, training: str | None, n_docs: int) -> Findings:
    problem = topic_problem(ask.subject)
    require_time(problem, 4 * problem.n_samples)
    require_signal(problem)
    chain = SampledChain(problem, CLAIM.stated(ask.twin), n_landmarks, ask.seed)
    if training:
        series = critics.trained_critics(problem, training, n_docs, ask.seed)
        return chain.findings([chain.given(*trained) for trained in series], n_draws)
    if ask.critic is not None:
        critic = critics.clipped_if_unbounded(problem, ask.critic)
        return saying_if_clipped(critic, *chain.findings([chain.given("given", 0, critic)], n_draws))
    parts, details = chain.findings(list(chain.perturbed()), n_draws)
    return parts + chain.slopes(ask.twin), details


class Chain:
    """The links from Δ to downstream risk. Every critic meets the same draws of landmarks as g*."""

    def __init__(
        self, problem: Subject, merge: bool, n_landmarks: int, n_draws: int, seed: int, twin: str | None = None
    ) -> None:
        table = table_of(problem, merge)
        self.table, self.n_landmarks, self.n_draws, self.seed, self.twin = table, n_landmarks, n_draws, seed, twin
        self.f_z = problem.landmark_labels(merge)
        self.f_z_moment = float(table.p_z @ self.f_z**2)
        self.odds_moment = float((table.joint * table.odds()).sum())
        self.label = {name: getattr(table, name)().value for name in ("eps_x", "eps_z", "label_mean", "label_variance")}
        self.with_truth = self.risks(Scored("g*", 0, table.scores()))

    def risks(self, critic: Scored) -> Risks:
        draws = TableDraws(self.table, self.table.odds(critic.scores), self.f_z, critic.precision)
        return draws.risks(self.n_landmarks, self.n_draws, stream(self.seed, "landmarks"))

    def cost(self, risks: Risks) -> Estimate:
        """What a critic adds to the best linear risk of g*."""
        return Estimate.mean_of(risks.best - self.with_truth.best)

    def follow(self, critic: Scored) -> tuple[dict[str, Any], list[Part]]:
        table, scores, stated = self.table, critic.scores, CLAIM.stated(self.twin)
        given = self.label | self.sharper_terms(scores)
        readings = Readings(table, scores, n_landmarks=self.n_landmarks, f_z_moment=self.f_z_moment, **given)
        q, risks, loss = readings.view(), self.risks(critic), table.cross_entropy(scores).value
        excess, label_scale = q.excess_cross_entropy, q.label_variance + q.label_mean**2
        odds_size = 2 * q.odds_error + 4 * self.odds_moment

        def risk_link(name: str, left: float) -> Part:
            tolerance = of_a_square(left + q.label_variance, ROUNDOFF * math.sqrt(left + label_scale))
            return stated[name].judge(readings, tolerance, vacuous_from=q.label_variance)

        def error_link(name: str, left: float, size: float, vacuous_from: float = math.inf, more: float = 0) -> Part:
            """Each side squares a difference of terms of this mean square, and inherits their round-off."""
            return stated[name].judge(readings, of_a_square(left, ROUNDOFF * math.sqrt(size)) + more, "", vacuous_from)

        difference = loss - table.bayes_cross_entropy().value
        links = [
            judging.headline(risk_link("headline", q.learned.plug_in_risk)),
            judging.identity("Δ as a Bregman divergence = CE(ĝ) − CE(g*)", excess, difference, ROUNDOFF * (1 + loss)),
            error_link("odds", q.odds_error, odds_size),
            error_link("surrogate", q.surrogate_error, odds_size * label_scale),
            risk_link("risk", q.learned.surrogate_risk),
            judging.bound_on_each("best ≤ plug-in risk", risks.best, risks.plug_in, risks.roundoff),
            error_link("linear", q.surrogate_error, odds_size * label_scale, q.label_variance),
            # KL is a sum of terms that cancel, each good to ROUNDOFF.
            error_link("normalised", q.normalised_error, label_scale, q.label_variance, ROUNDOFF * q.f_z_range**2),
        ]
        row = {
            "series": critic.series,
            "step": critic.step,
            **{
                name: getattr(q, name)
                for name in ("excess_cross_entropy", "odds_bound", "odds_error", "surrogate_error")
            },
            "surrogate_error_bound": product(q.f_z_moment, _odds_limit(q)),
            "linear_bound": links[-2].right,
            "normalised_error": q.normalised_error,
            "normalised_divergence": q.normalised_divergence,
            "normalised_bound": links[-1].right,
            "plug_in_risk": q.learned.plug_in_risk,
            "best_linear_risk": Estimate.mean_of(risks.best),
            "best_linear_cost": self.cost(risks),
            "bound": links[0].right,
        }
        where = f"critic: {critic.series}, {critic.step:g}; Δ = {excess:.3g}"
        return row, [judging.noted(part, where) for part in links]

    def sharper_terms(self, scores: Floats) -> dict[str, float]:
        table, occurs = self.table, self.table.p_x > 0
        true, learned, p_x = table.scores()[occurs], scores[occurs], table.p_x[occurs]
        larger = np.exp(np.maximum(true, learned))
        return {
            "odds_weight": float(((larger * (1 + larger)) @ (table.p_z * self.f_z**2)).max()),
            "f_z_range": float(np.ptp(self.f_z[table.p_z > 0])),
            "normalised_error": float(p_x @ normalised.shift_of_mu(table.p_z, true, learned, self.f_z) ** 2),
            "normalised_divergence": float(p_x @ normalised.divergence(table.p_z, true, learned)),
        }

    def slope(self, kind: str) -> Part:
        """Where an error's first-order effect on μ nearly cancels, the limit sets in only at a smaller t."""
        table, slope = self.table, 0.5 if self.twin == "root-rate" else 1
        name = f"{kind}: E[(μ̂ − μ)²] has the log-log slope {slope:g} in Δ"
        part = judging.not_applicable(name, "rate", "this error leaves μ unchanged")
        for shrink in _SHRINKS:
            series = (critics.perturbed(table, kind, t * shrink, self.seed).scores for t in critics.SMALL_STRENGTHS)
            excess, error = np.array(
                [(table.excess_cross_entropy(s).value, table.surrogate_error(s).value) for s in series]
            ).T
            if error.min() <= ROUNDOFF**2 * self.f_z_moment:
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


_TWINS: dict[str, Statement | str] = {
    "no-constant": ODDS.but("E[(ĝ − g*)²] ≤ Δ", right=lambda q: q.excess_cross_entropy),
    "root-rate": "E[(μ̂ − μ)²] grows as √Δ",
    "no-odds": LINEAR.but(
        "E[(μ̂ − μ)²] ≤ 4E[f_Z²]·Δ", right=lambda q: 4 * product(q.f_z_moment, q.excess_cross_entropy)
    ),
    "unnormalised": replace(
        NORMALISED, wording="E[(μ̂ − μ)²] ≤ ½R²·KL", sides=lambda q: (q.surrogate_error, _pinsker(q))
    ),
}


def _scale_cases() -> Iterator[Case]:
    single, trained = (
        partial(task, "single-20"),
        partial(critics.fit_mixture, n_docs=50_000, start_from_counts=True, rank=32),
    )
    yield Case("single-20 perturbed", single)
    why = "the first bound grows as G², though the one with KL is not vacuous"
    yield Case("single-20 trained", single, critic=trained, trains=True, expected=Verdict.VACUOUS, why=why)
    yield Case("lda-20 perturbed", partial(task, "lda-20"), expected=Verdict.VACUOUS, why="G is over 10¹⁴")
    for name in ("single-20", "lda-20"):
        for twin in _TWINS:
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
    assumptions="a number G that bounds g* and ĝ everywhere, from a table or a formula; the bound with KL needs none",
    false_twins=_TWINS,
    run=run,
    cases=tuple(_cases()),
    scale_cases=tuple(_scale_cases()),
    bounds=(ODDS, SURROGATE, RISK, HEADLINE, LINEAR, NORMALISED),
    takes_critic=True,
)
