"""The search as a whole: small models, then growing tables, then exact arithmetic on the best of them."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from topicsim.data import Floats
from topicsim.streams import stream
from verify.core.shapes import Shape
from verify.core.statement import Statement, TooFewViews
from verify.search.confirmation import Confirmed
from verify.search.optimiser import NO_SCORE, UNDEFINED, Landscape

POLISHED = 4
# Evaluations for each coordinate of a small model, and for each of `starts` on a grown table.
_FIRST_STEPS, _POLISH_STEPS = 30, 150
_GROWN_STEPS, _GROWN_POLISH_STEPS = 8, 100
# A larger table is harder to read and slower to confirm, so it has to gain this share for each cell.
_GAIN_PER_CELL = 2e-5


class Candidate(NamedTuple):
    score: float
    land: Landscape
    point: Floats

    @classmethod
    def at(cls, land: Landscape, point: Floats) -> "Candidate":
        return cls(land.score(point), land, point)

    @property
    def rank(self) -> tuple[bool, float]:
        """The best comes first."""
        cells = self.land.shape.rows * self.land.shape.columns
        return self.score <= 1, _GAIN_PER_CELL * cells * abs(self.score) - self.score

    def document(self) -> dict[str, Any]:
        return _plain(self.land.simplest(self.point))


@dataclass(frozen=True)
class Found:
    """`sizes` and `starts` count only the starts that led to a model on which the bound says something."""

    sides: Confirmed
    document: dict[str, Any]
    discarded: int
    sizes: dict[str, list[list[int]]]
    starts: dict[str, int]


def search(
    bound: Statement,
    constant: float | None,
    small: list[Shape],
    grown: list[Shape],
    starts: int,
    seed: int,
    step: Callable[[str], None],
) -> Found:
    """`starts` are shared among the `small` shapes. Each of the `grown` has one, on which more `starts` spend more."""
    landscapes = [Landscape.of(bound, constant, shape, stream(seed, "trials")) for shape in small]
    largest = [Landscape.of(bound, constant, shape, stream(seed, "trials"), trials=1) for shape in grown[-1:]]
    _require_exact_pass([landscapes[0], *largest], stream(seed, "exact pass"))
    first, larger = [], []
    for index, land in enumerate(islice(cycle(landscapes), starts)):
        step("searching")
        first.append(Candidate.at(land, land.climb(land.start(stream(seed, "start", index)), _FIRST_STEPS)))
    needs = {name for land in landscapes + largest if land.shape.family == "table" for name in land.needs}
    for index, shape in enumerate(grown):
        step(f"tables of {shape.rows} × {shape.columns}")
        land = Landscape(bound, constant, shape, needs)
        point = land.even_start(stream(seed, "grown", index), 1 + starts // 4)
        larger.append(Candidate.at(land, land.ascend(point, _GROWN_STEPS * starts)))
    polished = []
    for _, land, point in sorted(first, key=lambda each: -each.score)[:POLISHED]:
        step("polishing")
        polished.append(Candidate.at(land, land.climb(point, _POLISH_STEPS)))
    for _, land, point in sorted(larger, key=lambda each: each.rank)[: min(starts, POLISHED)]:
        polished.append(Candidate.at(land, land.ascend(point, _GROWN_POLISH_STEPS * starts)))
    covered = [each.land.shape for each in first + larger if each.score > NO_SCORE]
    sizes = {
        family: [list(size) for size in sorted({(s.rows, s.columns) for s in covered if s.family == family})]
        for family in dict.fromkeys(shape.family for shape in covered)
    }
    counts = dict(Counter(shape.structure for shape in covered))
    return Found(*_best_confirmed(first + larger + polished), sizes, counts)


def _require_exact_pass(landscapes: list[Landscape], rng: np.random.Generator) -> None:
    """What exact numbers cannot pass through would otherwise come to light only after the search."""
    land = landscapes[0]
    document = _plain(land.document(land.even_start(rng, 2), digits=3))
    for statement in filter(None, (land.bound.assumption, replace(land.bound, assumes=None))):
        try:
            Confirmed.on(statement, document, None)
        except TooFewViews:
            if len(landscapes) > 1:
                _require_exact_pass(landscapes[1:], rng)
        except UNDEFINED:
            pass
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"{land.bound.statement!r} cannot be searched, since a counterexample is confirmed in exact arithmetic "
                f"and it uses a function that works only on floats ({error.__cause__ or error}). Use operators, sums, "
                "max and NumPy's sqrt, log and exp; q.canonical_correlations has the spectrum"
            ) from error


def _best_confirmed(candidates: list[Candidate]) -> tuple[Confirmed, dict[str, Any], int]:
    best: tuple[Confirmed, dict[str, Any]] | None = None
    discarded, reason = 0, ""
    for candidate in sorted(candidates, key=lambda each: each.rank):
        score, land = candidate.score, candidate.land
        if best is not None and (best[0].refutes or score <= 1) and score <= best[0].ratio * 1.001:
            break
        document = candidate.document()
        try:
            sides = Confirmed.on(land.bound, document, land.constant)
        except UNDEFINED as error:
            discarded, reason = discarded + (score > 1), reason or str(error)
            continue
        discarded += score > 1 and not sides.refutes
        if best is None or (sides.refutes, sides.ratio) > (best[0].refutes, best[0].ratio):
            best = sides, document
    if best is None:
        raise ValueError(f"the bound could not be evaluated exactly on any model that was tried: {reason}")
    return *best, discarded


def _plain(document: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(document, default=np.ndarray.tolist)))
