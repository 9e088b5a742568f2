"""Real laws for a bound with landmarks or a critic: a lower limit on its constant, or a counterexample.

A linear programme shows only what its lemmas imply. Each law here is evaluated exactly, by the route of `tighten`.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from verify.core.claim import Claim
from verify.core.exact import exactly, rounded_down
from verify.core.statement import Statement
from verify.search.tighten import UNDEFINED, tighten
from verify.search.witness import Confirmed, inputs_of

Document = dict[str, Any]

_SETTINGS = {"n_landmarks": "n_landmarks", "delta": "delta", "odds": "odds_factor"}


def _laws(t: Any, many: int) -> Iterator[Document]:
    """Laws of two fair signs X and Z on which the catalogue's bounds become tight as t falls to 0 and `many` grows."""

    def law(rho: Any, f: list[list[int]], n_landmarks: int, odds_factor: list[Any]) -> Document:
        joint = [[(1 + rho) / 4, (1 - rho) / 4], [(1 - rho) / 4, (1 + rho) / 4]]
        witness = {"n_landmarks": n_landmarks, "delta": 0.5, "odds_factor": [odds_factor] * 2}
        return {"family": "table", "joint": joint, "f": f, "witness": witness}

    one = [[1, 1], [1, 1]]
    yield law(0, [[2, 0], [0, -2]], many, [1, 1])  # f = X + Z costs 2ε however many landmarks there are
    yield law(t, one, 1, [1, 1])  # f = 1 costs nearly all of σ² with one landmark
    yield law(0, one, many, [1 + t, 1 + t])  # a critic that is too large by one factor
    yield law(0, [[1, -1], [1, -1]], many, [1 + t, 1 - t])  # a critic whose error follows f = Z


def _evaluated(
    bound: Statement, constant: float | None, documents: Iterable[Document]
) -> Iterator[tuple[Document, Confirmed]]:
    for document in documents:
        with suppress(*UNDEFINED):
            yield document, Confirmed.on(bound, document, constant)


def largest_ratio(bound: Statement) -> Fraction:
    """A lower limit on the least factor that could stand in front of the right side."""
    found = (sides for _, sides in _evaluated(bound, None, _laws(Fraction(1, 10**15), 10**30)))
    ratio = max((sides.left.low / sides.right.high for sides in found if sides.right.high > 0), default=Fraction(0))
    return max(Fraction(0), ratio if ratio.denominator < 10**12 else Fraction(rounded_down(ratio)))


def counterexample(claim: Claim, bound: Statement, constant: float) -> tuple[Document, Confirmed] | None:
    """A model file's contents on which the bound certainly fails, from the laws above or else from a short search."""

    def documents() -> Iterator[Document]:
        yield from (law for t, many in ((0.5, 4), (0.1, 100), (0.001, 10**4)) for law in _laws(t, many))
        with suppress(ValueError):  # the assumption needs floats, or no model that was tried meets it
            yield tighten(claim, bound.name, constant=constant, family="table", starts=2, size=2).witness
        yield from _laws(1e-7, 10**16)  # last, since float64 can hardly confirm these

    for document, sides in _evaluated(bound, None if constant == bound.constant else constant, documents()):
        if sides.refutes:
            return document | {"witness": _settings_read(bound, document)}, sides
    return None


def _settings_read(bound: Statement, document: Document) -> Document:
    inputs = inputs_of(document, exactly)
    for statement in filter(None, (bound, bound.assumption)):
        statement.evaluate(inputs)
    return {key: document["witness"][key] for name, key in _SETTINGS.items() if name in inputs.read}
