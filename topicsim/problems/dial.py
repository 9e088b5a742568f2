"""Problems with a chosen redundancy ε and Var f = 1.

Scaling Y would lower ε and prove nothing, so the dial fixes the variance and moves the model. A `_DialPosition` stands
for a model, view lengths and a label, and `_DialSearch` finds the position that has the wanted ε. With a table, ε is
exact. Without one, `_SampledEps` guides the search with small samples, and then measures the result with a large fresh
one. What the search found is a `DialSetting`.
"""

import copy
import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple, SupportsFloat

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from topicsim.combinatorics import compositions, log_multinomial
from topicsim.data import Floats, check_integer
from topicsim.display import waiting
from topicsim.estimate import Estimate, pooled
from topicsim.lda.model import LDA
from topicsim.limits import OutOfReach, within_memory
from topicsim.models import dirichlet
from topicsim.models.base import TopicModel, separated_topics
from topicsim.models.documents import Length, Poisson, check_lengths
from topicsim.models.finite_priors import SingleTopic
from topicsim.parameters import check_choice, check_number
from topicsim.population.importance import Proposal
from topicsim.population.label import Label, require_few_topics
from topicsim.population.problem import Problem
from topicsim.streams import stream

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

_QUANTITIES = ("label_mean", "label_variance", "eps_x", "eps_z")
# As shares of ε: the standard error that is aimed at, the largest that is accepted, and the largest accepted miss.
_AIM, _WORST, _ACCEPTED = 0.012, 0.022, 0.035
# The budgets, in steps of about a nanosecond, of a small sample, of one chunk of a large sample, and of all its chunks.
_ROUGH_STEPS, _CHUNK_STEPS, _PRECISE_STEPS = 1e8, 2.5e8, 6e9
_FEWEST_DOCS, _CORRECTIONS = 1000, 4
# So many small samples steer the first correction about as well as a large one would.
_STEERING_SAMPLES = 8
_STRIDE = 0.4  # of the finite difference for Newton's slope, in log α or in the logit of 1 − separation

_Measured = dict[str, Estimate]  # an estimate of each of _QUANTITIES


class DialSetting(NamedTuple):
    """What a search found. `measured` has the estimates of the label's quantities there, unless there is a table."""

    separation: float
    alpha: float
    added_words: int
    measured: _Measured


