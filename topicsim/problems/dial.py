"""Problems with a chosen redundancy ε and Var f = 1.

Scaling Y would lower ε and prove nothing, so the dial fixes the variance and moves the model.
"""

import copy
import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from topicsim.combinatorics import compositions, log_multinomial
from topicsim.data import Floats, check_integer
from topicsim.estimate import Estimate, pooled
from topicsim.lda.model import LDA
from topicsim.limits import OutOfReach, within_memory
from topicsim.models import dirichlet
from topicsim.models.base import TopicModel
from topicsim.models.documents import Length, Poisson, check_lengths
from topicsim.models.single_topic import SingleTopic
from topicsim.models.topics import separated_topics
from topicsim.parameters import check_choice, check_number
from topicsim.population.label import Label, require_few_topics
from topicsim.population.problem import Problem
from topicsim.progress import waiting
from topicsim.streams import stream

# One position of the dial: the model, the view lengths and the label that it stands for.

Measured = dict[str, Estimate]


@dataclass(frozen=True)
class Setting:
    """`base` is the user's model. Without one, the topics are blocks. Either is blended by `separation`."""

    family: str
    n_topics: int
    vocab_size: int
    lengths: tuple[Length, Length]
    label: str | Label
    alpha: float
    private: bool
    base: TopicModel | None = None
    separation: float = 1.0

    def model(self) -> TopicModel:
        if self.base is None:
            topics = separated_topics(self.n_topics, self.vocab_size, self.separation)
            return LDA(topics, self.alpha) if self.family == "lda" else SingleTopic(topics)
        return blended(self.base, self.separation)

    def form(self) -> Floats:
        """A named label as θᵀ·form·θ."""
        if self.label == "purity":
            return np.eye(self.n_topics)
        if self.label == "linear":
            return np.tile(np.linspace(-1, 1, self.n_topics), (self.n_topics, 1))
        # Two topics at ±1 would have the same square.
        positions = np.linspace(-1 if self.n_topics > 2 else 0, 1, self.n_topics)
        return np.outer(positions, positions)

    def scaled_label(self, shift: float = 0.0, scale: float = 1.0, weights: tuple[float, float] = (0, 0)) -> Label:
        if isinstance(own := self.label, Label):
            quadratic = None if own.quadratic is None else scale * own.quadratic
            return Label(scale * (own.topic - shift), quadratic, own.word, scale * own.x_weight, scale * own.z_weight)
        linear = self.label == "linear"
        topic = (self.form()[0] if linear else np.zeros(self.n_topics)) - shift
        # Words 0 and 1 share a block, so their difference is noise that no other term can predict.
        word = np.pad([1.0, -1.0], (0, self.vocab_size - 2)) if any(weights) else None
        return Label(scale * topic, None if linear else scale * self.form(), word, *weights)

    def problem(self) -> Problem:
        return Problem(self.model(), self.lengths, self.scaled_label())

    def fits(self) -> bool:
        model, label = self.model(), self.scaled_label(weights=(float(self.private), 0))
        return Problem(model, self.lengths, label).has_table(merge=True)

    @property
    def is_disjoint(self) -> bool:
        return self.separation == 1 and self.base is None and isinstance(self.label, str)

    def exact_eps(self) -> float:
        """ε/Var f, for a setting that `fits`."""
        if self.is_disjoint:
            return self._disjoint_eps() if self.family == "lda" else 0.0
        problem = self.problem()
        return share_of_variance(problem.eps(), problem.label_variance())

    def closed_form(self) -> Measured | None:
        """Under LDA with disjoint topics, n words explain n/(α₀ + n) of a linear label's variance."""
        if not (self.is_disjoint and self.family == "lda" and self.label == "linear"):
            return None
        total, (x_length, z_length) = self.alpha * self.n_topics, self.word_counts()
        variance = float(self.form()[0].var()) / (total + 1)
        of_x, of_z, of_both = (variance * total / (total + n) for n in (x_length, z_length, x_length + z_length))
        values = {"label_mean": 0.0, "label_variance": variance - of_both, "eps_x": of_x - of_both}
        return {name: Estimate(value) for name, value in (values | {"eps_z": of_z - of_both}).items()}

    def word_counts(self) -> tuple[int, int]:
        first, second = self.lengths
        if not (isinstance(first, int) and isinstance(second, int)):
            raise ValueError(f"lengths={self.lengths}: Poisson lengths need model=, and cannot be dialled themselves")
        return first, second

    def _disjoint_eps(self) -> float:
        """Disjoint topics reveal their counts, so ε = 1 − Var f_X/Var f needs no table."""
        alpha, nothing = np.full(self.n_topics, self.alpha), compositions(0, self.n_topics)

        def explained_variance(length: int) -> float:
            seen = compositions(length, self.n_topics)
            mass = np.exp(log_multinomial(seen) + dirichlet.log_moments(alpha, seen))
            means = dirichlet.quadratic_means(alpha, seen, nothing, self.form())[:, 0]
            return float(np.cov(means, aweights=mass, ddof=0))

        return 1 - explained_variance(min(self.word_counts())) / explained_variance(sum(self.word_counts()))


