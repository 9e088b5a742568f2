"""What anchor words give: landmarks that read off posterior moments, and a well-conditioned L.

An anchor word is one that only one topic uses. Everywhere here, each topic has one.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Theorem 3 and Section 8.2.2. The last display of that section fails as
    printed where a topic is rare. The matrix Hoeffding and Chernoff bounds repair it, and give its conclusion.

>>> import verify
>>> print(verify.check("anchors", with_anchors("lda", (5, 2))).verdict)
holds
>>> print(verify.check("conditioning", with_anchors("single", (4, 4))).verdict)
holds
>>> print(verify.check("concentration", rare_topic()).verdict)
holds
>>> print(verify.check("concentration-printed", rare_topic()).verdict)
violated
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from topicsim import LDA, Estimate, Label, PointPrior, Poisson, Problem, SingleTopic, Table, TopicModel
from topicsim.data import Floats, Ints, chunks, doc_lengths
from topicsim.logspace import log
from topicsim.models import dirichlet
from topicsim.roundoff import ROUNDOFF, SMALLEST_RELATIVE, of_probabilities
from verify.claims import monomials
from verify.claims.joined import joined_log_prob
from verify.core import decision, quantities
from verify.core.assumptions import (
    Inapplicable,
    Subject,
    affordable,
    dimension,
    model_of,
    on_corners,
    require_affordable,
    table_for,
    topic_problem,
    usual_lengths,
)
from verify.core.claim import (
    MOST_LANDMARKS,
    PAPER_B,
    Case,
    CheckRequest,
    Claim,
    Findings,
    Twin,
    check_count,
    refused,
    require_applicable,
)
from verify.core.exact import larger
from verify.core.quantities import Inputs, Quantities, divided, known
from verify.core.result import Part
from verify.core.shapes import Coordinates, Shape, topic_model
from verify.core.statement import LIKELY, Statement
from verify.problems.toys import anchored, separated, with_anchors

# By default `anchors` goes up to this order, or until an order has this many landmarks.
_HIGHEST_DEFAULT_ORDER, _MOST_MONOMIALS = 8, 500
# The most views Z that `conditioning` sums over, and that `concentration` draws from.
_MOST_SUMMED_VIEWS, _MOST_DRAWN_VIEWS = 200_000, 5000
_BATCH_PER_TOPIC = 32
_DRAWS, _BLOCK_ENTRIES = 256, 2**22
_MOST_BINOMIAL_TERMS = 1000
_FLOOR = 1 - 1 / math.e
_DIAGONAL = "E[ψψᵀ] ⪰ diag(c_k/prior_k): 1 ≤ λ_min of their ratio"


def _anchor_chances(topics: Any) -> Any:
    """The topics, with 0 for every word that is no anchor."""
    return np.where((topics > 0).sum(axis=0) == 1, topics, 0)


def _anchor_words(model: TopicModel) -> Ints:
    """Each topic's likeliest anchor word."""
    chances = _anchor_chances(model.topics)
    if not (likeliest := chances.max(axis=1)).all():
        raise Inapplicable(f"topic {likeliest.argmin()} has no anchor word, one that no other topic uses")
    return np.asarray(chances.argmax(axis=1))


def _most_exclusive_words(model: TopicModel) -> Ints:
    return np.asarray((model.topics / np.maximum(model.topics.sum(axis=0), SMALLEST_RELATIVE)).argmax(axis=1))


def _log_moments(model: TopicModel, order: int) -> Floats:
    """log E[θ^a]. Where the prior's parameters are known it comes from them, and not from the posterior's code."""
    if isinstance(model, LDA):
        return dirichlet.log_moments(model.alpha, model.exponents(order))
    if isinstance(model, PointPrior):
        logs = sparse.csr_array(model.exponents(order)) @ log(model.points).T
        return np.asarray(logsumexp(logs + log(model.weights), axis=1))
    return np.log(monomials.prior_moments(model, order))


def _log_product_of_means(model: TopicModel, order: int) -> Floats:
    return model.exponents(order) @ (_log_moments(model, 1) @ model.exponents(1))


