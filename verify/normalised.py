"""The three tests of E_Z g*(x, Z) = 1. Each applies where it is sound and affordable."""

import math

import numpy as np
from scipy import sparse

from topicsim import Estimate, Problem
from topicsim.data import Counts, doc_lengths
from topicsim.sampling import Length
from verify import judging, landmark_means
from verify.joined import roundoff_of
from verify.results import Part
from verify.streams import stream

_SAMPLED_DOCS = 64
_LARGEST_CEILING = 12.0
# With these, an interval is about ±3.5% at first, and under half of the resolution at four times the size.
_LANDMARKS_PER_VARIANCE = 2**14
_PAIRS = 2**13
_EFFORTS = (1, 4)
_TOO_COSTLY = "exact odds of enough documents this long would take too long"


def true_odds_parts(problem: Problem, seed: int, twin: str | None) -> list[Part]:
    corpus = problem.model.sample(_SAMPLED_DOCS, problem.lengths, stream(seed, "documents"))
    longest = sum(map(_longest, problem.lengths))
    parts = [
        _summed(problem, corpus.x, longest, twin),
        *_pooled(problem, longest, seed),
        *_sampled(problem, corpus.x, longest, seed),
    ]
    # The exact sum leads where there is one.
    exact = parts[0].left is not None
    return [judging.headline(part) if (index == 0) == exact else part for index, part in enumerate(parts)]


def _longest(length: Length) -> int:
    """A length that no sample of these sizes is likely to exceed."""
    return length if isinstance(length, int) else math.ceil(length.mean + 6 * math.sqrt(length.mean))


def _affordable_pairs(problem: Problem, x: Counts, longest: int, n_landmarks: int) -> bool:
    """Each landmark costs a pass over its own lattice, and one over that of x."""
    one_view = max(int(doc_lengths(x).max()), _longest(problem.lengths[1]))
    return all(landmark_means.affordable(problem.model, *work) for work in ((longest, 1), (one_view, n_landmarks)))


def _summed(problem: Problem, sample: Counts, longest: int, twin: str | None) -> Part:
    model, name = problem.model, "Σ_z P(z)·g*(x, z) = 1"
    landmarks = landmark_means.every_view(model, problem.lengths[1])
    if landmarks is None:
        return judging.not_applicable(name, "identity", "the landmarks are too many to enumerate")
    z, log_copies = landmarks
    every_x = landmark_means.every_view(model, problem.lengths[0])
    if every_x is not None and every_x[0].shape[0] * z.shape[0] <= problem.max_cells:
        x, note = every_x[0], "every x"
    else:
        x, note = sample, "sampled x"
    if not _affordable_pairs(problem, x, longest, z.shape[0]):
        return judging.not_applicable(name, "identity", _TOO_COSTLY)
    if twin == "unigram-landmarks":
        name = "Σ_z Π_w P(w)·g*(x, z) = 1"
        log_mass = z @ model.log_prob(sparse.eye_array(model.vocab_size))
    else:
        log_mass = model.log_prob(z)
    means = landmark_means.summed(model, x, z, log_mass + log_copies)
    return judging.agreement(name, means, np.ones(1), roundoff_of(model, x, z), note)


def _pooled(problem: Problem, longest: int, seed: int) -> list[Part]:
    name = "E_⊗[g*] = 1, importance sampled"
    if not landmark_means.affordable(problem.model, longest, 2 * _PAIRS):
        return [judging.not_applicable(name, "identity", _TOO_COSTLY)]

    def attempt(effort: int) -> list[Part]:
        mean = landmark_means.pooled(problem, _PAIRS * effort, stream(seed, "pairs", effort))
        return [judging.equality(name, mean, Estimate(1))]

    return judging.until_decided(_EFFORTS, attempt)


def _sampled(problem: Problem, sample: Counts, longest: int, seed: int) -> list[Part]:
    name = "the mean of g*(x, ·) over sampled landmarks = 1"
    if not _affordable_pairs(problem, sample, longest, round(_LANDMARKS_PER_VARIANCE * _LARGEST_CEILING)):
        return [judging.not_applicable(name, "identity", _TOO_COSTLY)]
    logs = landmark_means.log_ceilings(problem.model, sample)
    distinct = np.sort(np.unique(sample.toarray(), axis=0, return_index=True)[1])
    rows = distinct[((logs <= math.log(_LARGEST_CEILING)) & (doc_lengths(sample) > 0))[distinct]][:3]
    if not len(rows):
        reason = f"no sampled x has words and odds known to stay under {_LARGEST_CEILING:g}, so a mean could mislead"
        return [judging.not_applicable(name, "identity", reason)]
    ceilings = np.maximum(np.exp(logs[rows]), 2)

    def attempt(effort: int) -> list[Part]:
        size = math.ceil(_LANDMARKS_PER_VARIANCE * (ceilings.max() - 1)) * effort
        means = landmark_means.sampled(problem, sample[rows], ceilings, size, stream(seed, "landmarks", effort))
        return [judging.equality(f"x number {r}: {name}", m, Estimate(1)) for r, m in zip(rows, means, strict=True)]

    return judging.until_decided(_EFFORTS, attempt)