def blended(model: TopicModel, separation: float) -> TopicModel:
    """A copy with each topic moved toward their mean: all the way at 0, and not at all at 1."""
    result = copy.copy(model)
    result.topics = (1 - separation) * model.topics.mean(axis=0) + separation * model.topics
    return result


def share_of_variance(eps: Estimate, variance: Estimate) -> float:
    if not variance.value > 1e-24:
        raise ValueError("label: its mean is the same given any document, so there is no ε to set")
    return eps.value / variance.value


# Setting ε where it can only be sampled: small samples find the root, and large fresh ones correct and measure it.

_QUANTITIES = ("label_mean", "label_variance", "eps_x", "eps_z")
# Relative to ε: the standard error aimed at, the largest that is put up with, and how far the last sample may land.
_AIM, _WORST, _ACCEPTED = 0.012, 0.022, 0.035
_ROUGH_STEPS, _CHUNK_STEPS, _PRECISE_STEPS = 1e8, 2.5e8, 6e9
_FEWEST, _CORRECTIONS = 1000, 4
_STRIDE = 0.4


class Sampler:
    def __init__(self, target: float, seed: int) -> None:
        self.target, self._rng = target, stream(seed, "dial")
        self._rough_seed = int(self._rng.integers(2**63))

    def rough(self, setting: Setting) -> float:
        """ε/Var f, always from the same random numbers. A small ε comes from rare documents, and needs more."""
        if (known := setting.closed_form()) is not None:
            return _share(known)
        problem = setting.problem()
        problem.seed = self._rough_seed
        problem.n_samples = int(max(_FEWEST, min(max(4000, 200 / self.target), _ROUGH_STEPS / _steps(problem))))
        return share_of_variance(problem.eps(), problem.label_variance())

    def precise(self, setting: Setting) -> Measured:
        if (known := setting.closed_form()) is not None:
            return known
        problem, chunks = setting.problem(), list[Measured]()
        problem.n_samples = int(np.clip(_CHUNK_STEPS / _steps(problem), _FEWEST, 100_000))
        most = max(1, int(_PRECISE_STEPS / (problem.n_samples * _steps(problem))))
        while True:
            fresh = problem.resampled(1, self._rng)
            chunks.append({name: getattr(fresh, name)() for name in _QUANTITIES})
            found = {name: pooled([chunk[name] for chunk in chunks]) for name in _QUANTITIES}
            eps, variance = max(found["eps_x"], found["eps_z"]), found["label_variance"]
            error = math.hypot(eps.stderr / (eps.value or math.ulp(0)), variance.stderr / variance.value)
            if (reachable := error * math.sqrt(len(chunks) / most)) > _WORST:
                raise ValueError(
                    f"eps={self.target:g} cannot be set within 5% here: there is no table, and the "
                    f"{most * problem.n_samples:,} documents that a few seconds allow would leave a standard error of "
                    f"{min(reachable, 1):.0%}. Choose a larger eps, or shorter views"
                )
            if error <= _AIM or len(chunks) == most:
                return found

    def settle(self, path: Callable[[float], Setting], place: float) -> tuple[Setting, Measured]:
        """Newton's steps from `place`. The sample that is returned had no part in choosing the setting."""
        found = self.precise(path(place))
        if all(estimate.exact for estimate in found.values()):
            return path(place), found
        slope = (self.rough(path(place + _STRIDE)) - self.rough(path(place - _STRIDE))) / (2 * _STRIDE)
        for _ in range(_CORRECTIONS):
            miss = _share(found) - self.target
            place -= (
                float(np.clip(miss / slope, -2 * _STRIDE, 2 * _STRIDE)) if slope > 0 else math.copysign(_STRIDE, miss)
            )
            if self.is_near(found := self.precise(path(place))):
                return path(place), found
        raise ValueError(
            f"eps={self.target:g} was not reached within 5%: the dial ended at {_share(found):.3g}, "
            "so it lies at an end of the reachable range"
        )

    def is_near(self, found: Measured) -> bool:
        return abs(_share(found) / self.target - 1) <= _ACCEPTED


