"""Audit a critic: its loss, its normalisation, its risk and its distance from the bounds. Or audit an encoder."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from topicsim import Critic, Estimate, Problem, Table
from topicsim.data import AnyCritic, Counts, Floats, NegativeOdds, as_float64, chunks, score_pairs
from topicsim.display import waiting
from topicsim.limits import within_memory
from topicsim.logspace import log
from topicsim.parameters import check_function
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.population.readout import require_room_for_fit
from topicsim.population.sampled_landmarks import MOST_FITTED_LANDMARKS
from topicsim.population.table import TableComparison
from topicsim.roundoff import ROUNDOFF, epsilon_of, epsilon_of_critic, precision_of
from topicsim.streams import stream
from verify.core.measurement import Measurement
from verify.core.statement import estimate_of
from verify.diagnostics.baselines import Baselines, baselines_of
from verify.diagnostics.bounded import (
    BAG_OF_WORDS,
    Bounded,
    Report,
    aligned,
    caveats,
    measurement,
    show,
    transform_bounds,
)
from verify.problems.critics import RandomMixture

Encoder = Callable[[Counts], Any]

_REFERENCE_VIEWS, _ROWS_AT_ONCE = 4096, 1024
# A sampled divisor must be this many standard errors from 0.
_RESOLVED = 4
# From this normalisation error on, the scores may not be meant as odds at all.
_UNNORMALISED = 0.5
_NOT_ODDS = "E_Z ĝ is far from 1. Scores from InfoNCE are right only up to a term in x: audit them with normalise=True."
_OTHER_FEATURES = "Δ and the bounds are about the odds of whole views unless they say otherwise, unlike the risks."
_FEWER_LANDMARKS = f"The best linear risks are those of {MOST_FITTED_LANDMARKS} landmarks, which more cannot raise."


@dataclass(frozen=True)
class WorstView:
    """The row of the table, with its word ids, at which `mean_odds` = E_Z ĝ(x, Z) is furthest from 1."""

    row: int
    words: tuple[int, ...]
    mean_odds: float


@dataclass(frozen=True, repr=False)
class Audit(Report):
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
        Means over draws of landmarks, by the name of the features. Only the odds against views z have a plug-in risk.
    bounds : mapping of str to Bounded
        The bounds of the error transform. Its first steps go by the names of their left sides.
    eps_x, label_variance : Estimate
        The least risk of any features, and the risk of a constant.
    n_landmarks, n_draws, seed : int
        The settings. `n_draws` counts the draws of landmarks that were made for the critic.
    notes : tuple of str
        Why a value is None, and what limits the others.
    baselines : Baselines or None
        The stored figures of our own critics, on a named task.
    embedding : str
        The features and the landmarks of the best linear risks, in words.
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
    embedding: str = "odds against landmarks"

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
        bounds = [[link.statement, *link.cells()] for link in self.bounds.values()]
        return "\n".join(
            [
                "The critic against g* (± is a standard error)",
                *aligned(errors),
                f"Risk of the {self.embedding}, over {self.n_draws} draws; "
                f"Var f = {show(self.label_variance)} and ε_X = {show(self.eps_x)}",
                *self._table(),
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


@dataclass(frozen=True, repr=False)
class EncoderAudit(Report):
    """An encoder against the truth. `to_frame` has a row for each set of features.

    Attributes
    ----------
    best_linear_risk : mapping of str to Estimate
        The risk of the best linear readout of the "encoder", with an intercept, beside that of g* and the controls.
    posterior_r2 : Estimate or None
        The share of the variance of E[θ | X], summed over the topics, that a linear function of the features explains.
        A table has no topics, and so None.
    eps_x, label_variance : Estimate
        The least risk of any features, and the risk of a constant.
    n_features, n_landmarks, seed : int
        The encoder's width, and the settings of the landmark embeddings beside it.
    notes : tuple of str
        What limits the figures.
    """

    best_linear_risk: Mapping[str, Estimate]
    posterior_r2: Estimate | None
    eps_x: Estimate
    label_variance: Estimate
    n_features: int
    n_landmarks: int
    seed: int
    notes: tuple[str, ...]

    def _summary(self) -> str:
        risk, explained = show(self.best_linear_risk["encoder"]), show(self.posterior_r2)
        return f"An encoder of {self.n_features} features: risk {risk}; R² of the posterior mean {explained}"

    def _rows(self) -> list[dict[str, Any]]:
        return [{"features": name, "best_linear_risk": risk} for name, risk in self.best_linear_risk.items()]

    def _notes(self) -> list[str]:
        label = f"Var f = {show(self.label_variance)} and ε_X = {show(self.eps_x)}."
        return [f"g* and untrained have M = {self.n_landmarks} landmarks. {label}", *self.notes]


def audit(
    problem: Problem | Table | str,
    critic: Critic | None = None,
    *,
    encoder: Encoder | None = None,
    normalise: bool = False,
    n_landmarks: int = 64,
    landmark_length: int | None = None,
    features: str = "odds",
    untrained: Critic | None = None,
    n_draws: int = USUAL_DRAWS,
    seed: int = 0,
) -> Audit | EncoderAudit:
    """Measure a critic or an encoder against the truth: by exact sums if there is a table, and otherwise by sampling.

    Parameters
    ----------
    problem : Problem, Table or str
        On a named task, given as itself or by its name, the stored figures of our own critics stand beside yours.
    critic : Critic
        Any object with `log_odds(x, z)` or `odds(x, z)`. Without a table, one with no known bound is clipped at G.
        Zero odds where g* is positive give Δ = inf, and NaN is an error. Float32 scores are safe, since the best
        readout ignores directions as small as their round-off.
    encoder : callable, optional
        In the place of a critic, a representation that has no odds. It maps a sparse count matrix to a row of features
        for each document.
    normalise : bool
        Whether to divide the critic's odds by their mean over z, as scores that were trained by InfoNCE need.
    n_landmarks : int
        M, the number of landmarks.
    landmark_length : int, optional
        The words in a landmark; by default as many as a view z has. It changes the best linear risks alone.
    features : {"odds", "log"}
        The features of those risks. The risk of log odds is a measurement, which no theorem covers.
    untrained : Critic, optional
        The control. By default it is a mixture critic of rank 16 with random weights, which on a small vocabulary is
        a strong control, and can beat g*.
    n_draws : int
        The draws of landmarks. Without a table there are fewer if they would take more than a few seconds for each
        256 that are asked for.
    seed : int
        The seed of the landmarks. `check` draws the same ones from it.

    Returns
    -------
    Audit or EncoderAudit
        The critic's loss, normalisation and risks, beside the controls and the bounds. For an encoder: its linear risk
        beside the controls, and how much of the topic posterior its features explain.

    Examples
    --------
    >>> import topicsim
    >>> problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    >>> audit(problem, problem.model, n_draws=4).normalisation_error.value < 1e-12
    True
    """
    if (critic is None) == (encoder is None) or (normalise and critic is None):
        raise ValueError("give either a critic or an encoder; only a critic has odds to normalise")
    q = measurement(problem, n_landmarks, landmark_length, features, n_draws, seed)
    subject = q.population
    with waiting("auditing"), within_memory(f"an audit with n_landmarks={n_landmarks} and n_draws={n_draws}"):
        control = q.with_critic(RandomMixture(q.seed) if untrained is None else subject.clipped(untrained))
        if encoder is not None:
            return _audit_encoder(q, encoder, control)
        critic, notes = _normalised(subject, critic, q.seed) if normalise else (critic, [])
        return _audit(q.with_critic(subject.clipped(critic)), control, notes)


def _controls(q: Measurement) -> dict[str, Estimate]:
    bag = {BAG_OF_WORDS: q.population.bag_of_words_risk()} if q.population.has_documents else {}
    return {"g*": q.best_linear_risk, "untrained": q.learned.best_linear_risk} | bag


def _audit(q: Measurement, control: Measurement, notes: list[str]) -> Audit:
    best, bounds, plug_in = {"critic": q.learned.best_linear_risk} | _controls(control), transform_bounds(q), {}
    normalisation_error = estimate_of(lambda q: q.normalisation_error**0.5, q)
    if normalisation_error > _UNNORMALISED and not notes:
        notes.append(_NOT_ODDS)
    if q.has_usual_features:
        plug_in = {"critic": q.learned.plug_in_risk, "g*": q.plug_in_risk}
        limits = plug_in["critic"], q.label_variance.value, ROUNDOFF**2 * q.f_z_moment.value
        bounds["best_linear_risk"] = Bounded.of("E[best linear risk] ≤ E[plug-in risk]", best["critic"], *limits)
    else:
        notes.append(_OTHER_FEATURES)
    try:
        excess: Estimate | None = q.excess_cross_entropy
    except NegativeOdds:
        excess = None
    share, no_share = (None, []) if excess is None else _share(q)
    notes += [*no_share, *dict.fromkeys(f"{link.note}." for link in bounds.values() if link.note), *caveats(q)]
    notes += [_FEWER_LANDMARKS] * (q.learned.drawn_risks.plug_in is None and q.n_landmarks > MOST_FITTED_LANDMARKS)
    return Audit(
        excess_cross_entropy=excess,
        excess_share=share,
        normalisation_error=normalisation_error,
        worst_view=_worst_view(q),
        odds_error=q.odds_error,
        odds_bound=q.odds_bound if q.has_odds_bound else None,
        best_linear_risk=best,
        plug_in_risk=plug_in,
        bounds=bounds,
        eps_x=q.eps_x,
        label_variance=q.label_variance,
        n_landmarks=q.n_landmarks,
        n_draws=len(q.learned.drawn_risks.best),
        seed=q.seed,
        notes=tuple(notes),
        baselines=baselines_of(q.population),
        embedding=q.embedding_name,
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


# Scores that are right only up to a term in x, as those of InfoNCE are, made into odds.


@dataclass(frozen=True)
class Normalised:
    """ĝ/E_Z[ĝ], where the mean is over these `views`, which have this `mass`."""

    critic: AnyCritic
    views: Counts
    mass: Floats
    odds_precision: float

    def log_odds(self, x: Counts, z: Counts) -> Floats:
        scores = score_pairs(self.critic, x, z)
        if z is self.views:
            return scores - _log_means(scores, self.mass)
        blocks = (score_pairs(self.critic, x[rows], self.views) for rows in chunks(x.shape[0], _ROWS_AT_ONCE))
        return scores - np.vstack([_log_means(block, self.mass) for block in blocks])


def _normalised(problem: Any, critic: Any, seed: int) -> tuple[Any, list[str]]:
    """The normalised critic, and a note that says how it was made."""
    note = "Every figure is that of the normalised critic ĝ/E_Z[ĝ]"
    if problem.has_table():
        table = problem.table()
        if isinstance(critic, np.ndarray | list):
            scores = table.scores(critic)
            kind = np.asarray(critic).dtype if epsilon_of(critic) > epsilon_of(scores) else scores.dtype
            return (scores - _log_means(scores, table.p_z)).astype(kind), [f"{note}."]
        x, z, mass = table.x_views, table.z_views, table.p_z
    else:
        corpus = problem.sample(_REFERENCE_VIEWS, seed=stream(seed, "normaliser"))
        x, z, mass = corpus.x, corpus.z, np.full(_REFERENCE_VIEWS, 1 / _REFERENCE_VIEWS)
        note += f", with the mean taken over {_REFERENCE_VIEWS:,} views. The normalisation error is what that leaves"
    return Normalised(critic, z, mass, epsilon_of_critic(critic, x, z)), [f"{note}."]


def _log_means(scores: Floats, mass: Floats) -> Floats:
    """A row whose odds are all 0 is left as it is."""
    means = logsumexp(scores + log(mass), axis=1, keepdims=True)
    return np.where(np.isneginf(means), 0.0, means)


# A representation that has no odds: its linear risk, and how much of the topic posterior it holds.


def _audit_encoder(q: Measurement, encoder: Encoder, control: Measurement) -> EncoderAudit:
    if not callable(encoder):
        raise ValueError(f"encoder must be a function of a count matrix, such as model.transform, not {encoder!r}")
    problem: Any = q.population
    checked = check_function(lambda x: _without_torch(encoder(x)), "encoder", ndim=2)

    def features(x: Counts) -> Floats:
        # The odds span the constants by themselves, and an encoder's features may have been centred.
        return np.column_stack([checked(x), np.ones(x.shape[0])])

    probe = problem.sample(2, seed=q.stream("probe")).x
    precision = precision_of(encoder(probe), getattr(encoder, "__self__", encoder))
    if isinstance(problem, Problem):
        risk = problem.linear_risk(features, precision=precision)
        explained = _posterior_r2(problem, features, precision, q.stream("posterior"))
    else:
        risk, explained = Estimate(problem.linear_fit(features(problem.x_views), precision=precision).risk), None
    risks, width = {"encoder": risk, **_controls(control)}, checked(probe).shape[1]
    return EncoderAudit(risks, explained, q.eps_x, q.label_variance, width, q.n_landmarks, q.seed, tuple(caveats(q)))


def _without_torch(values: Any) -> Any:
    return as_float64(values) if hasattr(values, "detach") else values


def _posterior_r2(
    problem: Problem, features: Callable[[Counts], Floats], precision: float, rng: np.random.Generator
) -> Estimate | None:
    """Exact on a table. Otherwise the fit is scored on documents that it has not seen."""

    def views() -> tuple[Floats, Floats, Floats]:
        x = problem.table().x_views if is_exact else problem.sample(problem.n_samples, seed=rng).x
        require_room_for_fit(x.shape[0], features(x[:2]).shape[1], "the encoder's width")
        mass = problem.table().p_x if is_exact else np.full(x.shape[0], 1 / x.shape[0])
        return features(x[mass > 0]), problem.model.posterior_mean(x[mass > 0]), mass[mass > 0]

    is_exact = problem.has_table()
    values, means, mass = views()
    root = np.sqrt(mass)[:, None]
    sizes = np.maximum(np.abs(root * values).max(axis=0), np.finfo(np.float64).tiny ** 0.5)
    weights = np.linalg.lstsq(root * values / sizes, root * means, rcond=precision)[0] / sizes[:, None]
    if not is_exact:
        values, means, mass = views()
    errors, spreads = (((means - fitted) ** 2).sum(axis=1) for fitted in (values @ weights, mass @ means))
    if (total := mass @ spreads) <= ROUNDOFF**2:
        return None
    share = mass @ errors / total
    return Estimate(1 - share) if is_exact else Estimate.mean_of(1 - share - (errors - share * spreads) / total)
