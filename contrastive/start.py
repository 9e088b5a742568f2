"""A start for the mixture critic, computed from the counts.

The odds ratio of a mixture of multinomials is a mixture critic, whose weights are the logarithms of the word rates.
"""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse

from contrastive.multinomials import fitted_mixtures
from contrastive.networks import Mixture
from contrastive.training import Pairs, State, Trainer
from topicsim.data import Floats

_SHARPNESSES = 0.75 ** np.arange(12)
# A worse critic seldom wins by more than this over the number of held-out pairs. Each departure from the plain
# mixture, which is a table for each view or a scaling down, must gain more.
_GAIN_BY_LUCK = 2.0


def best_start(untrained: Mixture, trainer: Trainer, rng: np.random.Generator) -> State | None:
    """The state with the least held-out loss, or None if none beats the untrained critic.

    Where documents mix topics, a mixture of multinomials is too sure of its component. So the log rates are scaled
    down for as long as that helps.
    """
    trial, best_loss, best_state = copy.deepcopy(untrained), trainer.held_out_loss(untrained), None
    for rates, weights in _mixtures(trainer.training, len(untrained.weight_logits), rng):
        previous = math.inf
        for sharpness in _SHARPNESSES:
            state = untrained.state_for(torch.as_tensor(sharpness * np.log(rates)), torch.as_tensor(weights))
            trial.load_state_dict(state)
            if not (loss := trainer.held_out_loss(trial)) < previous:
                break
            previous = loss
            loss += (len(rates) - 1 + (sharpness < 1)) * _GAIN_BY_LUCK / trainer.n_held_out
            if loss < best_loss:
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