def _share(found: Measured) -> float:
    return share_of_variance(max(found["eps_x"], found["eps_z"]), found["label_variance"])


def _steps(problem: Problem) -> float:
    steps = problem.monte_carlo().proposal.steps_per_pair
    if steps * _FEWEST > _PRECISE_STEPS:
        raise OutOfReach(
            f"lengths={problem.lengths}: a document takes about {steps:.1e} steps, too many to set ε by sampling. "
            "Use shorter views; topicsim.bracket_redundancy brackets the ε of a given LDA"
        )
    return steps


FAMILIES = ("single", "lda")
DIALS = ("alpha", "length")
LABELS = ("linear", "quadratic", "purity")

_ACCURACY = 1e-6
_SMALLEST_EPS = 1e-7  # under this, round-off nears the promised accuracy
_SMALLEST_ALPHA = 1e-9
_LONGEST_VIEW = 500
# ε is not monotone in the separation, so the root is bracketed on this grid first.
_SEPARATIONS = (1.0, 0.99, 0.9, 0.7, 0.5, 0.3, 0.1, 0.01)
# A small sample is trusted to about this factor.
_ROUGHLY = 1.25

_Eps = Callable[[Setting], float]


class DialledProblem(Problem):
    """A Problem from `with_redundancy`, which also records the `separation` of its topics."""

    separation: float


def with_redundancy(
    eps: float | tuple[float, float],
    family: str = "lda",
    n_topics: int = 3,
    vocab_size: int = 6,
    lengths: tuple[Length, Length] = (4, 4),
    *,
    dial: str = "alpha",
    label: str | Label = "linear",
    alpha: float = 0.3,
    model: TopicModel | None = None,
    seed: int = 0,
    progress: bool = True,
) -> DialledProblem:
    """A problem with E f = 0, Var f = 1 and max(ε_X, ε_Z) = `eps`.

    With a table that is true to 1e-6 relative. Otherwise ε is sampled from `seed` and set within 5%, and the problem's
    `eps()` reports it from a fresh sample. A pair (ε_X, ε_Z) sets the two apart, through a private term in the label.

    The topics' separation is moved first, and that is all a single-topic model needs. LDA stops at
    a floor; to pass it, `dial` lowers `alpha` ("alpha") or lengthens both views ("length").

    Your own `model` takes the place of `family`, `n_topics`, `vocab_size` and `alpha`. Its topics are blended toward
    their mean and its prior is kept, so only dial="length" takes it under its own ε.

    With t spaced evenly over [−1, 1], `label` is "linear" (t·θ), "quadratic" ((t·θ)²) or, for LDA,
    "purity" (Σθ², about which word counts say nothing linear). A `Label` is centred and rescaled.

    With `progress`, a search that takes over two seconds says so on standard error.

    >>> round(with_redundancy(0.05, family="single").eps_x().value, 9)
    0.05
    """
    check_choice(family, "family", FAMILIES)
    check_choice(dial, "dial", DIALS)
    if not isinstance(label, Label):
        check_choice(label, "label", LABELS)
    if model is not None:
        if not isinstance(model, TopicModel):
            raise ValueError(f"model must be a topicsim.TopicModel, not {type(model).__name__}")
        family = "single" if isinstance(model, SingleTopic) else "lda"
        n_topics, vocab_size = model.n_topics, max(model.vocab_size, model.n_topics)
    if family == "single" and label == "purity":
        raise ValueError("label='purity' needs family='lda': with one topic a document, Σθ² is always 1")
    x_length, z_length = (
        n if model and isinstance(n, Poisson) else check_integer(n, "each of lengths", minimum=1)
        for n in check_lengths(lengths)
    )
    targets, n_topics = _check_targets(eps), check_integer(n_topics, "n_topics", minimum=2)
    require_few_topics(n_topics)
    setting = Setting(
        family,
        n_topics,
        check_integer(vocab_size, "vocab_size", minimum=n_topics + (targets is not None)),
        (x_length, z_length),
        label,
        check_number(alpha, "alpha", low=_SMALLEST_ALPHA),
        private=targets is not None,
        base=model,
    )
    if isinstance(label, Label):  # its unit is lost anyway, and round-off is then judged against 1
        setting = replace(setting, label=setting.scaled_label(scale=1 / (setting.problem().label_bound() or 1)))
    with waiting("setting ε", progress), within_memory(f"n_topics={n_topics} with vocab_size={vocab_size}"):
        return _dial(setting, dial, eps, check_integer(seed, "seed"))


