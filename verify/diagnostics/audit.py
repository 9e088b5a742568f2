"""Audit one critic: its loss, its normalisation, its downstream risk and its distance from the bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Problem, Table, task
from topicsim.data import NegativeOdds, check_integer
from topicsim.display import Displayed, waiting
from topicsim.limits import within_memory
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.population.sampled_landmarks import MOST_FITTED_LANDMARKS
from topicsim.population.table import TableComparison
from topicsim.roundoff import ROUNDOFF
from verify.claims.central import error_transform
from verify.core.assumptions import check_subject
from verify.core.claim import MOST_DRAWS, MOST_LANDMARKS, check_count
from verify.core.measurement import Measurement
from verify.core.statement import Statement, estimate_of
from verify.diagnostics.baselines import Baselines, baselines_of
from verify.diagnostics.bounded import BAG_OF_WORDS, Bounded, aligned, caveats, limit_of, show
from verify.output.plain import Plain
from verify.problems.critics import RandomMixture

# A sampled divisor must be this many standard errors from 0.
_RESOLVED = 4
_FEWER_LANDMARKS = f"The best linear risks are those of {MOST_FITTED_LANDMARKS} landmarks, which more cannot raise."


@dataclass(frozen=True)
class WorstView:
    """The row of the table, with its word ids, at which `mean_odds` = E_Z ĝ(x, Z) is furthest from 1."""

    row: int
    words: tuple[int, ...]
    mean_odds: float


@dataclass(frozen=True, repr=False)
class Audit(Plain, Displayed):
    """One critic against the truth. `to_frame` has a row for each set of features, the stored ones among them.

    Attributes
    ----------
    excess_cross_entropy : Estimate or None
        Δ. A critic with negative odds has none.
    excess_share : Estimate or None
        Δ/(log 2 − CE(g*)): 0 for g*, and 1 for a critic that always says ĝ = 1.
    normalisation_error : Estimate
        The root mean square over x of E_Z ĝ(x, Z) − 1.
    worst_view : WorstView or None
        The view at which that gap is largest, if there is a table.
    odds_error : Estimate
        E[(ĝ − g*)²] over independent views.
    odds_bound : float or None
        G, a number that neither g* nor ĝ exceeds.
    best_linear_risk, plug_in_risk : mapping of str to Estimate
        Means over draws of landmarks, by the name of the features.
    bounds : mapping of str to Bounded
        Each step of the error transform, by the name of its left side.
    eps_x, label_variance : Estimate
        The least risk of any features, and the risk of a constant.
    n_landmarks, n_draws, seed : int
        The settings. `n_draws` counts the draws of landmarks that were made for the critic.
    notes : tuple of str
        Why a value is None, and what limits the others.
    baselines : Baselines or None
        The stored figures of our own critics, on a named task.
    """

    excess_cross_entropy: Estimate | None
    excess_share: Estimate | None
    normalisation_error: Estimate
    worst_view: WorstView | None
    odds_error: Estimate
    odds_bound: float | None
    best_linear_risk: Mapping[str, Estimate]
    plug_in_risk: Mapping[str, Estimate]
    bounds: Mapping[str, Bounded]
    eps_x: Estimate
    label_variance: Estimate
    n_landmarks: int
    n_draws: int
    seed: int
    notes: tuple[str, ...]
    baselines: Baselines | None = None

    def __str__(self) -> str:
        errors = [
            ["excess cross-entropy Δ", show(self.excess_cross_entropy)],
            ["Δ/(log 2 − CE(g*))", show(self.excess_share)],
            ["odds error E[(ĝ − g*)²]", show(self.odds_error)],
            ["normalisation error, rms", show(self.normalisation_error)],
        ]
        if worst := self.worst_view:
            errors.append(["worst E_Z ĝ(x, Z)", f"{worst.mean_odds:.4g}, at the words {list(worst.words)}"])
        if self.odds_bound is not None:
            errors.append(["largest odds G", f"{self.odds_bound:.4g}"])
        risks = self._shown_rows()
        bounds = [[link.statement, *link.cells()] for link in self.bounds.values()]
        return "\n".join(
            [
                "The critic against g* (± is a standard error)",
                *aligned(errors),
                f"Risk with M = {self.n_landmarks} landmarks, over {self.n_draws} draws; "
                f"Var f = {show(self.label_variance)} and ε_X = {show(self.eps_x)}",
                *aligned([list(risks[0]), *(list(row.values()) for row in risks)]),
                "The error transform",
                *aligned([["statement", "measured", "bound", "ratio"], *bounds]),
                *self._notes(),
            ]
        )

    def _summary(self) -> str:
        risks = ", ".join(f"{name} {risk.value:.3g}" for name, risk in self.best_linear_risk.items())
        return f"Δ = {show(self.excess_cross_entropy)}; best linear risk at M = {self.n_landmarks}: {risks}"

    def _rows(self) -> list[dict[str, Any]]:
        deltas = {"critic": self.excess_cross_entropy, "g*": Estimate(0)}
        found = [
            (name, False, self.n_landmarks, risk, deltas.get(name)) for name, risk in self.best_linear_risk.items()
        ]
        if self.baselines:
            size = min(self.baselines.sizes(), key=lambda stored: abs(math.log(stored / self.n_landmarks)))
            found += [
                (name, True, size, each.best_linear_risk[size], each.excess_cross_entropy)
                for name, each in self.baselines.features.items()
                if name not in self.best_linear_risk
            ]
        return [
            {"features": name, "stored": stored, "n_landmarks": size, "best_linear_risk": risk}
            | {"plug_in_risk": self.plug_in_risk.get(name), "excess_cross_entropy": delta}
            for name, stored, size, risk, delta in found
        ]

    def _shown_rows(self) -> list[dict[str, Any]]:
        headings = {"best_linear_risk": "best linear", "plug_in_risk": "plug-in", "excess_cross_entropy": "Δ"}
        return [
            {"features": row["features"] + f" (stored, M = {row['n_landmarks']})" * row["stored"]}
            | {heading: "" if row[name] is None else show(row[name]) for name, heading in headings.items()}
            for row in self._rows()
        ]

    def _notes(self) -> list[str]:
        return [*self.notes, *([f"Stored: {self.baselines.method}"] if self.baselines else [])]


def audit(
    problem: Problem | Table | str,
    critic: Critic,
    *,
    n_landmarks: int = 64,
    untrained: Critic | None = None,
    n_draws: int = USUAL_DRAWS,
    seed: int = 0,
) -> Audit:
    """Measure a critic against the truth: by exact sums if there is a table, and otherwise by sampling.

    Parameters
    ----------
    problem : Problem, Table or str
        On a named task, given as itself or by its name, the stored figures of our own critics stand beside yours.
    critic : Critic
        Any object with `log_odds(x, z)` or `odds(x, z)`. Without a table, one with no known bound is clipped at G.
    n_landmarks : int
        M, the number of landmarks.
    untrained : Critic, optional
        The control. By default it is a mixture critic with its initial weights.
    n_draws : int
        The draws of landmarks. Without a table there are fewer if they would take more than a few seconds for each
        256 that are asked for.
    seed : int
        The seed of the landmarks. `check` draws the same ones from it.

    Returns
    -------
    Audit
        The critic's loss, normalisation and risks, beside the controls and the bounds.

    Examples
    --------
    >>> import topicsim
    >>> problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    >>> audit(problem, problem.model, n_draws=4).normalisation_error.value < 1e-12
    True
    """
    n_landmarks = check_count(n_landmarks, "n_landmarks", 1, MOST_LANDMARKS)
    n_draws, seed = check_count(n_draws, "n_draws", 2, MOST_DRAWS), check_integer(seed, "seed")
    check_subject(subject := task(problem) if isinstance(problem, str) else problem)
    with waiting("auditing a critic"), within_memory(f"an audit with n_landmarks={n_landmarks} and n_draws={n_draws}"):
        q = Measurement(subject, subject.clipped(critic), seed, n_landmarks=n_landmarks, n_draws=n_draws)
        return _audit(q, RandomMixture(seed) if untrained is None else subject.clipped(untrained))


def _audit(q: Measurement, untrained: Critic) -> Audit:
    best = {"critic": q.learned.best_linear_risk, "g*": q.best_linear_risk}
    best["untrained"] = q.with_critic(untrained).learned.best_linear_risk
    if q.population.has_documents:
        best[BAG_OF_WORDS] = q.population.bag_of_words_risk()
    plug_in, moment = q.learned.plug_in_risk, q.f_z_moment.value
    odds_bound = q.odds_bound if q.has_odds_bound else None
    # Where the critic is g*, both sides of the first two links are squares of round-off.
    squared = (ROUNDOFF * (odds_bound or 1.0)) ** 2 if q.odds_error.value < ROUNDOFF else 0.0

    def link(statement: Statement, measured: Estimate, useless: float, roundoff: float) -> Bounded:
        return Bounded.of(statement.wording, measured, limit_of(statement, q), useless, roundoff)

    of_risks = q.label_variance.value, ROUNDOFF**2 * moment
    bounds = {
        "odds_error": link(error_transform.ODDS, q.odds_error, math.inf, squared),
        "surrogate_error": link(error_transform.SURROGATE, q.surrogate_error, math.inf, squared * moment),
        "surrogate_risk": link(error_transform.RISK, q.learned.surrogate_risk, *of_risks),
        "best_linear_risk": Bounded.of("E[best linear risk] ≤ E[plug-in risk]", best["critic"], plug_in, *of_risks),
        "plug_in_risk": link(error_transform.HEADLINE, plug_in, *of_risks),
    }
    try:
        excess: Estimate | None = q.excess_cross_entropy
    except NegativeOdds:
        excess = None
    share, notes = (None, []) if excess is None else _share(q)
    notes += dict.fromkeys(f"{link.note}." for link in bounds.values() if link.note)
    return Audit(
        excess_cross_entropy=excess,
        excess_share=share,
        normalisation_error=estimate_of(lambda q: q.normalisation_error**0.5, q),
        worst_view=_worst_view(q),
        odds_error=q.odds_error,
        odds_bound=odds_bound,
        best_linear_risk=best,
        plug_in_risk={"critic": plug_in, "g*": q.plug_in_risk},
        bounds=bounds,
        eps_x=q.eps_x,
        label_variance=q.label_variance,
        n_landmarks=q.n_landmarks,
        n_draws=len(q.learned.drawn_risks.best),
        seed=q.seed,
        notes=(
            *notes,
            *caveats(q),
            *([_FEWER_LANDMARKS] if not q.exact and q.n_landmarks > MOST_FITTED_LANDMARKS else []),
        ),
        baselines=baselines_of(q.population),
    )


def _share(q: Measurement) -> tuple[Estimate | None, list[str]]:
    gain = math.log(2) - q.bayes_cross_entropy
    if gain.value <= max(ROUNDOFF, _RESOLVED * gain.stderr):
        return None, ["Δ has no share: log 2 − CE(g*) cannot be told from 0, as for independent views."]
    return estimate_of(lambda q: q.excess_cross_entropy / (math.log(2) - q.bayes_cross_entropy), q), []


def _worst_view(q: Measurement) -> WorstView | None:
    if not isinstance(compared := q.comparison, TableComparison):
        return None
    table = q.population.table_for(q.critic)
    means = compared.odds @ table.p_z
    row = int(np.argmax(np.where(table.p_x > 0, np.abs(means - 1), -1.0)))
    view = table.x_views[[row]]
    return WorstView(row, tuple(np.repeat(view.indices, view.data).tolist()), float(means[row]))
