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
from dataclasses import dataclass
from functools import partial

import numpy as np

from topicsim import LDA, Estimate, OutOfReach, PointPrior, Problem, SingleTopic, TopicModel, task
from topicsim.data import Counts, Floats, check_integer, doc_lengths, odds_of
from topicsim.logspace import to_odds
from topicsim.roundoff import MACHINE_EPSILON, SMALLEST_RELATIVE, of_probabilities
from topicsim.streams import stream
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


@dataclass(frozen=True)
class Sides:
    """`joined` is φ* from P(x l)/(P(x)P(l)), and shares no step with `posterior` or with λ in `matrix`."""

    x: Counts
    landmarks: Counts
    joined: Floats
    posterior: Floats
    matrix: Floats
    roundoff: float


def measure(problem: Problem, n_docs: int, n_landmarks: int, seed: int, prior_from: TopicModel | None = None) -> Sides:
    model = problem.model
    x = model.sample(n_docs, problem.lengths, stream(seed, "documents")).x
    landmarks = model.sample(n_landmarks, problem.lengths, stream(seed, "landmarks")).z
    log_joined = joined_log_prob(model, x, landmarks)
    log_x, log_landmarks = model.log_prob(x), model.log_prob(landmarks)
    order = int(doc_lengths(landmarks).max())
    with np.errstate(over="ignore"):
        matrix = np.exp(model.log_likelihood(landmarks, order) - log_landmarks[:, None])
    posterior = (prior_from or model).posterior(x, order)
    if not (np.isfinite(matrix).all() and np.isfinite(posterior).all()):
        raise ValueError(f"π or L is not finite at order {order}: use shorter landmarks, or check the model")
    joined = to_odds(log_joined - log_x[:, None] - log_landmarks)
    return Sides(x, landmarks, joined, posterior, matrix, of_probabilities(log_joined))


def run(
    request: CheckRequest,
    tilts_prior: bool = False,
    *,
    n_landmarks: int = 64,
    n_docs: int = 100,
    landmark_length: int | None = None,
) -> Findings:
    problem, critic = topic_problem(request.subject), request.critic
    n_docs, n_landmarks = check_integer(n_docs, "n_docs", 1), check_integer(n_landmarks, "n_landmarks", 1)
    check_count(n_docs * n_landmarks, "n_docs times n_landmarks", 1, 10**8)
    require_time(problem, 2 * n_docs * n_landmarks)
    wrong_prior = _with_wrong_prior(problem.model) if tilts_prior else None
    sides_of = partial(measure, n_docs=n_docs, n_landmarks=n_landmarks, seed=request.seed, prior_from=wrong_prior)
    try:
        sides, note = sides_of(problem.with_landmarks(landmark_length)), ""
    except OutOfReach:
        if landmark_length is not None:
            raise
        sides = sides_of(problem.with_landmarks(_SHORT))
        note = f"with landmarks of {_SHORT} words, since π is out of reach for whole views"
    tolerance = max(_RELATIVE_TOLERANCE, sides.roundoff)
    scored = odds_of(problem.model if critic is None else critic, sides.x, sides.landmarks)
    scorer_tolerance = tolerance if critic is None else max(tolerance, problem.precision(critic))
    scorer = "the model's log_odds" if critic is None else "the critic"

    singular = np.linalg.svd(sides.matrix, compute_uv=False)
    dimension = sides.matrix.shape[1]
    rank = int((singular > singular[0] * max(sides.matrix.shape) * MACHINE_EPSILON).sum())
    sigma_min = float(singular[-1]) if n_landmarks >= dimension else 0.0
    spectrum = f"rank {rank} of {dimension}, σ_min {sigma_min:.3g}"
    if rank == dimension:
        recovery = _recovery(sides, sides.roundoff * float(singular[0]) / sigma_min, spectrum)
    else:
        recovery = decision.not_applicable("π = L⁺φ*", "identity", f"L lacks full rank: {spectrum}")
    parts = [
        decision.headline(
            decision.noted(_agree("φ* = Lπ", sides.joined, sides.posterior @ sides.matrix.T, tolerance), note)
        ),
        _agree(f"{scorer} gives φ*", scored, sides.joined, scorer_tolerance),
        recovery,
    ]
    details = {"rank": rank, "dimension": dimension, "sigma_min": sigma_min, "singular_values": singular.tolist()}
    return parts, details


def relative_errors(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.abs(left - right) / np.maximum(np.abs(right), SMALLEST_RELATIVE))


def _agree(name: str, left: Floats, right: Floats, tolerance: float) -> Part:
    with np.errstate(over="ignore"):
        errors = relative_errors(left, right)
    worst = np.unravel_index(errors.argmax(), errors.shape)
    allowed = tolerance * max(abs(right[worst]), SMALLEST_RELATIVE)
    note = f"the worst of {errors.size} pairs, {errors[worst]:.2g} relative"
    return decision.identity(name, left[worst], right[worst], allowed, note)


def _recovery(sides: Sides, tolerance: float, spectrum: str) -> Part:
    recovered = np.linalg.lstsq(sides.matrix, sides.joined.T, rcond=0)[0].T
    # Scaled first: at high order, the squares of π underflow.
    scale = sides.posterior.max(axis=1, keepdims=True)
    errors = np.linalg.norm((recovered - sides.posterior) / scale, axis=1) / np.linalg.norm(
        sides.posterior / scale, axis=1
    )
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
    for twin in (None, "wrong-prior"):
        yield Case("single-20", partial(task, "single-20"), {"n_landmarks": 256}, twin=twin)
        yield Case(
            "lda-20 short landmarks",
            partial(task, "lda-20"),
            {"n_landmarks": 2048, "landmark_length": _SHORT},
            twin=twin,
        )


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
