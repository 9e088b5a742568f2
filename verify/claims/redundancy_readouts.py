"""The measurements behind the redundancy claim: over a table, or over samples."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from topicsim import Estimate
from topicsim.critics import is_bounded
from topicsim.data import Floats
from topicsim.estimate import Tail, Tails
from topicsim.roundoff import ROUNDOFF, of_a_square
from topicsim.streams import stream
from verify.claims import shares
from verify.claims.claim import Ask, unless_unresolved
from verify.measures import Readings, TableDraws
from verify.measures.sampled_draws import MOST_LANDMARKS, SampledDraws, populations
from verify.problems import Inapplicable, Subject, table_of, topic_problem
from verify.problems.affording import affordable_efforts
from verify.problems.subjects import bag_of_words_control
from verify.statements.statement import LIKELY, Statement
from verify.verdicts import Part, Verdict, budget, intervals, judging
from verify.verdicts.intervals import Span

_SPREAD_BATCHES = 128
_POOLED = "both sides are of those views alone: the population's σ² is not known to 5%, and this does not test it"
_NO_VARIANCE = "σ² is too small for the sample to resolve"
_QUANTITIES = ("label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance")


class Readouts:
    """The bounds are always those of g*. A critic supplies the features that have to meet them."""

    efforts: tuple[int, ...] = (1, 4, 16, 64)

    def __init__(self, ask: Ask, stated: Mapping[str, Statement], delta: float, n_draws: int) -> None:
        (self.problem, self.critic, self.seed, self.twin), self.stated = ask, stated
        self.delta, self.n_draws = delta, n_draws
        self.likely = [statement for statement in stated.values() if statement.wording.startswith(LIKELY)]
        self.truth: dict[str, Any] = {name: getattr(self.problem, name)() for name in _QUANTITIES}
        self.truth |= bag_of_words_control(self.problem)
        mean = self.problem.label_mean()
        self.variance, self.second_moment = self.truth["label_variance"], self.truth["label_variance"] + mean * mean
        self.label_shift = ROUNDOFF * math.sqrt(self.second_moment.value)
        self.rows: dict[int, dict[str, Any]] = {}
        self._limits = Readings().limits

    @cached_property
    def draws(self) -> TableDraws:
        return TableDraws.of(self.problem, self.critic)

    def readings(self, size: int, **given: Any) -> Readings:
        given = {"best_linear_risk": 0.0, "best_linear_quantile": 0.0} | given  # for a right side alone
        readings = Readings(n_landmarks=size, delta=self.delta, **self.truth, **given)
        readings.limits = self._limits
        return readings

    def roundoff(self, risk: Estimate | float) -> float:
        """A constant added to the label leaves a risk alone, and costs it only the digits that f loses."""
        return float(of_a_square(self.variance.value + abs(float(risk)), self.label_shift))

    def risk_bound(self, name: str, readings: Readings, risk: Estimate, where: str = "") -> Part:
        return self.stated[name].judge(readings, self.roundoff(risk), where, self.variance - self.roundoff(0))

    def best_readout(self, size: int) -> list[Part]:
        def attempt(effort: int) -> list[Part]:
            mean, per_draw = self.drawn(size, effort, stream(self.seed, "best", size, effort))
            readings = self.readings(size, best_linear_risk=mean)
            main, sharper = (
                self.risk_bound(name, readings, mean, f"M={size}") for name in ("headline", "sharper-headline")
            )
            self.rows[size] = {
                "n_landmarks": size,
                "best_linear_risk": mean,
                "best_linear_risk_interval": main.interval,
            }
            return [judging.headline(main), sharper, *(replace(p, name=f"M={size}: {p.name}") for p in per_draw)]

        return judging.until_decided(self.efforts, attempt)

    def drawn(self, size: int, effort: int, rng: np.random.Generator) -> tuple[Estimate, list[Part]]:
        """The mean best linear risk, and the parts that are about single draws."""
        risks = self.draws.risks(size, self.n_draws * effort, rng)
        mean, floor = Estimate.mean_of(risks.best), np.full(len(risks.best), self.truth["eps_x"].value)
        self._limits[mean] = intervals.bounded_mean(risks.best, self._largest_best_risk)
        return mean, [
            judging.bound_on_each("ε_X ≤ best linear risk", floor, risks.best, risks.roundoff),
            judging.bound_on_each("best ≤ plug-in risk", risks.best, risks.plug_in, risks.roundoff),
            *self.shares_over_bounds(size, risks.best - risks.roundoff),
        ]

    def shares_over_bounds(self, size: int, best: Floats) -> Iterator[Part]:
        for statement in self.likely:
            try:
                yield self.share_over(statement, size, best)
            except Inapplicable as reason:
                yield judging.not_applicable(statement.share_name, "probability", str(reason))

    def share_over(self, statement: Statement, size: int, best: Floats) -> Part:
        limit = statement.limit(self.readings(size, pair_variance=self._pair_variance))
        return statement.judge_share(best, limit, self.delta, limit >= self.variance.value)

    @cached_property
    def _largest_best_risk(self) -> float:
        """That of w = 0 or, if every landmark predicts alike, that of the plug-in readout."""
        alike = self.problem.landmark_variance(self.critic).value <= self.label_shift**2
        return self.problem.surrogate_risk(self.critic).value if alike else self.second_moment.value

    @cached_property
    def _pair_variance(self) -> float:
        return shares.pair_variance(table_of(self.problem, merge=True))

    def population(self, effort: int) -> Subject:
        return self.problem

    def surrogate(self) -> list[Part]:
        def attempt(effort: int) -> list[Part]:
            problem = self.population(effort)
            risk = problem.surrogate_risk(self.critic)
            readings = Readings(problem, surrogate_risk=risk)
            parts = [self.risk_bound(name, readings, risk) for name in ("surrogate", "sum", "lemma-1")]
            last = effort == self.efforts[-1] * budget.effort()
            return [unless_unresolved(part, problem) for part in parts] if last else parts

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
        roundoff = ROUNDOFF * self.second_moment.value

        def judged(excesses: list[Estimate], variance: Estimate, pooled: bool) -> list[Part]:
            constant, parts = variance.exact and variance.value <= roundoff, []
            for size, excess in zip(ladder, excesses, strict=True):
                name, claimed = f"M={size}: E[plug-in risk] − risk(μ) = {term}", variance * factor / size
                if size in sizes and constant:
                    parts.append(judging.identity(name, excess.value, claimed.value, roundoff))
                elif size in sizes:
                    parts.append(judging.equality(name, excess, claimed))
            if rate and constant:
                parts.append(judging.not_applicable(rate_name, "rate", "σ² is 0"))
            elif rate:
                parts.append(judging.sampled_rate(rate_name, ladder, excesses, slope))
            if pooled and constant:
                return [judging.not_applicable(part.name, part.kind, _NO_VARIANCE) for part in parts]
            return (
                [judging.noted(replace(p, name=f"among the sampled views, {p.name}"), _POOLED) for p in parts]
                if pooled
                else parts
            )

        def attempt(effort: int) -> list[Part]:
            ways = self.excesses(ladder, risk, effort, stream(self.seed, "plug-in", effort))
            for size, excess in zip(ladder, ways[0][0], strict=True):
                if size in sizes:
                    self.rows[size] |= {"plug_in_risk": risk + excess, "plug_in_excess": excess}
            return judging.first_decided(judged(*way) for way in ways)

        return judging.until_decided(self.efforts, attempt)

    def excesses(
        self, sizes: list[int], risk: Estimate, effort: int, rng: np.random.Generator
    ) -> list[tuple[list[Estimate], Estimate, bool]]:
        """Ways to measure E[plug-in risk] − risk(μ) at each size and σ², and whether they are a sample's own."""
        bias = Estimate(self.draws.limit_risk - risk.value)
        # A sweep's cell has wider intervals, and the usual number of batches would seldom decide.
        n_batches = _SPREAD_BATCHES * effort * (3 if budget.false_alarm() < 1e-6 else 1)
        spreads = [self.draws.spread(size, n_batches, rng) + bias for size in sizes]
        return [(spreads, self.problem.landmark_variance(self.critic), False)]

    def private_gap(self) -> Part:
        name = "ε_X < best linear risk with every landmark"
        if not self.problem.has_table(merge=self.critic is None):
            return judging.not_applicable(name, "bound", "it needs a table")
        best, roundoff = self.draws.best_with(self.draws.table.p_z > 0)
        return judging.bound(name, self.truth["eps_x"], Estimate(best), roundoff, strict=True)


