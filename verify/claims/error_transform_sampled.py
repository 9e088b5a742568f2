"""The links from Δ to downstream risk, where the views are too many for a table."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from topicsim import Critic, Estimate, Problem
from topicsim.comparison import Comparison, NestedSample, risk_of_critic
from topicsim.data import Floats
from topicsim.problem import sample_of
from topicsim.roundoff import ROUNDOFF, of_a_square
from topicsim.streams import stream
from topicsim.waiting import waiting
from topicsim.weighting import weighted_mean
from verify.claims.claim import Findings, demanded, unless_unresolved
from verify.measures import Readings
from verify.measures.sampled_draws import SampledDraws, populations
from verify.problems import critics
from verify.problems.affording import affordable_efforts
from verify.statements.statement import Statement
from verify.verdicts import Part, Verdict, budget, judging

_STRENGTHS = (1e-3, 1e-2, 0.1, 0.3)
_OF_THE_LABEL = ("eps_x", "eps_z", "f_z_moment", "label_variance", "surrogate_risk")
_ERRORS = ("excess_cross_entropy", "odds_error", "surrogate_error", "normalised_error", "normalised_divergence")
_NEED_G = ("headline", "odds", "linear")
_NO_G = "nothing bounds g* everywhere, as under LDA with Poisson lengths or in a model class with no odds_bound()"
_NO_LIMIT = "the critic has no known bound, so a sample gives the left side no upper limit"


class Candidate(NamedTuple):
    """A critic in a series. Over every x, G bounds g* and ĝ, and N bounds E_Z[ĝ]."""

    series: str
    step: float
    compare: Callable[[NestedSample], Comparison]
    odds_bound: float
    normaliser_bound: float
    critic: Critic | None = None


class SampledChain:
    def __init__(self, problem: Problem, stated: Mapping[str, Statement], n_landmarks: int, seed: int) -> None:
        self.problem, self.stated, self.n_landmarks, self.seed = problem, stated, n_landmarks, seed
        self.population = populations(problem, seed)
        self._limits = Readings().limits

    def given(self, series: str, step: float, critic: Any) -> Candidate:
        """A mixture is ĝ = a(x)·ψ(z) with a on the simplex, so N is at most the largest E_Z[ψ_r]."""
        most = normaliser = critics.known_odds_bound(self.problem, critic)
        if most < math.inf and getattr(critic, "architecture", None) == "mixture" and hasattr(critic, "transform_z"):
            proposal = sample_of(self.problem).proposal
            drawn = proposal.draw(self.problem.n_samples, stream(self.seed, "normaliser"), "z")
            factors, miss = np.asarray(critic.transform_z(drawn.z), np.float64).T, budget.next_level()
            ceilings = proposal.largest_weight / np.asarray(critic.weights_, np.float64)
            means = (weighted_mean(psi, drawn.weights, top) for psi, top in zip(factors, ceilings, strict=True))
            normaliser = min(most, max(mean.interval(1 - miss / len(factors))[1] for mean in means))
        return Candidate(series, step, partial(Comparison.of, critic), most, normaliser, critic)

    def perturbed(self) -> Iterator[Candidate]:
        for kind in critics.ERROR_KINDS:
            for t in _STRENGTHS:
                most = math.exp(t) * critics.known_odds_bound(self.problem, None)
                yield Candidate(kind, t, partial(self._perturbation, kind, t), most, math.exp(t))

    def findings(self, candidates: list[Candidate], n_draws: int) -> Findings:
        """The label's quantities are sampled further before the critics' are, since they cost far less."""
        measured = cache(lambda effort: [self._errors(each, effort) for each in candidates])
        rows: list[dict[str, Any]] = []

        def attempt(label_effort: int, critic_effort: int) -> list[Part]:
            problem = self.population(label_effort * budget.effort())
            label = {name: getattr(problem, name)() for name in _OF_THE_LABEL}
            followed = map(partial(self._follow, label), candidates, measured(critic_effort * budget.effort()))
            rows[:], links = zip(*followed, strict=True)
            if (label_effort, critic_effort) == efforts[-1]:
                links = tuple([unless_unresolved(part, problem) for part in parts] for parts in links)
            return [judging.most_telling(same_link) for same_link in zip(*links, strict=True)]

        affordable = affordable_efforts(self.problem)
        efforts = [(effort, 1) for effort in affordable] + [(affordable[-1], effort) for effort in affordable[1:2]]
        parts = judging.first_decided(attempt(*pair) for pair in efforts)
        for row, each in zip(rows, candidates, strict=True):
            if each.critic is not None:
                row["best_linear_risk"] = self._best_linear_risk(each.critic, n_draws)
        details = {name: getattr(self.problem, name)() for name in ("eps_x", "label_variance", "bag_of_words_risk")}
        if any(each.critic is not None for each in candidates):
            details["best_linear_risk"] = self._best_linear_risk(None, n_draws)
        if len(rows) == 1:
            details |= {name: rows[0][name] for name in _ERRORS[:3]}
        return parts, details | {"critics": rows}

    def slopes(self, twin: str | None) -> list[Part]:
        slope, nested, parts = 0.5 if twin == "root-rate" else 1, sample_of(self.problem).nested, []
        for kind in critics.ERROR_KINDS:
            name = f"{kind}: E[(μ̂ − μ)²] has the log-log slope {slope:g} in Δ"
            series = [self._perturbation(kind, t, nested) for t in critics.SMALL_STRENGTHS]
            errors = [each.surrogate_error() for each in series]
            if min(error.interval()[0] for error in errors) <= 0:
                parts.append(judging.not_applicable(name, "rate", "this error moves μ too little for the sample"))
                continue
            excesses = np.array([each.excess_cross_entropy().value for each in series])
            part = judging.limiting_rate(name, excesses, np.array([error.value for error in errors]), slope)
            parts.append(replace(part, exact=False, note="every strength is measured on the same sample"))
        return demanded(parts) if twin == "root-rate" else parts

    def _follow(
        self, label: dict[str, Estimate], critic: Candidate, errors: dict[str, Estimate]
    ) -> tuple[dict[str, Any], list[Part]]:
        (low, high), most, variance = self.problem.label_range(), critic.odds_bound, label["label_variance"]
        size, bounded = max(-low, high), most < math.inf
        weight = (1 + most) * (1 + critic.normaliser_bound) * size**2
        given = (
            label
            | errors
            | {
                "surrogate_risk": risk_of_critic(
                    label["surrogate_risk"], errors["added_risk"], errors["surrogate_error"]
                )
            }
        )
        readings = Readings(
            n_landmarks=self.n_landmarks, odds_bound=most, odds_weight=weight, f_z_range=high - low, **given
        )
        readings.limits, readings.on_both_sides = self._limits, errors["landmark_variance"]
        tolerance = of_a_square(variance.value, ROUNDOFF * size)

        def link(name: str, vacuous_from: Estimate | float = variance, note: str = "") -> Part:
            if name in _NEED_G and not bounded:
                return judging.not_applicable(self.stated[name].wording, "bound", _NO_G)
            allowed = ROUNDOFF**2 if name == "odds" else tolerance
            part = self.stated[name].judge(readings, allowed, "", vacuous_from, note)
            if part.verdict == Verdict.INCONCLUSIVE and not bounded and part.interval and part.interval[1] == math.inf:
                return judging.not_applicable(part.name, "bound", _NO_LIMIT)
            return part

        links = {
            "headline": link("headline"),
            "odds": link("odds", math.inf),
            "surrogate": link("surrogate", math.inf),
            "risk": link("risk"),
            "linear": link("linear", note=f"with C = (1+G)(1+N)·max Y² = {weight:.4g}"),
            "normalised": link("normalised", note="with R the range of Y"),
        }
        leading = "headline" if bounded else "normalised"
        links[leading] = judging.headline(links[leading])
        excess = errors["excess_cross_entropy"]
        row = {"series": critic.series, "step": critic.step, "odds_bound": most} | {
            name: errors[name] for name in _ERRORS
        }
        row |= {
            "surrogate_error_bound": label["f_z_moment"].value * 4 * most * (1 + most) * excess.value
            if bounded
            else math.inf,
            "plug_in_risk": given["surrogate_risk"] + errors["landmark_variance"] / self.n_landmarks,
        }
        for column, name in (("linear_bound", "linear"), ("normalised_bound", "normalised"), ("bound", "headline")):
            row[column] = math.inf if links[name].right is None else links[name].right
        where = f"critic: {critic.series}, {critic.step:g}; Δ = {excess.value:.3g}"
        return row, [
            part if part.verdict == Verdict.NOT_APPLICABLE else judging.noted(part, where) for part in links.values()
        ]

    def _errors(self, critic: Candidate, effort: int) -> dict[str, Estimate]:
        with waiting(f"the errors of the critic {critic.series}, {critic.step:g}", enabled=False):
            compared = critic.compare(sample_of(self.population(effort)).nested)
            return {name: getattr(compared, name)() for name in (*_ERRORS, "added_risk", "landmark_variance")}

    def _best_linear_risk(self, critic: Critic | None, n_draws: int) -> Estimate:
        draws = SampledDraws(self.problem, critic)
        excesses = draws.excesses(self.n_landmarks, n_draws, 1, stream(self.seed, "landmarks"))
        return draws.best_linear_risk(excesses, self.problem.eps_x())

    def _perturbation(self, kind: str, strength: float, nested: NestedSample) -> Comparison:
        """Half of u follows the label's conditional mean, so that it moves μ, and half is noise in the words."""
        rng, problem = stream(self.seed, "perturbation", kind), self.problem
        mean, spread = problem.label_mean().value, math.sqrt(problem.label_variance().value) or 1.0
        word_scores, phase = rng.standard_normal(problem.model.vocab_size), rng.uniform(0, 2 * math.pi)
        noises = nested.of_views(lambda views: views @ word_scores)
        signals: tuple[Floats, Floats] = nested.f_x[:, None, None] - mean, nested.f_z - mean
        used = [view for view, letter in enumerate("xz") if letter in kind]
        u = np.sin(sum(signals[view] for view in used) / spread + phase) + np.sin(sum(noises[view] for view in used))
        return Comparison.perturbed(nested, u / 2, strength)
