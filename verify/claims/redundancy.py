"""When the views are redundant, a linear readout of the landmark embedding is nearly optimal.

Setting: a problem with redundancy ε, and M landmarks drawn independently from P_Z.
Statement: E[best linear risk] ≤ 4ε + σ²/M. Sharper: risk(μ) ≤ ε_X + ε_Z ≤ 2ε, and
    E[plug-in risk] = risk(μ) + σ²/M. With probability 1 − δ, best linear risk ≤ ε_X + (√ε_Z + √ε_lm)².
Tight: the 2 is, as the topics become identical; the 4 is not.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 1–2 and Theorem 3. The sharper forms are ours.

>>> import topicsim, verify
>>> print(verify.check("redundancy", topicsim.with_redundancy(0.1), n_landmarks=16).verdict)
holds
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, with_redundancy
from topicsim.data import Floats, check_integer
from topicsim.parameters import check_choice, check_share, check_sizes
from topicsim.roundoff import ROUNDOFF
from verify.claims import shares
from verify.claims.claim import PAPER_A, Ask, Case, Claim, Findings, InSweeps, demanded
from verify.measures import Readings, TableDraws
from verify.measures.sampled_draws import sampled_best_risks, sampled_spreads
from verify.problems import Inapplicable, Subject, require_signal, table_of, topic_problem, toys
from verify.problems.affording import require_time
from verify.statements.statement import LIKELY, Statement
from verify.streams import stream
from verify.verdicts import Part, Verdict, intervals, judging

_DEMONSTRATIONS = (None, "private", "bag-of-words")
_SPREAD_BATCHES = 128
_QUANTITIES = ("label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance")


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
    problem, critic, seed, twin = ask
    sizes = check_sizes(n_landmarks, "n_landmarks")
    check_choice(demonstrate, "demonstrate", _DEMONSTRATIONS)
    if twin == "root-rate" and not rate:
        raise ValueError("twin='root-rate' is about the rate, so it needs rate=True")
    if not problem.has_table(merge=critic is None):
        require_time(problem, topic_problem(problem).n_samples, n_blocks=8 * _SPREAD_BATCHES)
    require_signal(problem)
    study = _Study(
        problem, critic, seed, twin, check_share(delta, "delta"), check_integer(n_draws, "n_draws", minimum=32)
    )
    parts = [part for size in sizes for part in study.best_readout(size)]
    parts += study.surrogate() + study.plug_in_readout(sizes, rate)
    if twin == "root-rate":
        demanded(parts[-1:])
    if demonstrate == "private":
        parts += demanded([study.private_gap()])
    if demonstrate == "bag-of-words":
        parts.append(study.bag_of_words_gap(sizes[-1]))
    return parts, study.truth | {"by_landmarks": [study.rows[size] for size in sizes]}


class _Study:
    """The bounds are always those of g*. A critic supplies the features that have to meet them."""

    def __init__(
        self, problem: Subject, critic: Critic | None, seed: int, twin: str | None, delta: float, n_draws: int
    ) -> None:
        self.problem, self.critic, self.seed, self.twin = problem, critic, seed, twin
        self.delta, self.n_draws = delta, n_draws
        self.draws = TableDraws.of(problem, critic) if problem.has_table(merge=critic is None) else None
        self.efforts = (1, 4, 16, 64) if self.draws else (1, 4, 16)
        self.truth: dict[str, Any] = {name: getattr(problem, name)() for name in _QUANTITIES}
        self.truth["bag_of_words_risk"] = problem.bag_of_words_risk()
        self.stated, self.variance = CLAIM.stated(twin), self.truth["label_variance"].value
        self.second_moment = self.variance + problem.label_mean().value ** 2
        self.roundoff = ROUNDOFF * self.second_moment
        self.rows: dict[int, dict[str, Any]] = {}

    def readings(self, size: int, **given: Any) -> Readings:
        given = {"best_linear_risk": 0.0, "best_linear_quantile": 0.0} | given  # for a right side alone
        return Readings(n_landmarks=size, delta=self.delta, **self.truth, **given)

    def limit(self, size: int) -> Estimate:
        return _HEADLINE.estimates(self.readings(size))[1]

    def risk_bound(self, name: str, readings: Readings, where: str = "") -> Part:
        return self.stated[name].judge(readings, self.roundoff, where, self.variance - self.roundoff)

    def best_readout(self, size: int) -> list[Part]:
        def attempt(effort: int) -> list[Part]:
            rng, interval = stream(self.seed, "best", size, effort), None
            if self.draws is None:
                best = sampled_best_risks(
                    topic_problem(self.problem), self.critic, size, self.n_draws // 16 * effort, rng
                )
                per_draw = [judging.not_applicable(f"M={size}: shares of draws", "probability", "it needs a table")]
            else:
                risks = self.draws.risks(size, self.n_draws * effort, rng)
                best, interval = risks.best, intervals.bounded_mean(risks.best, self.largest_best_risk)
                floor = np.full(len(best), self.truth["eps_x"].value)
                per_draw = [
                    judging.bound_on_each(f"M={size}: ε_X ≤ best linear risk", floor, best, risks.roundoff),
                    judging.bound_on_each(f"M={size}: best ≤ plug-in risk", best, risks.plug_in, risks.roundoff),
                    *self.shares_over_bounds(size, best - risks.roundoff),
                ]
            mean = Estimate.mean_of(best)
            readings = self.readings(size, best_linear_risk=mean)
            readings.limits |= {mean: interval} if interval else {}
            main, sharper = (self.risk_bound(name, readings, f"M={size}") for name in ("headline", "sharper-headline"))
            self.rows[size] = {
                "n_landmarks": size,
                "best_linear_risk": mean,
                "best_linear_risk_interval": main.interval,
                "bound": self.limit(size),
            }
            return [judging.headline(main), sharper, *per_draw]

        return judging.until_decided(self.efforts, attempt)

    def shares_over_bounds(self, size: int, best: Floats) -> Iterator[Part]:
        for statement in _LIKELY:
            try:
                limit = statement.limit(self.readings(size, pair_variance=self.pair_variance))
                part = statement.judge_share(best, limit, self.delta, limit >= self.variance)
            except Inapplicable as reason:
                part = judging.not_applicable(statement.share_name, "probability", str(reason))
            yield replace(part, name=f"M={size}: {part.name}")

    @cached_property
    def largest_best_risk(self) -> float:
        """That of w = 0 or, if every landmark predicts alike, that of the plug-in readout."""
        alike = self.problem.landmark_variance(self.critic).value <= ROUNDOFF * self.roundoff
        return self.problem.surrogate_risk(self.critic).value if alike else self.second_moment

    @cached_property
    def pair_variance(self) -> float:
        return shares.pair_variance(table_of(self.problem, merge=True))

    def sampled(self, effort: int) -> Subject:
        """The problem, with a larger sample where it is not exact."""
        return self.problem if effort == 1 else self.problem.resampled(effort, stream(self.seed, "population", effort))

    def surrogate(self) -> list[Part]:
        def attempt(effort: int) -> list[Part]:
            problem = self.sampled(effort)
            readings = Readings(problem, surrogate_risk=problem.surrogate_risk(self.critic))
            return [self.risk_bound(name, readings) for name in ("surrogate", "sum", "lemma-1")]

        return judging.until_decided(self.efforts, attempt)

    def plug_in_readout(self, sizes: list[int], rate: bool) -> list[Part]:
        """E[plug-in risk] is the risk of the mean readout plus the spread about it, and only that is sampled.

        The cross term has mean 0, but its noise would hide σ²/M at large M. The `rate` in M needs a
        range of sizes, so larger ones are added to a narrow range.
        """
        ladder = sizes if not rate or sizes[-1] >= 4 * sizes[0] else sorted({*sizes, 4 * sizes[0], 16 * sizes[0]})
        factor, term = (1.1, "1.1σ²/M") if self.twin == "1.1-variance" else (1, "σ²/M")
        risk = self.truth["surrogate_risk"] if self.critic is None else self.problem.surrogate_risk(self.critic)
        slope = -0.5 if self.twin == "root-rate" else -1
        rate_name = f"E[plug-in risk] − risk(μ) has the log-log slope {slope:g} in M"

        def attempt(effort: int) -> list[Part]:
            problem, rng, batches = self.sampled(effort), stream(self.seed, "plug-in", effort), _SPREAD_BATCHES * effort
            variance = problem.landmark_variance(self.critic)
            if self.draws is None:
                excesses = sampled_spreads(topic_problem(self.problem), self.critic, ladder, batches, rng)
            else:
                bias = Estimate(self.draws.limit_risk - risk.value)
                excesses = [self.draws.spread(size, batches, rng) + bias for size in ladder]
            constant = variance.exact and variance.value <= self.roundoff
            parts = []
            for size, excess in zip(ladder, excesses, strict=True):
                if size in sizes:
                    self.rows[size] |= {"plug_in_risk": risk + excess, "plug_in_excess": excess}
                    name, claimed = f"M={size}: E[plug-in risk] − risk(μ) = {term}", variance * factor / size
                    if constant:
                        parts.append(judging.identity(name, excess.value, claimed.value, self.roundoff))
                    else:
                        parts.append(judging.equality(name, excess, claimed))
            if not rate:
                return parts
            if constant:
                return [*parts, judging.not_applicable(rate_name, "rate", "σ² is 0")]
            return [*parts, judging.sampled_rate(rate_name, ladder, excesses, slope)]

        return judging.until_decided(self.efforts, attempt)

    def private_gap(self) -> Part:
        name = "ε_X < best linear risk with every landmark"
        if self.draws is None:
            return judging.not_applicable(name, "bound", "it needs a table")
        best, roundoff = self.draws.best_with(self.draws.table.p_z > 0)
        return judging.bound(name, self.truth["eps_x"], Estimate(best), roundoff, strict=True)

    def bag_of_words_gap(self, size: int) -> Part:
        name = f"M={size}: 4ε + σ²/M < bag-of-words risk"
        return judging.bound(name, self.limit(size), self.truth["bag_of_words_risk"], self.roundoff, strict=True)


def _sweep_columns(details: Mapping[str, Any]) -> dict[str, Any]:
    drawn = details["by_landmarks"][0]
    low, high = drawn["best_linear_risk_interval"]
    row = {"best_linear_risk_low": low, "best_linear_risk_high": high, "bound": drawn["bound"].value}
    row |= {f"{name}_samples": drawn[name].n_samples for name in ("best_linear_risk", "plug_in_excess")}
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


CLAIM = Claim(
    name="redundancy",
    statement="E[best linear risk] ≤ 4ε + σ²/M; risk(μ) ≤ ε_X + ε_Z; E[plug-in risk] = risk(μ) + σ²/M",
    source=f"{PAPER_A}, Lemmas 1–2 and Theorem 3; the last two statements are ours",
    assumptions="any two views; landmarks drawn independently from P_Z",
    false_twins={
        "1.5-eps": _SURROGATE.but("risk(μ) ≤ 1.5ε", 1.5, remark="false once ε is near ½"),
        "half-eps": _mean("headline", 0.5, "false once M is large"),
        "1.1-variance": "E[plug-in risk] = risk(μ) + 1.1σ²/M",
        "root-rate": "the plug-in readout's excess risk falls as 1/√M",
    },
    run=run,
    cases=tuple(case for family in toys.FAMILY_NAMES for case in _cases(family)),
    bounds=(_SURROGATE, LEMMA_1, _SUM, _HEADLINE, _SHARPER, *_LIKELY),
    # A cell is about one M: the report fits the rate across cells.
    in_sweeps=InSweeps(_HEADLINE, {"rate": False}, _sweep_columns),
    takes_critic=True,
)
