"""The logistic loss of a mixture with no hidden layer, and its gradient, in one compiled pass.

Through autograd, so small a network spends most of a step on bookkeeping. The tests check that the two routes agree.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from contrastive.losses import Loss, balanced_logistic
from contrastive.networks import Bags, Mixture, Network
from topicsim.data import Floats, Ints
from topicsim.kernels.compiling import kernel

Singles: TypeAlias = NDArray[np.float32]
Docs: TypeAlias = tuple[Ints, Ints, Ints]  # words, counts and offsets
Layer: TypeAlias = tuple[Singles, Singles]  # a row for each word, and the bias

# To save logarithms, `_RUN` factors 1 + ĝ are multiplied before one is taken. Since ĝ ≤ 1/min w, the product cannot
# overflow while the range of log w is under `_WIDEST_SPREAD`.
_WIDEST_SPREAD, _RUN = 10.0, 32
_NEGLIGIBLE = 1e-15  # a smaller share adds nothing to 1 + ĝ, and its products would be slow subnormal numbers


class MixtureLoss:
    """Reads the network's weights in place, so it follows the optimiser's steps."""

    def __init__(self, network: Mixture, x: Bags, z: Bags) -> None:
        self._views = [(bags.words.numpy(), bags.counts.numpy(), bags.offsets.numpy()) for bags in (x, z)]
        self._parameters = list(network.parameters())
        self._gradients = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._values, self._slopes = _by_view(self._parameters), _by_view(self._gradients)

    @classmethod
    def of(cls, network: Network, loss: Loss, x: Bags, z: Bags) -> "MixtureLoss | None":
        """None for any other network, loss, device or precision."""
        if loss is not balanced_logistic or not isinstance(network, Mixture) or len(network.encoders[0]) > 1:  # type: ignore[arg-type]
            return None
        logits = network.weight_logits
        return cls(network, x, z) if logits.is_cpu and logits.dtype == torch.float32 else None

    def __call__(self, start: int, stop: int, backward: bool) -> float | None:
        """The loss of these rows, or None if the weights w are too uneven. `backward` sets each parameter's `grad`."""
        logits = self._values[0]
        if not logits.max() - logits.min() < _WIDEST_SPREAD:
            return None
        if backward:
            for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
                parameter.grad = gradient.zero_()
        x, z = ((words, counts, offsets[start : stop + 1]) for words, counts, offsets in self._views)
        return _loss(x, z, *self._values, *self._slopes, backward)


def _by_view(tensors: Sequence[Tensor]) -> tuple[Singles, Layer, Layer]:
    """The logits of w and each view's layer, from tensors in the order of `Mixture.parameters`."""
    logits, *layers = (tensor.detach().numpy() for tensor in tensors)
    return logits, (layers[0], layers[1]), (layers[-2], layers[-1])


@kernel
def _loss(
    x: Docs,
    z: Docs,
    logits: Singles,
    x_layer: Layer,
    z_layer: Layer,
    logits_slope: Singles,
    x_slopes: Layer,
    z_slopes: Layer,
    backward: bool,
) -> float:
    log_a, a = _shares(x, x_layer, logits)
    log_b, b = _shares(z, z_layer, logits)
    (rank, size), w = a.shape, np.empty(len(logits))
    for r in range(rank):
        w[r] = math.exp(logits[r] - logits.max())
    w /= w.sum()
    left, right = np.empty((rank, size), np.float32), np.empty((rank, size), np.float32)
    for r in range(rank):
        for i in range(size):
            left[r, i] = a[r, i] if a[r, i] > _NEGLIGIBLE else 0
            right[r, i] = b[r, i] / w[r] if b[r, i] > _NEGLIGIBLE else 0
    # These collect the loss's gradient in log a and log b.
    pull_a, pull_b = np.zeros((rank, size), np.float32), np.zeros((rank, size), np.float32)
    total = _negatives(left, right, pull_a, pull_b, backward) + _positives(log_a, log_b, w, pull_a, pull_b)
    if backward:
        _backpropagate(x, a, pull_a, x_slopes, logits_slope)
        _backpropagate(z, b, pull_b, z_slopes, logits_slope)
        pull = pull_b.sum()
        for r in range(rank):
            logits_slope[r] += w[r] * pull - pull_b[r].sum()
    return total