class DialledProblem(Problem):
    """A Problem from `with_redundancy`, which also records the `separation` of its topics and the dial's `setting`."""

    separation: float
    setting: DialSetting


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
    setting: DialSetting | None = None,
) -> DialledProblem:
    """A problem with E f = 0, Var f = 1 and max(ε_X, ε_Z) = `eps`.

    The topics' separation is moved first, and that is all a single-topic model needs. Under LDA even disjoint topics
    leave some ε, and `dial` says how to go lower. With a table, ε is met to 1e-6 relative. Otherwise it is sampled and
    set within 5%, and the problem's `eps()` reports it from a fresh sample.

    Parameters
    ----------
    eps : float or pair of float
        The redundancy. A pair (ε_X, ε_Z) sets the two apart, through a private term in the label. A value that cannot
        be reached raises a `ValueError` that gives the reachable range.
    family : {"lda", "single"}, default "lda"
        The kind of model.
    n_topics, vocab_size : int, default 3 and 6
        K and V.
    lengths : pair of int, default (4, 4)
        The number of words in each view. With `model`, they may be `Poisson`.
    dial : {"alpha", "length"}, default "alpha"
        Whether to lower α or to lengthen both views, once the topics are as separate as they can be.
    label : {"linear", "quadratic", "purity"} or Label, default "linear"
        With t spaced evenly over [−1, 1], these are t·θ, (t·θ)² and Σθ². The last is for LDA only, and word counts say
        nothing linear about it. A `Label` is centred and rescaled.
    alpha : float, default 0.3
        LDA's concentration, before the dial lowers it.
    model : TopicModel, optional
        Takes the place of `family`, `n_topics`, `vocab_size` and `alpha`. Its topics are blended toward their mean and
        its prior is kept, so only dial="length" takes it under its own ε.
    seed : int, default 0
        The source of the samples, where there is no table.
    progress : bool, default True
        Whether a search that takes over two seconds says so on standard error.
    setting : optional
        The `setting` of a problem that these same arguments gave before. It is built again with no search.

    Returns
    -------
    Problem
        It also records the `separation` of its topics, and the dial's `setting`.

    Notes
    -----
    With the other defaults, dial="alpha" reaches ε from 1e-7 to 0.4999, and g* grows to about 2e6 at 1e-4. With views
    of up to 500 words, dial="length" reaches 0.0057, which takes minutes, and somewhat lower by sampling. The quadratic
    label has the same ranges, and for two topics it is θ₁². Purity reaches 0.23 to 0.78, and lower with dial="length".
    A pair needs a table, and ε_X + ε_Z < 1. Sampling takes longer for a smaller ε, and a target that would take more
    than a few seconds, under about 0.002 at 20 topics, is refused.

    Examples
    --------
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
    position = _DialPosition(
        family,
        n_topics,
        check_integer(vocab_size, "vocab_size", minimum=n_topics + (targets is not None)),
        (x_length, z_length),
        label,
        check_number(alpha, "alpha", low=_SMALLEST_ALPHA),
        private=targets is not None,
        base=model,
    )
    if isinstance(label, Label):  # scaled to size 1, so that round-off is judged alike in any unit
        position = replace(position, label=position.scaled_label(scale=1 / (position.problem().label_bound() or 1)))
    with waiting("setting ε", progress), within_memory(f"n_topics={n_topics} with vocab_size={vocab_size}"):
        return _problem_at(position, setting or _search(position, dial, eps, check_integer(seed, "seed")), eps)


@dataclass(frozen=True)
class _DialPosition:
    """One position of the dial: the model, the view lengths and the label that it stands for.

    `base` is the user's model. Without one, the topics are blocks. Either is blended by `separation`. `private` says
    that the label will get a term in each view's own words, to set ε_X and ε_Z apart.
    """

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

    def has_table(self) -> bool:
        model, label = self.model(), self.scaled_label(weights=(float(self.private), 0))
        return Problem(model, self.lengths, label).has_table(merge=True)

    @property
    def is_disjoint(self) -> bool:
        return self.separation == 1 and self.base is None and isinstance(self.label, str)

    def exact_eps(self) -> float:
        """ε/Var f, for a position that has a table."""
        if self.is_disjoint:
            return self._disjoint_eps() if self.family == "lda" else 0.0
        problem = self.problem()
        return _share_of_variance(problem.eps(), problem.label_variance())

    def closed_form(self) -> _Measured | None:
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

    def lengthened(self, added_words: int) -> "_DialPosition":
        x_length, z_length = self.word_counts()
        return replace(self, lengths=(x_length + added_words, z_length + added_words))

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


def _share_of_variance(eps: SupportsFloat, variance: SupportsFloat) -> float:
    if not float(variance) > 1e-24:
        raise ValueError("label: its mean is the same given any document, so there is no ε to set")
    return float(eps) / float(variance)


def _search(start: _DialPosition, dial: str, eps: float | tuple[float, float], seed: int) -> DialSetting:
    found, measured = _find_position(start, dial, eps, seed)
    added_words = 0 if found.lengths == start.lengths else found.word_counts()[0] - start.word_counts()[0]
    return DialSetting(found.separation, found.alpha, added_words, measured)


def _find_position(
    position: _DialPosition, dial: str, eps: float | tuple[float, float], seed: int
) -> tuple[_DialPosition, _Measured]:
    """The position with this ε: found exactly if it has a table, and otherwise by sampling."""
    targets, has_table = _check_targets(eps), position.has_table()
    if targets is not None and not (has_table and position.is_disjoint):
        raise ValueError(
            f"eps={eps!r}: a pair needs a named label, the dial's own topics, and n_topics and lengths that are not "
            "too large to enumerate"
        )
    if not has_table:
        return _by_sampling(position, dial, check_number(eps, "eps"), seed)
    # A private term of variance d takes the shared part's ε to ε(1−d) on its own view, and ε(1−d) + d on the other.
    gap = 0.0 if targets is None else abs(targets[0] - targets[1])
    smaller = check_number(eps, "eps") if targets is None else min(targets)
    search = _DialSearch(position, dial, _DialPosition.exact_eps, exact=True)
    if (tuned := search.tune(smaller / (1 - gap))) is None:
        if search.dial == "length" and targets is None and _SMALLEST_EPS <= smaller < search.eps(search.furthest()):
            longest = search.furthest()
            if max(longest.word_counts()) < _LONGEST_VIEW:  # the table's size stopped the search, not the length
                return _by_sampling(longest.lengthened(1), dial, smaller, seed)
        subject = "ε" if targets is None else f"with a gap of {gap:g}, the smaller of ε_X and ε_Z"
        raise search.refusal(eps, smaller, subject, 1 - gap)
    return tuned, {}


def _problem_at(start: _DialPosition, setting: DialSetting, eps: float | tuple[float, float]) -> DialledProblem:
    position = start.lengthened(setting.added_words) if setting.added_words else start
    position = replace(position, separation=setting.separation, alpha=setting.alpha)
    if setting.measured:
        problem = _problem_with_estimates(position, setting.measured)
    else:
        problem = _normalise(position, targets := _check_targets(eps))
        reached = [problem.eps()] if targets is None else [problem.eps_x(), problem.eps_z()]
        if not np.allclose([found.value for found in reached], eps, rtol=_ACCURACY, atol=0):
            raise ValueError(f"eps={eps!r} is lost in round-off with these settings: the dial reached {reached[0]}")
    problem.separation, problem.setting = setting.separation, setting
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


class _DialSearch:
    """The search for the position with a given ε/Var f, which `eps` computes: exactly, or from a small sample."""

    def __init__(self, start: _DialPosition, dial: str, eps: Callable[[_DialPosition], float], exact: bool) -> None:
        self.start, self.eps, self.exact = start, cache(eps), exact
        # The second dial is off for the dial's own single-topic model, which reaches ε = 0 by separation alone.
        # It never changes the α of a user's model.
        passes = (start.family == "lda" if start.base is None else dial == "length") or isinstance(start.label, Label)
        moves_alpha = start.family == "lda" and start.base is None
        self.dial = dial if passes and (dial == "length" or moves_alpha) else None

    def tune(self, target: float) -> _DialPosition | None:
        """The position whose shared label has this ε, if the dial reaches one."""
        position = self.start
        if target < _SMALLEST_EPS:
            return None
        if self.eps(position) > target:
            if self.dial == "alpha" and self.eps(self.furthest()) <= target:
                span = math.log(_SMALLEST_ALPHA), math.log(position.alpha)
                options = {} if self.exact or position.closed_form() else {"xtol": 0.05}
                root = brentq(lambda at: self.eps(replace(position, alpha=math.exp(at))) - target, *span, **options)
                return replace(position, alpha=math.exp(root))
            longer = self._long_enough(target) if self.dial == "length" else None
            if longer is None:
                return None
            position = longer

        def miss(overlap: float) -> float:
            return self.eps(replace(position, separation=1 - overlap)) - target

        options = {"xtol": 1e-17, "rtol": 1e-10} if self.exact else {"xtol": 1e-6, "rtol": 0.02}
        for near, far in pairwise(1 - separation for separation in _SEPARATIONS):
            if miss(far) >= 0:
                return replace(position, separation=1 - brentq(miss, near, far, **options))
        return None

    def furthest(self) -> _DialPosition:
        """The position at the far end of the second dial, where ε is lowest."""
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

    def _long_enough(self, target: float) -> _DialPosition | None:
        """The position with the shortest views whose ε is at most `target`; a sampled ε must be under it by a margin.

        Long views cost the most, so the added length doubles until it suffices, and is then bisected.
        """
        longer, reach = self._longer_views(), 1

        def suffices(candidate: _DialPosition) -> bool:
            return self.eps(candidate) * (1 if self.exact else _ROUGHLY) <= target

        while not suffices(longer[min(reach, len(longer) - 1)]):
            if reach >= len(longer) - 1:
                return None
            reach *= 2
        return longer[bisect_left(longer, True, reach // 2, min(reach, len(longer) - 1), key=suffices)]

    def _longer_views(self) -> list[_DialPosition]:
        """The position with 0, 1, 2, … more words in each view; if it has a table, for as long as that fits."""
        room = max(_LONGEST_VIEW - max(self.start.word_counts()), 0)
        longer = [self.start.lengthened(extra) for extra in range(room + 1)]
        fitting = bisect_left(longer, True, key=lambda candidate: self.exact and not candidate.has_table())
        return longer[:fitting]


class _SampledEps:
    """Estimates of ε at positions that have no table."""

    def __init__(self, target: float, seed: int) -> None:
        self.target, self._rng = target, stream(seed, "dial")
        self._rough_seed = int(self._rng.integers(2**63))

    def rough(self, position: _DialPosition, fresh: bool = False) -> float:
        """ε/Var f, from the same random numbers unless `fresh`. A small ε comes from rare documents, and needs more."""
        if (known := position.closed_form()) is not None:
            return _relative_eps(known)
        problem = position.problem()
        problem.seed = int(self._rng.integers(2**63)) if fresh else self._rough_seed
        problem.n_samples = int(
            max(_FEWEST_DOCS, min(max(2000, 200 / self.target), _ROUGH_STEPS / _steps_per_document(problem)))
        )
        return _steering_eps(_for_the_label(problem))

    def precise(self, position: _DialPosition) -> _Measured:
        """Estimates from fresh documents, drawn in chunks until the error is small enough or the budget is spent."""
        if (known := position.closed_form()) is not None:
            return known
        problem, chunks = position.problem(), list[_Measured]()
        problem.n_samples = int(np.clip(_CHUNK_STEPS / _steps_per_document(problem), _FEWEST_DOCS, 100_000))
        most = max(1, int(_PRECISE_STEPS / (problem.n_samples * _steps_per_document(problem))))
        while True:
            fresh = _for_the_label(problem.resampled(1, self._rng))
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

    def settle(self, path: Callable[[float], _DialPosition], place: float) -> tuple[_DialPosition, _Measured]:
        """Take Newton's steps along `path` from `place`. The returned sample had no part in choosing the position."""
        if (known := path(place).closed_form()) is not None:
            return path(place), known
        reached = float(np.mean([self.rough(path(place), fresh=True) for _ in range(_STEERING_SAMPLES)]))
        slope = (self.rough(path(place + _STRIDE)) - self.rough(path(place - _STRIDE))) / (2 * _STRIDE)
        for _ in range(_CORRECTIONS):
            miss = reached - self.target
            place -= (
                float(np.clip(miss / slope, -2 * _STRIDE, 2 * _STRIDE)) if slope > 0 else math.copysign(_STRIDE, miss)
            )
            reached = _relative_eps(found := self.precise(path(place)))
            if abs(reached / self.target - 1) <= _ACCEPTED:
                return path(place), found
        raise ValueError(
            f"eps={self.target:g} was not reached within 5%: the dial ended at {reached:.3g}, "
            "so it lies at an end of the reachable range"
        )


