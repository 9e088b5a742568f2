"""How the size of a direct embedding grows with the number of topics.

Setting: that of `topic-example`, and the embedding of `sampled-hidden` with m hidden values, whose error is ε_direct.
Statement: E[r²] is Θ(1) for α of order 1, and Θ(K²) for α ≤ 1/K. So ε_direct is O(1/m) and O(K²/m). Explicitly,
    E[r²] = K³·((α)₄ + (K−1)·(α)₂²)/(Kα)₄, in rising factorials. That lies from 1 to (1 + 1/α)² for every K, and from
    K²/4 to K² for α ≤ 1/K.
Tight: the orders of E[r²] are. The error of this embedding is too, though another may do better.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Propositions 8 and 13, whose proof has the formula. The constants
    are ours.

>>> import verify
>>> print(verify.check("topic-example-direct", disjoint_words(3, 0.5), n_topics=(2, 8)).verdict)
holds
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from topicsim import Problem
from topicsim.data import Floats
from topicsim.roundoff import ROUNDOFF
from verify.claims import topic_example
from verify.claims.hidden_moment import log_r_moments
from verify.claims.topic_example import closest, uneven_blocks
from verify.core import decision
from verify.core.assumptions import table_for, topic_problem
from verify.core.claim import MOST_LANDMARKS, PAPER_A, Case, CheckRequest, Claim, Findings, Twin, check_count, refused
from verify.problems.toys import disjoint_words, separated


def measure(problem: Problem) -> tuple[float, float]:
    """E[r²] and E_⊗[g*²], as sums over the table."""
    table = table_for(problem)
    mass, (log_moments, _) = np.outer(table.p_x, table.p_z), log_r_moments(problem.model, table.x_views, table.z_views)
    return float((mass * np.exp(log_moments)).sum()), float((mass * table.odds() ** 2).sum())


def run(
    request: CheckRequest,
    offset: int = 1,
    sparse_power: int = 2,
    *,
    n_topics: Sequence[int] = (2, 4, 8, 16, 32),
    alpha: float = 1.0,
    n_hidden: int = 10**6,
) -> Findings:
    ladder, alpha = topic_example.checked_ladder(n_topics, alpha)
    n_hidden, model = check_count(n_hidden, "n_hidden", 1, MOST_LANDMARKS), topic_example.example_model(request.subject)
    size, a, moment = model.n_topics, float(model.alpha[0]), measure(topic_problem(request.subject))[0]
    pairs, symbol = size - offset, f"(K−{offset})" if offset else "K"
    # With α and Kα cancelled, and each large factor divided at once, so that no α overflows.
    spread = (a + 2) / (size * a + 2) * (a + 3) / (size * a + 3) + pairs * a / (size * a + 2) * (a + 1) / (size * a + 3)
    formula = size**2 * (a + 1) / (size * a + 1) * spread
    name = f"E[r²] = K³·((α)₄ + {symbol}·(α)₂²)/(Kα)₄"
    parts = [decision.headline(decision.identity(name, moment, formula, ROUNDOFF * moment))]

    rungs, ones, by_alpha = ladder.tolist(), np.ones(len(ladder)), {}
    ceiling = ones * (1 + 1 / alpha) ** 2, f"(1 + 1/a)² with a={alpha:g}"
    squares = (ones * ladder**sparse_power, "K²") if sparse_power else ceiling
    regimes: list[tuple[str, Floats, tuple[Floats, str], tuple[Floats, str]]] = [
        (f"{alpha:g}", ones * alpha, (ones, "1"), ceiling),
        ("1/K", 1 / ladder, (ladder**2 / 4, "K²/4"), squares),
        ("1/K²", 1 / ladder**2, (ladder**2 / 4, "K²/4"), squares),
    ]
    for where, alphas, (low, low_text), (high, high_text) in regimes:
        moments, odds = np.array([measure(disjoint_words(k, a)) for k, a in zip(rungs, alphas, strict=True)]).T
        parts += [
            closest(f"ladder, α={where}: {low_text} ≤ E[r²]", rungs, low, moments, math.inf),
            closest(f"ladder, α={where}: E[r²] ≤ {high_text}", rungs, moments, high, math.inf),
            # The constant critic has the error E_⊗[g*²] − 1.
            closest(
                f"ladder, α={where}: ε_direct ≤ 1/m times {high_text}",
                rungs,
                (moments - odds) / n_hidden,
                high / n_hidden,
                odds - 1,
            ),
        ]
        by_alpha[f"alpha={where}"] = moments.tolist()
    return parts, {"r_second_moment": moment, "ladder": {"n_topics": rungs} | by_alpha}


def _cases() -> Iterator[Case]:
    short = {"n_topics": (2, 8)}
    yield Case("lda disjoint alpha=1", partial(uneven_blocks, 1.0))
    yield Case("lda disjoint alpha=1e-6", partial(uneven_blocks, 1e-6), short)
    for twin in ("k-for-k-1", "bounded-when-sparse"):
        yield Case("lda disjoint alpha=1", partial(uneven_blocks, 1.0), short, twin=twin)
    yield refused("lda overlapping", partial(separated, "lda", (1, 1)), why="the topics share words")


CLAIM = Claim(
    name="topic-example-direct",
    statement="E[r²] is Θ(1) for α of order 1, and Θ(K²) for α ≤ 1/K; so ε_direct is O(1/m) and O(K²/m)",
    source=f"{PAPER_A}, Propositions 8 and 13; the explicit constants are ours",
    assumptions="LDA with disjoint topics and a symmetric α; one word a view",
    false_twins={
        "k-for-k-1": Twin("E[r²] = K³·((α)₄ + K·(α)₂²)/(Kα)₄", offset=0),
        "bounded-when-sparse": Twin("E[r²] stays bounded as K grows at α ≤ 1/K too", sparse_power=0),
    },
    run=run,
    cases=tuple(_cases()),
)
