"""A first layer whose training step costs time only for the words of the batch."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from topicsim.data import Counts

_SMALLEST_SCALE = 1e-3


def weighted_sums(rows: Counts, vectors: Tensor) -> Tensor:
    """`rows @ vectors`, for a sparse matrix in compressed form."""
    return _sums(rows.indices, rows.data, rows.indptr, vectors)


def _sums(indices: np.ndarray, weights: np.ndarray, offsets: np.ndarray, vectors: Tensor) -> Tensor:
    return torch.nn.functional.embedding_bag(
        torch.as_tensor(indices, dtype=torch.int64, device=vectors.device),
        vectors,
        torch.as_tensor(offsets, dtype=torch.int64, device=vectors.device),
        mode="sum",
        per_sample_weights=torch.as_tensor(weights, dtype=vectors.dtype, device=vectors.device),
        include_last_offset=True,
    )


class WordLayer(ABC):
    """A vector for each word, trained in place. Call `forward`, then backpropagate, then call `step`."""

    def __init__(self, vectors: Tensor) -> None:
        self._vectors, self._scale = vectors, 1.0

    def vectors(self) -> Tensor:
        return self._vectors * self._scale

    def forward(self, batch: Counts) -> Tensor:
        self._batch = batch
        self._output = weighted_sums(batch, self._vectors).mul_(self._scale).requires_grad_()
        return self._output

    def step(self, rate: float) -> None:
        assert self._output.grad is not None
        by_word = self._batch.tocsc()
        present = np.flatnonzero(np.diff(by_word.indptr))
        offsets = np.append(by_word.indptr[present], by_word.nnz)
        gradient = _sums(by_word.indices, by_word.data, offsets, self._output.grad.contiguous())
        words = torch.as_tensor(present, device=gradient.device)
        self._vectors.index_add_(0, words, self._change(words, gradient, rate / self._scale))

    def shrink(self, factor: float) -> None:
        """Weight decay of every word. It is kept as one number until that grows small."""
        self._scale *= factor
        if self._scale < _SMALLEST_SCALE:
            self._vectors.mul_(self._scale)
            self._scale = 1.0

    @abstractmethod
    def _change(self, words: Tensor, gradient: Tensor, rate: float) -> Tensor:
        """What to add to these words' vectors. It may overwrite the gradient."""


class AdagradWords(WordLayer):
    """Adagrad with one accumulator a word."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__(vectors)
        self._squares = vectors.new_zeros(len(vectors))

    def _change(self, words: Tensor, gradient: Tensor, rate: float) -> Tensor:
        self._squares[words] += gradient.norm(dim=1).square() / gradient.shape[1]
        return gradient.mul_((-rate / (self._squares[words].sqrt() + 1e-12))[:, None])


class RMSPropWords(WordLayer):
    """The same steps as torch's RMSprop. An absent word does not move, and its mean square decays when next seen."""

    _ALPHA, _EPSILON = 0.99, 1e-8

    def __init__(self, vectors: Tensor) -> None:
        super().__init__(vectors)
        self._squares = torch.zeros_like(vectors)
        self._last_seen, self._steps = vectors.new_zeros(len(vectors), dtype=torch.int64), 0

    def _change(self, words: Tensor, gradient: Tensor, rate: float) -> Tensor:
        self._steps += 1
        decay = torch.pow(self._ALPHA, self._steps - self._last_seen[words])
        self._last_seen[words] = self._steps
        squares = self._squares.index_select(0, words).mul_(decay[:, None])
        self._squares.index_copy_(0, words, squares.addcmul_(gradient, gradient, value=1 - self._ALPHA))
        return gradient.div_(squares.sqrt_().add_(self._EPSILON)).mul_(-rate)
