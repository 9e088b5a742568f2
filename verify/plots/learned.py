"""The problems and the trained critics that the figures about downstream risk share."""

from topicsim import Critic, Problem, with_redundancy
from verify import problems
from verify.streams import derive_seed, stream

_N_DOCS = 20_000


def tabled_problem(family: str) -> Problem:
    """A label that needs the embedding. Under LDA each topic has one word, so that any critic has a table."""
    if family == "lda":
        return with_redundancy(0.1, "lda", vocab_size=3, dial="length", label="purity")
    return problems.needs_embedding(family)


def trained_critic(problem: Problem) -> Critic:
    import torch  # here, since drawing does without it

    from contrastive import OddsEstimator

    corpus = problem.sample(_N_DOCS, seed=stream(0, "training documents"))
    estimator = OddsEstimator(resplit=True, learning_rate=0.015, max_epochs=12, random_state=derive_seed(0, "training"))
    # One thread gives the same critic whatever the machine's number of cores.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return estimator.fit(corpus.x, corpus.z)
    finally:
        torch.set_num_threads(threads)
