"""What a claim consists of."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from topicsim import Critic
from verify.results import Part, Verdict
from verify.search.bound import Bound
from verify.subjects import Inapplicable, Subject

Findings = tuple[list[Part], dict[str, Any]]

PAPER_A = "Tosh, Krishnamurthy and Hsu, ALT 2021"
PAPER_B = "Tosh, Krishnamurthy and Hsu, JMLR 2021"


@dataclass(frozen=True)
class Case:
    """A claim on a named model, for `topic-verify run` and pytest alike.

    A false twin or a known-false claim should be violated, and anything else should hold, unless the
    case declares what is `expected` and says `why`. `critic` builds a critic for the problem.
    """

    claim: str
    model: str
    problem: Callable[[], Subject]
    settings: Mapping[str, Any] = field(default_factory=dict)
    twin: str | None = None
    critic: Callable[[Any], Critic] | None = None
    expected: Verdict | None = None
    why: str = ""
    trains: bool = False

    def __post_init__(self) -> None:
        check_expectation(self.expected, self.why)

    @property
    def name(self) -> str:
        return " ".join([self.claim, self.model, *([f"twin={self.twin}"] if self.twin else [])])


@dataclass(frozen=True)
class Claim:
    """`run(problem, critic, seed, twin, *, settings…)` measures both sides and judges them.

    `twins` names false statements. Each changes one thing in the same code, and should come out violated.
    `bounds` are its inequalities, for `tighten`. A claim that is known to be false names its repair.
    """

    name: str
    statement: str
    source: str
    assumptions: str
    twins: Mapping[str, str]
    run: Callable[..., Findings]
    cases: tuple[Case, ...] = ()
    bounds: tuple[Bound, ...] = ()
    takes_critic: bool = False
    repaired_by: str | None = None

    @property
    def settings(self) -> list[str]:
        return [name for name, p in inspect.signature(self.run).parameters.items() if p.kind == p.KEYWORD_ONLY]


def check_expectation(expected: str | None, why: str) -> None:
    if expected == Verdict.INCONCLUSIVE:
        raise ValueError("expected cannot be 'inconclusive': an undecided check never passes")
    if expected not in (None, *Verdict):
        raise ValueError(f"expected must be one of holds, violated, vacuous and not-applicable, not {expected!r}")
    if expected not in (None, Verdict.HOLDS) and not why:
        raise ValueError(f"a case that expects '{expected}' must say why")


def demanded(parts: list[Part]) -> list[Part]:
    """The parts that a twin changes or a demonstration adds. If none applies, the others must not answer for it."""
    if all(part.verdict == Verdict.NOT_APPLICABLE for part in parts):
        raise Inapplicable(f"{parts[0].name}: {parts[0].note}")
    return parts