def _dial(setting: Setting, dial: str, eps: float | tuple[float, float], seed: int) -> DialledProblem:
    targets, tabled = _check_targets(eps), setting.fits()
    if targets is not None and not (tabled and setting.is_disjoint):
        raise ValueError(
            f"eps={eps!r}: a pair needs a named label, the dial's own topics, and n_topics and lengths that are not "
            "too large to enumerate"
        )
    if not tabled:
        return _by_sampling(setting, dial, check_number(eps, "eps"), seed)
    # A private term of variance d takes the shared part's ε to ε(1−d) on its own view, and ε(1−d) + d on the other.
    gap = 0.0 if targets is None else abs(targets[0] - targets[1])
    smaller = check_number(eps, "eps") if targets is None else min(targets)
    dials = _Dials(setting, dial, Setting.exact_eps, exact=True)
    if (tuned := dials.tune(smaller / (1 - gap))) is None:
        if dials.dial == "length" and targets is None and _SMALLEST_EPS <= smaller < dials.eps(dials.furthest()):
            x_length, z_length = dials.furthest().word_counts()
            if max(x_length, z_length) < _LONGEST_VIEW:  # it was the table that ended
                return _by_sampling(replace(setting, lengths=(x_length + 1, z_length + 1)), dial, smaller, seed)
        subject = "ε" if targets is None else f"with a gap of {gap:g}, the smaller of ε_X and ε_Z"
        raise dials.refusal(eps, smaller, subject, 1 - gap)
    problem = _normalise(tuned, targets)
    measured = [problem.eps()] if targets is None else [problem.eps_x(), problem.eps_z()]
    for found, wanted in zip(measured, targets or [smaller], strict=True):
        if not math.isclose(found.value, wanted, rel_tol=_ACCURACY):
            raise ValueError(f"eps={eps!r} is lost in round-off with these settings: the dial reached {found}")
    return problem


def _check_targets(eps: float | tuple[float, float]) -> tuple[float, float] | None:
    if not isinstance(eps, tuple | list):
        return None
    if len(eps) != 2:
        raise ValueError(f"eps must be one number or the pair (ε_X, ε_Z), not {eps!r}")
    eps_x, eps_z = (check_number(value, "eps") for value in eps)
    if min(eps_x, eps_z) <= 0 or eps_x + eps_z >= 1:
        raise ValueError(f"eps={eps!r} is unreachable: the reachable range is ε_X, ε_Z > 0 with ε_X + ε_Z < 1")
    return eps_x, eps_z


