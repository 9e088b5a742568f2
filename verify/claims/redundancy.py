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

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Table, with_redundancy
from topicsim.data import Floats, check_integer
from verify import intervals, judging, problems, shares
from verify.affording import require_time
from verify.claims.claim import PAPER_A, Case, Claim, Findings, demanded
from verify.draws import TableDraws, resampled, sampled_best_risks, sampled_spreads
from verify.exact import larger
from verify.results import Part, Verdict
from verify.search.bound import Bound
from verify.streams import stream
from verify.subjects import (
    Inapplicable,
    Subject,
    bag_of_words_risk,
    eps_of,
    has_table,
    require_signal,
    table_of,
    topic_problem,
)

_DEMONSTRATIONS = (None, "private", "bag-of-words")
_SPREAD_BATCHES = 128
_LEMMA_1 = "risk(μ) ≤ ε_X + 2√(ε_X·ε_Z) + ε_Z"
# What the best linear risk stays under with probability 1 − δ, from ε_X, ε_Z and ε_lm.
_LIKELY: dict[str, tuple[str, Callable[[Any, Any, Any], Any]]] = {
    "theorem-3": ("(√ε_X + √ε_Z + √ε_lm)²", lambda x, z, lm: (x**0.5 + z**0.5 + lm**0.5) ** 2),
    "likely": ("ε_X + (√ε_Z + √ε_lm)²", lambda x, z, lm: x + (z**0.5 + lm**0.5) ** 2),
    "likely-headline": ("3ε + 2ε_lm", lambda x, z, lm: 3 * larger(x, z) + 2 * lm),
}
_QUANTITIES = ("label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance")


