"""scikit-learn's conventions for our transformers: checks of settings, seeds, column names and base classes."""

import functools
import math
import warnings
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from topicsim.data import Counts, CountsLike, check_counts, check_integer
from topicsim.streams import stream

RandomStateLike: TypeAlias = int | np.random.RandomState | np.random.Generator | None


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


def empty_scores(n_docs: int, n_landmarks: int, dtype: type = np.float64) -> np.ndarray:
    try:
        return np.empty((n_docs, n_landmarks), dtype)
    except MemoryError:
        raise ValueError(f"{n_docs:,} × {n_landmarks:,} scores do not fit in memory: score fewer at a time") from None


def generator_of(random_state: RandomStateLike) -> np.random.Generator:
    """The learner's own stream. Given a RandomState or a Generator, each call draws a new seed from it."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return np.random.default_rng(int.from_bytes(random_state.bytes(16)))
    if random_state is None:
        return np.random.default_rng()
    return stream(check_integer(random_state, "random_state"), "learner")


def check_columns(docs: CountsLike, name: str, expected: Iterable[str] | None, whose: str) -> None:
    """Refuse a data frame whose words are not where `expected` has them. Unnamed columns count as 0, 1, …."""
    if not hasattr(docs, "columns"):
        return
    given = [str(column) for column in docs.columns]
    numbers = [str(number) for number in range(len(given))]
    known = numbers if expected is None else list(expected)
    if given == known or len(given) != len(known):
        return
    place = next(place for place, word in enumerate(given) if word != known[place])
    where = f"column {place} is {given[place]!r}, not {known[place]!r}"
    if set(given) == set(known):
        raise ValueError(f"{name} has the column names of {whose} in another order: {where}")
    if numbers in (given, known):
        return
    if not set(given).isdisjoint(known):
        raise ValueError(f"{name} has other column names than {whose}: {where}")
    warnings.warn(f"{name} shares no column names with {whose}, so its columns are taken in order", stacklevel=2)


def check_same_words(x: CountsLike, z: CountsLike) -> None:
    """Refuse two data frames of views whose columns are not the same words. One of them may only number its columns."""
    x_names, z_names = ([str(column) for column in getattr(view, "columns", ())] for view in (x, z))
    if set(x_names).isdisjoint(z_names) and None in (column_names(x), column_names(z)):
        return
    for place, (x_name, z_name) in enumerate(zip(x_names, z_names, strict=False)):
        if x_name != z_name:
            same_words = set(x_names) == set(z_names)
            cause = "the same column names in different orders" if same_words else "different vocabularies"
            raise ValueError(
                f"x and z have {cause}: column {place} is {x_name!r} in x and {z_name!r} in z. "
                "Give both the same columns, in the same order"
            )


def column_names(docs: CountsLike) -> list[str] | None:
    """A data frame's column names, unless they only number the columns."""
    names = [str(column) for column in getattr(docs, "columns", ())]
    return None if all(name == str(place) for place, name in enumerate(names)) else names


def _accept_lowercase_x(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapped(self: object, *args: Any, **kwargs: Any) -> Any:
        return method(self, kwargs.pop("x"), *args, **kwargs) if "x" in kwargs else method(self, *args, **kwargs)

    return wrapped


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer whose documents may be passed by the name `x`, as its signatures say.

    scikit-learn wraps `transform` and `fit_transform` in a function that would accept only `X`.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in {"transform", "fit_transform"} & vars(cls).keys():
            setattr(cls, name, _accept_lowercase_x(vars(cls)[name]))


class CountTransformer(Transformer):
    """A transformer of count matrices, which remembers the column names of a data frame that it was fitted on."""

    def fit_transform(self, x: CountsLike, y: object = None, **fit_params: Any) -> Any:
        """`fit(x, y, **fit_params)`, then `transform(x)`."""
        return self.fit(x, y, **fit_params).transform(x)

    def _check(self, docs: CountsLike, name: str) -> Counts:
        check_is_fitted(self)
        check_columns(docs, name, self._columns, "the training data")
        return check_counts(docs, name, self.n_features_in_)

    @property
    def _columns(self) -> list[str] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _with_columns(self, names: list[str] | None) -> Self:
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _stored_settings(self) -> dict[str, Any]:
        """The settings in a form that JSON can hold. `random_state` is kept only if it is a number."""
        drawn_from = isinstance(self.random_state, np.random.RandomState | np.random.Generator)
        plain = {"device": str(self.device), "random_state": None if drawn_from else self.random_state}
        return dict(self.get_params(deep=False)) | plain

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