def run_anchors(
    request: CheckRequest,
    choose_words: Callable[[TopicModel], Ints] = _anchor_words,
    log_factor: Callable[[TopicModel, int], Floats] = _log_moments,
    symbol: str = "E[θ^a]",
    *,
    order: int | None = None,
    n_docs: int = 50,
) -> Findings:
    """g*(x, l_a)·E[θ^a] = E[θ^a | x], where the landmark l_a holds a_k copies of topic k's anchor word.

    So the posterior mean of any polynomial in θ is linear in φ*. The prior, Dirichlet or not, needs mass inside the
    simplex. The factor E[θ^a] is on the left because at a tiny α the ratio would overflow.
    """
    n_docs = check_count(n_docs, "n_docs", 1, 10**7)
    problem = topic_problem(request.subject)
    model = problem.model
    if on_corners(model) or (isinstance(model, PointPrior) and not model.points[model.weights > 0].all(axis=1).any()):
        raise Inapplicable("the prior needs mass inside the simplex, so that every landmark can occur")
    words, x = choose_words(model), model.sample(n_docs, problem.lengths, request.stream("documents")).x
    longest = int(doc_lengths(x).max())
    order = order or _quick_order(problem, longest, n_docs)
    require_affordable(model, longest + order, n_docs * dimension(model, order))

    parts, word_of_topic = [], sparse.eye_array(model.vocab_size, format="csr")[words]
    for degree in range(1, order + 1):
        landmarks, moments = sparse.csr_array(model.exponents(degree)) @ word_of_topic, model.posterior(x, degree)
        log_joined = joined_log_prob(model, x, landmarks)
        routes = {"log_prob": log_joined - model.log_prob(x)[:, None] - model.log_prob(landmarks)}
        routes["log_odds"] = model.log_odds(x, landmarks)
        # Three logs of probabilities and one of a moment enter, each with its own round-off.
        tolerance = 4 * of_probabilities(log_joined) * np.maximum(moments, SMALLEST_RELATIVE)
        for route, scores in routes.items():
            name = f"order {degree}: g*(x, l_a)·{symbol} = E[θ^a | x], with g* from {route}"
            part = decision.agreement(name, np.exp(scores + log_factor(model, degree)), moments, tolerance)
            parts.append(replace(part, headline=route == "log_prob"))
    return parts, {"anchors": words.tolist(), "order": order}


def _quick_order(problem: Problem, longest: int, n_docs: int) -> int:
    """The highest order, up to the length of z, that takes seconds on documents of at most `longest` words."""
    model, highest = problem.model, min(usual_lengths(problem)[1], _HIGHEST_DEFAULT_ORDER)
    for order in range(2, highest + 1):
        n_landmarks = dimension(model, order)
        if n_landmarks > _MOST_MONOMIALS or not affordable(model, longest + order, 10 * n_docs * n_landmarks):
            return order - 1
    return max(highest, 1)


def _on_points(inside: float) -> Problem:
    """A prior with two peaks on the simplex's edges and, with the weight `inside`, one inside it."""
    lda, points = with_anchors("lda", (6, 4)), [[0.9, 0.1, 0], [0, 0.3, 0.7], [0.2, 0.5, 0.3]]
    return Problem(PointPrior(lda.model.topics, points, [0.6 - inside, 0.4, inside]), lda.lengths, lda.label)


def _anchors_cases() -> Iterator[Case]:
    lda, nearly = partial(with_anchors, "lda", (6, 4)), partial(separated, "lda", (6, 4), 0.999)
    yield Case("lda anchors", lda)
    yield Case("lda anchors poisson", partial(anchored, "lda"))
    yield Case("lda anchors", lda, twin="product-of-means")
    yield Case("points anchors", partial(_on_points, 0.1))
    yield Case("points anchors", partial(_on_points, 0.1), twin="product-of-means")
    yield refused("points on edges", partial(_on_points, 0), why="the prior has no mass inside the simplex")
    yield Case("lda near-anchors", nearly, twin="near-anchors")
    yield refused("lda near-anchors", nearly, why="every word occurs in every topic")
    yield refused("single anchors", partial(with_anchors, "single", (6, 4)), why="two anchors never share a document")


