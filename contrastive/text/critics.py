"""Two critics for a large vocabulary, whose training steps cost time only for the words of the batch.

The cosine critic is the one behind `ContrastiveEmbedding`. The pair critic is the one of Hsu's talk, which the study
compares it with.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.fusion import fuse_linear_bn_eval

from contrastive.losses import balanced_logistic
from contrastive.networks import Bags, Pair, defaults_of, own_torch_state
from contrastive.views import ViewPairs, split_words
from topicsim.data import Counts, CountsLike, Floats, check_counts, chunks

# The cosine critic's settings were all chosen on held-out training articles of AG News. A small sharpness makes it
# learn topics. With a large one it learns to tell single stories apart, and a classifier on its features does worse.
_SHARPNESS = 3.5
_RATE, _BIAS_RATE, _DECAY, _INITIAL_SIZE = 0.15, 0.5, 0.1, 0.1
_GROUP, _MAX_GROUPS = 64, 32  # a document's negatives are the others of its group
_EPOCHS, _LEAST_STEPS = 30, 400

_PAIR_BATCH, _PAIR_DROPOUT, _PAIR_RATE = 512, 0.1, 0.002
_PAIRS_AT_ONCE = 2048  # few enough for their activations to stay in the processor's cache
_SMALLEST_SCALE = 1e-3


def _weighted_sums(rows: Counts, vectors: Tensor) -> Tensor:
    return Bags.of(rows, vectors.device) @ vectors


class WordLayer(ABC):
    """A vector for each word, trained in place. Call `forward`, then backpropagate, then call `step`."""

    def __init__(self, vectors: Tensor) -> None:
        self._vectors, self._scale = vectors, 1.0

    def vectors(self) -> Tensor:
        return self._vectors * self._scale

    def forward(self, batch: Counts) -> Tensor:
        self._batch = batch
        self._output = _weighted_sums(batch, self._vectors).mul_(self._scale).requires_grad_()
        return self._output

    def step(self, rate: float) -> None:
        assert self._output.grad is not None
        by_word = self._batch.tocsc()
        present = np.flatnonzero(np.diff(by_word.indptr))
        offsets = np.append(by_word.indptr[present], by_word.nnz)
        transposed = sparse.csr_array((by_word.data, by_word.indices, offsets), (len(present), by_word.shape[0]))
        gradient = _weighted_sums(transposed, self._output.grad.contiguous())
        words = torch.as_tensor(present, device=gradient.device)
        self._vectors.index_add_(0, words, self._change(words, gradient, rate / self._scale))

    def shrink(self, factor: float) -> None:
        """Weight decay of every word. The factors pile up in one scale, which is applied only when it gets small."""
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


class TextTrainer(ABC):
    """The training loop of both critics, with a learning rate that falls linearly to 0.

    It runs `epochs` epochs, or more if that is needed to take `min_steps` steps.
    """

    def __init__(self, steps_per_epoch: int, epochs: int, min_steps: int) -> None:
        self.steps_per_epoch, self.epochs = steps_per_epoch, max(epochs, math.ceil(min_steps / steps_per_epoch))

    def run(self) -> Iterator[int]:
        """Yields each epoch's number as it ends."""
        for epoch in range(self.epochs):
            with own_torch_state():
                for step, (x, z) in enumerate(self._batches()):
                    self._step(x, z, 1 - (epoch + step / self.steps_per_epoch) / self.epochs)
            yield epoch + 1

    @abstractmethod
    def _batches(self) -> Iterator[tuple[Counts, Counts]]:
        """The two views of each batch of one epoch."""

    @abstractmethod
    def _step(self, x: Counts, z: Counts, remaining: float) -> None:
        """One step on the balanced logistic loss, at the share `remaining` of the first learning rate."""


