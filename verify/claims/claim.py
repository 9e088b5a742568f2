"""What a claim consists of."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from topicsim import Critic
from topicsim.critics import Clipped
from topicsim.estimate import is_too_small
from verify.problems import Inapplicable, Subject
from verify.problems.critics import clipping_note
from verify.statements.statement import Statement
from verify.verdicts import Part, Verdict, judging

Findings = tuple[list[Part], dict[str, Any]]

PAPER_A = "Tosh, Krishnamurthy and Hsu, ALT 2021"
PAPER_B = "Tosh, Krishnamurthy and Hsu, JMLR 2021"


class Ask(NamedTuple):
    """What a check is asked about. `critic` is None for g*, and `twin` None for the claim itself."""

    subject: Subject
    critic: Critic | None
    seed: int
    twin: str | None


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
    """`run(ask, *, settings…)` measures both sides and judges them.

    `bounds` are its inequalities. `false_twins` should come out violated: each is a variant of one of the bounds,
    which takes its place, or else describes one change that `run` makes. A known-false claim names its repair.
    `scale_cases` have the papers' size, and are run only when asked for.
    """

    name: str
    statement: str
    source: str
    assumptions: str
    run: Callable[..., Findings]
    false_twins: Mapping[str, Statement | str] = field(default_factory=dict)
    cases: tuple[Case, ...] = ()
    bounds: tuple[Statement, ...] = ()
    takes_critic: bool = False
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
        return {name: twin if isinstance(twin, str) else twin.statement for name, twin in self.false_twins.items()}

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


def demanded(parts: list[Part]) -> list[Part]:
    """The parts that a twin changes or a demonstration adds. If none applies, the others must not answer for it."""
    if all(part.verdict == Verdict.NOT_APPLICABLE for part in parts):
        raise Inapplicable(f"{parts[0].name}: {parts[0].note}")
    return parts


def saying_if_clipped(critic: Any, parts: list[Part], details: dict[str, Any]) -> Findings:
    if not isinstance(critic, Clipped):
        return parts, details
    return [judging.noted(part, clipping_note(critic)) for part in parts], details | {"clipped_at": critic.bound}


def unless_unresolved(part: Part, problem: Subject) -> Part:
    """A bound in terms of ε says nothing that a sample could test, if that sample cannot tell ε from 0."""
    if part.verdict != Verdict.INCONCLUSIVE or "ε" not in part.name or not is_too_small(eps := problem.eps()):
        return part
    most = max(found.interval()[1] for found in (problem.eps_x(), problem.eps_z()))
    if part.slack is None or part.slack < -most:  # the sample speaks against it, and a small ε is no excuse
        return part
    left = f", and the left side is under {part.interval[1]:.2g}" if part.interval else ""
    return judging.not_applicable(
        part.name, part.kind, f"ε is under {most:.2g}, too small for {eps.n_samples:,} documents to resolve{left}"
    )