ANCHORS = Claim(
    name="anchors",
    statement="g*(x, l_a) = E[θ^a | x]/E[θ^a], where l_a holds a_k copies of topic k's anchor word",
    source=f"{PAPER_B}, Theorem 3",
    assumptions="each topic has a word that no other topic uses; any prior with mass inside the simplex",
    false_twins={
        "product-of-means": Twin(
            "the same with ∏E[θ_k]^a_k for E[θ^a] (true at order 1 only)",
            log_factor=_log_product_of_means,
            symbol="∏E[θ_k]^a_k",
        ),
        "near-anchors": Twin(
            "the same with each topic's most exclusive word, anchor or not", choose_words=_most_exclusive_words
        ),
    },
    run=run_anchors,
    cases=tuple(_anchors_cases()),
)


def _landmark_views(subject: Subject, most_views: int, least_anchors: float = 1) -> tuple[SingleTopic, Floats, Problem]:
    """The model, each topic's anchor probability a_k, and a problem of the views Z alone, if the assumptions hold.

    A view z of m words must expect m·a_min ≥ `least_anchors` anchors.
    """
    problem, model = topic_problem(subject), model_of(subject, SingleTopic)
    if not model.prior.all():
        raise Inapplicable(f"topic {model.prior.argmin()} has prior 0, so no landmark comes from it")
    chances, length = model.topics[range(model.n_topics), _anchor_words(model)], problem.lengths[1]
    if isinstance(length, Poisson):
        raise Inapplicable("z needs at least 1/a_min words, and a Poisson length can be 0")
    if length == 0 or length * chances.min() < least_anchors - ROUNDOFF:
        raise Inapplicable(f"z needs at least 1/a_min = {1 / chances.min():.4g} words, and has {length}")
    # Only z matters, so x is left empty and far longer views still enumerate.
    alone = Problem(model, (0, length), Label(np.zeros(model.n_topics)), max_cells=min(problem.max_cells, most_views))
    return model, chances, alone


def run_conditioning(
    request: CheckRequest, least_anchors: float = 1, miss_factor: float = 1, *, n_batches: int = 64
) -> Findings:
    """E[ψψᵀ] ⪰ diag(c_k/prior_k) ⪰ (1 − 1/e)·I, in a single-topic model whose views z have m ≥ 1/a_min words.

    Here ψ = λ(Z)/P(Z), and c_k = 1 − miss_factor·(1 − a_k)^m is the chance that a view of topic k holds its anchor.
    The first inequality is tight when the other words say nothing of the topic. The second gives away 1/prior_k.
    """
    model, chances, alone = _landmark_views(request.subject, _MOST_SUMMED_VIEWS, least_anchors)
    length = usual_lengths(alone)[1]
    if (table := alone.table_for()) is not None:
        parts = _exact_eigenvalues(model, table, seen=1 - miss_factor * (1 - chances) ** length)
    else:
        parts = request.until_decided((1, 4, 16), partial(_sampled_eigenvalue, request, model, length, n_batches))
        parts.append(decision.not_applicable(_DIAGONAL, "bound", "it needs a table"))
    if miss_factor != 1:
        require_applicable([parts[1]])
    return [decision.headline(parts[0]), *parts[1:]], {"a_min": float(chances.min()), "length": length}


def _exact_eigenvalues(model: SingleTopic, table: Table, seen: Floats) -> list[Part]:
    """`seen` holds the c_k."""
    psi, root = monomials.ratios(model, table.z_views, 1), np.sqrt(model.prior)
    roundoff = max(ROUNDOFF, of_probabilities(model.log_prob(table.z_views)))
    # Scaled by the prior, the matrix has its eigenvalues in (0, 1], so a rare topic costs no digits.
    scaled = np.sqrt(table.p_z)[:, None] * psi * root
    moment = scaled.T @ scaled
    values, vectors = np.linalg.eigh(moment)
    relative = roundoff / max(float(values[0]), roundoff)
    least = 1 / float(np.linalg.norm(root[:, None] * vectors / np.sqrt(np.maximum(values, roundoff)), 2)) ** 2
    ratio = float(np.linalg.eigvalsh(moment / np.sqrt(np.outer(seen, seen)))[0])
    return [
        _EIGENVALUE.judge(known(square=1.0, along=least), relative * least),
        decision.bound(_DIAGONAL, Estimate(1), Estimate(ratio), roundoff / float(seen.min())),
        decision.agreement("E[ψ] = 1", table.p_z @ psi, np.ones(model.n_topics), roundoff),
    ]


