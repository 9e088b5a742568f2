"""A start for the mixture critic, computed from the counts.

The odds ratio of a mixture of multinomials is a mixture critic, whose weights are the logarithms of the word rates.
"""

import copy
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import sparse

from contrastive.multinomials import fitted_mixtures
from contrastive.networks import Mixture, Network
from contrastive.training import Pairs, State
from topicsim.data import Floats

_SHARPNESSES = 0.75 ** np.arange(12)


def best_start(
    untrained: Mixture, pairs: Pairs, held_out_loss: Callable[[Network], float], rng: np.random.Generator
) -> State | None:
    """The state with the least held-out loss, or None if none beats the untrained critic.

    Where documents mix topics, a mixture of multinomials is too sure of its component. So the log rates are scaled
    down for as long as that helps.
    """
    trial, best_loss, best_state = copy.deepcopy(untrained), held_out_loss(untrained), None
    for rates, weights in _mixtures(pairs, len(untrained.weight_logits), rng):
        previous = math.inf
        for sharpness in _SHARPNESSES:
            state = untrained.state_for(torch.as_tensor(sharpness * np.log(rates)), torch.as_tensor(weights))
            trial.load_state_dict(state)
            if not (loss := held_out_loss(trial)) < previous:
                break
            if (previous := loss) < best_loss:
                best_loss, best_state = loss, state
    return best_state


def _mixtures(pairs: Pairs, rank: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
    """Word rates and weights: first with one table of rates for both views, then with a table for each."""
    for mixture in fitted_mixtures(pairs.docs, rank, rng):
        yield mixture.rates()[None], mixture.weights
    if pairs.x is not None and not pairs.resplit:
        for mixture in fitted_mixtures(sparse.hstack([pairs.x, pairs.docs - pairs.x], format="csr"), rank, rng):
            rates = np.stack(np.split(mixture.rates(), 2))
            yield rates / rates.sum(axis=1, keepdims=True), mixture.weights
