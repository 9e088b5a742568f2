"""Search for the model that comes closest to breaking a bound."""

import json
import math
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context
from pathlib import Path
from typing import Any

from topicsim.data import check_integer
from topicsim.display import Displayed
from topicsim.parameters import check_number
from verify.checking import find_claim
from verify.core.assumptions import Subject
from verify.core.claim import Claim
from verify.core.shapes import TABLES, Shape, growing
from verify.core.statement import Statement
from verify.output.files import write_bytes
from verify.output.terminal import progress_steps
from verify.problems import model_files
from verify.search.searching import POLISHED, search

# The files that `tighten` and `prove` write.


def labelled(document: dict[str, Any], claim: str, bound: str, constant: float | None) -> dict[str, Any]:
    """A model file that names the bound that it was found for."""
    given = {} if constant is None else {"constant": float(constant)}
    witness = {"claim": claim, "bound": bound, **given, **document.get("witness", {})}
    return {"format_version": model_files.FORMAT_VERSION, **document, "witness": witness}


def text(document: dict[str, Any]) -> str:
    lines = (f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def save(contents: str, path: str | Path) -> None:
    if Path(path).suffix.lower() != ".json":
        raise ValueError(f"path: the file is JSON, so its name must end in .json, unlike {path}")
    write_bytes(Path(path), contents.encode())


STARTS, SIZE = 24, (8, 8)
_LARGEST_SIZE = 32
_FAMILIES = {"single": "single-topic models", "lda": "LDA", "table": "tables"}


@dataclass(frozen=True, repr=False)
class WorstCase(Displayed):
    """The largest left/right that a search found. It is computed exactly, and is a lower bound on the true one.

    `witness` is the model, as the contents of a model file. `discarded` counts the candidates that
    broke the bound in float64, and not in exact arithmetic. `sizes` has, for each family, the numbers of views X
    and Z on which the bound was evaluated, and `starts` counts the starts of each structure.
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
    sizes: dict[str, list[list[int]]] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"sizes": {}, "starts": {}} | state)  # an older pickle has neither

    @property
    def sharpest_constant(self) -> float:
        """No constant under this makes the bound true. It says nothing where the right side is negative."""
        return self.constant * self.ratio

    @property
    def problem(self) -> Subject:
        return model_files.parse(self.witness)[0]

    def save(self, path: str | Path) -> None:
        """Write the witness as a JSON model file, for `topic-verify run --model`."""
        save(self.as_file(), path)

    def as_file(self) -> str:
        return text(self.witness)

    def to_dict(self) -> dict[str, Any]:
        values = vars(self) | {"sharpest_constant": self.sharpest_constant}
        return {name: "inf" if value == math.inf else value for name, value in values.items()}

    def __str__(self) -> str:
        return "\n  ".join([self._summary(), *self._notes()])

    def _summary(self) -> str:
        outcome = "refuted" if self.refuted else "no violation found"
        sides = f"The worst case has {self.left:.4g} against {self.right:.4g}"
        constant = f", so the constant is at least {at_least(self.sharpest_constant)}" if self.right > 0 else ""
        return f"{self.claim}: {self.statement}: {outcome}. {sides}{constant}."

    def _rows(self) -> list[dict[str, Any]]:
        row = {name: value for name, value in vars(self).items() if not isinstance(value, dict)}
        return [row | {"sharpest_constant": self.sharpest_constant}]

    def _notes(self) -> list[str]:
        sizes = (
            f"{_FAMILIES[family]} of {', '.join(f'{rows} × {columns}' for rows, columns in each)}"
            for family, each in self.sizes.items()
        )
        starts = (f"{structure} {count}" for structure, count in self.starts.items())
        return [f"sizes covered: {'; '.join(sizes)}", f"starts: {', '.join(starts)}"] if self.sizes else []


def tighten(
    claim: str | Claim,
    bound: str | None = None,
    *,
    constant: float | None = None,
    family: str | None = None,
    starts: int = STARTS,
    seed: int = 0,
    progress: bool = False,
    size: int | tuple[int, int] = SIZE,
) -> WorstCase:
    """Maximise left/right for one of the claim's bounds (the first by default), and say what was covered.

    It climbs from `starts` small random models, and then from structured tables of up to `size` rows and columns.
    `constant` replaces the bound's own. `family` keeps to "single", "lda" or "table" models. `seed` fixes the starts,
    and `progress` reports on standard error.
    """
    found = find_claim(claim)
    chosen = find_bound(found, bound)
    small, grown = check_search(chosen, constant, family, starts, seed, size)
    constant = None if constant is None else float(constant)
    with progress_steps(starts + len(grown) + min(starts, POLISHED), progress, most_lines=3) as step:
        best = search(
            chosen, constant, small, grown, starts, seed, lambda now: step(f"{found.name} {chosen.name}: {now}")
        )
    return WorstCase(
        found.name,
        chosen.name,
        chosen.worded(constant),
        chosen.constant if constant is None else constant,
        best.sides.left.middle,
        best.sides.right.middle,
        best.sides.ratio,
        best.sides.refutes,
        best.discarded,
        labelled(best.document, found.name, chosen.name, constant),
        best.sizes,
        best.starts,
    )


def check_search(
    bound: Statement, constant: float | None, family: str | None, starts: int, seed: int, size: Any
) -> tuple[list[Shape], list[Shape]]:
    """Refuse bad settings, and return the small shapes of model to search, and the growing ones."""
    check_integer(starts, "starts", minimum=1)
    check_integer(seed, "seed")
    check_constant(constant)
    pair = list(size) if isinstance(size, tuple | list) else [size] * 2
    if len(pair) != 2 or max(check_integer(each, "size", minimum=2) for each in pair) > _LARGEST_SIZE:
        raise ValueError(f"size must be one or two numbers from 2 to {_LARGEST_SIZE}, not {size!r}")
    rows, columns = map(int, pair)
    shapes = [shape for shape in bound.shapes if family in (None, shape.family)]
    if not shapes:
        families = ", ".join(dict.fromkeys(shape.family for shape in bound.shapes))
        raise ValueError(f"family: {bound.statement!r} is searched over {families}, not {family!r}")
    small = [shape for shape in shapes if shape.family != "table" or (shape.rows <= rows and shape.columns <= columns)]
    return small, growing(rows, columns) if TABLES[-1] in shapes else []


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
