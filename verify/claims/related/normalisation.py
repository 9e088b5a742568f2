"""The odds ratio is normalised, and a fitted critic comes near to that with no partition function computed.

Setting: two views, and a critic ĝ with the excess cross-entropy Δ. C = max_x E_Z[m(1 + m)], for m = max(ĝ, g*).
Statement: E_Z g*(x, Z) = 1 for every x. The root mean square over x of E_Z ĝ(x, Z) − 1 is at most 2√(CΔ). Weighted
    by |g* − 1|, the pairs on which {ĝ > 1} and {g* > 1} disagree have at most the mass √(8Δ).
Tight: both bounds are, as the views become independent and Δ → 0.
Source: after Gutmann and Hyvärinen (2010), and Steinwart et al. (2005). The bounds in Δ are ours.

>>> import topicsim, verify
>>> print(verify.check("normalisation", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from topicsim import Estimate, Label, Poisson, Problem, Table, TopicModel, with_redundancy
from topicsim.combinatorics import log_multinomial
from topicsim.data import Counts, Floats, chunks, doc_lengths
from topicsim.logspace import log_sum, to_odds
from topicsim.models.documents import Length
from topicsim.parameters import check_choice
from topicsim.population.critics import Perturbed
from topicsim.population.enumeration import Enumeration
from topicsim.population.label import BoundLabel
from topicsim.roundoff import ROUNDOFF, of_probabilities
from verify.core import decision
from verify.core.assumptions import affordable, full_table, table_for, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, check_count, require_applicable
from verify.core.quantities import Inputs, Quantities, known
from verify.core.result import Part, Verdict
from verify.core.statement import Statement
from verify.problems import critics, toys

_STRENGTHS = (1e-3, 0.03, 1.0)
_SAMPLED_DOCS = 64
_LARGEST_CEILING = 12.0
# These two sample sizes give intervals of about ±3.5%. Four times as many give under half of the resolution.
_LANDMARKS_PER_VARIANCE = 2**14
_PAIRS = 2**13
_EFFORTS = (1, 4)
_TOO_COSTLY = "exact odds of enough documents this long would take too long"
_MOST_SUMMED_VIEWS = 20_000
_BLOCK_ENTRIES = 5 * 10**6
_DOCS_AT_ONCE = 2**15


def levels(table: Table, critic: Any) -> dict[str, float]:
    """How far a critic is from normalised, and from the level set {g* > 1}, as exact sums over a table.

    `normalisation_error` is the root mean square over x of E_Z ĝ(x, Z) − 1.
    `disagreement` is E_⊗|g* − 1| over the pairs that just one of {ĝ > 1} and {g* > 1} holds.
    `curvature` is C = max_x E_Z[m(1 + m)], where m is the larger of ĝ and g*.
    """
    learned, truth = table.compare(table.scores(critic)), table.odds()
    larger, wrong = np.maximum(truth, learned.odds), (learned.scores > 0) != (table.scores() > 0)
    return {
        "excess_cross_entropy": learned.excess_cross_entropy().value,
        "curvature": float(((larger * (1 + larger)) @ table.p_z)[table.p_x > 0].max()),
        "normalisation_error": math.sqrt(learned.normalisation_error().value),
        "disagreement": float(table.p_x @ (np.abs(truth - 1) * wrong) @ table.p_z),
    }


def constant_disagreement(table: Table) -> float:
    """The disagreement of any constant critic, which is the total variation between true and independent pairs."""
    return float(np.abs(table.joint - np.outer(table.p_x, table.p_z)).sum() / 2)


def trained_on_more(problem: Problem, sizes: list[int], seed: int) -> Iterator[critics.Trained]:
    """The untrained control, then a mixture critic for each number of documents. Their loss has no sum over z.

    The rank is just over the number of topics: spare components fade slowly, and leave ĝ further from normalised.
    """
    fit = partial(critics.fit_mixture, problem, seed=seed, rank=problem.model.n_topics + 1)
    yield critics.Trained(critics.UNTRAINED, 0, fit(sizes[0], max_epochs=0))
    for size in sizes:
        yield critics.Trained("sample-sizes", size, fit(size, max_epochs=critics.FEW_EPOCHS))


def _terms(q: Quantities, _: Inputs) -> dict[str, Any]:
    odds, wrong = np.maximum(q.odds, q.learned.odds), ((q.learned.odds > 1) != (q.odds > 1)).astype(int)
    return {
        "normalisation_error": (q.p_x @ (q.learned.odds @ q.p_z - 1) ** 2) ** 0.5,
        "curvature": ((odds * (1 + odds)) @ q.p_z).max(),
        "disagreement": q.product_mean(np.abs(q.odds - 1) * wrong),
    }


# A given critic must be normalised to a tolerance. A search's critic need not be, so it is not put through the claim.
_statement = partial(Statement, terms=_terms, lends_critic=False)
_ERROR, _WRONG = "rms of E_Z ĝ(x, Z) − 1", "the level sets' weighted disagreement"
_MEAN = _statement(
    "mean",
    f"{_ERROR} ≤ 2√(CΔ)",
    lambda q: (q.normalisation_error, 2 * (q.curvature * q.excess_cross_entropy) ** 0.5),
    2,
)
_LEVEL = _statement("level-set", f"{_WRONG} ≤ √(8Δ)", lambda q: (q.disagreement, (8 * q.excess_cross_entropy) ** 0.5))


def run(
    request: CheckRequest,
    unigram: bool = False,
    *,
    tolerance: float = 0.05,
    training: str | None = None,
    n_docs: int = 40_000,
) -> Findings:
    """Judge the given critic, a series of trained ones, or else g* and its perturbations.

    With `unigram`, the words of a landmark are independent of each other.
    """
    subject, critic, seed = request.subject, request.critic, request.seed
    n_docs = check_count(n_docs, "n_docs", 2048, 10**8)
    check_choice(training, "training", (None, "sample-sizes"))
    if training and critic is not None:
        raise ValueError("give critic or training, not both: training fits critics of its own")
    learned = critic is not None or training is not None
    if unigram and learned:
        raise ValueError("twin='unigram-landmarks' is about g*, so it takes no critic and no training")

    parts = _true_odds_parts(request, subject, unigram) if isinstance(subject, Problem) and not learned else []
    if unigram:
        topic_problem(subject)
        require_applicable(parts[:1])
    stated = request.bounds
    if not learned and subject.table_for() is None:
        return parts + [decision.not_applicable(s.wording, "bound", "it needs a table") for s in stated.values()], {}
    table = full_table(subject) if learned else table_for(subject)
    series: Iterable[tuple[str, float, Any]]
    if training:
        series = trained_on_more(topic_problem(subject), [n_docs // 512, n_docs // 32, n_docs], seed)
    else:
        series = perturbed_critics(table, seed) if critic is None else [("given", 0, critic)]
    rows: list[dict[str, Any]] = [{"series": name, "step": step} | levels(table, each) for name, step, each in series]
    constant = constant_disagreement(table)
    # The critic ĝ = 0 has the normalisation error 1.
    parts += [_closest(stated["mean"], rows, 1.0), _closest(stated["level-set"], rows, constant)]
    if learned:
        error = Estimate(rows[-1]["normalisation_error"])
        name = f"{'the last critic: ' if training else ''}rms of E_Z ĝ(x, Z) − 1 ≤ tolerance"
        parts.append(decision.headline(decision.bound(name, error, Estimate(tolerance), ROUNDOFF)))
    if training:
        parts += _progress(rows[1], rows[-1], constant, tolerance)
    return parts, {"constant_disagreement": constant, "critics": rows}


def perturbed_critics(table: Table, seed: int) -> Iterator[tuple[str, float, Any]]:
    """(series, step, critic) for random errors, and for the errors that get the level set wrong at the least Δ.

    Those move the odds to just the other side of 1, wherever |log g*| is under a reach.
    """
    for strength in _STRENGTHS:
        yield from ((kind, strength, Perturbed(kind, strength, seed)) for kind in critics.ERROR_KINDS)
    truth = table.scores()
    for reach in (0.3, 1.0, 1000.0):
        yield ("across 1", reach, np.where(np.abs(truth) < reach, -1e-6 * np.sign(truth), truth))


def _closest(statement: Statement, rows: list[dict[str, Any]], trivial: float) -> Part:
    def judged(row: dict[str, Any]) -> Part:
        note = "critic: {series}, {step:g}; Δ = {excess_cross_entropy:.3g}".format_map(row)
        return statement.judge(known(**row), ROUNDOFF, vacuous_from=trivial - ROUNDOFF, note=note)

    return decision.worst_case(list(map(judged, rows)))


def _progress(first: dict[str, Any], last: dict[str, Any], constant: float, tolerance: float) -> list[Part]:
    """A critic near the constant 1 is normalised without learning anything, so the level set and Δ must improve too."""
    names = "the last critic: disagreement ≤ tolerance × a constant's", "the last critic: Δ < the first's"
    if constant <= ROUNDOFF:
        return [decision.not_applicable(name, "bound", "the views are independent") for name in names]
    before, after = Estimate(first["excess_cross_entropy"]), Estimate(last["excess_cross_entropy"])
    return [
        decision.bound(names[0], Estimate(last["disagreement"]), Estimate(tolerance * constant), ROUNDOFF),
        decision.bound(names[1], after, before, ROUNDOFF, strict=True),
    ]


def _true_odds_parts(request: CheckRequest, problem: Problem, unigram: bool) -> list[Part]:
    """Three tests of E_Z g*(x, Z) = 1. Each applies where it is sound and affordable."""
    corpus = problem.model.sample(_SAMPLED_DOCS, problem.lengths, request.stream("documents"))
    longest = sum(map(_longest, problem.lengths))
    parts = [
        _summed(problem, corpus.x, longest, unigram),
        *_pooled(problem, longest, request),
        *_sampled(problem, corpus.x, longest, request),
    ]
    # The exact sum leads where there is one.
    exact = parts[0].left is not None
    return [decision.headline(part) if (index == 0) == exact else part for index, part in enumerate(parts)]


def _longest(length: Length) -> int:
    """A length that no sample of these sizes is likely to exceed."""
    return length if isinstance(length, int) else math.ceil(length.mean + 6 * math.sqrt(length.mean))


def _affordable_pairs(problem: Problem, x: Counts, longest: int, n_landmarks: int) -> bool:
    """Each landmark costs a pass over its own lattice, and one over that of x."""
    one_view = max(int(doc_lengths(x).max()), _longest(problem.lengths[1]))
    return all(affordable(problem.model, *work) for work in ((longest, 1), (one_view, n_landmarks)))


def _summed(problem: Problem, sample: Counts, longest: int, unigram: bool) -> Part:
    model, name = problem.model, f"Σ_z {'Π_w P(w)' if unigram else 'P(z)'}·g*(x, z) = 1"
    if (landmarks := _every_view(model, problem.lengths[1])) is None:
        return decision.not_applicable(name, "identity", "the landmarks are too many to enumerate")
    (z, log_mass), every_x = landmarks, _every_view(model, problem.lengths[0])
    if every_x is not None and every_x[0].shape[0] * z.shape[0] <= problem.max_cells:
        x, note = every_x[0], "every x"
    else:
        x, note = sample, "sampled x"
    if not _affordable_pairs(problem, x, longest, z.shape[0]):
        return decision.not_applicable(name, "identity", _TOO_COSTLY)
    if unigram:
        log_mass = log_mass - model.log_prob(z) + z @ model.log_prob(sparse.eye_array(model.vocab_size))
    blocks = chunks(x.shape[0], _BLOCK_ENTRIES // z.shape[0])
    means = np.exp(np.concatenate([log_sum(model.log_odds(x[block], z) + log_mass) for block in blocks]))
    roundoff = max(ROUNDOFF, of_probabilities(model.log_prob(x), model.log_prob(z)))
    return decision.agreement(name, means, np.ones(1), roundoff, note)


def _pooled(problem: Problem, longest: int, request: CheckRequest) -> list[Part]:
    """E_⊗[g*] = 1, importance sampled from true and independent pairs in equal numbers.

    Each weighted term is g*/(1 + g*), so it lies in [0, 1] and has a variance of at most ¼, however heavy the tail.
    """
    model, name = problem.model, "E_⊗[g*] = 1, importance sampled"
    if not affordable(model, longest, 2 * _PAIRS):
        return [decision.not_applicable(name, "identity", _TOO_COSTLY)]

    def attempt(effort: int) -> list[Part]:
        n_pairs, rng = _PAIRS * effort, request.stream("pairs", effort)
        first, second, third = (model.sample(n_pairs, problem.lengths, rng) for _ in range(3))
        true, independent = model.paired_log_odds(first.x, first.z), model.paired_log_odds(second.x, third.z)
        mean = Estimate(float(np.mean(expit(true) + expit(independent))), math.sqrt(0.5 / n_pairs), n_pairs)
        return [decision.equality(name, mean, Estimate(1), request.budget)]

    return request.until_decided(_EFFORTS, attempt)


def _sampled(problem: Problem, sample: Counts, longest: int, request: CheckRequest) -> list[Part]:
    """The mean of g*(x, ·) over sampled landmarks, for up to three x whose odds have a low ceiling.

    A sample's own spread can miss rare large odds. So the standard error is the largest that values in [0, ceiling]
    with mean 1 can have: their variance is at most ceiling − 1.
    """
    name = "the mean of g*(x, ·) over sampled landmarks = 1"
    if not _affordable_pairs(problem, sample, longest, round(_LANDMARKS_PER_VARIANCE * _LARGEST_CEILING)):
        return [decision.not_applicable(name, "identity", _TOO_COSTLY)]
    logs = log_ceilings(problem.model, sample)
    distinct = np.sort(np.unique(sample.toarray(), axis=0, return_index=True)[1])
    rows = distinct[((logs <= math.log(_LARGEST_CEILING)) & (doc_lengths(sample) > 0))[distinct]][:3]
    if not len(rows):
        reason = f"no sampled x has words and odds known to stay under {_LARGEST_CEILING:g}, so a mean could mislead"
        return [decision.not_applicable(name, "identity", reason)]
    ceilings = np.maximum(np.exp(logs[rows]), 2)

    def attempt(effort: int) -> list[Part]:
        size = math.ceil(_LANDMARKS_PER_VARIANCE * (ceilings.max() - 1)) * effort
        totals, rng = np.zeros(len(rows)), request.stream("landmarks", effort)
        for block in chunks(size, _DOCS_AT_ONCE):
            z = problem.model.sample(block.stop - block.start, (0, problem.lengths[1]), rng).z
            totals += to_odds(problem.model.log_odds(sample[rows], z)).sum(axis=1)
        return [
            decision.equality(f"x number {row}: {name}", Estimate(mean, error, size), Estimate(1), request.budget)
            for row, mean, error in zip(rows, totals / size, np.sqrt((ceilings - 1) / size), strict=True)
        ]

    return request.until_decided(_EFFORTS, attempt)


def _every_view(model: TopicModel, length: Length) -> tuple[Counts, Floats] | None:
    """The possible bags of this length, and the log of each one's probability; None if they are too many.

    Words that no topic tells apart count as one, but only where that is needed.
    """
    if isinstance(length, Poisson):
        return None
    for merge in (False, True):
        views = Enumeration(BoundLabel(Label(np.zeros(model.n_topics)), model), (length, 0), merge)
        if views.fits(_MOST_SUMMED_VIEWS) and affordable(model, length, views.shape[0]):
            return views.bags(length)
    return None


def log_ceilings(model: TopicModel, x: Counts) -> Floats:
    """For each x, the log of a bound on g*(x, z) over every z.

    g*·P(x) is a mean of P(x | θ) = Σ_a λ(x)_a θ^a, and the θ^a sum to 1 when given their multinomial coefficients.
    """
    order = int(doc_lengths(x).max())
    coefficients = model.log_likelihood(x, order) - log_multinomial(model.exponents(order))
    return np.asarray(coefficients.max(axis=1) - model.log_prob(x))


def _cases(family: str) -> Iterator[Case]:
    uneven = partial(toys.uneven, family)
    yield Case(family, uneven)
    yield Case(f"{family} poisson", partial(toys.anchored, family))
    if family == "lda":
        yield Case("lda eps=1e-06", partial(with_redundancy, 1e-6, family))
    for name, critic, why in (
        ("unbalanced", critics.unbalanced_optimum, "unequal classes scale the optimal odds"),
        ("infonce", critics.infonce_optimum, "InfoNCE leaves a factor in x free"),
    ):
        yield Case(f"{family} {name}", uneven, critic=critic, expected=Verdict.VIOLATED, why=why)
    yield Case(f"{family} trained", partial(toys.learnable, family), {"training": "sample-sizes"}, trains=True)
    for twin in ("unigram-landmarks", "no-curvature", "4-delta"):
        yield Case(family, uneven, twin=twin)


CLAIM = Claim(
    name="normalisation",
    statement="E_Z g*(x, Z) = 1 for every x; as Δ → 0, ĝ becomes normalised and {ĝ > 1} approaches {g* > 1}",
    source="after Gutmann and Hyvärinen 2010, and Steinwart et al. 2005; the bounds in Δ are ours",
    assumptions="any two views; a critic needs their table, since no sample bounds the tail of its odds",
    false_twins={
        "unigram-landmarks": Twin(
            "E_Z g*(x, Z) = 1 when a landmark's words are drawn independently of each other", unigram=True
        ),
        "no-curvature": _MEAN.but(f"{_ERROR} ≤ 2√Δ", right=lambda q: 2 * q.excess_cross_entropy**0.5),
        "4-delta": _LEVEL.but(f"{_WRONG} ≤ √(4Δ)", 0.5**0.5),
    },
    run=run,
    bounds=(_MEAN, _LEVEL),
    cases=tuple(case for family in toys.FAMILY_NAMES for case in _cases(family)),
    takes_critic=True,
)
