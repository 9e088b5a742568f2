"""The critics' networks, their default settings, and the device and torch state in which they run.

Each network encodes the two views once, and then turns pairs of codes into scores. A score is log odds, except that
the spectral loss reads the score of any network but the mixture as the odds themselves.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias, cast

import torch
from torch import Tensor, nn

from contrastive.conventions import check_fraction
from topicsim.data import Counts, Floats, Ints, check_integer

State: TypeAlias = dict[str, Tensor]

_CPU = torch.device("cpu")
_ROWS_AT_ONCE = 2**13
_MOST_WEIGHTS = 2**30  # in one layer
# For each number type, how small a product of exponentials may be and still have all its digits.
_SAFE_PRODUCTS = {torch.float32: 1e-30, torch.float64: 1e-290}
_JITTER = 0.1
_LEAST_LOG_FACTOR = -30.0  # a smaller factor adds nothing to the loss of a false pair, and makes slow subnormal numbers
_ENTRIES_AT_ONCE = 2**15
_INFERENCE_STEPS, _N_KNOTS = 3, 4
_OWN_SCALE, _CONSTANT_SCALE = 0.2, 3.0  # so that a step of Adam moves each term of the counts form about as far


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

    @classmethod
    def of_words(cls, words: Ints, vocab_size: int, device: torch.device) -> "Bags":
        """From an array with a row of words for each view."""
        flat = torch.as_tensor(words.ravel(), device=device)
        offsets = torch.arange(len(words) + 1, device=device) * words.shape[1]
        return cls(flat, torch.ones_like(flat), offsets, vocab_size)

    def dense(self, dtype: torch.dtype) -> Tensor:
        matrix = torch.zeros(len(self), self.vocab_size, dtype=dtype, device=self.words.device)
        matrix[torch.repeat_interleave(self.offsets.diff()), self.words] = self.counts.to(dtype)
        return matrix

    def padded(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Words and counts as rectangles with a row for each view, a few rows at a time. Padding has the count 0."""
        sizes = self.offsets.diff()
        width = int(sizes.max())
        if len(self) * width > _ENTRIES_AT_ONCE and (half := len(self) // 2):
            yield from self[0:half].padded()
            yield from self[half : len(self)].padded()
        else:
            is_word = torch.arange(width, device=sizes.device) < sizes[:, None]
            words, counts = (a.new_zeros(is_word.shape).masked_scatter_(is_word, a) for a in (self.words, self.counts))
            yield words, counts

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

    form: str | None = None  # its name as an `architecture`

    def copy_state(self) -> State:
        """A copy of the weights on the CPU, which later steps do not change."""
        return {name: widened(value.detach()).to("cpu", copy=True) for name, value in self.state_dict().items()}

    def precision(self) -> float:
        """The machine epsilon of the coarsest number type that a score passes through."""
        return max(torch.finfo(p.dtype).eps for p in self.parameters() if p.is_floating_point())

    @abstractmethod
    def encode_x(self, x: Bags) -> Tensor: ...

    def encode_z(self, z: Bags) -> Tensor:
        return self.encode_x(z)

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
        scores = self.all_pairs(x, z)
        if n_strata > 1:
            return scores.diagonal(), scores.gather(1, _negative_rows(x, n_strata, len(x) // n_strata - 1))
        return scores.diagonal(), _off_diagonal(scores[None])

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
        return cast(Tensor, self.encoders[0](x))

    def encode_z(self, z: Bags) -> Tensor:
        return cast(Tensor, self.encoders[-1](z))


class Mixture(TwoSided):
    """ĝ = Σ_r a_r(x) b_r(z)/w_r, with a, b and w on the simplex: the form of the single-topic g*."""

    form = "mixture"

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

    def contrast(self, x: Tensor, z: Tensor, n_strata: int = 1) -> tuple[Tensor, Tensor]:
        x, z = _by_stratum(x, n_strata), _by_stratum(z, n_strata)
        odds = x.clamp(min=_LEAST_LOG_FACTOR).exp() @ z.clamp(min=_LEAST_LOG_FACTOR).exp().mT
        return self.paired(x.flatten(0, 1), z.flatten(0, 1)), _off_diagonal(odds.log())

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


class _ShareWords(torch.autograd.Function):
    """Soft counts. Each step shares every word among the components, by its rates and by the counts of the step before.

    The gradient is written out, since autograd would make several arrays of (views, words, rank) at each step.
    """

    @staticmethod
    def forward(ctx: Any, rates: Tensor, smoothing: Tensor, words: Tensor, repeats: Tensor) -> Tensor:
        own = rates.index_select(0, words.flatten()).view(*words.shape, len(smoothing))
        counts, steps = own.new_zeros(len(own), 1, len(smoothing)), []
        for _ in range(_INFERENCE_STEPS):
            prior = counts + smoothing
            totals = prior @ own.mT
            scales = repeats[:, None] / totals
            pulls = scales @ own
            counts = prior * pulls
            steps.append((prior, totals, scales, pulls))
        ctx.kept = own, words, len(rates), steps
        return counts[:, 0].clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        own, words, vocab_size, steps = ctx.kept
        d_counts, d_smoothing, by_word, by_component = gradients[0][:, None], own.new_zeros(own.shape[2]), [], []
        for prior, totals, scales, pulls in reversed(steps):
            d_pulls = d_counts * prior
            d_totals = -(d_pulls @ own.mT) * scales / totals
            d_counts = d_counts * pulls + d_totals @ own
            d_smoothing += d_counts.sum(dim=(0, 1))
            by_word += [scales, d_totals]
            by_component += [d_pulls, prior]
        d_own = (torch.cat(by_word, dim=1).mT @ torch.cat(by_component, dim=1)).flatten(0, 1)
        return own.new_zeros(vocab_size, own.shape[2]).index_add_(0, words.flatten(), d_own), d_smoothing, None, None


class SoftCounts(Network):
    """The form for documents that mix topics. A view is read as soft counts c: how many words each component gave it.

    Against one word, LDA's g* is (Σ_r c_r(x) c_r(z)/w_r + α₀)/(|x||z| + α₀), with w = α/α₀. Its logarithm is the first
    term of log ĝ. The others are a distance between learned features of c(x) and c(z), a term in each view, and a
    constant. Each has a learned coefficient, a cubic in both log lengths that vanishes where a view has one word.

    A view of more than `longest` words has its counts scaled down to that length, since training met no longer one.
    """

    form = "counts"
    longest: Tensor

    def __init__(self, vocab_size: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("longest", torch.tensor(2.0))
        self.table = nn.Parameter(torch.empty(vocab_size, rank).uniform_(-0.1, 0.1))
        self.log_alpha = nn.Parameter(torch.full((rank,), -2.0))
        self.log_smoothing = nn.Parameter(torch.tensor(1.0))  # inference does best with a larger α than the odds do
        self.log_knots = nn.Parameter(torch.linspace(-1, 3, _N_KNOTS))
        # For each of four cubics in the length, a map from the knots to the features and to the view's own term.
        self.readout = nn.Parameter(0.5 * torch.eye(_N_KNOTS + 1, _N_KNOTS).repeat(4, 1, 1))
        self.coefficients = nn.Parameter(torch.zeros(4, 3, 3))

    def soft_counts(self, bags: Bags) -> Tensor:
        rates, smoothing = self.table.softmax(dim=1), (self.log_alpha + self.log_smoothing).exp()
        share: Callable[..., Tensor] = _ShareWords.apply
        return torch.cat([share(rates, smoothing, words, repeats) for words, repeats in bags.padded()])

    def keep_low_rank(self) -> None:
        """Takes the first term out for two of the longest views. Their log odds are then linear in few features, which
        a linear readout of enough landmarks can all recover."""
        self.coefficients.detach()[0, -1, -1] = 0

    def proportions(self, bags: Bags) -> Tensor:
        return nn.functional.normalize(self.soft_counts(bags) + self.log_alpha.exp(), p=1)

    def encode_x(self, x: Bags) -> Tensor:
        counts = self.soft_counts(x)
        length = counts.detach().sum(dim=1, keepdim=True)
        counts, length = counts * (self.longest / length).clamp(max=1), length.minimum(self.longest)
        t = length.clamp(min=1).log() / self.longest.log()
        cubics = torch.cat([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], dim=1)
        knots = (1 + counts[:, None] * self.log_knots.neg().exp()[:, None]).log()
        mapped = torch.tensordot(cubics, self.readout, dims=1) @ knots
        features, own = mapped[:, :-1].flatten(1), mapped[:, -1]
        scaled = counts * (-self.log_alpha.log_softmax(dim=0) / 2).exp()
        return torch.cat([length, _OWN_SCALE * own.sum(dim=1, keepdim=True), cubics[:, 1:], scaled, features], dim=1)

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        """The codes may have a first axis of strata."""
        rank, total = len(self.log_alpha), self.log_alpha.exp().sum()
        widths = [1, 1, 3, rank, _N_KNOTS * rank]
        x_length, x_own, x_cubics, x_counts, x_features = torch.split(x, widths, dim=-1)
        z_length, z_own, z_cubics, z_counts, z_features = torch.split(z, widths, dim=-1)
        one_word = ((x_counts @ z_counts.mT + total) / (x_length * z_length.mT + total)).log()
        squares = x_features.square().sum(dim=-1)[..., None] + z_features.square().sum(dim=-1)[..., None, :]
        closeness = x_features @ z_features.mT - squares / 2
        first, second, own, constant = self.coefficients
        terms = [
            (one_word, first + first.T - 1),
            (closeness, second + second.T + 1),
            (x_own, own + 1),
            (z_own.mT, own.T + 1),
            (_CONSTANT_SCALE, constant + constant.T),
        ]
        return sum((term * (x_cubics @ weights @ z_cubics.mT) for term, weights in terms), start=one_word)

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        return self.all_pairs(x[:, None], z[:, None]).flatten()

    def contrast(self, x: Tensor, z: Tensor, n_strata: int = 1) -> tuple[Tensor, Tensor]:
        scores = self.all_pairs(_by_stratum(x, n_strata), _by_stratum(z, n_strata))
        return scores.diagonal(dim1=1, dim2=2).flatten(), _off_diagonal(scores)


class Towers(TwoSided):
    """log ĝ = h₁(x)·h₂(z). The towers are never tied, which would force log ĝ(x, x) ≥ 0."""

    form = "towers"

    def paired(self, x: Tensor, z: Tensor) -> Tensor:
        return (x * z).sum(dim=1)

    def all_pairs(self, x: Tensor, z: Tensor) -> Tensor:
        return x @ z.T


class Pair(Network):
    """One network over both views joined. Its first layer is split as W₁x + W₂z, so each view meets it once."""

    form = "pair"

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
        return cast(Tensor, self.rest(x + z)[:, 0])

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


def _by_stratum(codes: Tensor, n_strata: int) -> Tensor:
    """Shape (n_strata, size, width). The last few rows sit out if the strata would be uneven."""
    return torch.unflatten(codes[: len(codes) - len(codes) % n_strata], 0, (-1, n_strata)).transpose(0, 1)


def _off_diagonal(scores: Tensor) -> Tensor:
    """The entries off the diagonal of each square matrix, in the order of their rows."""
    size = scores.shape[1]
    return torch.unflatten(scores.flatten(1)[:, 1:], 1, (size - 1, size + 1))[..., :-1]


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


_MIXTURE_DEFAULTS = ArchitectureDefaults((), 0.0, 0.005, partial(torch.optim.Adam, fused=True), 32_768)
_DEFAULTS = {
    "auto": _MIXTURE_DEFAULTS,
    "mixture": _MIXTURE_DEFAULTS,
    "counts": replace(_MIXTURE_DEFAULTS, n_reference=8192),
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
        if any(a * b > _MOST_WEIGHTS for a, b in pairwise([self.vocab_size, *self.hidden, self.rank])):
            raise ValueError(f"rank or hidden is too large: the limit is {_MOST_WEIGHTS:,} weights in a layer")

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
        if architecture == "counts":
            if self.hidden:
                raise ValueError(f"the counts critic has no hidden layers, and hidden is {self.hidden}")
            return SoftCounts(self.vocab_size, self.rank)
        widths = [*self.hidden, self.rank]
        if architecture == "towers":
            return Towers(self.vocab_size, widths, self.dropout, tied=False)
        return Mixture(self.vocab_size, widths, self.dropout, self.tied)