@kernel
def _shares(docs: Docs, layer: Layer, logits: Singles) -> tuple[Floats, Floats]:
    """The softmax of each document's code, in logs and plain, with a column for each document."""
    (words, counts, offsets), (table, bias) = docs, layer
    rank, size = len(logits), len(offsets) - 1
    logs, shares, code = np.empty((rank, size)), np.empty((rank, size)), np.empty(rank)
    for i in range(size):
        for r in range(rank):
            code[r] = bias[r] + logits[r]
        for entry in range(offsets[i], offsets[i + 1]):
            for r in range(rank):
                code[r] += counts[entry] * table[words[entry], r]
        top, total = code.max(), 0.0
        for r in range(rank):
            shares[r, i] = math.exp(np.float32(code[r] - top))
            total += shares[r, i]
        top += math.log(total)
        for r in range(rank):
            logs[r, i], shares[r, i] = code[r] - top, shares[r, i] / total
    return logs, shares


@kernel
def _negatives(left: Singles, right: Singles, pull_a: Singles, pull_b: Singles, backward: bool) -> float:
    """Half the mean of log(1 + ĝ) over the pairs of different documents, where ĝ = leftᵀ·right."""
    rank, size = left.shape
    weight, total, row = np.float32(0.5 / (size * (size - 1))), 0.0, np.empty(size, np.float32)
    for i in range(size):
        row[:] = 1
        for r in range(rank):
            share = left[r, i]
            for j in range(size):
                row[j] += share * right[r, j]
        row[i] = 1
        for start in range(0, size, _RUN):
            product = 1.0
            for factor in row[start : start + _RUN]:
                product *= factor
            total += math.log(product)
        if backward:
            for j in range(size):
                row[j] = weight / row[j]
            row[i] = 0
            for r in range(rank):
                share, pull = left[r, i], np.float32(0)
                for j in range(size):
                    term = share * right[r, j] * row[j]
                    pull += term
                    pull_b[r, j] += term
                pull_a[r, i] = pull
    return float(0.5 * total / (size * (size - 1)))


@kernel
def _positives(log_a: Floats, log_b: Floats, w: Floats, pull_a: Singles, pull_b: Singles) -> float:
    """Half the mean of log(1 + 1/ĝ) over the true pairs. It stays in logs, since long views can make ĝ underflow."""
    rank, size = log_a.shape
    log_w, terms, total = np.log(w), np.empty(rank), 0.0
    for i in range(size):
        for r in range(rank):
            terms[r] = log_a[r, i] + log_b[r, i] - log_w[r]
        top = terms.max()
        for r in range(rank):
            terms[r] = math.exp(np.float32(terms[r] - top))
        log_odds = top + math.log(terms.sum())
        odds = math.exp(log_odds)
        total += math.log1p(odds) - log_odds
        slope = 0.5 / (size * (1 + odds) * terms.sum())
        for r in range(rank):
            pull_a[r, i] -= slope * terms[r]
            pull_b[r, i] -= slope * terms[r]
    return float(0.5 * total / size)


@kernel
def _backpropagate(docs: Docs, shares: Floats, pull: Singles, slopes: Layer, logits_slope: Singles) -> None:
    """Backpropagates `pull`, the gradient in the log shares, through the softmax to the weights."""
    (words, counts, offsets), (table, bias) = docs, slopes
    rank, size = shares.shape
    slope = np.empty(rank, np.float32)
    for i in range(size):
        whole = pull[:, i].sum()
        for r in range(rank):
            slope[r] = pull[r, i] - shares[r, i] * whole
            bias[r] += slope[r]
            logits_slope[r] += slope[r]
        for entry in range(offsets[i], offsets[i + 1]):
            count = np.float32(counts[entry])
            for r in range(rank):
                table[words[entry], r] += count * slope[r]
