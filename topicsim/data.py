"""Count matrices and the critic protocol, with their checks: all that a learner may know of the documents."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeGuard, TypeVar, cast, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Counts: TypeAlias = sparse.csr_array
CountsLike: TypeAlias = Any
Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None

_T = TypeVar("_T")

_LARGEST_COUNT = 2**53
# Beyond this, the square of the odds is close to overflowing float64.
_LARGEST_LOG_ODDS = 300.0


@runtime_checkable
class Critic(Protocol):
    """Anything that scores pairs of views: a topic model (g*), a fitted estimator (ĝ), or your own.

    This is a protocol, so a critic need not inherit from it. In place of `log_odds`, a critic may have a method
    `odds(x, z)` with the same arguments, whose values may be negative.

    Examples
    --------
    >>> class Independent:
    ...     def log_odds(self, x, z):
    ...         return np.zeros((x.shape[0], z.shape[0]))
    >>> isinstance(Independent(), Critic)
    True
    """

    def log_odds(self, x: CountsLike, z: CountsLike) -> NDArray[np.floating[Any]]:
        """Score every row of `x` against every row of `z`.

        Parameters
        ----------
        x, z : count matrices of shapes (N, V) and (M, V)
            Views, one in each row.

        Returns
        -------
        ndarray of shape (N, M)
            The log odds that two views come from one document. They may be −inf, but not NaN or +inf.
        """
        ...


class SignedCritic(Protocol):
    """A critic that gives the odds themselves, which may be negative. It needs no `log_odds`."""

    def odds(self, x: CountsLike, z: CountsLike) -> NDArray[np.floating[Any]]:
        """Odds of every row of `x` against every row of `z`, shape (N, M)."""
        ...


AnyCritic: TypeAlias = Critic | SignedCritic


class NegativeOdds(ValueError):
    """A signed critic was asked for something that needs its logarithm."""


class CsrArrays(NamedTuple):
    """The three arrays of a sparse count matrix, as int64: the one form that the kernels are compiled for.

    Document i has `counts[j]` of `words[j]`, for j from `offsets[i]` up to `offsets[i + 1]`.
    """

    offsets: Ints
    words: Ints
    counts: Ints


def counts(documents: Iterable[Iterable[int] | Iterable[tuple[int, float]]], vocab_size: int) -> Counts:
    """Turn documents into a sparse count matrix.

    Parameters
    ----------
    documents : iterable
        Each lists its word ids, maps ids to counts as a `Counter` does, or lists (id, count) tuples as gensim does.
    vocab_size : int
        The number of words. Their ids run from 0 to `vocab_size` − 1.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_docs, vocab_size)
        How often each word occurs in each document.

    Examples
    --------
    >>> counts([[0, 2, 2], {1: 4}, [(0, 3), (2, 1)]], vocab_size=3).toarray().tolist()
    [[1, 0, 2], [0, 4, 0], [3, 0, 1]]
    """
    vocab_size = check_integer(vocab_size, "vocab_size", minimum=1)
    if vocab_size > _LARGEST_COUNT:
        raise ValueError(f"vocab_size must be at most {_LARGEST_COUNT:,}")
    bags = [_bag(document, row, vocab_size) for row, document in enumerate(documents)]
    owners = np.repeat(np.arange(len(bags)), np.array([len(bag) for bag in bags], dtype=np.int64))
    words, times = np.concatenate([np.zeros((0, 2)), *bags]).T
    matrix = sparse.coo_array((times, (owners, words.astype(np.int64))), shape=(len(bags), vocab_size))
    return check_counts(matrix, "documents")


def _bag(document: Any, row: int, vocab_size: int) -> Floats:
    """One document as an array with a row (word id, count) for each entry."""
    if getattr(document, "name", None) == "count":  # a Series iterates over its values
        raise ValueError(f"documents: row {row} could be word ids or value_counts(): give list(row) or dict(row)")
    refusal = f"documents: row {row} is not a list of word ids, or of (id, count) tuples"
    try:
        items = list(document.items() if isinstance(document, Mapping) else document)
        bag = np.asarray(items)
    except (TypeError, ValueError):
        raise ValueError(refusal) from None
    if bag.dtype.kind not in "iuf" or (bag.ndim > 1 and not (bag.shape[1:] == (2,) and isinstance(items[0], tuple))):
        raise ValueError(refusal)
    words = bag if bag.ndim == 1 else bag[:, 0]
    wrong = ~((words >= 0) & (words < vocab_size) & (words == np.floor(words)))
    if wrong.any():
        raise ValueError(
            f"documents: row {row} has the word id {words[wrong][0]}; ids are whole numbers from 0 to {vocab_size - 1}"
        )
    return np.column_stack([words, np.ones(len(words))]) if bag.ndim == 1 else bag.astype(np.float64)


def tally(owners: Ints, words: Ints, shape: tuple[int, int]) -> Counts:
    """Count tokens, given each one's document and word."""
    return sparse.csr_array((np.ones(len(words), dtype=np.int64), (owners, words)), shape=shape)


