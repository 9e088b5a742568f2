"""How the number of landmarks needed grows with the number of topics.

Setting: K disjoint topics, a symmetric Dirichlet(α), one word a view, and Y rescaled into [−1, 1].
    ε_lm = 2·Var[f_Z·g*]/n, with n = ⌊M/max(1, log₂(1/δ))⌋.
Statement: ε_lm is O(1/M) for α of order 1, and O(K²/M) for α ≤ 1/K. Explicitly, ε_lm ≤ 2·E_⊗[g*²]/n, and
    E_⊗[g*²] = 1 + (K−1)/(Kα+1)², which is at most K, and at most 1 + 1/(4α(α+1)).
Tight: the order K² is not. For α ≤ 1/K the worst label has ε_lm of order K/M.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Proposition 4. The explicit forms are ours.

>>> import topicsim, verify
>>> problem = topicsim.Problem(topicsim.LDA(topicsim.block_topics(3, 6), 0.5), (1, 1), topicsim.Label([1, 0, -1]))
>>> print(verify.check("topic-example", problem, n_topics=(2, 8)).verdict)
holds
"""

import math
from collections.abc import Iterator, Sequence, Set
from functools import partial
from typing import Any

import numpy as np

from topicsim import LDA, Estimate, Label, Problem, SingleTopic, TopicModel
from topicsim.data import Floats, Ints, check_integer
from topicsim.parameters import check_number, check_share, check_sizes
from topicsim.roundoff import ROUNDOFF
from verify.claims import shares
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, model_of, table_for, topic_problem
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin, refused
from verify.core.quantities import known
from verify.core.result import Part
from verify.core.shapes import Coordinates, Shape
from verify.core.statement import Statement
from verify.problems.toys import disjoint_words, separated

_MOST_TOPICS = 256


def measure(problem: Problem) -> tuple[float, float]:
    """E_⊗[g*²] and Var_⊗[f_Z·g*] as sums over the table, with Y scaled down into [−1, 1] if it leaves it."""
    table = table_for(problem)
    mass, odds = np.outer(table.p_x, table.p_z), table.odds()
    terms = odds * problem.f_z(table.z_views) / max(1.0, problem.label_bound())
    return float((mass * odds**2).sum()), float((mass * (terms - (mass * terms).sum()) ** 2).sum())


def run(
    request: CheckRequest,
    offset: int = 1,
    bounded_at: str | None = None,
    *,
    n_topics: Sequence[int] = (2, 4, 8, 16, 32, 64),
    alpha: float = 1.0,
    n_landmarks: int = 10**6,
    delta: float = 0.05,
) -> Findings:
    ladder, alpha = checked_ladder(n_topics, alpha)
    check_integer(n_landmarks, "n_landmarks", math.ceil(-math.log2(check_share(delta, "delta"))))
    scale = shares.landmark_error(1.0, **shares.checked(n_landmarks, delta))
    problem, model = topic_problem(request.subject), example_model(request.subject)

    size, own_alpha = model.n_topics, float(model.alpha[0])
    moment, variance = measure(problem)
    top, symbol = size - offset, f"(K−{offset})" if offset else "K"
    formula, exact = (1 + n / (size * own_alpha + 1) / (size * own_alpha + 1) for n in (top, size - 1))
    tolerance = ROUNDOFF * moment
    parts = [
        decision.headline(decision.identity(f"E_⊗[g*²] = 1 + {symbol}/(Kα+1)²", moment, formula, tolerance)),
        decision.bound("E_⊗[g*²] ≤ K", Estimate(moment), Estimate(size), tolerance),
        closest("ε_lm ≤ 2(1 + (K−1)/(Kα+1)²)/n", [size], scale * np.array([variance]), scale * np.array([exact])),
    ]

    def eps_lm(alphas: Floats) -> Floats:
        return np.array([scale * measure(disjoint_words(k, a))[1] for k, a in zip(ladder, alphas, strict=True)])

    rungs, ceiling = ladder.tolist(), np.full(len(ladder), scale * (1 + 1 / (4 * alpha * (alpha + 1))))
    dense = eps_lm(np.full(len(ladder), alpha))
    sparse = {"1/K": eps_lm(1 / ladder), "1/K²": eps_lm(1 / ladder**2)}
    where, bounded = (bounded_at, sparse[bounded_at]) if bounded_at else (f"{alpha:g}", dense)
    name = f"ladder, α={where}: ε_lm ≤ 2(1 + 1/(4a(a+1)))/n with a={alpha:g}, whatever K"
    parts.append(closest(name, rungs, bounded, ceiling))
    limits = np.array([_VARIANCE.limit(known(pair_variance=math.nan, n_topics=k, label_bound=1)) for k in rungs])
    for where, values in sparse.items():
        parts += [
            closest(f"ladder, α={where}: ε_lm ≤ 2K²/n", rungs, values, scale * ladder**2),
            closest(f"ladder, α={where}: ε_lm ≤ 2K/n", rungs, values, scale * limits),
            closest(f"ladder, α={where}: (K−1)/(2n) ≤ ε_lm", rungs, scale * (ladder - 1) / 4, values, math.inf),
        ]
    by_alpha = {f"alpha={where}": values.tolist() for where, values in ({f"{alpha:g}": dense} | sparse).items()}
    return parts, {"odds_second_moment": moment, "eps_lm": scale * variance, "ladder": {"n_topics": rungs} | by_alpha}


