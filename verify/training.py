"""Fit the small critics that the suites and the figures use."""

from typing import TYPE_CHECKING, Any

from topicsim import Problem
from verify.streams import derive_seed, stream

if TYPE_CHECKING:
    from contrastive import OddsEstimator


def fit_mixture(problem: Problem, n_docs: int, seed: int = 0, **settings: Any) -> "OddsEstimator":
    import torch  # here, since checks with g* do without it

    from contrastive import OddsEstimator

    corpus = problem.model.sample(n_docs, problem.lengths, stream(seed, "training documents", n_docs))
    estimator = OddsEstimator(resplit=True, random_state=derive_seed(seed, "training"), **settings)
    # One thread gives the same critic on any number of cores, and more gain nothing on so small a network.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return estimator.fit(corpus.x, corpus.z)
    finally:
        torch.set_num_threads(threads)
