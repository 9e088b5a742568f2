"""Each architecture's defaults, and the network that a choice of settings builds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np
import torch
from torch import nn

from contrastive.networks import Mixture, Network, Pair, Towers, UserModule
from topicsim.data import check_integer


@dataclass(frozen=True)
class Defaults:
    hidden: tuple[int, ...]
    dropout: float
    learning_rate: float
    optimiser: Callable[..., torch.optim.Optimizer]
    n_reference: int  # fewer where each reference view costs more


_DEFAULTS = {
    "mixture": Defaults((), 0.0, 0.005, partial(torch.optim.Adam, fused=True), 32_768),
    "towers": Defaults((64,), 0.0, 0.003, torch.optim.Adam, 8192),
    "pair": Defaults((300, 300, 300), 0.5, 0.001, torch.optim.RMSprop, 1024),
}
_USER_DEFAULTS = Defaults((), 0.0, 0.003, torch.optim.Adam, 1024)


def defaults_of(architecture: str | nn.Module) -> Defaults:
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
        """A file's header could ask for any size, so its network is first built without memory."""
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


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_fraction(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{name} must be at least 0 and less than 1, not {value!r}")
    return float(value)


def check_rate(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)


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
