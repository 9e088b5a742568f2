"""The critics' networks, their default settings, and the device and torch state in which they run.

Each network encodes the two views once, and then turns pairs of codes into scores. A score is log odds, except that
the spectral loss reads the score of any network but the mixture as the odds themselves.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from contrastive.conventions import check_fraction
from topicsim.data import Counts, Floats, check_integer

State: TypeAlias = dict[str, Tensor]

_CPU = torch.device("cpu")
_ROWS_AT_ONCE = 2**13
# For each number type, how small a product of exponentials may be and still have all its digits.
_SAFE_PRODUCTS = {torch.float32: 1e-30, torch.float64: 1e-290}
_JITTER = 0.1


def check_device(device: str | torch.device) -> torch.device:
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={str(device)!r} is not available: torch sees {torch.cuda.device_count()} CUDA devices"
        )
    return resolved


@contextmanager
def own_torch_state(seed: int | None = None, device: torch.device = _CPU) -> Iterator[None]:
    """Gradients on, autocast off, and new tensors in full float32 on the CPU, whatever the caller has set.

    With a `seed`, torch's generators for the CPU and for `device` start from it. The number of threads and a request
    for deterministic algorithms stay the caller's. It is also a decorator: `@own_torch_state()`.
    """
    with ExitStack() as stack:

        def change(setter: Callable[[Any], object], found: object, *wanted: object) -> None:
            # These settings are shared by all threads, so one is changed only if it has an unwanted value.
            if found not in wanted:
                stack.callback(setter, found)
                setter(wanted[0])

        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        # The cache is off, since a module that uses autocast itself would keep stale casts of its weights as it trains.
        stack.enter_context(torch.autocast("cpu", enabled=False, cache_enabled=False))
        if torch.is_autocast_enabled("cuda"):
            stack.enter_context(torch.autocast("cuda", enabled=False))
        if not torch.empty(0).is_cpu:
            stack.enter_context(_CPU)
        change(torch.set_default_dtype, torch.get_default_dtype(), torch.float32)
        if hasattr(torch.backends.mkldnn, "matmul"):  # from torch 2.9, where the older getter below can raise
            for backend in (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul):
                change(partial(setattr, backend, "fp32_precision"), backend.fp32_precision, "ieee", "none")
        else:
            change(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision(), "highest")
        if seed is not None:
            stack.enter_context(torch.random.fork_rng(devices=[device] if device.type == "cuda" else []))
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(seed)
        yield


def widened(values: Tensor) -> Tensor:
    """bfloat16 as float32, which holds it exactly. Sums in bfloat16 lose most digits, and NumPy has no such type."""
    return values.float() if values.dtype == torch.bfloat16 else values


@dataclass(frozen=True)
class Bags:
    """The rows of a sparse matrix of word counts or word weights, on a device."""

    words: Tensor
    counts: Tensor
    offsets: Tensor
    vocab_size: int

    @classmethod
    def of(cls, docs: Counts, device: torch.device) -> "Bags":
        words, offsets = (torch.as_tensor(a, dtype=torch.int64, device=device) for a in (docs.indices, docs.indptr))
        return cls(words, torch.as_tensor(docs.data, device=device), offsets, docs.shape[1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "Bags":
        offsets = self.offsets[rows.start : rows.stop + 1]
        entries = slice(int(offsets[0]), int(offsets[-1]))
        return Bags(self.words[entries], self.counts[entries], offsets - offsets[0], self.vocab_size)

    def dense(self, dtype: torch.dtype) -> Tensor:
        matrix = torch.zeros(len(self), self.vocab_size, dtype=dtype, device=self.words.device)
        matrix[torch.repeat_interleave(self.offsets.diff()), self.words] = self.counts.to(dtype)
        return matrix

    def __matmul__(self, vectors: Tensor) -> Tensor:
        """Each row's weighted sum of word vectors. It costs time only for the words present."""
        weights = self.counts.to(vectors.dtype)
        return nn.functional.embedding_bag(
            self.words, vectors, self.offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )


