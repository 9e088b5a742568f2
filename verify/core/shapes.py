"""The families of small models that a search moves through, each as a map from free coordinates."""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from topicsim.combinatorics import n_compositions
from topicsim.data import Floats

LARGEST_DELTA = 0.95
_MOST_SEARCHED_LANDMARKS = 64
# Probabilities stay within e^14 of each other, where float64 can still tell a model from round-off.
_LOGIT_RANGE = 7.0


class Coordinates:
    """Turns a point's unconstrained coordinates into a model's parameters. Each call uses up the next coordinates.

    With `digits` the parameters are rounded, to make a readable witness. `used` counts the coordinates taken so far,
    and `logits` says which of them stand for logarithms of weights.
    """

    def __init__(self, point: Floats, digits: int | None = None) -> None:
        self._point, self._digits, self.used = point, digits, 0
        self.logits: list[slice] = []

    def signed(self, *shape: int) -> Floats:
        """An array of values in [−1, 1]. A sine maps to them, so finite coordinates reach both ends."""
        values = np.sin(self._take(shape))
        return values if self._digits is None else values.round(self._digits)

    def between(self, low: float, high: float) -> float:
        return float(self._rounded(low + (high - low) * (1 + np.sin(self._take(()))) / 2))

    def positive(self, *shape: int) -> Floats:
        self.logits.append(slice(self.used, self.used + math.prod(shape)))
        return self._rounded(np.exp(_LOGIT_RANGE * np.tanh(self._take(shape) / _LOGIT_RANGE)))

    def simplex(self, *shape: int) -> Floats:
        """An array of probabilities that sum to 1 over the last axis."""
        weights = self.positive(*shape)
        return self.completed(weights / weights.sum(axis=-1, keepdims=True))

    def completed(self, probabilities: Floats) -> Floats:
        """Round all but the largest of each row, which takes up the rest."""
        if self._digits is None:
            return probabilities
        rows = self._rounded(probabilities).reshape(-1, probabilities.shape[-1])
        for row in rows:
            row[row.argmax()] = round(row.max() + 1 - math.fsum(row), 15)
        return rows.reshape(probabilities.shape)

    def _take(self, shape: tuple[int, ...]) -> Floats:
        start, self.used = self.used, self.used + math.prod(shape)
        return self._point[start : self.used].reshape(shape)

    def _rounded(self, values: Floats) -> Floats:
        if self._digits is None:
            return values
        return np.reshape([float(f"{value:.{self._digits}g}") for value in np.ravel(values)], np.shape(values))


@dataclass(frozen=True)
class Shape:
    """A family of models whose table has `rows` × `columns` cells.

    `model` maps coordinates, and the names of the inputs that the bound reads, to the keys of a model file.
    """

    family: str
    rows: int
    columns: int
    model: Callable[[Coordinates, Set[str]], dict[str, Any]]
    n_topics: int = 0
    structure: str = "random"

    def document(self, free: Coordinates, needs: Set[str]) -> dict[str, Any]:
        """The model file at these coordinates. Its `witness` holds the other inputs that the bound `needs`."""
        extras: dict[str, Callable[[], Any]] = {
            "n_landmarks": lambda: round(_MOST_SEARCHED_LANDMARKS ** free.between(0, 1)),
            "delta": lambda: free.between(0.01, LARGEST_DELTA),
            "landmark_law": lambda: free.simplex(self.columns),
            "shift": lambda: free.simplex(self.rows),
            "odds_factor": lambda: free.positive(self.rows, self.columns),
            "features": lambda: 4 * free.signed(self.rows, 2),
            "direction": lambda: free.signed(self.n_topics),
        }
        model = self.model(free, needs)
        return {"family": self.family, **model, "witness": {k: make() for k, make in extras.items() if k in needs}}


def table(rows: int, columns: int, structure: str = "random") -> Shape:
    """Tables of this size with any label. `structure` is a key of `STRUCTURES`, and restricts the joint law."""

    def model(free: Coordinates, needs: Set[str]) -> dict[str, Any]:
        weights = STRUCTURES[structure](free, rows, columns)
        joint, present = free.completed((weights / weights.sum()).ravel()).reshape(rows, columns), weights > 0
        if "law" in needs:
            values, law = [-1, free.between(-1, 1), 1], np.tile([0.0, 1.0, 0.0], (rows, columns, 1))
            law[present] = free.simplex(int(present.sum()), 3)
            return {"joint": joint, "values": values, "law": law}
        f = np.zeros((rows, columns))
        f[present] = free.signed(int(present.sum()))
        return {"joint": joint, "f": f}

    return Shape("table", rows, columns, model, structure=structure)