def _for_the_label(problem: Problem) -> Problem:
    """The search measures no odds, so its samples need not seek out the documents on which they are large."""
    problem.monte_carlo().proposal = Proposal(problem.model, problem.lengths, for_odds=False)
    return problem


def _steering_eps(problem: Problem) -> float:
    """ε/Var f from the problem's sample, with less noise than its own `eps` and no interval. It is never reported.

    (f_X − E f)·(f − f_X) has the mean 0, and is a control variate. Where the views are alike, ε_X = ε_Z, and the two
    are averaged. On single-20 that is worth eight times the documents.
    """
    pairs, label = problem.monte_carlo().pairs, problem.label
    f, mass, found = problem.f(pairs.x, pairs.z), pairs.weights / pairs.weights.sum(), []
    for seen in (problem.f_x(pairs.x), problem.f_z(pairs.z)):
        squares, control = mass * (f - seen) ** 2, mass * (seen - mass @ f) * (f - seen)
        found.append(squares.sum() - control.sum() * (control @ squares) / (control @ control or 1))
    are_alike = problem.lengths[0] == problem.lengths[1] and label.x_weight == label.z_weight
    return _share_of_variance(np.mean(found) if are_alike else max(found), mass @ (f - mass @ f) ** 2)


def _relative_eps(found: _Measured) -> float:
    return _share_of_variance(max(found["eps_x"], found["eps_z"]), found["label_variance"])


