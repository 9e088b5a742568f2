"""How far a critic is from normalised and from the level set {g* > 1}, as exact sums over a table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from topicsim import Problem, Table
from verify.problems.critics import UNTRAINED, Trained, fit_mixture


@dataclass(frozen=True)
class Levels:
    """`normalisation_error` is the root mean square over x of E_Z ĝ(x, Z) − 1.

    `disagreement` is E_⊗|g* − 1| over the pairs that just one of {ĝ > 1} and {g* > 1} holds.
    `curvature` is C = max_x E_Z[m(1 + m)], where m is the larger of ĝ and g*.
    """

    series: str
    step: float
    excess_cross_entropy: float
    curvature: float
    normalisation_error: float
    disagreement: float

    @classmethod
    def of(cls, table: Table, series: str, step: float, critic: Any) -> "Levels":
        scores = table.scores(critic)
        truth, odds = table.odds(), table.odds(scores)
        larger = np.maximum(truth, odds)
        wrong = (scores > 0) != (table.scores() > 0)
        return cls(
            series,
            step,
            table.excess_cross_entropy(scores).value,
            float(((larger * (1 + larger)) @ table.p_z)[table.p_x > 0].max()),
            math.sqrt(table.p_x @ (odds @ table.p_z - 1) ** 2),
            float(table.p_x @ (np.abs(truth - 1) * wrong) @ table.p_z),
        )


def constant_disagreement(table: Table) -> float:
    """The disagreement of any constant critic, which is the total variation between true and independent pairs."""
    return float(np.abs(table.joint - np.outer(table.p_x, table.p_z)).sum() / 2)


def trained_on_more(problem: Problem, sizes: list[int], seed: int) -> Iterator[Trained]:
    """The untrained control, then a mixture critic for each number of documents. Their loss has no sum over z.

    The rank is just over the number of topics: spare components fade slowly, and leave ĝ further from normalised.
    """
    settings: dict[str, Any] = {"rank": problem.model.n_topics + 1, "learning_rate": 0.05, "batch_size": 128}

    fit = partial(fit_mixture, problem, seed=seed, **settings)
    yield Trained(UNTRAINED, 0, fit(sizes[0], max_epochs=0))
    for size in sizes:
        # Small samples get more epochs, so that it is data they lack and not steps.
        yield Trained("sample-sizes", size, fit(size, max_epochs=min(40, max(2, 2**14 // size))))
