"""The problems and the trained critics that the figures about downstream risk share."""

from topicsim import Critic, Problem, with_redundancy
from verify import problems
from verify.training import fit_mixture

_N_DOCS = 20_000


def tabled_problem(family: str) -> Problem:
    """A label that needs the embedding. Under LDA each topic has one word, so that any critic has a table."""
    if family == "lda":
        return with_redundancy(0.1, "lda", vocab_size=3, dial="length", label="purity")
    return problems.needs_embedding(family)


def trained_critic(problem: Problem) -> Critic:
    return fit_mixture(problem, _N_DOCS, learning_rate=0.015, max_epochs=12)