def _steps_per_document(problem: Problem) -> float:
    steps = problem.monte_carlo().proposal.steps_per_pair
    if steps * _FEWEST_DOCS > _PRECISE_STEPS:
        raise OutOfReach(
            f"lengths={problem.lengths}: a document takes about {steps:.1e} steps, too many to set ε by sampling. "
            "Use shorter views; topicsim.bracket_redundancy brackets the ε of a given LDA"
        )
    return steps


def _by_sampling(start: _DialPosition, dial: str, target: float, seed: int) -> tuple[_DialPosition, _Measured]:
    sampler = _SampledEps(max(target, _SMALLEST_EPS), seed)
    search = _DialSearch(start, dial, sampler.rough, exact=False)
    if (tuned := search.tune(target)) is None:
        if not target <= search.eps(start) <= _ROUGHLY * target:
            raise search.refusal(target, target)
        tuned = start  # the small sample may be wrong about a target this near

    def path(place: float) -> _DialPosition:
        if tuned.alpha != start.alpha:
            return replace(tuned, alpha=math.exp(place))
        return replace(tuned, separation=1 - float(expit(place)))

    place = (
        math.log(tuned.alpha) if tuned.alpha != start.alpha else float(logit(max(1 - tuned.separation, 1e-3 * target)))
    )
    return sampler.settle(path, place)


