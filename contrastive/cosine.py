"""The critic for real text: log ĝ(x, z) = s·h(x)·h(z) + b, where h is a weighted sum of word vectors, of length 1."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from contrastive.torch_state import own_torch_state
from contrastive.views import split_words
from contrastive.words import AdagradWords, weighted_sums
from topicsim.data import Counts, CountsLike, Floats, check_counts

# All chosen on held-out training articles of AG News. A small s keeps the critic to topics: with a large one it
# tells single stories apart, and a probe does worse.
_SHARPNESS = 3.5
_RATE, _BIAS_RATE, _DECAY, _INITIAL_SIZE = 0.15, 0.5, 0.1, 0.1
_GROUP, _MOST_GROUPS = 64, 32  # a document's negatives are the others of its group
_EPOCHS, _LEAST_STEPS = 30, 400


@dataclass(frozen=True, eq=False)
class CosineCritic:
    """`vectors` has a row for each word, which a document weights by the square root of its count."""

    vectors: Tensor
    sharpness: float
    bias: float

    @own_torch_state()
    def encode(self, docs: Counts) -> Tensor:
        """h for each document, or 0 for one with no word that was seen in training."""
        return normalize(weighted_sums(docs.sqrt(), self.vectors), dim=1)

    @own_torch_state()
    def scores(self, x_codes: Tensor, z_codes: Tensor) -> Tensor:
        return (x_codes @ z_codes.T).mul_(self.sharpness).add_(self.bias)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs, shape (N, M)."""
        x, z = check_counts(x, "x", len(self.vectors)), check_counts(z, "z", len(self.vectors))
        return self.scores(self.encode(x).double(), self.encode(z).double()).cpu().numpy()


class CosineTrainer:
    """Minimises the balanced logistic loss, at a rate that falls linearly to 0 over the `epochs`."""

    @own_torch_state()
    def __init__(
        self, docs: Counts, width: int, epochs: int | None, rng: np.random.Generator, device: torch.device
    ) -> None:
        docs = docs[np.diff(docs.indptr) > 1]
        n_docs, vocab_size = docs.shape
        if n_docs < 2:
            raise ValueError(f"training needs at least 2 documents of two or more different words, and has {n_docs}")
        frequency = np.bincount(docs.indices, minlength=vocab_size)
        rarity = np.sqrt(np.log((n_docs + 1) / np.maximum(frequency, 1))) * (frequency > 0)
        weights = (np.sqrt(docs.data) * rarity[docs.indices]).astype(np.float32)
        self._docs = sparse.csr_array((weights, docs.indices, docs.indptr), shape=docs.shape)
        self._rarity = torch.as_tensor(rarity[:, None], dtype=torch.float32, device=device)
        self._group = min(_GROUP, n_docs)
        self.batch_size = self._group * int(np.clip(n_docs // (8 * self._group), 1, _MOST_GROUPS))
        self.steps_per_epoch = n_docs // self.batch_size
        self.epochs = max(_EPOCHS, math.ceil(_LEAST_STEPS / self.steps_per_epoch)) if epochs is None else epochs
        initial = _INITIAL_SIZE * rng.standard_normal((vocab_size, width), dtype=np.float32)
        self._words = AdagradWords(torch.as_tensor(initial, device=device))
        self._bias = torch.tensor(-_SHARPNESS / 4, dtype=torch.float32, device=device)
        self._rng = rng

    @own_torch_state()
    def critic(self) -> CosineCritic:
        return CosineCritic(self._words.vectors().mul_(self._rarity), _SHARPNESS, float(self._bias))

    def run(self) -> Iterator[int]:
        """Yields each epoch's number as it ends."""
        for epoch in range(self.epochs):
            order = self._rng.permutation(self._docs.shape[0])[: self.steps_per_epoch * self.batch_size]
            for step, rows in enumerate(order.reshape(self.steps_per_epoch, -1)):
                self._step(self._docs[rows], 1 - (epoch + step / self.steps_per_epoch) / self.epochs)
            yield epoch + 1

    @own_torch_state()
    def _step(self, batch: Counts, remaining: float) -> None:
        sums = self._words.forward(sparse.vstack(split_words(batch, self._rng), format="csr"))
        x, z = normalize(sums, dim=1, eps=1e-2).view(2, -1, self._group, sums.shape[1])
        scores = torch.baddbmm(self._bias, x, z.transpose(1, 2), alpha=_SHARPNESS)
        slopes = logistic_slopes(scores.detach())
        torch.autograd.backward(scores, slopes)
        self._words.step(_RATE * remaining)
        self._words.shrink(1 - _DECAY * _RATE * remaining)
        self._bias -= _BIAS_RATE * remaining * slopes.sum() / self.batch_size


def logistic_slopes(scores: Tensor) -> Tensor:
    """The gradient of the balanced logistic loss, times twice the number of true pairs: those on the diagonals."""
    slopes = scores.sigmoid().div_(scores.shape[-1] - 1)
    slopes.diagonal(dim1=-2, dim2=-1).copy_(scores.diagonal(dim1=-2, dim2=-1).sigmoid() - 1)
    return slopes