def _copies(free: Coordinates, rows: int, columns: int) -> Floats:
    """The view with fewer values is a function of the other."""
    weights, values = np.zeros((rows, columns)), np.arange(max(rows, columns))
    weights[values % rows, values % columns] = free.positive(len(values))
    return weights


def _unions(free: Coordinates, rows: int, columns: int) -> Floats:
    """A block-diagonal table: a union of small tables that share no value."""
    n_blocks = max(2, min(rows, columns) // 2)
    weights = np.equal.outer(np.arange(rows) * n_blocks // rows, np.arange(columns) * n_blocks // columns) * 1.0
    weights[weights > 0] = free.positive(int(weights.sum()))
    return weights


def _nearly_independent(free: Coordinates, rows: int, columns: int) -> Floats:
    tie = 0.3 * free.between(-1, 1) ** 3 * np.outer(free.signed(rows), free.signed(columns))
    return np.asarray(np.outer(free.positive(rows), free.positive(columns)) * (1 + tie))


def _rare_values(free: Coordinates, rows: int, columns: int) -> Floats:
    """Noisy copies, in which each value but the first is rare."""
    values, rarity, noise = np.arange(max(rows, columns)), *np.exp([free.between(-10, -2), free.between(-12, 0)])
    weights = np.zeros((rows, columns))
    weights[values % rows, values % columns] = np.where(values, rarity, 1)
    return np.asarray(weights + noise * np.outer(weights.sum(axis=1), weights.sum(axis=0)) / weights.sum())


STRUCTURES: dict[str, Callable[[Coordinates, int, int], Floats]] = {
    "random": lambda free, rows, columns: free.positive(rows, columns),
    "copies": _copies,
    "unions": _unions,
    "near-independence": _nearly_independent,
    "rare values": _rare_values,
}


def growing(rows: int, columns: int) -> list[Shape]:
    """Tables of each structure, from 2 × 2 up to that size, and the sizes 2 × columns and rows × 2."""
    steps = [*range(2, 9), 12, 16, 24, max(rows, columns)]
    sizes = {(min(step, rows), min(step, columns)) for step in steps} | {(2, columns), (rows, 2)}
    return [
        table(*size, structure) for size in sorted(sizes, key=lambda s: (math.prod(s), s)) for structure in STRUCTURES
    ]


def topic_model(
    family: str,
    n_topics: int,
    vocab_size: int,
    lengths: tuple[int, int],
    private: bool = False,
    topics: Callable[[Coordinates], Floats] | None = None,
) -> Shape:
    """Topic models of this size. With `private` the label also has a term in the words of each view.

    `topics` builds the topics from the coordinates, for a bound that assumes something of them. By default any will do.
    """

    def model(free: Coordinates, needs: Set[str]) -> dict[str, Any]:
        label: dict[str, Any] = {"topic": free.signed(n_topics)}
        if private:
            label |= {"word": free.signed(vocab_size), "x_weight": free.between(-1, 1), "z_weight": free.between(-1, 1)}
        prior = {"prior": free.simplex(n_topics)} if family == "single" else {"alpha": free.positive(n_topics)}
        chosen = free.simplex(n_topics, vocab_size) if topics is None else topics(free)
        return {"topics": chosen, **prior, "lengths": list(lengths), "label": label}

    rows, columns = (n_compositions(length, vocab_size) for length in lengths)
    return Shape(family, rows, columns, model, n_topics)


TABLES = (table(2, 2), table(2, 3), table(3, 2), table(3, 3))
SINGLE = (topic_model("single", 2, 2, (2, 2)), topic_model("single", 3, 3, (1, 1), private=True))
LDA = (topic_model("lda", 2, 2, (2, 2)), topic_model("lda", 2, 3, (2, 1), private=True))
EVERY_SHAPE = (*SINGLE, *LDA, *TABLES)


def has_every_table(shapes: Iterable[Shape]) -> bool:
    """Whether a bound with these shapes is made for any two views. A pickled copy of a shape is not equal to it."""
    return ("table", 3, 3, "random") in {(each.family, each.rows, each.columns, each.structure) for each in shapes}
