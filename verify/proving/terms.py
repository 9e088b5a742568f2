"""The class of inequalities that can be decided, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

# A sum of multiples of words. "XZf" is E[E[f | Z] | X], and "Ef" is the mean of f.
Function = tuple[tuple[str, Fraction], ...]
Squares = tuple[tuple[Function, Fraction], ...]


def function(weights: Mapping[str, Fraction | int]) -> Function:
    words = sorted(weights, key=lambda word: (len(word), word))
    return tuple((word, Fraction(weights[word])) for word in words if weights[word])


GAP_X, GAP_Z = function({"f": -1, "Xf": 1}), function({"f": -1, "Zf": 1})


@dataclass(frozen=True)
class Side:
    """Multiples of mean squares, plus `eps` times max(ε_X, ε_Z)."""

    squares: Squares
    eps: Fraction

    def times(self, factor: Fraction) -> "Side":
        return Side(tuple((h, weight * factor) for h, weight in self.squares), self.eps * factor)

    @property
    def size(self) -> Fraction:
        return max([abs(self.eps), *(abs(weight) for _, weight in self.squares)])


@dataclass(frozen=True)
class Inequality:
    """left ≤ right + root·√(E[g²]·E[h²]), where (g, h) is `pair`. `squared` says that both sides were squared."""

    left: Side
    right: Side
    root: Fraction = Fraction(0)
    pair: tuple[Function, Function] = ((), ())
    squared: bool = False

    def scaled(self, left: Fraction, right: Fraction) -> "Inequality":
        return replace(self, left=self.left.times(left), right=self.right.times(right), root=self.root * right)

    def tangent(self, w: Fraction) -> "Inequality":
        """The weaker inequality in which the root gives way to its tangent at w."""
        tangent = tuple(zip(self.pair, (self.root * slope for slope in tangent_slopes(w)), strict=True))
        return Inequality(self.left, replace(self.right, squares=self.right.squares + tangent))


def tangent_slopes(w: Fraction) -> tuple[Fraction, Fraction]:
    """√(ab) is the infimum over 0 < w < 1 of a and b with these weights."""
    return w / (1 - w) / 2, (1 - w) / w / 2


def spelt(h: Function) -> str:
    """
    >>> spelt(function({"f": -1, "Xf": Fraction(1, 2), "ZXf": Fraction(1, 2)}))
    '(1/2)·f_X + (1/2)·E[f_X | Z] − f'
    """
    return summed([(weight, _word(word)) for word, weight in sorted(h, key=lambda term: term[1] < 0)])


def square_name(h: Function) -> str:
    known = {
        GAP_X: "ε_X",
        GAP_Z: "ε_Z",
        function({"f": -1, "XZf": 1}): "risk(μ)",
        function({"f": -1, "Ef": 1}): "Var f",
    }
    return known.get(h) or (f"E[{spelt(h)}²]" if h == function({h[0][0]: 1}) else f"E[({spelt(h)})²]")


def summed(terms: list[tuple[Fraction, str]]) -> str:
    def multiple(size: Fraction) -> str:
        return "" if size == 1 else f"{size}·" if size.denominator == 1 else f"({size})·"

    text = "".join(f" {'−' if weight < 0 else '+'} {multiple(abs(weight))}{name}" for weight, name in terms if weight)
    return unspaced(text.strip()) or "0"


def unspaced(terms: str) -> str:
    """A sum, without the space after its first sign."""
    return "−" + terms[2:] if terms.startswith("− ") else terms.removeprefix("+ ")


def _word(word: str) -> str:
    known = {"f": "f", "Ef": "E[f]", "Xf": "f_X", "Zf": "f_Z", "XZf": "μ"}
    return known.get(word) or f"E[{_word(word[1:])} | {word[0]}]"