def _sampled_eigenvalue(
    request: CheckRequest, model: SingleTopic, length: int, n_batches: int, effort: int
) -> list[Part]:
    """λ_min is concave, so its mean over batches is a lower limit. E[(v·ψ)²] for any unit v is an upper one."""
    size, prior, n_batches = _BATCH_PER_TOPIC * model.n_topics, model.prior, n_batches * effort
    rng, budget = request.stream("landmarks", effort), request.budget
    batches = (monomials.ratios(model, model.sample(size, (0, length), rng).z, 1) for _ in range(n_batches + 1))
    pilot = next(batches)
    direction = np.linalg.eigh(pilot.T @ pilot)[1][:, 0]
    total, below, along = np.zeros((len(prior), len(prior))), [], []
    for psi in batches:
        total += psi.T @ psi / (size * n_batches)
        below.append(np.linalg.svd(psi, compute_uv=False)[-1] ** 2 / size)
        along.append((psi @ direction) ** 2)
    # prior·ψ = 1 and ψ ≥ 0 give both ceilings, so the interval allows for topics too rare to be drawn.
    low = budget.bounded_mean(np.array(below), 1 / float(prior @ prior))[0]
    high = budget.bounded_mean(np.concatenate(along), float(((direction / prior) ** 2).max()))[1]
    least = float(np.linalg.eigvalsh(total)[0])
    # The sampled side has to be on the left, where a part keeps its interval.
    shortfall, interval = Estimate(_FLOOR - least, n_samples=size * n_batches), (_FLOOR - high, _FLOOR - low)
    name, note = "1 − 1/e − λ_min(E[ψψᵀ]) ≤ 0", f"λ_min is about {least:.3g}"
    return [decision.bound(name, shortfall, Estimate(0), 0.0, interval=interval, note=note, budget=budget)]


_NOT_SINGLE = refused("lda anchors", partial(with_anchors, "lda", (4, 4)), why="it is about single-topic models")


def _conditioning_cases() -> Iterator[Case]:
    single = partial(with_anchors, "single")
    # With one shared word, a view without an anchor says nothing.
    hardest, short = partial(single, (1, 100), 0.01, 4), partial(single, (1, 20), 0.01, 4)
    yield Case("single anchors", partial(single, (4, 4)))
    yield Case("single rare-anchors", hardest)
    yield Case("single sampled", partial(single, (1, 20), 0.05, 50))
    yield Case("single rare-anchors", hardest, twin="certain-anchor")
    yield Case("single short-views", short, twin="any-length")
    yield refused("single short-views", short, why="the views have fewer than 1/a_min words")
    yield refused("single no-anchors", partial(separated, "single", (4, 4)), why="every word occurs in every topic")


def _eigenvalue_terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    topics, length, direction = (inputs.required(name) for name in ("topics", "lengths", "direction"))
    if _anchor_chances(topics).max(axis=1).min() * length[1] < 1:
        raise Inapplicable("z needs at least 1/a_min words")
    return {"square": direction @ direction, "along": divided((direction @ inputs["emit_z"]) ** 2, q.p_z).sum()}


def _anchored_shape(length: int) -> Shape:
    """Two topics, each with an anchor that is just likely enough or more so, and one shared word."""

    def topics(free: Coordinates) -> Floats:
        first, second = free.between(1 / length, 0.999), free.between(1 / length, 0.999)
        return np.array([[first, 0, round(1 - first, 15)], [0, second, round(1 - second, 15)]])

    return topic_model("single", 2, 3, (1, length), topics=topics)


_EIGENVALUE = Statement(
    "eigenvalue",
    "1 − 1/e ≤ λ_min(E[ψψᵀ])",
    # Adding 0·square turns the −1 into the search's own kind of number, so that 1/e is exact there.
    lambda q: ((1 - np.exp(0 * q.square - 1)) * q.square, q.along),
    shapes=(_anchored_shape(2), _anchored_shape(4)),
    terms=_eigenvalue_terms,
    remark="searched as (1 − 1/e)·‖v‖² ≤ E[(v·ψ)²]",
)