def doc_lengths(docs: Counts) -> Ints:
    return np.asarray(docs.sum(axis=1), dtype=np.int64)


def chunks(total: int, size: int) -> Iterator[slice]:
    """Consecutive slices that cover range(total), each of at least one item."""
    size = max(1, size)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def csr_arrays(docs: Counts) -> CsrArrays:
    return CsrArrays(*(np.require(array, np.int64, ["C", "W"]) for array in (docs.indptr, docs.indices, docs.data)))


def distinct_rows(docs: Counts) -> tuple[Ints, Ints]:
    """The row at which each distinct document first occurs, and how often it occurs."""
    offsets, words, counts = csr_arrays(docs)
    entries, first = np.column_stack([words, counts]), dict[bytes, int]()
    rows = [first.setdefault(entries[start:stop].tobytes(), row) for row, (start, stop) in enumerate(pairwise(offsets))]
    return np.unique(rows, return_counts=True)


def by_length(lengths: Ints, rows: Ints) -> list[tuple[int, Ints]]:
    """Group these rows by their length. Each group comes as a pair (length, rows)."""
    ordered = rows[np.argsort(lengths[rows], kind="stable")]
    groups = np.split(ordered, np.flatnonzero(np.diff(lengths[ordered])) + 1)
    return [(int(lengths[group[0]]), group) for group in groups if len(group)]


