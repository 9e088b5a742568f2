"""The landmark embedding φ(x) = (ĝ(x, l_1), …, ĝ(x, l_M))."""

import copy
from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from contrastive.conventions import CountTransformer, check_columns, column_names, empty_scores
from topicsim.data import (
    AnyCritic,
    Counts,
    CountsLike,
    Floats,
    check_counts,
    check_critic,
    check_integer,
    chunks,
    has_odds,
    score_pairs,
    signed_odds,
)
from topicsim.parameters import check_choice
from topicsim.roundoff import epsilon_of_critic

_NOT_FINITE = {
    "odds": 'overflow float64, which holds up to e^709.78: use shorter views, or features="log"',
    "log": 'have no finite logarithm: use features="odds"',
}


class ClippingWarning(UserWarning):
    """Never issued, since odds that float64 cannot hold are a ValueError. Warning filters may still name it."""


class LandmarkEmbedding(CountTransformer):
    """Embed documents by their odds against fixed landmark documents.

    There is nothing to fit.

    Parameters
    ----------
    critic : object with `log_odds(x, z)` or `odds(x, z)`
        A topic model gives φ*, and a fitted estimator gives φ. A critic that has `odds` is scored through that
        method, and its features may be negative.
    landmarks : array, sparse matrix or data frame of shape (n_landmarks, vocab_size)
        The landmarks' word counts.
    chunk_size : int
        How many documents the critic scores at a time.
    features : "odds" or "log"
        The theorems are about the odds. Their logarithms often serve a linear readout better where views are long.

    Attributes
    ----------
    n_features_in_ : int
        The size of the vocabulary.
    odds_precision : float
        The machine epsilon of the arithmetic behind the features.

    Examples
    --------
    >>> import topicsim
    >>> model = topicsim.SingleTopic([[0.5, 0.5, 0], [0, 0.5, 0.5]])
    >>> LandmarkEmbedding(model, [[1, 0, 0], [0, 0, 1]]).transform([[1, 0, 0]]).round(9).tolist()
    [[2.0, 0.0]]
    """

    def __init__(
        self, critic: AnyCritic, landmarks: CountsLike, chunk_size: int = 1024, *, features: str = "odds"
    ) -> None:
        self.critic = critic
        self.landmarks = landmarks
        self.chunk_size = chunk_size
        self.features = features

    def fit(self, x: CountsLike = None, y: object = None) -> Self:
        """Only checks the settings, and `x` if it is given."""
        self._checked(self.landmarks if x is None else x)
        return self

    @property
    def n_features_in_(self) -> int:
        return self._landmarks_shape()[1]

    @property
    def _n_features_out(self) -> int:
        return self._landmarks_shape()[0]

    @property
    def odds_precision(self) -> float:
        """The machine epsilon behind the features: that of the critic's scores, or a larger one that it declares."""
        try:
            one = self._checked_landmarks()[:1]
            return epsilon_of_critic(self.critic, one, one)
        except Exception as error:  # scikit-learn's dir() calls every property, and allows only this error
            raise AttributeError(f"odds_precision needs a score from the critic: {error}") from error

    def transform(self, x: CountsLike) -> Floats:
        """Embed documents.

        Parameters
        ----------
        x : array, sparse matrix or data frame of shape (n_docs, vocab_size)
            Word counts.

        Returns
        -------
        float64 array of shape (n_docs, n_landmarks)
            Odds that overflow, or the log of odds of 0, are a ValueError that names the row and the landmark.
        """
        x, landmarks = self._checked(x)
        features = empty_scores(x.shape[0], landmarks.shape[0])
        for rows, chunk in self._chunks(x, landmarks):
            features[rows] = chunk
        return features

    def transform_chunks(self, x: CountsLike) -> Iterator[Floats]:
        """Embed documents a chunk at a time, for an embedding too large to hold.

        Parameters
        ----------
        x : array, sparse matrix or data frame of shape (n_docs, vocab_size)
            Word counts.

        Returns
        -------
        iterator of float64 arrays
            The rows of `transform(x)`, `chunk_size` at a time.
        """
        return (chunk for _, chunk in self._chunks(*self._checked(x)))

    def _chunks(self, x: Counts, landmarks: Counts) -> Iterator[tuple[slice, Floats]]:
        for rows in chunks(x.shape[0], self.chunk_size):
            try:
                features = self._features(x[rows], landmarks)
            except ValueError as error:
                if rows.start == 0:
                    raise
                raise ValueError(f"counting from row {rows.start} of x: {error}") from error
            if np.isinf(features).any():
                row, landmark = np.argwhere(np.isinf(features))[0]
                why = _NOT_FINITE[self.features]
                raise ValueError(f"the odds of row {rows.start + row} of x against landmark {landmark} {why}")
            yield rows, features

    def _features(self, x: Counts, landmarks: Counts) -> Floats:
        if self.features == "odds" and has_odds(self.critic):
            return signed_odds(self.critic, x, landmarks)
        log_odds = score_pairs(self.critic, x, landmarks)
        with np.errstate(over="ignore"):
            return np.exp(log_odds) if self.features == "odds" else log_odds

    def _checked(self, x: CountsLike) -> tuple[Counts, Counts]:
        landmarks = self._checked_landmarks()
        if hasattr(self.critic, "feature_names_in_"):
            check_columns(x, "x", self.critic.feature_names_in_, "the critic's training data")
        else:
            check_columns(x, "x", column_names(self.landmarks), "the landmarks")
        return check_counts(x, "x", landmarks.shape[1]), landmarks

    def _checked_landmarks(self) -> Counts:
        check_critic(self.critic)
        check_integer(self.chunk_size, "chunk_size", minimum=1)
        check_choice(self.features, "features", tuple(_NOT_FINITE))
        if hasattr(self.critic, "feature_names_in_"):
            check_columns(self.landmarks, "landmarks", self.critic.feature_names_in_, "the critic's training data")
        landmarks = check_counts(self.landmarks, "landmarks")
        if landmarks.shape[0] == 0:
            raise ValueError("landmarks has no rows: at least one landmark is needed")
        return landmarks

    def _landmarks_shape(self) -> tuple[int, ...]:
        try:
            return tuple(self._checked_landmarks().shape)
        except ValueError as error:
            raise NotFittedError(str(error)) from error  # an AttributeError too, which scikit-learn's dir() allows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        # The default clone would replace a fitted critic with an unfitted one.
        return copy.deepcopy(self, {id(self.critic): self.critic, id(self.landmarks): self.landmarks})
