"""The landmark embedding is a linear image of the posterior.

Setting: a topic model, and landmarks l_1..l_M drawn from P_Z.
Statement: φ*(x) = Lπ(x), where row i of L is λ(l_i)/P(l_i). If L has full rank, π(x) = L⁺φ*(x).
Tight: both are identities.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Lemmas 1 and 2.

>>> import topicsim, verify
>>> print(verify.check("factorisation", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from topicsim import LDA, Estimate, OutOfReach, PointPrior, SingleTopic, TopicModel, task
from topicsim.data import Counts, Floats, doc_lengths, odds_of
from topicsim.logspace import to_odds
from topicsim.roundoff import MACHINE_EPSILON, SMALLEST_RELATIVE, of_probabilities
from verify.claims.joined import joined_log_prob
from verify.core import decision
from verify.core.assumptions import require_time, topic_problem
from verify.core.claim import PAPER_B, Case, CheckRequest, Claim, Findings, Twin, check_count
from verify.core.result import Part
from verify.problems import toys

_RELATIVE_TOLERANCE = 1e-10
# Under LDA π has a column for each monomial of the landmarks' degree. At 20 topics that is 210 for 2 words, and over
# 10¹⁶ for 50.
_SHORT = 2


def likelihood_matrix(model: TopicModel, landmarks: Counts) -> Floats:
    """L, at the order of the longest landmark."""
    logs = model.log_likelihood(landmarks, int(doc_lengths(landmarks).max())) - model.log_prob(landmarks)[:, None]
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(logs))


def run(
    request: CheckRequest,
    tilts_prior: bool = False,
    *,
    n_landmarks: int = 64,
    n_docs: int = 100,
    landmark_length: int | None = None,
) -> Findings:
    """φ* comes from P(x l)/(P(x)P(l)), which shares no step with π or with L."""
    problem, critic = topic_problem(request.subject), request.critic
    require_time(problem, 2 * check_count(n_docs * n_landmarks, "n_docs times n_landmarks", 1, 10**8))
    model, prior_from = problem.model, _with_wrong_prior(problem.model) if tilts_prior else problem.model

    def measure(length: int | None) -> tuple[Counts, Counts, Floats, Floats, Floats]:
        lengths = problem.with_landmarks(length).lengths
        x = model.sample(n_docs, lengths, request.stream("documents")).x
        landmarks = model.sample(n_landmarks, lengths, request.stream("landmarks")).z
        log_joined, matrix = joined_log_prob(model, x, landmarks), likelihood_matrix(model, landmarks)
        return x, landmarks, log_joined, matrix, prior_from.posterior(x, int(doc_lengths(landmarks).max()))

    try:
        (x, landmarks, log_joined, matrix, pi), note = measure(landmark_length), ""
    except OutOfReach:
        if landmark_length is not None:
            raise
        x, landmarks, log_joined, matrix, pi = measure(_SHORT)
        note = f"with landmarks of {_SHORT} words, since π is out of reach for whole views"
    if not (np.isfinite(matrix).all() and np.isfinite(pi).all()):
        raise ValueError("π or L is not finite: use shorter landmarks, or check the model")
    phi = to_odds(log_joined - model.log_prob(x)[:, None] - model.log_prob(landmarks))
    tolerance = max(_RELATIVE_TOLERANCE, roundoff := of_probabilities(log_joined))
    parts = [decision.headline(decision.noted(_agree("φ* = Lπ", phi, pi @ matrix.T, tolerance), note))]

    scorer, name = (model, "the model's log_odds") if critic is None else (critic, "the critic")
    precision = tolerance if critic is None else max(tolerance, problem.precision(critic))
    parts.append(_agree(f"{name} gives φ*", odds_of(scorer, x, landmarks), phi, precision))

    singular, dimension = np.linalg.svd(matrix, compute_uv=False), matrix.shape[1]
    rank = int((singular > singular[0] * max(matrix.shape) * MACHINE_EPSILON).sum())
    sigma_min = float(singular[-1]) if n_landmarks >= dimension else 0.0
    spectrum = f"rank {rank} of {dimension}, σ_min {sigma_min:.3g}"
    if rank == dimension:
        parts.append(_recovery(phi, matrix, pi, roundoff * float(singular[0]) / sigma_min, spectrum))
    else:
        parts.append(decision.not_applicable("π = L⁺φ*", "identity", f"L lacks full rank: {spectrum}"))
    return parts, {"rank": rank, "dimension": dimension, "sigma_min": sigma_min, "singular_values": singular.tolist()}


def _agree(name: str, left: Floats, right: Floats, tolerance: float) -> Part:
    sizes = np.maximum(np.abs(right), SMALLEST_RELATIVE)
    with np.errstate(over="ignore"):
        note = f"{(np.abs(left - right) / sizes).max():.2g} relative"
    return decision.agreement(name, left, right, tolerance * sizes, note)


def _recovery(phi: Floats, matrix: Floats, pi: Floats, tolerance: float, spectrum: str) -> Part:
    recovered = np.linalg.lstsq(matrix, phi.T, rcond=0)[0].T
    scale = pi.max(axis=1, keepdims=True)  # at a high order, the squares of π would underflow
    errors = np.linalg.norm((recovered - pi) / scale, axis=1) / np.linalg.norm(pi / scale, axis=1)
    name = "π = L⁺φ*: relative error ≤ round-off × cond(L)"
    return decision.bound(name, Estimate(errors.max()), Estimate(tolerance), 0.0, vacuous_from=1.0, note=spectrum)


def _with_wrong_prior(model: TopicModel) -> TopicModel:
    if isinstance(model, LDA):
        return LDA(model.topics, model.alpha + 1)
    if isinstance(model, SingleTopic):
        tilted = model.prior * np.arange(1, model.n_topics + 1)
        return SingleTopic(model.topics, tilted / tilted.sum())
    if isinstance(model, PointPrior):
        tilted = model.weights * (1 + model.points @ np.arange(model.n_topics))
        return PointPrior(model.topics, model.points, tilted / tilted.sum())
    raise ValueError("twin='wrong-prior' needs an LDA, a SingleTopic or a PointPrior model")


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        random = partial(toys.random_topics, family)
        yield Case(family, random)
        yield Case(f"{family} anchors poisson", partial(toys.anchored, family))
        long_views = (500, 500) if family == "single" else (30, 10)
        yield Case(f"{family} long-views", partial(random, long_views), {"n_docs": 10, "n_landmarks": 16})
        yield Case(f"{family} rank-deficient", random, {"n_landmarks": 2})
        yield Case(family, random, twin="wrong-prior")
    for twin in (None, "wrong-prior"):
        yield Case("correlated points", toys.correlated, twin=twin)


def _scale_cases() -> Iterator[Case]:
    short = {"n_landmarks": 2048, "landmark_length": _SHORT}
    for twin in (None, "wrong-prior"):
        yield Case("single-20", partial(task, "single-20"), {"n_landmarks": 256}, twin=twin)
        yield Case("lda-20 short landmarks", partial(task, "lda-20"), short, twin=twin)


CLAIM = Claim(
    name="factorisation",
    statement="φ*(x) = Lπ(x), and π(x) = L⁺φ*(x) when L has full rank",
    source=f"{PAPER_B}, Lemmas 1–2",
    assumptions="a topic model; L of full rank for the second statement",
    false_twins={
        "wrong-prior": Twin("φ* = Lπ with π taken under another prior (α + 1, or a tilted one)", tilts_prior=True)
    },
    run=run,
    cases=tuple(_cases()),
    scale_cases=tuple(_scale_cases()),
    takes_critic=True,
)
