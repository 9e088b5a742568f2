"""Critics made from others, by perturbing, clipping or normalising; and what is known of a critic's largest odds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from topicsim.data import AnyCritic, Counts, Floats, has_odds, odds_of, score_pairs, signed_odds
from topicsim.limits import OutOfReach
from topicsim.logspace import log
from topicsim.models.base import TopicModel
from topicsim.models.documents import Length
from topicsim.population.importance import Labelled
from topicsim.population.landmarks import finite_logs

# A G from a formula counts only if it is under this, since the bounds square it.
LARGEST_ODDS_BOUND = 1e100


@dataclass(frozen=True)
class Perturbed:
    """g*·exp(strength·u), for a function u with values in [−1, 1]. Its `kind` is "u(x)", "u(x,z)" or "u(z)".

    A table draws u independently for each view or pair. A sample needs a formula, and takes one that is half noise.
    """

    kind: str
    strength: float
    seed: int


def own_bound(critic: Any, lengths: tuple[Length, Length]) -> float:
    """What the critic says that |ĝ| never exceeds on views of these lengths; infinity if it does not say."""
    if isinstance(critic, TopicModel):
        return critic.odds_bound(lengths)
    if not hasattr(critic, "odds_bound"):
        return math.inf
    if not callable(critic.odds_bound) or not (bound := float(critic.odds_bound())) >= 0:
        raise ValueError("the critic's odds_bound must be a method that returns a number of at least 0, or infinity")
    return bound


def is_bounded(critic: Any, views: Labelled) -> bool:
    """Whether a sample of these views gives the critic's quantities an upper limit. It does for g*.

    No sample gives an upper limit on the mean of an unbounded function.
    """
    if isinstance(critic, Perturbed):
        return True
    try:
        return critic is None or critic is views.model or own_bound(critic, views.lengths) < LARGEST_ODDS_BOUND
    except OutOfReach:
        return False


def scorer(views: Labelled, critic: Any, features: str) -> tuple[Callable[..., Floats], bool]:
    """The features of views x against landmarks, and whether they are bounded. A bound on ĝ is none on its log."""
    scores = views.model if critic is None else critic
    if features == "odds":
        return partial(odds_of, scores), is_bounded(critic, views)
    return lambda x, z: finite_logs(score_pairs(scores, x, z)), scores is views.model


@dataclass(frozen=True)
class Clipped:
    """ĝ, cut off at ±`bound`. If g* never exceeds the bound, that raises neither Δ nor the error of any odds."""

    critic: AnyCritic
    bound: float
    odds_precision: float

    def log_odds(self, x: Counts, z: Counts) -> Floats:
        return np.asarray(np.minimum(score_pairs(self.critic, x, z), math.log(self.bound)))

    def odds(self, x: Counts, z: Counts) -> Floats:
        odds = signed_odds(self.critic, x, z) if has_odds(self.critic) else np.exp(self.log_odds(x, z))
        return np.clip(odds, -self.bound, self.bound)

    def odds_bound(self) -> float:
        return self.bound

    @property
    def note(self) -> str:
        return f"the critic has no known bound, so it was clipped at the model's G = {self.bound:.4g}"


# Below, each argument has a row for each view X. `mass` is what each view Z weighs in a mean over P_Z, `true` and
# `learned` are log odds, and g̃ = ĝ/E_Z[ĝ] is the normalised critic.


def normalised_shift(mass: Floats, true: Floats, learned: Floats, f_z: Floats) -> Floats:
    """μ̃ − μ for each row. Where ĝ is 0 throughout it cannot be normalised, and μ̃ is 0."""
    first, second = (np.exp(_log_law(mass, scores)) for scores in (true, learned))
    mu = (first * f_z).sum(axis=-1, keepdims=True)
    return np.asarray(np.where(second.any(axis=-1), ((second - first) * (f_z - mu)).sum(axis=-1), -mu[..., 0]))


def normalised_divergence(mass: Floats, true: Floats, learned: Floats) -> Floats:
    """E[log(g*/g̃) | X] for each row."""
    first, second = _log_law(mass, true), _log_law(mass, learned)
    with np.errstate(invalid="ignore"):
        terms = np.where(np.isneginf(second), np.inf, np.exp(first) * (first - second))
    return np.asarray(np.where(np.isneginf(first), 0.0, terms).sum(axis=-1).clip(min=0.0))


class NormalisedTerms(NamedTuple):
    """For each row, with v = Var(f_Z | x), χ² = E_Z[(g̃ − g*)²/g*] and h² = E_Z[(√g̃ − √g*)²].

    `chi_square` is v·χ², `hellinger` is (2√v·h + R·h²)², and `variance` is Var_Z[f_Z·g̃]. The first two are
    infinite where ĝ cannot be normalised.
    """

    chi_square: Floats
    hellinger: Floats
    variance: Floats


def normalised_terms(mass: Floats, true: Floats, learned: Floats, f_z: Floats, f_z_range: float) -> NormalisedTerms:
    first, second = (np.exp(_log_law(mass, scores)) for scores in (true, learned))
    v = (first * (f_z - (first * f_z).sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1)
    h = np.sqrt(((np.sqrt(first) - np.sqrt(second)) ** 2).sum(axis=-1))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        chi_square = np.where(first == second, 0.0, (second - first) ** 2 / first).sum(axis=-1)
        squares = np.where(second > 0, (second * f_z) ** 2 / mass, 0.0).sum(axis=-1)
        # Where ĝ gives weight to a view that cannot occur with x, v = 0 is no help.
        weighted = np.where(np.isinf(chi_square), np.inf, v * chi_square)
    variance = (squares - (second * f_z).sum(axis=-1) ** 2).clip(min=0.0)
    limits = np.where(second.any(axis=-1), [weighted, (2 * np.sqrt(v) * h + f_z_range * h**2) ** 2], np.inf)
    return NormalisedTerms(limits[0], limits[1], variance)


def _log_law(mass: Floats, scores: Floats) -> Floats:
    logs = log(mass) + scores
    with np.errstate(divide="ignore"):
        total = logsumexp(logs, axis=-1, keepdims=True)
    return np.asarray(logs - np.where(np.isneginf(total), 0.0, total))