@dataclass(frozen=True, eq=False)
class CosineCritic:
    """log ĝ(x, z) = sharpness·h(x)·h(z) + bias.

    `vectors` has a row for each word. h sums a document's rows, weighted by the square roots of their counts, and is
    scaled to length 1.
    """

    vectors: Tensor
    sharpness: float
    bias: float

    @own_torch_state()
    def encode(self, docs: Counts) -> Tensor:
        """h for each document, or 0 for one with no word that was seen in training."""
        return normalize(_weighted_sums(docs.sqrt(), self.vectors), dim=1)

    @own_torch_state()
    def scores(self, x_codes: Tensor, z_codes: Tensor) -> Tensor:
        return (x_codes @ z_codes.T).mul_(self.sharpness).add_(self.bias)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs, shape (N, M)."""
        x, z = check_counts(x, "x", len(self.vectors)), check_counts(z, "z", len(self.vectors))
        return self.scores(self.encode(x).double(), self.encode(z).double()).cpu().numpy()


class CosineTrainer(TextTrainer):
    """Trains a `CosineCritic` by Adagrad, on views that share no word. `epochs=None` goes by the corpus's size."""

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
        self.batch_size = self._group * int(np.clip(n_docs // (8 * self._group), 1, _MAX_GROUPS))
        duration = (_EPOCHS, _LEAST_STEPS) if epochs is None else (epochs, 0)
        super().__init__(n_docs // self.batch_size, *duration)
        initial = _INITIAL_SIZE * rng.standard_normal((vocab_size, width), dtype=np.float32)
        self._words = AdagradWords(torch.as_tensor(initial, device=device))
        self._bias = torch.tensor(-_SHARPNESS / 4, dtype=torch.float32, device=device)
        self._rng = rng

    @own_torch_state()
    def critic(self) -> CosineCritic:
        return CosineCritic(self._words.vectors().mul_(self._rarity), _SHARPNESS, float(self._bias))

    def _batches(self) -> Iterator[tuple[Counts, Counts]]:
        order = self._rng.permutation(self._docs.shape[0])[: self.steps_per_epoch * self.batch_size]
        return (split_words(self._docs[rows], self._rng) for rows in order.reshape(self.steps_per_epoch, -1))

    def _step(self, x: Counts, z: Counts, remaining: float) -> None:
        sums = self._words.forward(sparse.vstack([x, z], format="csr"))
        x_codes, z_codes = normalize(sums, dim=1, eps=1e-2).view(2, -1, self._group, sums.shape[1])
        scores = torch.baddbmm(self._bias, x_codes, z_codes.transpose(1, 2), alpha=_SHARPNESS)
        slopes = logistic_slopes(scores.detach())
        torch.autograd.backward(scores, slopes)
        self._words.step(_RATE * remaining)
        self._words.shrink(1 - _DECAY * _RATE * remaining)
        self._bias -= _BIAS_RATE * remaining * slopes.sum() / self.batch_size


def logistic_slopes(scores: Tensor) -> Tensor:
    """The gradient of the balanced logistic loss, times twice the number of true pairs, which are the diagonals."""
    slopes = scores.sigmoid().div_(scores.shape[-1] - 1)
    slopes.diagonal(dim1=-2, dim2=-1).copy_(scores.diagonal(dim1=-2, dim2=-1).sigmoid() - 1)
    return slopes


class PairCritic:
    """A trained pair network for scoring, with each batch norm folded into the layer before it."""

    @own_torch_state()
    @torch.no_grad()
    def __init__(self, vectors: Tensor, bias: Tensor, rest: nn.Sequential) -> None:
        layers = copy.deepcopy(rest).eval()
        norms = [layer for layer in layers if isinstance(layer, nn.BatchNorm1d)]
        *inner, self._last = (layer for layer in layers if isinstance(layer, nn.Linear))
        self._inner = [fuse_linear_bn_eval(linear, norm) for linear, norm in zip(inner, norms[1:], strict=True)]
        self._x_vectors, self._z_vectors = vectors.chunk(2)
        self._bias, self._first_norm = bias.detach().clone(), norms[0]

    @own_torch_state()
    @torch.no_grad()
    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs, shape (N, M)."""
        x, z = check_counts(x, "x", len(self._x_vectors)), check_counts(z, "z", len(self._z_vectors))
        # The first batch norm is affine, so it is applied to each view alone, and its offset is counted once.
        z_codes = self._first_norm(_weighted_sums(z, self._z_vectors))
        z_codes -= self._first_norm(torch.zeros_like(self._bias)[None])
        result = np.empty((x.shape[0], z.shape[0]))
        for rows in chunks(len(result), _PAIRS_AT_ONCE // max(1, len(z_codes))):
            x_codes = self._first_norm(_weighted_sums(x[rows], self._x_vectors) + self._bias)
            hidden = (x_codes[:, None] + z_codes).relu_()
            for layer in self._inner:
                hidden = layer(hidden).relu_()
            result[rows] = self._last(hidden)[..., 0].cpu().numpy()
        return result


class PairTrainer(TextTrainer):
    """Trains `networks.Pair` by RMSProp, with one false pair for each true one.

    Each epoch halves the documents afresh, and thins the halves to independent lengths, as `OddsEstimator` does.
    The initial weights and dropout use torch's generator.
    """

    @own_torch_state()
    def __init__(
        self, docs: Counts, epochs: int, rng: np.random.Generator, device: torch.device, min_steps: int = 0
    ) -> None:
        super().__init__(max(1, docs.shape[0] // _PAIR_BATCH), epochs, min_steps)
        self._pairs, self._rng = ViewPairs.of_documents(docs), rng
        network = Pair(docs.shape[1], defaults_of("pair").hidden, _PAIR_DROPOUT).to(device)
        self._words = RMSPropWords(torch.cat([network.first_x.weight, network.first_z.weight]).detach())
        self._bias, self._rest = network.first_x.bias, network.rest
        self._optimiser = torch.optim.RMSprop([self._bias, *self._rest.parameters()], lr=_PAIR_RATE)

    def critic(self) -> PairCritic:
        return PairCritic(self._words.vectors(), self._bias, self._rest)

    def _batches(self) -> Iterator[tuple[Counts, Counts]]:
        x, z = self._pairs.deal(self._rng)
        for start, stop in pairwise(np.linspace(0, x.shape[0], self.steps_per_epoch + 1, dtype=int)):
            yield x[start:stop], z[start:stop]

    def _step(self, x: Counts, z: Counts, remaining: float) -> None:
        x_codes, z_codes = self._words.forward(sparse.block_diag([x, z], format="csr")).chunk(2)
        # True and false pairs share one pass. With a pass each, batch norm could tell them apart by their statistics.
        scores = self._rest(torch.cat([x_codes + z_codes, x_codes + z_codes.roll(1, dims=0)]) + self._bias)
        self._optimiser.zero_grad()
        torch.autograd.backward(balanced_logistic(*scores.chunk(2)))
        self._optimiser.param_groups[0]["lr"] = _PAIR_RATE * remaining
        self._optimiser.step()
        self._words.step(_PAIR_RATE * remaining)