def run(
    problem: Subject,
    critic: Critic | None,
    seed: int,
    twin: str | None,
    *,
    n_landmarks: int | Sequence[int] = (4, 16, 64, 256),
    delta: float = 0.05,
    n_draws: int = 256,
    demonstrate: str | None = None,
    rate: bool = True,
) -> Findings:
    given = n_landmarks if isinstance(n_landmarks, Iterable) else [n_landmarks]
    sizes = sorted({check_integer(size, "n_landmarks", minimum=1) for size in given})
    if not sizes:
        raise ValueError("n_landmarks is empty")
    if demonstrate not in _DEMONSTRATIONS:
        raise ValueError(f"demonstrate must be one of {_DEMONSTRATIONS}, not {demonstrate!r}")
    if twin == "root-rate" and not rate:
        raise ValueError("twin='root-rate' is about the rate, so it needs rate=True")
    if not has_table(problem, merge=critic is None):
        require_time(problem, topic_problem(problem).n_samples, n_blocks=8 * _SPREAD_BATCHES)
    require_signal(problem)
    study = _Study(
        problem, critic, seed, twin, shares.check_delta(delta), check_integer(n_draws, "n_draws", minimum=32)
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
        self.draws = TableDraws.of(problem, critic) if has_table(problem, merge=critic is None) else None
        self.efforts = (1, 4, 16, 64) if self.draws else (1, 4, 16)
        self.truth: dict[str, Any] = {name: getattr(problem, name)() for name in _QUANTITIES}
        self.truth["bag_of_words_risk"] = bag_of_words_risk(problem)
        self.eps, self.variance = eps_of(problem), self.truth["label_variance"].value
        self.second_moment = self.variance + problem.label_mean().value ** 2
        self.roundoff = judging.ROUNDOFF * self.second_moment
        self.rows: dict[int, dict[str, Any]] = {}

    def limit(self, factor: float, size: int) -> Estimate:
        variance: Estimate = self.truth["landmark_variance"]
        return self.eps * factor + variance / size

    def risk_bound(
        self, name: str, left: Estimate, right: Estimate, interval: tuple[float, float] | None = None
    ) -> Part:
        vacuous_from = self.variance - self.roundoff
        return judging.bound(name, left, right, self.roundoff, vacuous_from=vacuous_from, interval=interval)

    def best_readout(self, size: int) -> list[Part]:
        factor = 0.5 if self.twin == "half-eps" else 4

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
            main, sharper = (
                self.risk_bound(f"M={size}: E[best linear risk] ≤ {c:g}ε + σ²/M", mean, self.limit(c, size), interval)
                for c in (factor, 2)
            )
            self.rows[size] = {
                "n_landmarks": size,
                "best_linear_risk": mean,
                "best_linear_risk_interval": main.interval,
                "bound": self.limit(4, size),
            }
            return [judging.headline(main), sharper, *per_draw]

        return judging.until_decided(self.efforts, attempt)

    def shares_over_bounds(self, size: int, best: Floats) -> Iterator[Part]:
        for text, formula in _LIKELY.values():
            name = f"M={size}: P(best linear risk > {text}) ≤ δ"
            try:
                eps_lm = shares.landmark_error(self.pair_variance, size, self.delta)
            except Inapplicable as reason:
                yield judging.not_applicable(name, "probability", str(reason))
                continue
            limit = formula(self.truth["eps_x"].value, self.truth["eps_z"].value, eps_lm)
            failures, note = int((best > limit).sum()), f"the bound is {limit:.4g}"
            yield judging.share(name, failures, len(best), self.delta, limit >= self.variance, note)

    @cached_property
    def largest_best_risk(self) -> float:
        """That of w = 0 or, if every landmark predicts alike, that of the plug-in readout."""
        alike = self.problem.landmark_variance(self.critic).value <= judging.ROUNDOFF * self.roundoff
        return self.problem.surrogate_risk(self.critic).value if alike else self.second_moment

    @cached_property
    def pair_variance(self) -> float:
        return shares.pair_variance(table_of(self.problem, merge=True))

    def sampled(self, effort: int) -> Subject:
        """The problem, with a larger sample where it is not exact."""
        if self.draws or effort == 1 or isinstance(self.problem, Table):
            return self.problem
        return resampled(self.problem, self.problem.n_samples * effort, stream(self.seed, "population", effort))

    def surrogate(self) -> list[Part]:
        factor = 1.5 if self.twin == "1.5-eps" else 4

        def attempt(effort: int) -> list[Part]:
            problem = self.sampled(effort)
            risk = problem.surrogate_risk(self.critic)
            eps_x, eps_z = problem.eps_x(), problem.eps_z()
            parts = [
                self.risk_bound(f"risk(μ) ≤ {factor:g}ε", risk, eps_of(problem) * factor),
                self.risk_bound("risk(μ) ≤ ε_X + ε_Z", risk, eps_x + eps_z),
            ]
            if eps_x.exact:  # otherwise it follows from the last, with no interval of its own to spend on
                parts.append(self.risk_bound(_LEMMA_1, risk, Estimate((eps_x.value**0.5 + eps_z.value**0.5) ** 2)))
            return parts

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
        best, roundoff = self.draws.with_every_landmark()
        return judging.bound(name, self.truth["eps_x"], Estimate(best), roundoff, strict=True)

    def bag_of_words_gap(self, size: int) -> Part:
        name = f"M={size}: 4ε + σ²/M < bag-of-words risk"
        return judging.bound(name, self.limit(4, size), self.truth["bag_of_words_risk"], self.roundoff, strict=True)


def _cases(family: str) -> Iterator[Case]:
    case = partial(Case, "redundancy")

    def dialled(eps: float, settings: Mapping[str, Any] | None = None, **others: Any) -> Case:
        return case(f"{family} eps={eps:g}", partial(with_redundancy, eps, family), settings or {}, **others)

    for eps in (1e-6, 1e-3, 0.02, 0.2):
        yield dialled(eps)
    yield dialled(0.45, expected=Verdict.VACUOUS, why="4ε exceeds Var f, though the sharper 2ε does not")
    if family == "lda":
        yield case("lda eps=0.05 dial=length", partial(with_redundancy, 0.05, family, dial="length"))
    yield case(f"{family} private", partial(problems.private, family), {"demonstrate": "private"})
    settings = {"demonstrate": "bag-of-words", "n_landmarks": (16, 64)}
    yield case(f"{family} quadratic", partial(problems.needs_embedding, family), settings)
    yield case(f"{family} shared-words", partial(problems.overlapping, family), {"n_landmarks": (16, 64)})
    for twin, eps in (("1.5-eps", 0.45), ("half-eps", 0.2), ("1.1-variance", 0.02), ("root-rate", 0.02)):
        yield dialled(eps, {"n_landmarks": 64}, twin=twin)


def _mean_bound(name: str, c: int) -> Bound:
    statement = f"E[best linear risk] ≤ {c}ε + σ²/M"
    return Bound(name, statement, lambda q: (q.best_linear_risk, c * q.eps + q.landmark_variance / q.n_landmarks))


def _likely_bound(name: str, text: str, formula: Callable[[Any, Any, Any], Any]) -> Bound:
    statement = f"with probability 1 − δ, best linear risk ≤ {text}"
    return Bound(name, statement, lambda q: (q.best_linear_quantile, formula(q.eps_x, q.eps_z, shares.eps_lm(q))))


_BOUNDS = (
    Bound("surrogate", "risk(μ) ≤ 4ε", lambda q: (q.surrogate_risk, 4 * q.eps), constant=4),
    Bound("lemma-1", _LEMMA_1, lambda q: (q.surrogate_risk, (q.eps_x**0.5 + q.eps_z**0.5) ** 2)),
    Bound("sum", "risk(μ) ≤ ε_X + ε_Z", lambda q: (q.surrogate_risk, q.eps_x + q.eps_z)),
    _mean_bound("headline", 4),
    _mean_bound("sharper-headline", 2),
    *(_likely_bound(name, *form) for name, form in _LIKELY.items()),
)

CLAIM = Claim(
    name="redundancy",
    statement="E[best linear risk] ≤ 4ε + σ²/M; risk(μ) ≤ ε_X + ε_Z; E[plug-in risk] = risk(μ) + σ²/M",
    source=f"{PAPER_A}, Lemmas 1–2 and Theorem 3; the last two statements are ours",
    assumptions="any two views; landmarks drawn independently from P_Z",
    twins={
        "1.5-eps": "risk(μ) ≤ 1.5ε (false once ε is near ½)",
        "half-eps": "E[best linear risk] ≤ 0.5ε + σ²/M (false once M is large)",
        "1.1-variance": "E[plug-in risk] = risk(μ) + 1.1σ²/M",
        "root-rate": "the plug-in readout's excess risk falls as 1/√M",
    },
    run=run,
    cases=tuple(case for family in problems.FAMILY_NAMES for case in _cases(family)),
    bounds=_BOUNDS,
    takes_critic=True,
)