def _problem_with_estimates(position: _DialPosition, found: _Measured) -> DialledProblem:
    """The normalised problem, which reports these estimates instead of drawing a sample of its own."""
    mean, variance = found["label_mean"], found["label_variance"].value
    problem = _scaled_problem(position, mean.value, variance**-0.5)
    known = {name: estimate / variance for name, estimate in found.items()}
    problem.monte_carlo().known = known | {"label_mean": (mean - mean.value) / math.sqrt(variance)}
    return problem


def _scaled_problem(
    position: _DialPosition, shift: float, scale: float, weights: tuple[float, float] = (0, 0)
) -> DialledProblem:
    return DialledProblem(position.model(), position.lengths, position.scaled_label(shift, scale, weights))


def _normalise(position: _DialPosition, targets: tuple[float, float] | None) -> DialledProblem:
    """Centre the label, add the private terms, and scale to Var f = 1."""
    shared = position.problem()
    mean, variance = shared.label_mean().value, shared.label_variance().value
    if targets is None:
        return _scaled_problem(position, mean, variance**-0.5)
    shared_x, shared_z = shared.eps_x().value / variance, shared.eps_z().value / variance
    share = (1 - sum(targets)) / (1 - shared_x - shared_z)
    word_variance = float(shared.model.topics[:, :2].sum(axis=1).mean())
    # What the private term of x adds is what z cannot predict, and the other way round.
    weights = [
        math.sqrt(missing * length / word_variance) if missing > target * _ACCURACY / 10 else 0.0
        for target, base, length in zip(targets[::-1], (shared_z, shared_x), position.word_counts(), strict=True)
        for missing in [target - share * base]
    ]
    return _scaled_problem(position, mean, math.sqrt(share / variance), (weights[0], weights[1]))
