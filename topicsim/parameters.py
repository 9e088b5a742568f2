"""Checks on the numbers that define a model or a label, and the base class that repeats them on assignment."""

import math
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from numbers import Real
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topicsim.data import Counts, Floats, Seed, as_float64
from topicsim.streams import stream

T = TypeVar("T")

# Wide enough for probabilities stored in float32.
SUM_TOLERANCE = 1e-5


def check_array(values: ArrayLike, name: str, ndim: int | None = None) -> Floats:
    """A finite, read-only float64 copy: results are cached, so parameters must not change."""
    try:
        array = np.array(as_float64(values))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a rectangular array of numbers") from None
    except OverflowError:
        raise ValueError(f"{name} holds a number that is too large for float64") from None
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), not the shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name}{_place(~np.isfinite(array))} is NaN or infinite")
    array.flags.writeable = False
    return array


def check_number(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    number = math.nan
    with suppress(OverflowError):  # an integer past float64
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    if not low <= number <= high:
        raise ValueError(f"{name} must lie between {low:g} and {high:g}, not {value!r}")
    return number


def check_share(value: object, name: str) -> float:
    if not 0 < (number := check_number(value, name)) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return number


def check_choice(value: T, name: str, choices: Collection[object]) -> T:
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
    return value


def check_distribution(values: ArrayLike, name: str, ndim: int) -> Floats:
    """Probabilities that sum to 1 over the whole array."""
    array = _check_non_negative(values, name, ndim)
    if abs(array.sum() - 1) > SUM_TOLERANCE:
        raise ValueError(f"{name} sums to {array.sum():.8g}, not 1")
    return check_array(array / array.sum(), name)


def check_topics(values: ArrayLike) -> Floats:
    topics = _check_non_negative(values, "topics", ndim=2)
    sums = topics.sum(axis=1)
    wrong = np.abs(sums - 1) > SUM_TOLERANCE
    if wrong.any():
        transposed = np.allclose(topics.sum(axis=0), 1, rtol=0, atol=SUM_TOLERANCE)
        hint = (
            "; its columns do, and topics is (K, V), so pass the transpose"
            if transposed
            else "; to normalise weights or rounded numbers, pass topics / topics.sum(axis=1, keepdims=True)"
        )
        raise ValueError(f"topics: row {wrong.argmax()} sums to {sums[wrong][0]:.8g}, not 1{hint}")
    return check_array(topics / sums[:, None], "topics")


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(f"seed must be a whole number of at least 0 or a Generator, not {seed!r}") from None


def own_generator(seed: Seed, purpose: str) -> np.random.Generator:
    """A stream for the draws inside one of our calls, independent of what the caller draws from the same seed."""
    return stream(int(generator(seed).integers(2**63)), purpose)


def _check_non_negative(values: ArrayLike, name: str, ndim: int) -> Floats:
    array = check_array(values, name, ndim)
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if (array < 0).any():
        raise ValueError(f"{name}{_place(array < 0)} is negative")
    return array


def _place(wrong: ArrayLike) -> str:
    """Where the first True entry is, in words for an error message."""
    index = np.argwhere(wrong)[0]
    if len(index) == 2:
        return f": row {index[0]}, column {index[1]}"
    return f": entry {index[0]}" if len(index) else ""


def check_function(function: Callable[[Counts], Any], name: str, ndim: int) -> Callable[[Counts], Floats]:
    """Wrap a user's function of a count matrix, so that each of its results is checked."""
    if not callable(function):
        raise ValueError(f"{name} must be a function of a count matrix; a Table takes arrays of values")

    def call(x: Counts) -> Floats:
        result = function(x)
        values = check_array(result.toarray() if sparse.issparse(result) else result, name, ndim)
        if len(values) != x.shape[0]:
            raise ValueError(f"{name} gave {len(values)} rows for {x.shape[0]} documents")
        return values

    return call


class Assignable:
    """An object whose parameters can be assigned to, without leaving results of the old ones behind.

    Each of `_PARAMETERS` is checked whenever it is set, and its array is read-only.
    `revision` counts the assignments since construction, so that whoever caches results can tell that they are old.
    """

    revision: int = 0
    _PARAMETERS: ClassVar[tuple[str, ...]] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._PARAMETERS:
            self._set(**{name: value})
            self._derive()
        else:
            super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Pickling and deep copying make arrays writeable again.
        for name in self._PARAMETERS:
            if isinstance(value := state.get(name), np.ndarray):
                value.flags.writeable = False

    def _set(self, **parameters: Any) -> None:
        """Check and store parameters. A constructor calls `_derive` itself, once all are set."""
        for name, value in parameters.items():
            replaces = name in vars(self)
            vars(self)[name] = self._check_parameter(name, value)
            if replaces:
                self.revision += 1

    def _check_parameter(self, name: str, value: Any) -> Any:
        raise NotImplementedError

    def _derive(self) -> None:
        """Compute again whatever is kept that depends on the parameters."""
