"""The pair critic of Hsu's talk on a large vocabulary: `networks.Pair`, its first layer updated word by word."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from contrastive.loss import balanced_logistic
from contrastive.networks import Pair
from contrastive.torch_state import own_torch_state
from contrastive.views import halves, split
from contrastive.words import RMSPropWords, weighted_sums
from topicsim.data import Counts, CountsLike, Floats, check_counts, chunks

_HIDDEN = (300, 300, 300)
_PAIRS_AT_ONCE = 2048  # their activations stay in the processor's cache


class JoinedCritic:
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
        # The first norm is affine, so each view goes through it alone.
        z_codes = self._first_norm(weighted_sums(z, self._z_vectors))
        z_codes -= self._first_norm(torch.zeros_like(self._bias)[None])
        result = np.empty((x.shape[0], z.shape[0]))
        for rows in chunks(len(result), _PAIRS_AT_ONCE // max(1, len(z_codes))):
            x_codes = self._first_norm(weighted_sums(x[rows], self._x_vectors) + self._bias)
            hidden = (x_codes[:, None] + z_codes).relu_()
            for layer in self._inner:
                hidden = layer(hidden).relu_()
            result[rows] = self._last(hidden)[..., 0].cpu().numpy()
        return result


class JoinedTrainer:
    """RMSProp on halves dealt afresh, one false pair for each true one. Weights and dropout use torch's generator."""

    @own_torch_state()
    def __init__(
        self, vocab_size: int, device: torch.device, dropout: float = 0.1, rate: float = 0.002, batch_size: int = 512
    ) -> None:
        network = Pair(vocab_size, _HIDDEN, dropout).to(device)
        self._words = RMSPropWords(torch.cat([network.first_x.weight, network.first_z.weight]).detach())
        self._bias, self._rest = network.first_x.bias, network.rest
        self._optimiser = torch.optim.RMSprop([self._bias, *self._rest.parameters()], lr=rate)
        self._rate, self.batch_size = rate, batch_size

    def critic(self) -> JoinedCritic:
        return JoinedCritic(self._words.vectors(), self._bias, self._rest)

    def run(self, docs: Counts, epochs: int, rng: np.random.Generator) -> Iterator[int]:
        """Yields each epoch's number as it ends. The rate falls linearly to 0."""
        n_batches = max(1, docs.shape[0] // self.batch_size)
        for epoch in range(epochs):
            for step, rows in enumerate(np.array_split(rng.permutation(docs.shape[0]), n_batches)):
                batch = docs[rows]
                self.step(*split(batch, halves(batch, rng), rng), 1 - (epoch + step / n_batches) / epochs)
            yield epoch + 1

    @own_torch_state()
    def step(self, x: Counts, z: Counts, remaining: float = 1.0) -> None:
        x_codes, z_codes = self._words.forward(sparse.block_diag([x, z], format="csr")).chunk(2)
        # One pass for both classes, or batch norm reads the class off the batch.
        scores = self._rest(torch.cat([x_codes + z_codes, x_codes + z_codes.roll(1, dims=0)]) + self._bias)
        self._optimiser.zero_grad()
        torch.autograd.backward(balanced_logistic(*scores.chunk(2)))
        self._optimiser.param_groups[0]["lr"] = self._rate * remaining
        self._optimiser.step()
        self._words.step(self._rate * remaining)