class _Dials:
    """The search, for an `eps` that gives ε/Var f of a setting: `exact`, or else from a small sample."""

    def __init__(self, start: Setting, dial: str, eps: _Eps, exact: bool) -> None:
        self.start, self.eps, self.exact = start, cache(eps), exact
        # The dial's own single-topic model reaches 0 by itself, and a user's prior is left alone.
        passes = (start.family == "lda" if start.base is None else dial == "length") or isinstance(start.label, Label)
        moves_alpha = start.family == "lda" and start.base is None
        self.dial = dial if passes and (dial == "length" or moves_alpha) else None

    def tune(self, target: float) -> Setting | None:
        """The setting whose shared label has this ε, if the dial reaches one."""
        setting = self.start
        if target < _SMALLEST_EPS:
            return None
        if self.eps(setting) > target:
            if self.dial == "alpha" and self.eps(self.furthest()) <= target:
                span = math.log(_SMALLEST_ALPHA), math.log(setting.alpha)
                options = {} if self.exact or setting.closed_form() else {"xtol": 0.05}
                root = brentq(lambda at: self.eps(replace(setting, alpha=math.exp(at))) - target, *span, **options)
                return replace(setting, alpha=math.exp(root))
            longer = self._long_enough(target) if self.dial == "length" else None
            if longer is None:
                return None
            setting = longer

        def miss(overlap: float) -> float:
            return self.eps(replace(setting, separation=1 - overlap)) - target

        options = {"xtol": 1e-17, "rtol": 1e-10} if self.exact else {"xtol": 1e-6, "rtol": 0.02}
        for near, far in pairwise(1 - separation for separation in _SEPARATIONS):
            if miss(far) >= 0:
                return replace(setting, separation=1 - brentq(miss, near, far, **options))
        return None

    def furthest(self) -> Setting:
        if self.dial is None:
            return self.start
        return replace(self.start, alpha=_SMALLEST_ALPHA) if self.dial == "alpha" else self._longer_views()[-1]

    def refusal(self, eps: object, target: float, subject: str = "ε", factor: float = 1.0) -> ValueError:
        low = factor * max(_SMALLEST_EPS, min(self.eps(self.start), self.eps(self.furthest())))
        high = factor * max(self.eps(replace(self.start, separation=separation)) for separation in _SEPARATIONS)
        ends = f"{low:.6g} to {high:.6g}" if self.exact else f"{low:.2g} to {high:.2g}, roughly"
        way = "the other dial or a smaller alpha" if self.start.base is None else 'longer views, or dial="length"'
        exhausted = self.start.base is not None and self.dial == "length"
        advice = f"; to go lower, try {way}" if _SMALLEST_EPS < target < low and not exhausted else ""
        return ValueError(f"eps={eps!r} is unreachable: {subject} has the reachable range {ends}{advice}")

    def _long_enough(self, target: float) -> Setting | None:
        """Long views cost the most, so the lengths double until they suffice. A sample has to leave some room."""
        longer, reach = self._longer_views(), 1

        def suffices(candidate: Setting) -> bool:
            return self.eps(candidate) * (1 if self.exact else _ROUGHLY) <= target

        while not suffices(longer[min(reach, len(longer) - 1)]):
            if reach >= len(longer) - 1:
                return None
            reach *= 2
        return longer[bisect_left(longer, True, reach // 2, min(reach, len(longer) - 1), key=suffices)]

    def _longer_views(self) -> list[Setting]:
        """The setting with 0, 1, 2, … more words in each view; if it has a table, for as long as that fits."""
        x_length, z_length = self.start.word_counts()
        longer = [
            replace(self.start, lengths=(x_length + extra, z_length + extra))
            for extra in range(max(_LONGEST_VIEW - max(x_length, z_length), 0) + 1)
        ]
        fitting = bisect_left(longer, True, key=lambda candidate: self.exact and not candidate.fits())
        return longer[:fitting]


def _by_sampling(start: Setting, dial: str, target: float, seed: int) -> DialledProblem:
    sampler = Sampler(max(target, _SMALLEST_EPS), seed)
    dials = _Dials(start, dial, sampler.rough, exact=False)
    if (tuned := dials.tune(target)) is None:
        if not target <= dials.eps(start) <= _ROUGHLY * target:
            raise dials.refusal(target, target)
        tuned = start  # the small sample may be wrong about a target this near

    def path(place: float) -> Setting:
        if tuned.alpha != start.alpha:
            return replace(tuned, alpha=math.exp(place))
        return replace(tuned, separation=1 - float(expit(place)))

    place = (
        math.log(tuned.alpha) if tuned.alpha != start.alpha else float(logit(max(1 - tuned.separation, 1e-3 * target)))
    )
    return _with_measured(*sampler.settle(path, place))


def _with_measured(setting: Setting, found: Measured) -> DialledProblem:
    mean, variance = found["label_mean"], found["label_variance"].value
    problem = _dialled(setting, mean.value, variance**-0.5)
    known = {name: estimate / variance for name, estimate in found.items()}
    problem.monte_carlo().known = known | {"label_mean": (mean - mean.value) / math.sqrt(variance)}
    return problem


def _dialled(setting: Setting, shift: float, scale: float, weights: tuple[float, float] = (0, 0)) -> DialledProblem:
    problem = DialledProblem(setting.model(), setting.lengths, setting.scaled_label(shift, scale, weights))
    problem.separation = setting.separation
    return problem


def _normalise(setting: Setting, targets: tuple[float, float] | None) -> DialledProblem:
    """Centre the label, add the private terms, and scale to Var f = 1."""
    shared = setting.problem()
    mean, variance = shared.label_mean().value, shared.label_variance().value
    if targets is None:
        return _dialled(setting, mean, variance**-0.5)
    shared_x, shared_z = shared.eps_x().value / variance, shared.eps_z().value / variance
    share = (1 - sum(targets)) / (1 - shared_x - shared_z)
    word_variance = float(shared.model.topics[:, :2].sum(axis=1).mean())
    # What the private term of x adds is what z cannot predict, and the other way round.
    weights = [
        math.sqrt(missing * length / word_variance) if missing > target * _ACCURACY / 10 else 0.0
        for target, base, length in zip(targets[::-1], (shared_z, shared_x), setting.word_counts(), strict=True)
        for missing in [target - share * base]
    ]
    return _dialled(setting, mean, math.sqrt(share / variance), (weights[0], weights[1]))