class SampledReadouts(Readouts):
    def __init__(self, ask: Ask, stated: Mapping[str, Statement], delta: float, n_draws: int) -> None:
        super().__init__(ask, stated, delta, n_draws)
        problem = topic_problem(ask.subject)
        self._sampled, self.efforts = SampledDraws(problem, ask.critic), (1, 4, 16)
        self._affordable, self._populations = affordable_efforts(problem), populations(problem, ask.seed)
        self._ceiling, self._may_draw_more = intervals.span(self.second_moment).high, False

    def population(self, effort: int) -> Subject:
        return self._populations(min(effort, self._affordable[-1] * budget.effort()))

    def best_readout(self, size: int) -> list[Part]:
        parts = super().best_readout(size)
        note = f"the risk is that of {MOST_LANDMARKS} landmarks, which more cannot raise" * (size > MOST_LANDMARKS)
        return [judging.noted(part, note) for part in parts[:2]] + parts[2:]

    def drawn(self, size: int, effort: int, rng: np.random.Generator) -> tuple[Estimate, list[Part]]:
        for name in _QUANTITIES:
            found = getattr(self.population(effort), name)()
            if 0 < self.truth[name].n_samples < found.n_samples:
                self.truth[name] = found
        excesses, floor = self._sampled.excesses(size, self.n_draws, effort, rng), self.truth["eps_x"]
        mean = self._sampled.best_linear_risk(excesses, floor)
        low, high, (_, sure) = intervals.span(mean)
        floors = self.readings(size).span(floor)
        low = max(low, floors.low)
        self._limits[mean] = Span(low, min(high, self._ceiling), (low, min(sure, self._ceiling)))
        self._may_draw_more = excesses.held_out.size >= self.n_draws * effort and effort < 16 * budget.effort()
        return mean, list(self.shares_over_bounds(size, floors.high + excesses.held_out.ravel()))

    def share_over(self, statement: Statement, size: int, best: Floats) -> Part:
        """Var[f_Z·g*] lies between σ² and σ² + Var f. The bound's lower end can prove the statement, not refute it."""
        least, most = (
            self.readings(size, pair_variance=self.truth["landmark_variance"] + more).spans(statement.scaled)[1]
            for more in (0.0, self.variance)
        )
        variance = self.readings(size).span(self.variance)
        if least.low >= self._ceiling:
            note = f"the bound is {least.low:.4g} or more, which w = 0 meets on every draw"
            return Part(
                statement.share_name, "probability", Verdict.VACUOUS, 0, "≤", self.delta, (0, 0), self.delta, note=note
            )
        if not is_bounded(self.critic, topic_problem(self.problem)):
            raise Inapplicable("neither the critic nor the model has a known bound, so a sample limits no draw's risk")
        note = " or more" + ("; it may be vacuous" if least.low < variance.high and most.high >= variance.low else "")
        part = statement.judge_share(best, least.low, self.delta, least.low >= variance.high, note)
        if part.verdict == Verdict.VIOLATED or (part.verdict == Verdict.INCONCLUSIVE and not self._may_draw_more):
            raise Inapplicable(
                f"with no table, {len(best)} draws and the bound's lower end, {least.low:.4g}, cannot tell"
            )
        return part

    def excesses(
        self, sizes: list[int], risk: Estimate, effort: int, rng: np.random.Generator
    ) -> list[tuple[list[Estimate], Estimate, bool]]:
        """Where σ² is too ill known for an equality, it is checked on the law that the sampled views make up."""
        spreads = self._sampled.spreads(sizes, _SPREAD_BATCHES, effort, rng)
        variance, own = self.population(effort).landmark_variance(self.critic), float(spreads.variances.mean())
        tails = variance.tails or Tails()
        # A pool's weights keep its terms as bounded as those of σ², and it has fewer of them.
        above = tails.above._replace(reach=tails.above.reach * max(1, 128 / len(spreads.variances)))
        of_population, of_pools, varied = [], [], spreads.variances > self.label_shift**2
        for size, drawn in zip(sizes, spreads.drawn, strict=True):
            missed = Tails(Tail(), above, 0.0, tails.at_least)
            of_population.append(Estimate.mean_of(drawn.mean(axis=1) * size).with_tails(missed) / size)
            # Each pool counts alike, or the one with the rarest views would drown the others.
            scaled = drawn[varied] / spreads.variances[varied, None] * own if varied.any() else drawn
            of_pools.append(Estimate.mean_of(scaled.ravel()))
        return [(of_population, variance, False), (of_pools, Estimate(own), True)]
