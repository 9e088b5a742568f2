"""What a claim consists of."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from topicsim import Critic
from topicsim.data import check_integer
from topicsim.estimate import is_too_small
from topicsim.streams import stream
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject
from verify.core.intervals import Budget
from verify.core.measurement import Measurement
from verify.core.result import Part, Verdict
from verify.core.statement import Statement

# Draws of landmarks are counted in 64-bit integers.
MOST_LANDMARKS = 10**18
MOST_DRAWS = 10**7


def check_count(value: object, name: str, minimum: int, most: int) -> int:
    """`most` is about where the check would take hours, or more memory than a machine has."""
    if (count := check_integer(value, name, minimum)) > most:
        raise ValueError(f"{name} is too large to run: it can be at most {most:,}")
    return count


Findings = tuple[list[Part], dict[str, Any]]

PAPER_A = "Tosh, Krishnamurthy and Hsu, ALT 2021"
PAPER_B = "Tosh, Krishnamurthy and Hsu, JMLR 2021"


@dataclass(frozen=True)
class CheckRequest:
    """What a claim's `run` is given. `critic` is None for g*.

    `bounds` are the claim's statements by name, with a false twin in the place of the one that it changes.
    """

    subject: Subject
    critic: Critic | None
    seed: int
    budget: Budget
    bounds: Mapping[str, Statement]

    def measure(self, **settings: Any) -> Measurement:
        return Measurement(self.subject, self.critic, self.seed, self.budget, **settings)

    def stream(self, *purpose: str | float) -> np.random.Generator:
        return stream(self.seed, *purpose)

    def until_decided(self, efforts: Iterable[int], attempt: Callable[[int], list[Part]]) -> list[Part]:
        """Repeat with larger samples until a part is violated, none is inconclusive, or the efforts run out."""
        return decision.first_decided(attempt, (effort * self.budget.effort for effort in efforts))[0]


class Twin:
    """A false twin that is no variant of a bound: the same `run`, with other values of some of its parameters."""

    def __init__(self, statement: str, **parameters: Any) -> None:
        self.statement, self.parameters = statement, parameters


@dataclass(frozen=True)
class Case:
    """A claim on a named model, for `topic-verify run` and pytest alike.

    A false twin or a known-false claim should be violated, and anything else should hold, unless the
    case declares what is `expected` and says `why`. `critic` builds a critic for the problem.
    """

    model: str
    problem: Callable[[], Subject]
    settings: Mapping[str, Any] = field(default_factory=dict)
    twin: str | None = None
    critic: Callable[[Any], Critic] | None = None
    expected: Verdict | None = None
    why: str = ""
    trains: bool = False
    claim: str = ""  # its Claim fills this in

    def __post_init__(self) -> None:
        check_expectation(self.expected, self.why)

    @property
    def name(self) -> str:
        return " ".join([self.claim, self.model, *([f"twin={self.twin}"] if self.twin else [])])


@dataclass(frozen=True)
class InSweeps:
    """What a claim adds to a sweep: `settings` for each cell, and the `columns` of the `plotted` statement."""

    plotted: Statement
    settings: Mapping[str, Any]
    columns: Callable[[Mapping[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Claim:
    """`run(request, parameters…, *, settings…)` measures both sides and judges them.

    `bounds` are its inequalities. `false_twins` should come out violated: each is a variant of one of the bounds,
    which takes its place, or a `Twin`. Users give the settings, and only a twin gives the parameters.
    A known-false claim names its repair. `scale_cases` have the papers' size, and are run only when asked for.
    With `clips_critic`, a critic that has to be sampled and has no known bound is clipped at the G of g*.
    """

    name: str
    statement: str
    source: str
    assumptions: str
    run: Callable[..., Findings]
    false_twins: Mapping[str, Statement | Twin] = field(default_factory=dict)
    cases: tuple[Case, ...] = ()
    bounds: tuple[Statement, ...] = ()
    takes_critic: bool = False
    clips_critic: bool = False
    repaired_by: str | None = None
    in_sweeps: InSweeps | None = None
    scale_cases: tuple[Case, ...] = ()

    def __post_init__(self) -> None:
        for name in ("cases", "scale_cases"):
            object.__setattr__(self, name, tuple(replace(case, claim=self.name) for case in getattr(self, name)))

    @property
    def settings(self) -> list[str]:
        return [name for name, p in inspect.signature(self.run).parameters.items() if p.kind == p.KEYWORD_ONLY]

    @property
    def twins(self) -> dict[str, str]:
        return {name: twin.statement for name, twin in self.false_twins.items()}

    def stated(self, twin: str | None) -> dict[str, Statement]:
        """The bounds by name, with the twin in the place of the one that it changes."""
        changed = self.false_twins.get(twin or "")
        return {each.name: each for each in (*self.bounds, changed) if isinstance(each, Statement)}


def refused(model: str, problem: Callable[[], Subject], why: str, **others: Any) -> Case:
    """A case that shows an assumption being checked."""
    return Case(model, problem, expected=Verdict.NOT_APPLICABLE, why=why, **others)


def check_expectation(expected: str | None, why: str) -> None:
    if expected == Verdict.INCONCLUSIVE:
        raise ValueError("expected cannot be 'inconclusive': an undecided check never passes")
    if expected not in (None, *Verdict):
        raise ValueError(f"expected must be one of holds, violated, vacuous and not-applicable, not {expected!r}")
    if expected not in (None, Verdict.HOLDS) and not why:
        raise ValueError(f"a case that expects '{expected}' must say why")


def require_applicable(parts: list[Part]) -> list[Part]:
    """Raise `Inapplicable` if none of these parts applies, or the claim's other parts would give its verdict."""
    if all(part.verdict == Verdict.NOT_APPLICABLE for part in parts):
        raise Inapplicable(f"{parts[0].name}: {parts[0].note}")
    return parts


def unless_unresolved(part: Part, q: Measurement) -> Part:
    """A bound in terms of ε says nothing that a sample could test, if that sample cannot tell ε from 0."""
    if part.verdict != Verdict.INCONCLUSIVE or "ε" not in part.name or not is_too_small(eps := q.eps):
        return part
    most = max(found.interval()[1] for found in (q.eps_x, q.eps_z))
    if part.slack is None or part.slack < -most:  # the sample speaks against it, and a small ε is no excuse
        return part
    left = f", and the left side is under {part.interval[1]:.2g}" if part.interval else ""
    return decision.not_applicable(
        part.name, part.kind, f"ε is under {most:.2g}, too small for {eps.n_samples:,} documents to resolve{left}"
    )
