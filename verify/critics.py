"""Series of imperfect critics, as log odds over a table: perturbed from g*, or really trained."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from topicsim import Problem, Table
from topicsim.data import Floats
from verify.streams import stream
from verify.training import fit_mixture

ERROR_KINDS = ("u(x)", "u(x,z)", "u(z)")
TRAININGS = ("checkpoints", "sample-sizes")
UNTRAINED = "untrained"


@dataclass(frozen=True)
class Scored:
    """`step` is the place in the series: a perturbation's strength, an epoch, or a number of documents."""

    series: str
    step: float
    scores: Floats


def perturbed(table: Table, kind: str, strength: float, seed: int) -> Scored:
    """g*·exp(strength·u), where u is uniform on [−1, 1] and drawn once for each x, each pair, or each z."""
    rows, columns = table.joint.shape
    shape = {"u(x)": (rows, 1), "u(x,z)": (rows, columns), "u(z)": (1, columns)}[kind]
    return Scored(kind, strength, table.scores() + strength * stream(seed, "perturbation", kind).uniform(-1, 1, shape))


def trained(problem: Problem, training: str, n_docs: int, seed: int) -> Iterator[Scored]:
    """The untrained control, then mixture critics: one run's epochs, or runs on ever more documents."""
    table, fit = problem.table(), partial(fit_mixture, problem, seed=seed)
    yield Scored(UNTRAINED, 0, table.scores(fit(n_docs, max_epochs=0)))
    if training == "checkpoints":
        # An epoch covers the same ground whatever its size, so the checkpoints spread over the range of Δ.
        critic = fit(n_docs, checkpoint_every=1, learning_rate=min(0.05, 300 / n_docs), max_epochs=12)
        for epoch in critic.checkpoint_epochs_[1:]:
            yield Scored(training, epoch, table.scores(critic.checkpoint(epoch)))
    else:
        for size in np.unique(np.geomspace(min(16, n_docs), n_docs, 6).round().astype(int)).tolist():
            # No run takes more steps than the largest does in 8 epochs.
            critic = fit(size, learning_rate=0.015, max_epochs=min(100, 8 * n_docs // size))
            yield Scored(training, size, table.scores(critic))