CONDITIONING = Claim(
    name="conditioning",
    statement="E[ψψᵀ] ⪰ (1 − 1/e)·I, where ψ = λ(Z)/P(Z)",
    source=f"{PAPER_B}, Section 8.2.2",
    assumptions="single-topic, with no prior of 0; anchor words of probability ≥ a_min; z has at least 1/a_min words",
    false_twins={
        "any-length": Twin("the same for views shorter than 1/a_min", least_anchors=0),
        "certain-anchor": Twin("E[ψψᵀ] ⪰ diag(1/prior), as if every view held its anchor", miss_factor=0),
    },
    run=run_conditioning,
    bounds=(_EIGENVALUE,),
    cases=(*_conditioning_cases(), _NOT_SINGLE),
)


class _SecondMoments:
    """S, the mean of ψψᵀ over M landmarks, on many draws. By default M is `enough` for λ_min(S) to be bounded."""

    def __init__(self, request: CheckRequest, n_landmarks: int | None, delta: float) -> None:
        self.delta, self.request = delta, request
        model, _, alone = _landmark_views(request.subject, _MOST_DRAWN_VIEWS)
        table = table_for(alone)
        self.law, self.psi = table.p_z / table.p_z.sum(), monomials.ratios(model, table.z_views, 1)
        self.n_topics, self.least = model.n_topics, float(model.prior.min())
        self.enough = 8 * math.log(self.n_topics / self.delta) / _FLOOR / self.least / self.least
        if n_landmarks is None and self.enough > MOST_LANDMARKS:
            raise Inapplicable(f"it needs {self.enough:.2g} landmarks, which are too many to draw")
        self.size = n_landmarks or math.ceil(self.enough)

    def judge_deviation(self, effort: int) -> list[Part]:
        statement, note = self.request.bounds["deviation"], f", at M = {self.size:,}"
        q = known(n_topics=self.n_topics, least_prior=self.least, n_landmarks=self.size, delta=self.delta)
        limit, largest = statement.limit(q.given(deviation=math.nan)), 1 / self.least / self.least
        norms = np.abs(self._eigenvalues(effort, self.law)).max(axis=1) - ROUNDOFF / self.least
        return [statement.judge_share(norms, limit, self.delta, limit >= largest, self.request.budget, note)]

    def judge_eigenvalue(self, size_factor: float, effort: int) -> list[Part]:
        name = "P(λ_min(S) < (1 − 1/e)/2) ≤ δ"
        if self.size < size_factor * self.enough:
            return [decision.not_applicable(name, "probability", f"it needs M ≥ {self.enough:,.0f}")]
        least = self._eigenvalues(effort, 0 * self.law)[:, 0]
        failures = int((least < _FLOOR / 2).sum())
        note = f"at M = {self.size:,}, λ_min(S) has the median {np.median(least):.4g}"
        return [decision.share(name, failures, len(least), self.delta, False, note, self.request.budget)]

    def _eigenvalues(self, effort: int, centre: Floats) -> Floats:
        """For each draw, the eigenvalues of S − Σ_z centre(z)·ψ(z)ψ(z)ᵀ."""
        rng, spectra = self.request.stream("landmarks", effort), []
        for part in chunks(_DRAWS * effort, max(1, _BLOCK_ENTRIES // self.psi.size)):
            weights = rng.multinomial(self.size, self.law, part.stop - part.start) / self.size - centre
            spectra.append(np.linalg.eigvalsh((weights[:, None, :] * self.psi.T) @ self.psi))
        return np.concatenate(spectra)


def run_concentration(
    request: CheckRequest, size_factor: float = 1, *, n_landmarks: int | None = None, delta: float = 0.05
) -> Findings:
    """In the setting of `conditioning`, with probability 1 − δ, ‖S − E[ψψᵀ]‖ ≤ √(8·log(2K/δ)/(M·w_min⁴)).

    w_min is the least prior weight. Also with probability 1 − δ, λ_min(S) ≥ (1 − 1/e)/2 once
    M ≥ size_factor·8·log(K/δ)/((1 − 1/e)·w_min²). Neither is tight: both hold for any sum of random matrices.
    """
    moments = _SecondMoments(request, n_landmarks, delta)
    eigenvalue = request.until_decided((1, 4, 16, 64), partial(moments.judge_eigenvalue, size_factor))
    (deviation,) = request.until_decided((1, 4, 16, 64), moments.judge_deviation)
    return [decision.headline(deviation), *eigenvalue], {"n_landmarks": moments.size, "least_prior": moments.least}


def run_printed(request: CheckRequest, *, n_landmarks: int = 10**6, delta: float = 0.05) -> Findings:
    """‖S − E[ψψᵀ]‖ ≤ √(8K·log(K/δ)/(M·w_min²)), which is false: a topic of prior w moves S by about w^(−3/2)/√M."""
    moments = _SecondMoments(request, n_landmarks, delta)
    return request.until_decided((1, 4, 16, 64), moments.judge_deviation), {"least_prior": moments.least}


def rare_topic(prior: float = 0.001) -> Problem:
    """Two topics of one word each, of which the first has this prior."""
    return Problem(SingleTopic(np.eye(2), [prior, 1 - prior]), (1, 1), Label([1, 0]))


def _deviation_terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """For two topics of one word each S is diagonal, and follows the binomial count of the first word."""
    topics, prior, size = inputs.required("topics"), inputs.required("prior"), q.n_landmarks
    if topics.shape != (2, 2) or topics[0, 1] or topics[1, 0] or size > _MOST_BINOMIAL_TERMS:
        raise Inapplicable(f"the exact sum is for two topics of one word each, and M ≤ {_MOST_BINOMIAL_TERMS}")
    counts = np.arange(size + 1).astype(prior.dtype)
    ways = np.array([math.comb(size, count) for count in range(size + 1)]).astype(prior.dtype)
    least = -larger(-prior[0], -prior[1])
    chances, deviations = ways * prior[0] ** counts * prior[1] ** counts[::-1], abs(counts - size * prior[0]) / size
    deviation = quantities.quantile(list(zip(chances, deviations / least**2, strict=True)), q.delta)
    return {"deviation": deviation, "least_prior": least, "n_topics": 2}


_DEVIATION = f"{LIKELY}‖S − E[ψψᵀ]‖"
_HOEFFDING = Statement(
    "deviation",
    f"{_DEVIATION} ≤ √(8·log(2K/δ)/(M·w_min⁴))",
    lambda q: (q.deviation, np.sqrt(8 * np.log(2 * q.n_topics / q.delta) / q.n_landmarks) / q.least_prior**2),
    shapes=(topic_model("single", 2, 2, (1, 1), topics=lambda _: np.eye(2)),),
    terms=_deviation_terms,
)
_PRINTED = _HOEFFDING.but(
    f"{_DEVIATION} ≤ √(8K·log(K/δ)/(M·w_min²))",
    right=lambda q: np.sqrt(8 * q.n_topics * np.log(q.n_topics / q.delta) / q.n_landmarks) / q.least_prior,
    remark="fails where a topic is rare",
)

CONCENTRATION = Claim(
    name="concentration",
    statement=f"{_HOEFFDING.wording}, where S is the mean of ψψᵀ over the landmarks; "
    "and λ_min(S) ≥ (1 − 1/e)/2 once M ≥ 8·log(K/δ)/((1 − 1/e)·w_min²)",
    source=f"the matrix Hoeffding and Chernoff bounds; it repairs a display in Section 8.2.2 of {PAPER_B}",
    assumptions=f"{CONDITIONING.assumptions}; a table of the views Z",
    false_twins={
        "tenth": _HOEFFDING.but(f"{_DEVIATION} ≤ 0.1·√(8·log(2K/δ)/(M·w_min⁴))", 0.1),
        "any-number": Twin("λ_min(S) ≥ (1 − 1/e)/2 with probability 1 − δ, however small M is", size_factor=0),
    },
    run=run_concentration,
    bounds=(_HOEFFDING,),
    cases=(
        Case("single rare topic", rare_topic),
        Case("single anchors", partial(with_anchors, "single", (4, 4))),
        Case("single two words", partial(rare_topic, 0.5), twin="tenth"),
        Case("single rare topic", rare_topic, {"n_landmarks": 1000}, twin="any-number"),
        _NOT_SINGLE,
    ),
)

CONCENTRATION_PRINTED = Claim(
    name="concentration-printed",
    statement=f"{_PRINTED.wording}, where S is the mean of ψψᵀ over the landmarks",
    source=f"{PAPER_B}, the last display of Section 8.2.2, as printed; its conclusion stands",
    assumptions=CONCENTRATION.assumptions,
    run=run_printed,
    cases=(Case("single rare topic", rare_topic),),
    bounds=(_PRINTED,),
    repaired_by="concentration",
)
