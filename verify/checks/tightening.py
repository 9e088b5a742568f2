"""Search for the model that comes closest to breaking a bound."""

import json
import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from topicsim.data import check_integer
from topicsim.parameters import check_number
from verify.checks import witnesses
from verify.checks.checking import find_claim
from verify.claims.claim import Claim
from verify.output.progress import progress_steps
from verify.problems import Inapplicable, Subject, model_files
from verify.search.confirmation import Confirmed
from verify.search.optimiser import Landscape
from verify.statements.shapes import Shape
from verify.statements.statement import Statement
from verify.streams import stream

STARTS = 24
_FIRST_STEPS, _POLISH_STEPS = 30, 150
_POLISHED = 4


@dataclass(frozen=True)
class WorstCase:
    """The largest left/right that a search found. It is computed exactly, and is a lower bound on the true one.

    `witness` is the model, as the contents of a model file. `discarded` counts the candidates that
    broke the bound in float64, and not in exact arithmetic.
    """

    claim: str
    bound: str
    statement: str
    constant: float
    left: float
    right: float
    ratio: float
    refuted: bool
    discarded: int
    witness: dict[str, Any]

    @property
    def sharpest_constant(self) -> float:
        """No constant under this makes the bound true. It says nothing where the right side is negative."""
        return self.constant * self.ratio

    @property
    def problem(self) -> Subject:
        return model_files.parse(self.witness)[0]

    def save(self, path: str | Path) -> None:
        """Write the witness as a JSON model file, for `topic-verify run --model`."""
        witnesses.save(self.as_file(), path)

    def as_file(self) -> str:
        return witnesses.text(self.witness)

    def to_dict(self) -> dict[str, Any]:
        values = vars(self) | {"sharpest_constant": self.sharpest_constant}
        return {name: "inf" if value == math.inf else value for name, value in values.items()}

    def __str__(self) -> str:
        outcome = "refuted" if self.refuted else "no violation found"
        sides = f"The worst case has {self.left:.4g} against {self.right:.4g}"
        constant = f", so the constant is at least {at_least(self.sharpest_constant)}" if self.right > 0 else ""
        return f"{self.claim}: {self.statement}: {outcome}. {sides}{constant}."


def tighten(
    claim: str | Claim,
    bound: str | None = None,
    *,
    constant: float | None = None,
    family: str | None = None,
    starts: int = STARTS,
    seed: int = 0,
    progress: bool = False,
) -> WorstCase:
    """Maximise left/right for one of the claim's bounds (the first by default), from `starts` random models.

    `constant` replaces the bound's own. `family` keeps to "single", "lda" or "table" models.
    """
    found = find_claim(claim)
    chosen = find_bound(found, bound)
    shapes = check_search(chosen, constant, family, starts, seed)
    landscapes = [Landscape.of(chosen, constant, shape, stream(seed, "trials")) for shape in shapes]
    candidates = []
    with progress_steps(starts + min(starts, _POLISHED), progress, most_lines=3) as step:
        for index, land in enumerate(islice(cycle(landscapes), starts)):
            step(f"{found.name} {chosen.name}: searching")
            candidates.append((land, land.climb(land.start(stream(seed, "start", index)), _FIRST_STEPS)))
        candidates.sort(key=lambda candidate: -candidate[0].score(candidate[1]))
        for land, point in candidates[:_POLISHED]:
            step(f"{found.name} {chosen.name}: polishing")
            candidates.append((land, land.climb(point, _POLISH_STEPS)))
    sides, document, discarded = _best_confirmed(candidates)
    return WorstCase(
        found.name,
        chosen.name,
        chosen.worded(constant),
        chosen.constant if constant is None else float(constant),
        sides.left.middle,
        sides.right.middle,
        sides.ratio,
        sides.refutes,
        discarded,
        witnesses.labelled(document, found.name, chosen.name, constant),
    )


def check_search(bound: Statement, constant: float | None, family: str | None, starts: int, seed: int) -> list[Shape]:
    """Refuse bad settings, and return the shapes of model to search."""
    check_integer(starts, "starts", minimum=1)
    check_integer(seed, "seed")
    check_constant(constant)
    shapes = [shape for shape in bound.shapes if family in (None, shape.family)]
    if not shapes:
        families = ", ".join(dict.fromkeys(shape.family for shape in bound.shapes))
        raise ValueError(f"family: {bound.statement!r} is searched over {families}, not {family!r}")
    return shapes


def check_constant(constant: object) -> None:
    if constant is not None and check_number(constant, "constant") <= 0:
        raise ValueError(f"constant must be positive, not {constant!r}")


def find_bound(claim: Claim, name: str | None, verb: str = "tighten") -> Statement:
    if not claim.bounds:
        raise ValueError(f"{claim.name} has no inequality to {verb}")
    for bound in claim.bounds:
        if name in (None, bound.name):
            return bound
    raise ValueError(f"{claim.name} has the bounds {', '.join(bound.name for bound in claim.bounds)}, not {name!r}")


def at_least(value: float) -> str:
    """Four digits, rounded down so that a lower bound stays one.

    >>> at_least(1.99996)
    '1.999'
    """
    return f"{Context(4, ROUND_FLOOR).create_decimal(value).normalize():f}" if math.isfinite(value) else "∞"


def _best_confirmed(candidates: list[tuple[Landscape, Any]]) -> tuple[Confirmed, dict[str, Any], int]:
    best: tuple[Confirmed, dict[str, Any]] | None = None
    discarded, reason = 0, ""
    for land, point in sorted(candidates, key=lambda candidate: -candidate[0].score(candidate[1])):
        score = land.score(point)
        if best is not None and (best[0].refutes or score <= 1) and score <= best[0].ratio * 1.001:
            break
        document = json.loads(json.dumps(land.simplest(point), default=np.ndarray.tolist))
        try:
            sides = Confirmed.on(land.bound, document, land.constant)
        except (Inapplicable, ArithmeticError) as error:
            discarded, reason = discarded + (score > 1), str(error)
            continue
        discarded += score > 1 and not sides.refutes
        if best is None or (sides.refutes, sides.ratio) > (best[0].refutes, best[0].ratio):
            best = sides, document
    if best is None:
        raise ValueError(f"the bound could not be evaluated exactly on any model that was tried: {reason}")
    return *best, discarded
