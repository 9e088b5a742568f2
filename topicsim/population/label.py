"""Labels, and their conditional means under a topic model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim.data import Counts, Floats, doc_lengths
from topicsim.models.base import TopicModel
from topicsim.parameters import Assignable, check_array, check_number

# A label is held as a K × K matrix, and costs as many steps for each document.
MOST_TOPICS = 4096


class Label(Assignable):
    """The label Y = topic·θ + θᵀ·quadratic·θ + x_weight·s(x) + z_weight·s(z).

    The first two terms are shared by the views, and each of the other two is private to one. A field can be assigned
    to, which checks it; its array cannot be edited in place.

    Parameters
    ----------
    topic : array of shape (n_topics,)
        The weight of each topic's share. There can be at most 4,096 topics.
    quadratic : array of shape (n_topics, n_topics), optional
        The weight of each product of two shares.
    word : array of shape (vocab_size,), optional
        A score for each word. s(view) is the mean score of the view's words, and 0 for an empty view.
    x_weight, z_weight : float
        The weights of s(x) and of s(z).

    Examples
    --------
    >>> Label([0, 0, 0], quadratic=np.eye(3))  # Σθ²
    Label(quadratic, x_weight=0, z_weight=0)
    """

    topic: Floats
    quadratic: Floats | None
    word: Floats | None
    x_weight: float
    z_weight: float
    _PARAMETERS = ("topic", "quadratic", "word", "x_weight", "z_weight")

    def __init__(
        self,
        topic: ArrayLike,
        quadratic: ArrayLike | None = None,
        word: ArrayLike | None = None,
        x_weight: float = 0.0,
        z_weight: float = 0.0,
    ) -> None:
        self._set(topic=topic, quadratic=quadratic, word=word, x_weight=x_weight, z_weight=z_weight)
        _require_square(self)
        if self.word is None and (self.x_weight or self.z_weight):
            raise ValueError("x_weight and z_weight need word, the score of each word")

    def _check_parameter(self, name: str, value: Any) -> Any:
        """Each field alone, since fields that must agree can only be assigned one after the other."""
        if name in ("x_weight", "z_weight"):
            return check_number(value, name)
        if value is None and name != "topic":
            return None
        return check_array(value, name, ndim=2 if name == "quadratic" else 1)

    def __repr__(self) -> str:
        shared = "linear" if self.quadratic is None else "quadratic"
        return f"Label({shared}, x_weight={self.x_weight:g}, z_weight={self.z_weight:g})"


def _require_square(label: Label) -> None:
    square = (len(label.topic),) * 2
    if label.quadratic is not None and label.quadratic.shape != square:
        raise ValueError(f"quadratic has shape {label.quadratic.shape}, but topic calls for {square}")


def require_few_topics(n_topics: int) -> None:
    if n_topics > MOST_TOPICS:
        raise ValueError(f"n_topics={n_topics} is too large: a label can be on at most {MOST_TOPICS:,} topics")


class BoundLabel:
    """A label together with the model that its conditional means are taken under, until either is revised."""

    def __init__(self, label: Label, model: TopicModel) -> None:
        if len(label.topic) != model.n_topics:
            raise ValueError(f"label.topic has {len(label.topic)} entries, but there are {model.n_topics} topics")
        if label.word is not None and len(label.word) != model.vocab_size:
            raise ValueError(f"label.word has {len(label.word)} entries, but there are {model.vocab_size} words")
        _require_square(label)
        require_few_topics(model.n_topics)
        self.label, self.model = label, model
        private = label.word is not None and (label.x_weight or label.z_weight)
        self.word: Floats = np.asarray(label.word) if private else np.zeros(model.vocab_size)
        # Since Σθ = 1, the linear term is a quadratic form too, and so is a constant.
        self.form: Floats = np.tile(label.topic, (model.n_topics, 1))
        if label.quadratic is not None:
            self.form += label.quadratic

    def limits(self) -> tuple[float, float]:
        """Two numbers that Y never leaves. An empty view scores 0."""
        word = np.append(self.word, 0.0)
        terms = (self.form + self.form.T) / 2, self.label.x_weight * word, self.label.z_weight * word
        return sum(float(term.min()) for term in terms), sum(float(term.max()) for term in terms)

    @property
    def is_shared(self) -> bool:
        """Whether Y depends on θ alone."""
        return not self.word.any()

    def value(self, theta: Floats, x: Counts, z: Counts) -> Floats:
        return np.asarray(((theta @ self.form) * theta).sum(axis=1) + self._private(x, z))

    def given_both(self, x: Counts, z: Counts) -> Floats:
        """f, row by row."""
        return self._mean(self.form, x + z, "x + z") + self._private(x, z)

    def given_all_pairs(self, x: Counts, z: Counts, log_odds: Floats) -> Floats:
        """f for all pairs; its value at an impossible pair is finite and means nothing."""
        floor = self.form.min()
        weighted = self.model._log_weighted_odds(x, z, self.form - floor)
        shared = floor + np.exp(weighted - np.where(np.isfinite(log_odds), log_odds, 0.0))
        private = self.label.x_weight * self.score(x)[:, None] + self.label.z_weight * self.score(z)
        return np.asarray(shared + private)

    def given_one(self, view: Counts, own_weight: float, other_weight: float, name: str) -> Floats:
        """f_X or f_Z. Given θ, each word of the unseen view scores θ·(topics·word) on average."""
        form = self.form + other_weight * (self.model.topics @ self.word)
        return self._mean(form, view, name) + own_weight * self.score(view)

    def _mean(self, form: Floats, docs: Counts, name: str) -> Floats:
        return np.asarray(form.min() + self.model._quadratic_mean(docs, form - form.min(), name))

    def _private(self, x: Counts, z: Counts) -> Floats:
        return self.label.x_weight * self.score(x) + self.label.z_weight * self.score(z)

    def score(self, view: Counts) -> Floats:
        return np.asarray(view @ self.word / np.maximum(doc_lengths(view), 1))
