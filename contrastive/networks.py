"""The critics. Each encodes the two views once, then turns pairs of codes into scores.

A score is log odds, except that the spectral loss reads any but the mixture's as the odds themselves.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from contrastive.bags import BagLinear, Bags

_ROWS_AT_ONCE = 2**13
# For each number type, how small a product of exponentials may be and still have all its digits.
_SAFE_PRODUCTS = {torch.float32: 1e-30, torch.float64: 1e-290}
_JITTER = 0.1


def widened(values: Tensor) -> Tensor:
    """bfloat16 as float32, which holds it exactly. Sums in bfloat16 lose most digits, and NumPy has no such type."""
    return values.float() if values.dtype == torch.bfloat16 else values


class Network(nn.Module, ABC):
    def precision(self) -> float:
        """The machine epsilon of the coarsest number type that a score passes through."""
        return max(torch.finfo(p.dtype).eps for p in self.parameters() if p.is_floating_point())

    @abstractmethod
    def encode_x(self, x: Bags) -> Tensor: ...

    @abstractmethod
    def encode_z(self, z: Bags) -> Tensor: ...

    @abstractmethod
    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        """Scores of codes row by row, shape (N,)."""

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        """Scores of all pairs of codes, shape (N, M)."""
        return torch.cat(
            [
                self.paired(part.repeat_interleave(len(z), dim=0), z.repeat(len(part), 1)).reshape(len(part), len(z))
                for part in torch.split(x, max(1, _ROWS_AT_ONCE // len(z)))
            ]
        )

    def contrast(self, x: Tensor, z: Tensor, n_strata: int = 1) -> tuple[Tensor, Tensor]:
        """Scores of a batch's true pairs, and of false pairs from one stratum: equally many for each x, in order."""
        scores, size = self.all_pairs(x, z), len(x)
        if n_strata > 1:
            return scores.diagonal(), scores.gather(1, _others(x, n_strata, size // n_strata - 1))
        return scores.diagonal(), scores.flatten()[1:].view(size - 1, size + 1)[:, :-1]

    def _contrast_by_shift(self, x: Tensor, z: Tensor, n_strata: int) -> tuple[Tensor, Tensor]:
        # One pass for both classes: given a pass each, batch norm reads the class off the batch statistics.
        scores = self.paired(torch.cat([x, x]), torch.cat([z, z[_others(x, n_strata, 1)[:, 0]]]))
        return scores[: len(x)], scores[len(x) :]


class TwoSided(Network):
    """An encoder for each view, or one for both where the views are exchangeable."""

    def __init__(self, vocab_size: int, widths: Sequence[int], dropout: float, tied: bool) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(_encoder(vocab_size, widths, dropout) for _ in range(1 if tied else 2))

    @abstractmethod
    def embed(self, x: Bags) -> Tensor:
        """The direct embedding."""


class Mixture(TwoSided):
    """ĝ = Σ_r a_r(x) b_r(z)/w_r, with a, b and w on the simplex: the form of the single-topic g*."""

    def __init__(self, vocab_size: int, widths: Sequence[int], dropout: float, tied: bool) -> None:
        super().__init__(vocab_size, widths, dropout, tied)
        self.weight_logits = nn.Parameter(torch.zeros(widths[-1]))

    def encode_x(self, x: Bags) -> Tensor:
        return torch.log_softmax(self.encoders[0](x) + self.weight_logits, dim=1)

    def encode_z(self, z: Bags) -> Tensor:
        log_factors = torch.log_softmax(self.encoders[-1](z) + self.weight_logits, dim=1)
        return log_factors - self.weight_logits.log_softmax(dim=0)

    def embed(self, x: Bags) -> Tensor:
        return self.encode_x(x).exp()

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        return torch.logsumexp(x + z, dim=1)

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        for dtype in dict.fromkeys([x.dtype, torch.float64]):
            odds, safe = x.to(dtype).exp() @ z.to(dtype).exp().T, _SAFE_PRODUCTS[dtype]
            low, high = torch.aminmax(odds.detach())
            if low > safe and high < 1 / safe:
                return odds.log().to(x.dtype)
        return super().all_pairs(x, z)

    def state_for(self, log_rates: Tensor, weights: Tensor) -> dict[str, Tensor]:
        """The state in which a critic with no hidden layer has the odds of a mixture of multinomials.

        `log_rates` is (1, vocab_size, n_components), or has a table for each view. Spare places hold copies of the
        heaviest components and share their weight, so none is left with a tiny one. A trace of the random weights
        lets training tell the copies apart.
        """
        sources = list(range(len(weights)))
        while len(sources) < len(self.weight_logits):
            sources.append(int((weights / torch.tensor(sources).bincount()).argmax()))
        state = {"weight_logits": (weights / torch.tensor(sources).bincount())[sources].log()}
        centred = (log_rates - log_rates.mean(dim=2, keepdim=True))[..., sources]
        for view, table in enumerate(centred.expand(len(self.encoders), -1, -1)):
            jitter = _JITTER * self.get_parameter(f"encoders.{view}.0.weight").detach().cpu()
            jitter[:, : len(weights)] = 0
            state |= {f"encoders.{view}.0.weight": table + jitter, f"encoders.{view}.0.bias": torch.zeros(len(sources))}
        return {name: value.float() for name, value in state.items()}


class Towers(TwoSided):
    """log ĝ = h₁(x)·h₂(z). The towers are never tied, which would force log ĝ(x, x) ≥ 0."""

    def encode_x(self, x: Bags) -> Tensor:
        code: Tensor = self.encoders[0](x)
        return code

    def encode_z(self, z: Bags) -> Tensor:
        code: Tensor = self.encoders[1](z)
        return code

    def embed(self, x: Bags) -> Tensor:
        return self.encode_x(x)

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        return (x * z).sum(dim=1)

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        return x @ z.T


class Pair(Network):
    """One network over both views joined. Its first layer is split as W₁x + W₂z, so each view meets it once."""

    def __init__(self, vocab_size: int, hidden: Sequence[int], dropout: float) -> None:
        super().__init__()
        bound = (2 * vocab_size) ** -0.5  # PyTorch's own, for a layer that takes both views
        self.first_x, self.first_z = (BagLinear(vocab_size, hidden[0], bound) for _ in range(2))
        self.rest = nn.Sequential()
        for width, next_width in pairwise([*hidden, 1]):
            self.rest.extend([nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, next_width)])

    def encode_x(self, x: Bags) -> Tensor:
        return self.first_x.forward(x)

    def encode_z(self, z: Bags) -> Tensor:
        return self.first_z.forward(z)

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        scores: Tensor = self.rest(x + z)
        return scores[:, 0]

    def contrast(self, x: Tensor, z: Tensor, n_strata: int = 1) -> tuple[Tensor, Tensor]:
        return self._contrast_by_shift(x, z, n_strata)


class UserModule(Network):
    """A copy of a module whose forward(x, z) takes dense counts, and scores either all pairs or row by row."""

    _output_dtype = torch.float64  # for pickles from before it was noted

    def __init__(self, module: nn.Module, vocab_size: int) -> None:
        super().__init__()
        self.module = copy.deepcopy(module).cpu().eval()
        dtypes = [_check_dtype(p.dtype, "weights") for p in self.module.parameters() if p.is_floating_point()]
        if not dtypes:
            raise ValueError("architecture: the module has no weights to train")
        self._dtype = dtypes[0]
        probe = torch.ones(3, vocab_size, dtype=self._dtype)
        try:
            with torch.no_grad():
                scores = self.module(probe, probe)
                shape = tuple(scores.shape)
        except (AttributeError, RuntimeError, TypeError) as error:
            raise ValueError(
                f"architecture: the module's forward(x, z) failed on counts of shape (3, {vocab_size}): {error}"
            ) from error
        if _squeezed(shape) not in ((3, 3), (3,)):
            raise ValueError(
                f"architecture: given 3 rows of x and of z, the module returned the shape {shape}; it must return "
                "scores for all pairs, (3, 3), or row by row, (3,)"
            )
        self._scores_all_pairs, self._output_dtype = _squeezed(shape) == (3, 3), _check_dtype(scores.dtype, "scores")

    def precision(self) -> float:
        return max(super().precision(), torch.finfo(self._output_dtype).eps)

    def encode_x(self, x: Bags) -> Tensor:
        return x.dense(self._dtype)

    def encode_z(self, z: Bags) -> Tensor:
        return z.dense(self._dtype)

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        return self.all_pairs(x, z).diagonal() if self._scores_all_pairs else self._scores(x, z, (len(x),))

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        return self._scores(x, z, (len(x), len(z))) if self._scores_all_pairs else super().all_pairs(x, z)

    def contrast(self, x: Tensor, z: Tensor, n_strata: int = 1) -> tuple[Tensor, Tensor]:
        return (super().contrast if self._scores_all_pairs else self._contrast_by_shift)(x, z, n_strata)

    def _scores(self, x: Tensor, z: Tensor, shape: tuple[int, ...]) -> Tensor:
        scores = self.module(x, z)
        if _squeezed(scores.shape) != _squeezed(shape):
            raise ValueError(f"architecture: the module returned the shape {tuple(scores.shape)}, and not {shape}")
        return widened(scores.reshape(shape))


def _others(batch: Tensor, n_strata: int, count: int) -> Tensor:
    """For each row, the `count` rows before it in its stratum, going round. Row i is in stratum i mod `n_strata`."""
    rows, steps = torch.arange(len(batch), device=batch.device)[:, None], torch.arange(count, device=batch.device) + 1
    stratum = rows % n_strata
    size = (len(batch) - stratum + n_strata - 1) // n_strata
    return stratum + n_strata * ((rows // n_strata - steps) % size)


def _squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _check_dtype(dtype: torch.dtype, what: str) -> torch.dtype:
    # The gradient of a mean over a batch's pairs underflows float16.
    if dtype not in (torch.bfloat16, torch.float32, torch.float64):
        raise ValueError(
            f"architecture: the module's {what} are {dtype}, and training needs bfloat16, float32 or float64"
        )
    return dtype


def _encoder(vocab_size: int, widths: Sequence[int], dropout: float) -> nn.Sequential:
    layers = nn.Sequential(BagLinear(vocab_size, widths[0], bound=0.1))
    for width, next_width in pairwise(widths):
        layers.extend([nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, next_width)])
    return layers