class BagLinear(nn.Module):
    """A linear layer on sparse counts."""

    def __init__(self, vocab_size: int, width: int, bound: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(vocab_size, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(width).uniform_(-bound, bound))

    def forward(self, bags: Bags) -> Tensor:
        return bags @ self.weight + self.bias


class Network(nn.Module, ABC):
    """What training and scoring need of every architecture."""

    def copy_state(self) -> State:
        """A copy of the weights on the CPU, which later steps do not change."""
        return {name: widened(value.detach()).to("cpu", copy=True) for name, value in self.state_dict().items()}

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
            return scores.diagonal(), scores.gather(1, _negative_rows(x, n_strata, size // n_strata - 1))
        return scores.diagonal(), scores.flatten()[1:].view(size - 1, size + 1)[:, :-1]

    def _contrast_by_shift(self, x: Tensor, z: Tensor, n_strata: int) -> tuple[Tensor, Tensor]:
        # True and false pairs share one pass. With a pass each, batch norm could tell them apart by their statistics.
        scores = self.paired(torch.cat([x, x]), torch.cat([z, z[_negative_rows(x, n_strata, 1)[:, 0]]]))
        return scores[: len(x)], scores[len(x) :]


class TwoSided(Network):
    """An encoder for each view, or one for both where the views are exchangeable."""

    def __init__(self, vocab_size: int, widths: Sequence[int], dropout: float, tied: bool) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(_encoder(vocab_size, widths, dropout) for _ in range(1 if tied else 2))

    def encode_x(self, x: Bags) -> Tensor:
        code: Tensor = self.encoders[0](x)
        return code

    def encode_z(self, z: Bags) -> Tensor:
        code: Tensor = self.encoders[-1](z)
        return code


class Mixture(TwoSided):
    """ĝ = Σ_r a_r(x) b_r(z)/w_r, with a, b and w on the simplex: the form of the single-topic g*."""

    def __init__(self, vocab_size: int, widths: Sequence[int], dropout: float, tied: bool) -> None:
        super().__init__(vocab_size, widths, dropout, tied)
        self.weight_logits = nn.Parameter(torch.zeros(widths[-1]))

    def encode_x(self, x: Bags) -> Tensor:
        return torch.log_softmax(super().encode_x(x) + self.weight_logits, dim=1)

    def encode_z(self, z: Bags) -> Tensor:
        log_factors = torch.log_softmax(super().encode_z(z) + self.weight_logits, dim=1)
        return log_factors - self.weight_logits.log_softmax(dim=0)

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        return torch.logsumexp(x + z, dim=1)

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        # A matrix product is much quicker than logsumexp, and is used unless it underflows or overflows.
        for dtype in dict.fromkeys([x.dtype, torch.float64]):
            odds, safe = x.to(dtype).exp() @ z.to(dtype).exp().T, _SAFE_PRODUCTS[dtype]
            low, high = torch.aminmax(odds.detach())
            if low > safe and high < 1 / safe:
                return odds.log().to(x.dtype)
        return super().all_pairs(x, z)

    def state_for(self, log_rates: Floats, shares: Floats) -> State:
        """The state in which a critic with no hidden layer has the odds of a mixture of multinomials.

        `log_rates` is (1, vocab_size, n_components), or has a table for each view, and `shares` has the components'
        weights. If the rank is larger, the heaviest components are copied and divide their weight with the copies, so
        that no weight is tiny. A tenth of the random initial weights is added to a copy, so that training can move it.
        """
        tables, weights = torch.as_tensor(log_rates), torch.as_tensor(shares)
        sources = list(range(len(weights)))
        while len(sources) < len(self.weight_logits):
            sources.append(int((weights / torch.tensor(sources).bincount()).argmax()))
        state = {"weight_logits": (weights / torch.tensor(sources).bincount())[sources].log()}
        centred = (tables - tables.mean(dim=2, keepdim=True))[..., sources]
        for view, table in enumerate(centred.expand(len(self.encoders), -1, -1)):
            jitter = _JITTER * self.get_parameter(f"encoders.{view}.0.weight").detach().cpu()
            jitter[:, : len(weights)] = 0
            state |= {f"encoders.{view}.0.weight": table + jitter, f"encoders.{view}.0.bias": torch.zeros(len(sources))}
        return {name: value.float() for name, value in state.items()}


class Towers(TwoSided):
    """log ĝ = h₁(x)·h₂(z). The towers are never tied, which would force log ĝ(x, x) ≥ 0."""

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


def _negative_rows(batch: Tensor, n_strata: int, count: int) -> Tensor:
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


@dataclass(frozen=True)
class ArchitectureDefaults:
    hidden: tuple[int, ...]
    dropout: float
    learning_rate: float
    optimiser: Callable[..., torch.optim.Optimizer]
    n_reference: int  # fewer where each reference view costs more


_DEFAULTS = {
    "mixture": ArchitectureDefaults((), 0.0, 0.005, partial(torch.optim.Adam, fused=True), 32_768),
    "towers": ArchitectureDefaults((64,), 0.0, 0.003, torch.optim.Adam, 8192),
    "pair": ArchitectureDefaults((300, 300, 300), 0.5, 0.001, torch.optim.RMSprop, 1024),
}
_USER_DEFAULTS = ArchitectureDefaults((), 0.0, 0.003, torch.optim.Adam, 1024)


def defaults_of(architecture: str | nn.Module) -> ArchitectureDefaults:
    if isinstance(architecture, nn.Module):
        return _USER_DEFAULTS
    if not isinstance(architecture, str) or architecture not in _DEFAULTS:
        raise ValueError(f"architecture must be one of {', '.join(_DEFAULTS)} or a torch module, not {architecture!r}")
    return _DEFAULTS[architecture]


@dataclass(frozen=True)
class Layout:
    """All that fixes a network's shape. It is saved whole, so a file outlives any change of defaults."""

    vocab_size: int
    rank: int
    hidden: Sequence[int]
    dropout: float
    tied: bool

    def __post_init__(self) -> None:
        check_integer(self.vocab_size, "the number of words in the vocabulary", minimum=1)
        object.__setattr__(self, "rank", check_integer(self.rank, "rank", minimum=1))
        if not isinstance(self.hidden, tuple | list):
            raise ValueError(f"hidden must be a tuple of layer widths, not {self.hidden!r}")
        object.__setattr__(self, "hidden", tuple(check_integer(width, "each of hidden", 1) for width in self.hidden))
        check_fraction(self.dropout, "dropout")

    def require_weights(self, architecture: str, n_stored: int) -> None:
        """Refuses a file whose header declares more or fewer weights than it holds, without allocating them."""
        with torch.device("meta"):
            needed = sum(value.numel() for value in self.build(architecture).state_dict().values())
        if needed != n_stored:
            raise ValueError(f"its layout needs {needed:,} weights, and it holds {n_stored:,}")

    def build(self, architecture: str | nn.Module) -> Network:
        defaults_of(architecture)
        if isinstance(architecture, nn.Module):
            return UserModule(architecture, self.vocab_size)
        if architecture == "pair":
            if not self.hidden:
                raise ValueError("hidden must have at least one layer for the pair critic")
            return Pair(self.vocab_size, self.hidden, self.dropout)
        if self.dropout and not self.hidden:
            raise ValueError("dropout acts on hidden layers, and there are none: set hidden, such as hidden=(64,)")
        widths = [*self.hidden, self.rank]
        if architecture == "towers":
            return Towers(self.vocab_size, widths, self.dropout, tied=False)
        return Mixture(self.vocab_size, widths, self.dropout, self.tied)
