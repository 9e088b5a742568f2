"""The contrastive losses. Each takes the scores of a batch's true pairs, and of each x against other documents' z."""

import math
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import softplus

from contrastive.networks import Mixture, Network, SoftCounts
from topicsim.parameters import check_choice

Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]


def balanced_logistic(positives: Tensor, negatives: Tensor) -> Tensor:
    """Minimised by log g*. Each class weighs ½ however many pairs it has; other weights would shift the log odds."""
    return (softplus(-positives).mean() + softplus(negatives).mean()) / 2


def spectral(positives: Tensor, negatives: Tensor) -> Tensor:
    """E_⊗[g²] − 2E_XZ[g], of odds and not of their logs. Its excess over that of g* is E_⊗[(g − g*)²]."""
    return negatives.square().mean() - 2 * positives.mean()


def infonce(positives: Tensor, negatives: Tensor) -> Tensor:
    """The loss of picking each x's own z, less that of a blind guess. It is least at log g* + c(x), for any c."""
    candidates = torch.cat([positives[:, None], negatives.reshape(len(positives), -1)], dim=1)
    return (candidates.logsumexp(dim=1) - positives).mean() - math.log(candidates.shape[1])


_LOSSES: dict[str, Loss] = {"logistic": balanced_logistic, "spectral": spectral, "infonce": infonce}
BLIND_LOSSES = {"logistic": math.log(2), "spectral": -1.0, "infonce": 0.0}  # the losses of ĝ = 1


def check_loss(name: str) -> str:
    return check_choice(name, "loss", _LOSSES)


def is_signed(name: str, network: Network) -> bool:
    """Whether the network's output is read as the odds themselves. Two forms always give their logarithm."""
    return name == "spectral" and not isinstance(network, Mixture | SoftCounts)


def loss_of(name: str, network: Network) -> Loss:
    """The named loss, as a function of this network's output."""
    if name == "spectral" and not is_signed(name, network):
        return lambda positives, negatives: spectral(positives.exp(), negatives.exp())
    return _LOSSES[name]