def check_counts(docs: CountsLike, name: str = "x", vocab_size: int | None = None) -> Counts:
    """Return a count matrix in sparse integer form, which may be `docs` itself, or raise a ValueError."""
    if sparse.issparse(docs) and docs.ndim == 2 and docs.format in ("csr", "csc"):
        _check_indices(docs, name)
    if _is_checked(docs, vocab_size):
        return docs
    if sparse.issparse(docs):
        docs = docs.reshape(1, -1) if docs.ndim == 1 else docs  # one row taken from a sparse array
    else:
        try:
            docs = np.asarray(docs)
            docs = docs if np.iscomplexobj(docs) else docs.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} is not a matrix of numbers; topicsim.counts turns lists of word ids into one"
            ) from None
        except OverflowError:
            raise ValueError(f"{name} has a count that is too large") from None
    if docs.ndim != 2:
        raise ValueError(f"{name} must be a (n_docs, vocab_size) count matrix, not of shape {docs.shape}")
    if docs.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real counts, not {docs.dtype}")
    if vocab_size is not None and docs.shape[1] != vocab_size:
        raise ValueError(f"{name} has {docs.shape[1]} columns, but the vocabulary has {vocab_size} words")
    matrix = sparse.csr_array(docs, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    values = matrix.data
    for cause, wrong in (
        ("NaN", np.isnan(values)),
        ("negative", values < 0),
        ("infinite or too large", values > _LARGEST_COUNT),
        ("fractional", values != np.floor(values)),
    ):
        if wrong.any():
            first = int(wrong.argmax())
            row = np.searchsorted(matrix.indptr, first, side="right") - 1
            raise ValueError(
                f"{name}: row {row}, word {matrix.indices[first]} has a count that is {cause} ({values[first]:g})"
            )
    matrix.eliminate_zeros()
    return matrix.astype(np.int64)


def _check_indices(docs: Any, name: str) -> None:
    """SciPy does not check the indices of a matrix that was built from raw arrays, and nor do the kernels."""
    by_rows = docs.format == "csr"
    ids, size = docs.indices, docs.shape[by_rows]
    if ids.min(initial=0) < 0 or ids.max(initial=-1) >= size:
        entry = int(((ids < 0) | (ids >= size)).argmax())
        outer, inner = ("row", "word") if by_rows else ("column", "row")
        place = np.searchsorted(docs.indptr, entry, side="right") - 1
        raise ValueError(f"{name}: {outer} {place} has the {inner} id {ids[entry]}; ids run from 0 to {size - 1}")


def _is_checked(docs: CountsLike, vocab_size: int | None) -> bool:
    """Whether this is already what `check_counts` would return."""
    return bool(
        type(docs) is sparse.csr_array
        and docs.ndim == 2
        and docs.dtype == np.int64
        and vocab_size in (None, docs.shape[1])
        # On a new wrapper, since the flag is cached and the arrays may have changed.
        and sparse.csr_array((docs.data, docs.indices, docs.indptr), shape=docs.shape).has_canonical_format
        and docs.data.min(initial=1) > 0
        and docs.data.max(initial=1) <= _LARGEST_COUNT
    )


def check_pairs(x: CountsLike, z: CountsLike, vocab_size: int | None = None) -> tuple[Counts, Counts]:
    """Check two count matrices whose rows belong together."""
    check_same_order(x, z)
    x = check_counts(x, "x", vocab_size)
    z = check_counts(z, "z", x.shape[1])
    if x.shape[0] != z.shape[0]:
        raise ValueError(f"x has {x.shape[0]} rows and z has {z.shape[0]}, but they are paired row by row")
    return x, z


def check_same_order(x: CountsLike, z: CountsLike) -> None:
    x_names, z_names = (list(getattr(view, "columns", ())) for view in (x, z))
    if x_names != z_names and set(x_names) == set(z_names):
        raise ValueError("x and z have the same column names in different orders: pass z[x.columns]")


def check_integer(value: object, name: str, minimum: int = 0) -> int:
    """Return `value` as an int. A whole float such as 16.0 is accepted, and so is 15.999999999999996."""
    # A larger float has lost digits, and as a seed would silently give other numbers.
    if isinstance(value, float | np.floating) and abs(float(value)) < _LARGEST_COUNT:
        value = round(value) if math.isclose(value, round(value), rel_tol=1e-13) else value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def has_odds(critic: object) -> TypeGuard[SignedCritic]:
    return callable(getattr(critic, "odds", None))


def has_log_odds(critic: object) -> bool:
    # From Python 3.12, isinstance(critic, Critic) misses a method that a wrapper such as FrozenEstimator passes on.
    return callable(getattr(critic, "log_odds", None))


def check_critic(critic: _T) -> _T:
    if isinstance(critic, type):
        raise ValueError(f"critic must be an object, not the class itself: pass {critic.__name__}()")
    if not (has_odds(critic) or has_log_odds(critic)):
        raise ValueError(
            f"critic must have a log_odds(x, z) or an odds(x, z) method, and {type(critic).__name__} has neither"
        )
    return critic


def odds_of(critic: AnyCritic, x: CountsLike, z: CountsLike) -> Floats:
    """A critic's odds for all pairs of views, checked for their shape, for NaN and for overflow.

    Parameters
    ----------
    critic : object with `odds(x, z)` or `log_odds(x, z)`
        If it has `odds`, that is used, and the values must be finite but may be negative. Its `log_odds` then serves
        only for the logarithms of odds that underflow or overflow.
    x, z : count matrices of shapes (N, V) and (M, V)
        Views, one in each row.

    Returns
    -------
    ndarray of shape (N, M)
        The odds, in float64.
    """
    check_same_order(x, z)
    x, z = check_counts(x, "x"), check_counts(z, "z")
    if not has_odds(critic):
        return to_odds(score_pairs(critic, x, z))
    odds = signed_odds(critic, x, z)
    if (largest := np.abs(odds).max(initial=0.0)) > np.exp(_LARGEST_LOG_ODDS):
        raise ValueError(
            f"critic gave odds of size {largest:.4g}; above e^{_LARGEST_LOG_ODDS:g} risks overflow float64"
        )
    return odds


def score_pairs(critic: AnyCritic, x: Counts, z: Counts) -> Floats:
    """A critic's log odds for all pairs, checked. A critic with `odds` has none if any of those is negative."""
    if has_odds(check_critic(critic)):
        odds = signed_odds(cast(SignedCritic, critic), x, z)
        if (odds < 0).any():
            raise NegativeOdds(
                f"critic gave negative odds ({odds.min():.4g}), so its log odds, cross-entropy and Δ are undefined; "
                "odds_error and the risks need only the odds"
            )
        # Where the odds have left the range of float64, only `log_odds` still has their digits.
        in_range = (odds >= np.finfo(np.float64).tiny) & (odds < np.inf)
        if in_range.all() or not has_log_odds(critic):
            with np.errstate(divide="ignore"):
                return np.log(odds)
    return check_scores(cast(Critic, critic).log_odds(x, z), (x.shape[0], z.shape[0]))


def signed_odds(critic: SignedCritic, x: Counts, z: Counts) -> Floats:
    """What `odds` gives. It must be finite, but +inf may stand for overflow in a critic that also has `log_odds`."""
    values = as_float64(critic.odds(x, z))
    valid = values > -np.inf if has_log_odds(critic) else np.isfinite(values)
    return _check_output(values, (x.shape[0], z.shape[0]), valid, "odds", "NaN or infinite")


def to_odds(log_odds: Floats) -> Floats:
    if log_odds.max(initial=0.0) > _LARGEST_LOG_ODDS:
        raise ValueError(
            f"critic gave log odds of {log_odds.max():.4g}; above {_LARGEST_LOG_ODDS:g} risks overflow float64"
        )
    return np.exp(log_odds)


def check_scores(scores: Any, shape: tuple[int, ...]) -> Floats:
    """Log odds may be −inf (odds of zero), but never NaN or +inf."""
    values = as_float64(scores)
    return _check_output(values, shape, values < np.inf, "log odds", "NaN or +inf")


def _check_output(values: Floats, shape: tuple[int, ...], valid: NDArray[np.bool], what: str, flaw: str) -> Floats:
    if values.shape != shape:
        raise ValueError(f"critic gave {what} of shape {values.shape}, not {shape}")
    if not valid.all():
        where = tuple(np.argwhere(~valid)[0].tolist())
        raise ValueError(f"critic gave {what} that are {flaw}: {values[where]} at index {where}")
    return values


def as_float64(values: Any) -> Floats:
    """NumPy cannot read a torch tensor that is bfloat16, has a gradient or lies on another device."""
    return np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values, dtype=np.float64)
