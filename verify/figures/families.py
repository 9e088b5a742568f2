"""What the figures on the toy models share."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from topicsim import Critic, Problem, with_redundancy
from verify.problems import toys
from verify.problems.critics import fit_mixture

_N_DOCS = 20_000


def tabled_problem(family: str) -> Problem:
    """A label that needs the embedding. Under LDA each topic has one word, so that any critic has a table."""
    if family == "lda":
        return with_redundancy(0.1, "lda", vocab_size=3, dial="length", label="purity")
    return toys.needs_embedding(family)


def trained_critic(problem: Problem) -> Critic:
    return fit_mixture(problem, _N_DOCS, learning_rate=0.015, max_epochs=12)


def by_family(panels: Iterable[Any], table: pd.DataFrame) -> Iterator[tuple[Any, str, pd.DataFrame]]:
    """A panel for each family, with its name and its rows."""
    for axes, (family, name) in zip(panels, toys.FAMILY_NAMES.items(), strict=True):
        yield axes, name, table[table["family"] == family]
