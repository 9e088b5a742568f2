"""Problems with a chosen redundancy ε and Var f = 1.

Scaling Y would lower ε and prove nothing, so the dial fixes the variance and moves the model.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq

from topicsim import dirichlet
from topicsim.compositions import compositions, log_multinomial
from topicsim.data import Floats, check_integer
from topicsim.label import Label
from topicsim.lda import LDA
from topicsim.parameters import check_choice, check_number
from topicsim.problem import Problem
from topicsim.sampling import check_lengths
from topicsim.single import SingleTopic
from topicsim.topics import separated_topics

FAMILIES = ("single", "lda")
DIALS = ("alpha", "length")
LABELS = ("linear", "quadratic", "purity")

_ACCURACY = 1e-6
_SMALLEST_EPS = 1e-7  # under this, round-off nears the promised accuracy
_SMALLEST_ALPHA = 1e-9
_LONGEST_VIEW = 500
# ε is not monotone in the separation, so the root is bracketed on this grid first.
_SEPARATIONS = (1.0, 0.99, 0.9, 0.7, 0.5, 0.3, 0.1, 0.01)


class DialledProblem(Problem):
    """A Problem from `with_redundancy`, which also records the `separation` of its topics."""

    separation: float


def with_redundancy(
    eps: float | tuple[float, float],
    family: str = "lda",
    n_topics: int = 3,
    vocab_size: int = 6,
    lengths: tuple[int, int] = (4, 4),
    *,
    dial: str = "alpha",
    label: str = "linear",
    alpha: float = 0.3,
) -> DialledProblem:
    """A problem with E f = 0, Var f = 1 and max(ε_X, ε_Z) = `eps`, to 1e-6 relative.

    A pair (ε_X, ε_Z) sets the two apart, through a private term in the label.

    The topics' separation is moved first, and that is all a single-topic model needs. LDA stops at
    a floor; to pass it, `dial` lowers `alpha` ("alpha") or lengthens both views ("length").

    With t spaced evenly over [−1, 1], `label` is "linear" (t·θ), "quadratic" ((t·θ)²) or, for LDA,
    "purity" (Σθ², about which word counts say nothing linear).

    >>> round(with_redundancy(0.05, family="single").eps_x().value, 9)
    0.05
    """
    check_choice(family, "family", FAMILIES)
    check_choice(dial, "dial", DIALS)
    check_choice(label, "label", LABELS)
    if family == "single" and label == "purity":
        raise ValueError("label='purity' needs family='lda': with one topic a document, Σθ² is always 1")
    x_length, z_length = (check_integer(n, "each of lengths", minimum=1) for n in check_lengths(lengths))
    targets = _check_targets(eps)
    setting = _Setting(
        family,
        check_integer(n_topics, "n_topics", minimum=2),
        check_integer(vocab_size, "vocab_size", minimum=n_topics + (targets is not None)),
        (x_length, z_length),
        label,
        check_number(alpha, "alpha", low=_SMALLEST_ALPHA),
        private=targets is not None,
    )
    if not setting.fits():
        raise ValueError(
            f"n_topics={n_topics} and lengths={lengths} are too large to enumerate, so ε cannot be set exactly"
        )
    # A private term of variance d takes the shared part's ε to ε(1−d) on its own view, and ε(1−d) + d on the other.
    gap = 0.0 if targets is None else abs(targets[0] - targets[1])
    smaller = check_number(eps, "eps") if targets is None else min(targets)
    tuned = _tune(setting, dial, smaller / (1 - gap))
    if tuned is None:
        low, high = ((1 - gap) * end for end in _reachable(setting, dial))
        subject = "ε" if targets is None else f"with a gap of {gap:g}, the smaller of ε_X and ε_Z"
        advice = "; to go lower, try the other dial or a smaller alpha" if _SMALLEST_EPS < smaller < low else ""
        raise ValueError(
            f"eps={eps!r} is unreachable: {subject} has the reachable range {low:.6g} to {high:.6g}{advice}"
        )
    problem = _normalise(tuned, targets)
    measured = [problem.eps()] if targets is None else [problem.eps_x(), problem.eps_z()]
    for found, wanted in zip(measured, targets or [smaller], strict=True):
        if not math.isclose(found.value, wanted, rel_tol=_ACCURACY):
            raise ValueError(f"eps={eps!r} is lost in round-off with these settings: the dial reached {found}")
    return problem


@dataclass(frozen=True)
class _Setting:
    family: str
    n_topics: int
    vocab_size: int
    lengths: tuple[int, int]
    label: str
    alpha: float
    private: bool
    separation: float = 1.0

    def form(self) -> Floats:
        """The shared label as θᵀ·form·θ."""
        if self.label == "purity":
            return np.eye(self.n_topics)
        if self.label == "linear":
            return np.tile(np.linspace(-1, 1, self.n_topics), (self.n_topics, 1))
        # Two topics at ±1 would have the same square.
        positions = np.linspace(-1 if self.n_topics > 2 else 0, 1, self.n_topics)
        return np.outer(positions, positions)

    def problem(self, shift: float = 0.0, scale: float = 1.0, weights: tuple[float, float] = (0, 0)) -> DialledProblem:
        topics = separated_topics(self.n_topics, self.vocab_size, self.separation)
        model = LDA(topics, self.alpha) if self.family == "lda" else SingleTopic(topics)
        linear = self.label == "linear"
        topic = (self.form()[0] if linear else np.zeros(self.n_topics)) - shift
        # Words 0 and 1 share a block, so their difference is noise that no other term can predict.
        word = np.pad([1.0, -1.0], (0, self.vocab_size - 2)) if any(weights) else None
        label = Label(scale * topic, None if linear else scale * self.form(), word, *weights)
        problem = DialledProblem(model, self.lengths, label)
        problem.separation = self.separation
        return problem

    def fits(self) -> bool:
        return self.problem(weights=(float(self.private), 0)).has_table(merge=True)

    def eps(self) -> float:
        if self.separation == 1:
            return self._disjoint_eps() if self.family == "lda" else 0.0
        problem = self.problem()
        return problem.eps().value / problem.label_variance().value

    def _disjoint_eps(self) -> float:
        """Disjoint topics reveal their counts, so ε = 1 − Var f_X/Var f needs no table."""
        alpha, nothing = np.full(self.n_topics, self.alpha), compositions(0, self.n_topics)

        def explained_variance(length: int) -> float:
            seen = compositions(length, self.n_topics)
            mass = np.exp(log_multinomial(seen) + dirichlet.log_moments(alpha, seen))
            means = dirichlet.quadratic_means(alpha, seen, nothing, self.form())[:, 0]
            return float(np.cov(means, aweights=mass, ddof=0))

        return 1 - explained_variance(min(self.lengths)) / explained_variance(sum(self.lengths))


def _check_targets(eps: float | tuple[float, float]) -> tuple[float, float] | None:
    if not isinstance(eps, tuple | list):
        return None
    if len(eps) != 2:
        raise ValueError(f"eps must be one number or the pair (ε_X, ε_Z), not {eps!r}")
    eps_x, eps_z = (check_number(value, "eps") for value in eps)
    if min(eps_x, eps_z) <= 0 or eps_x + eps_z >= 1:
        raise ValueError(f"eps={eps!r} is unreachable: the reachable range is ε_X, ε_Z > 0 with ε_X + ε_Z < 1")
    return eps_x, eps_z


def _tune(setting: _Setting, dial: str, target: float) -> _Setting | None:
    """The setting whose shared label has this ε, if the dial reaches one."""
    if target < _SMALLEST_EPS:
        return None
    if setting.eps() > target:
        if _furthest(setting, dial).eps() > target:
            return None
        if dial == "alpha":
            span = math.log(_SMALLEST_ALPHA), math.log(setting.alpha)
            root = brentq(lambda log_alpha: replace(setting, alpha=math.exp(log_alpha)).eps() - target, *span)
            return replace(setting, alpha=math.exp(root))
        longer = _longer_views(setting)
        setting = longer[bisect_left(longer, True, key=lambda candidate: candidate.eps() <= target)]

    @cache
    def miss(overlap: float) -> float:
        return replace(setting, separation=1 - overlap).eps() - target

    for near, far in pairwise(1 - separation for separation in _SEPARATIONS):
        if miss(far) >= 0:
            return replace(setting, separation=1 - brentq(miss, near, far, xtol=1e-17, rtol=1e-10))
    return None


def _longer_views(setting: _Setting) -> list[_Setting]:
    """The setting with 0, 1, 2, … more words in each view, for as long as its table fits."""
    x_length, z_length = setting.lengths
    longer = [
        replace(setting, lengths=(x_length + extra, z_length + extra))
        for extra in range(max(_LONGEST_VIEW - max(setting.lengths), 0) + 1)
    ]
    return longer[: bisect_left(longer, True, key=lambda candidate: not candidate.fits())]


def _furthest(setting: _Setting, dial: str) -> _Setting:
    if setting.family == "single":
        return setting
    return replace(setting, alpha=_SMALLEST_ALPHA) if dial == "alpha" else _longer_views(setting)[-1]


def _reachable(setting: _Setting, dial: str) -> tuple[float, float]:
    low = max(_SMALLEST_EPS, min(setting.eps(), _furthest(setting, dial).eps()))
    return low, max(replace(setting, separation=separation).eps() for separation in _SEPARATIONS)


def _normalise(setting: _Setting, targets: tuple[float, float] | None) -> DialledProblem:
    """Centre the label, add the private terms, and scale to Var f = 1."""
    shared = setting.problem()
    mean, variance = shared.label_mean().value, shared.label_variance().value
    if targets is None:
        return setting.problem(mean, variance**-0.5)
    shared_x, shared_z = shared.eps_x().value / variance, shared.eps_z().value / variance
    share = (1 - sum(targets)) / (1 - shared_x - shared_z)
    word_variance = float(shared.model.topics[:, :2].sum(axis=1).mean())
    # What the private term of x adds is what z cannot predict, and the other way round.
    weights = [
        math.sqrt(missing * length / word_variance) if missing > target * _ACCURACY / 10 else 0.0
        for target, base, length in zip(targets[::-1], (shared_z, shared_x), setting.lengths, strict=True)
        for missing in [target - share * base]
    ]
    return setting.problem(mean, math.sqrt(share / variance), (weights[0], weights[1]))