def checked_ladder(n_topics: Sequence[int], alpha: float) -> tuple[Ints, float]:
    if (sizes := check_sizes(n_topics, "n_topics", 2))[-1] > _MOST_TOPICS:
        raise ValueError(f"n_topics must hold one or more numbers from 2 to {_MOST_TOPICS}, not {n_topics!r}")
    return np.array(sizes), check_number(alpha, "alpha", 1e-6, 1e6)


def example_model(subject: Subject) -> LDA:
    model = model_of(subject, LDA)
    if ((model.topics > 0).sum(axis=0) > 1).any():
        raise Inapplicable("the topics must be disjoint, and these share a word")
    if np.ptp(model.alpha):
        raise Inapplicable("the Dirichlet must be symmetric, and α differs between topics")
    if (lengths := topic_problem(subject).lengths) != (1, 1):
        raise Inapplicable(f"each view must be one word, and the lengths are {lengths}")
    return model


def closest(name: str, sizes: list[int], left: Floats, right: Floats, vacuous_from: float | Floats = 1.0) -> Part:
    """left ≤ right at every K. Since |μ| ≤ 1, a bound of 1 on ε_lm is met by predicting 0."""
    worst = int(np.argmax(left / right))
    note = f"K = {sizes[worst]}" + (f", the closest of {len(sizes)}" if len(sizes) > 1 else "")
    sides = Estimate(left[worst]), Estimate(right[worst])
    useless = float(np.broadcast_to(vacuous_from, len(sizes))[worst])
    return decision.bound(name, *sides, ROUNDOFF * right[worst], vacuous_from=useless, note=note)


def uneven_blocks(alpha: float | None) -> Problem:
    """Disjoint topics of unequal sizes, and a label that leaves [−1, 1]."""
    topics = np.array([[0.7, 0.2, 0.1, 0, 0, 0], [0, 0, 0, 0.4, 0.6, 0], [0, 0, 0, 0, 0, 1]])
    model: TopicModel = SingleTopic(topics) if alpha is None else LDA(topics, alpha)
    return Problem(model, (1, 1), Label([-3.0, 1.0, 3.0]))


def _cases() -> Iterator[Case]:
    short = {"n_topics": (2, 8)}
    yield Case("lda disjoint alpha=1", partial(uneven_blocks, 1.0))
    yield Case("lda disjoint alpha=1e-6", partial(uneven_blocks, 1e-6), short)
    for twin in ("k-for-k-1", "bounded-when-sparse"):
        yield Case("lda disjoint alpha=1", partial(uneven_blocks, 1.0), short, twin=twin)
    yield refused("lda overlapping", partial(separated, "lda", (1, 1)), why="the topics share words")
    yield refused("single disjoint", partial(uneven_blocks, None), why="it is about LDA")


def _shape(size: int) -> Shape:
    def model(free: Coordinates, needs: Set[str]) -> dict[str, Any]:
        label = {"topic": np.zeros(size), "word": free.signed(size), "x_weight": 0, "z_weight": 1}
        return {"topics": np.eye(size), "alpha": free.positive(1)[0], "lengths": [1, 1], "label": label}

    return Shape("lda", size, size, model, size)


_VARIANCE = Statement(
    "variance",
    "Var[f_Z·g*] ≤ K·max Y²",
    lambda q: (q.pair_variance, q.n_topics * q.label_bound**2),
    shapes=(_shape(2), _shape(3), _shape(4)),
    terms=lambda q, _: {"n_topics": len(q.p_z)},
)

CLAIM = Claim(
    name="topic-example",
    statement="ε_lm is O(1/M) for α of order 1, and O(K²/M) for α ≤ 1/K; E_⊗[g*²] = 1 + (K−1)/(Kα+1)² ≤ K",
    source=f"{PAPER_A}, Proposition 4; the formula and the explicit constants are ours",
    assumptions="LDA with disjoint topics and a symmetric α; one word a view; Y is rescaled into [−1, 1]",
    false_twins={
        "k-for-k-1": Twin("E_⊗[g*²] = 1 + K/(Kα+1)²", offset=0),
        "bounded-when-sparse": Twin("ε_lm stays bounded as K grows at α = 1/K too", bounded_at="1/K"),
    },
    run=run,
    bounds=(_VARIANCE,),
    cases=tuple(_cases()),
)
