"""The balanced logistic loss, whose minimiser is log g*."""

from torch import Tensor
from torch.nn.functional import softplus


def balanced_logistic(positives: Tensor, negatives: Tensor) -> Tensor:
    """Each class weighs ½ however many pairs it has; any other weights would shift the log odds."""
    return (softplus(-positives).mean() + softplus(negatives).mean()) / 2
