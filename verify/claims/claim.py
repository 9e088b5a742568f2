"""What a claim consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from verify.results import Part

Findings = tuple[list[Part], dict[str, Any]]


@dataclass(frozen=True)
class Claim:
    """`run(problem, critic, seed, twin, *, settings…)` measures both sides and judges them.

    `twins` names false statements. Each changes one thing in the same code, and should come out violated.
    """

    name: str
    statement: str
    source: str
    twins: Mapping[str, str]
    run: Callable[..., Findings]


PAPER_A = "Tosh, Krishnamurthy and Hsu, ALT 2021"
PAPER_B = "Tosh, Krishnamurthy and Hsu, JMLR 2021"
