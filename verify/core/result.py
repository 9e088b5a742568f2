"""What a check returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from topicsim.display import Displayed
from verify.core.intervals import FALSE_ALARM
from verify.output.plain import plain

Kind = Literal["identity", "bound", "rate", "probability"]
WITHIN_ERROR = "its slack is within the sampling error, which does not hold up the claim"


class Verdict(StrEnum):
    """What a check concludes. Each member is also its own name as a string, such as "not-applicable".

    Attributes
    ----------
    HOLDS
        The statement is true on this model.
    VIOLATED
        It fails, by more than round-off or sampling error can explain.
    INCONCLUSIVE
        The largest sample allowed cannot decide, or round-off alone could change the answer.
    VACUOUS
        It is true, but its bound is at least Var f, which a constant prediction meets too.
    NOT_APPLICABLE
        An assumption fails, or a quantity is out of reach.
    """

    HOLDS = "holds"
    VIOLATED = "violated"
    INCONCLUSIVE = "inconclusive"
    VACUOUS = "vacuous"
    NOT_APPLICABLE = "not-applicable"


# The verdicts whose names do not explain themselves.
MEANINGS = {
    Verdict.VACUOUS: "vacuous: the bound is true, but no better than predicting a constant.",
    Verdict.INCONCLUSIVE: "inconclusive: the sampling error is too large to decide.",
    Verdict.NOT_APPLICABLE: "not-applicable: an assumption fails on this model, or a quantity is out of reach.",
}


@dataclass(frozen=True, repr=False)
class Part(Displayed):
    """One statement of a claim, `left relation right`, with its verdict.

    Attributes
    ----------
    name : str
        The statement in words.
    kind : {"identity", "bound", "rate", "probability"}
        Which test judged it.
    verdict : Verdict
    left, relation, right : float, str, float
        The two sides and the sign between them. A part that does not apply has no sides.
    interval : pair of float
        Where the left side lies.
    slack : float
        right − left for an inequality, and what is left of the allowed error for an equality.
    exact : bool
        Whether both sides are free of sampling error.
    note : str
        What else a reader must know, such as why the part does not apply.
    headline : bool
        Whether it gives the claim its verdict, when no part is violated or inconclusive.
    more_samples : int or None
        About how many more samples would settle an inconclusive part.
    """

    name: str
    kind: Kind
    verdict: Verdict
    left: float | None = None
    relation: str = ""
    right: float | None = None
    interval: tuple[float, float] | None = None
    slack: float | None = None
    exact: bool = False
    note: str = ""
    headline: bool = False
    more_samples: int | None = None

    def sides(self) -> str:
        if self.left is None or self.right is None or self.interval is None:
            return self.note
        low, high = self.interval
        spread = "" if self.exact and low == high else f" [{low:.4g}, {high:.4g}]"
        return f"{self.left:.4g}{spread} {self.relation} {self.right:.4g}"

    def __str__(self) -> str:
        if self.left is None:
            return f"{self.verdict}: {self.name} ({self.note})"
        remarks = [f"slack {self.slack:.3g}", "exact" if self.exact else "sampled", *filter(None, [self.note])]
        return f"{self.verdict}: {self.name}: {self.sides()} ({'; '.join(remarks)})"

    def _summary(self) -> str:
        return str(self)

    def _rows(self) -> list[dict[str, Any]]:
        low, high = self.interval or (None, None)
        head = {"part": self.name, "verdict": str(self.verdict), "left": self.left, "relation": self.relation}
        rest = {name: getattr(self, name) for name in ("slack", "exact", "kind", "headline", "more_samples", "note")}
        return [head | {"right": self.right, "low": low, "high": high} | rest]

    def _shown_rows(self) -> list[dict[str, Any]]:
        sides, how = ("", "") if self.left is None else (self.sides(), "exact" if self.exact else "sampled")
        return [{"part": self.name, "verdict": self.verdict, "sides [interval]": sides, "how": how, "note": self.note}]


@dataclass(frozen=True, repr=False)
class Result(Displayed):
    """A claim checked on one problem. `print` shows every part, and `to_frame` has a row for each.

    Attributes
    ----------
    verdict : Verdict
        That of the `deciding_part`.
    claim, model : str
        What was checked, and on what.
    parts : tuple of Part
        Each statement, with its two sides and its verdict.
    details : mapping
        The measurements behind the parts, by name.
    expected : Verdict
        The verdict that should come out, such as violated for a false twin.
    why : str
        The reason for an expected verdict other than holds.
    twin : str or None
        The false twin that was checked in the claim's place.
    seed : int
        The seed that was given to `check`.
    false_alarm : float
        The chance of a false refutation, which all the intervals shared.
    """

    claim: str
    model: str
    parts: tuple[Part, ...]
    details: Mapping[str, Any] = field(default_factory=dict)
    expected: Verdict = Verdict.HOLDS
    twin: str | None = None
    seed: int = 0
    why: str = ""
    false_alarm: float = FALSE_ALARM

    @property
    def deciding_part(self) -> Part:
        """Any violated part, else any inconclusive one that holds up the claim, else the most informative headline."""
        for verdict in (Verdict.VIOLATED, Verdict.INCONCLUSIVE):
            for part in self.parts:
                if part.verdict == verdict and WITHIN_ERROR not in part.note:
                    return part
        headlines = [part for part in self.parts if part.headline] or list(self.parts)
        order = [Verdict.NOT_APPLICABLE, Verdict.VACUOUS, Verdict.HOLDS]
        return max(reversed(headlines), key=lambda part: order.index(part.verdict))

    @property
    def verdict(self) -> Verdict:
        return self.deciding_part.verdict

    @property
    def as_expected(self) -> bool:
        return self.verdict == self.expected

    def surprising(self, own_model: bool = False) -> bool:
        """Nothing is known in advance of your own model, so there only a violation can be a surprise."""
        return not self.as_expected and (not own_model or self.verdict == Verdict.VIOLATED)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON, in which an infinite value is the string "inf" or "-inf"."""
        names = "claim", "model", "twin", "seed", "verdict", "expected", "why", "false_alarm"
        head = {name: getattr(self, name) for name in names}
        return dict(plain(head | {"parts": self.parts, "details": self.details}))

    def __str__(self) -> str:
        twin = f", false twin {self.twin}," if self.twin else ""
        why = f": {self.why}" if self.why and not self.twin else ""
        title = f"{self.claim}{twin} on {self.model}: {self.verdict} (expected {self.expected}{why})"
        return "\n  ".join([title, *map(str, self.parts)])

    def _summary(self) -> str:
        twin = f", false twin {self.twin}" if self.twin else ""
        foreseen = ", as expected" if self.as_expected and self.verdict != Verdict.HOLDS else ""
        part = self.deciding_part
        return f"{self.claim}{twin}: {self.verdict}{foreseen}. {part.name}: {part.sides()}"

    def _rows(self) -> list[dict[str, Any]]:
        return [row for part in self.parts for row in part._rows()]

    def _shown_rows(self) -> list[dict[str, Any]]:
        return [row for part in self.parts for row in part._shown_rows()]

    def _notes(self) -> list[str]:
        why = [f"Expected {self.expected}: {self.why}."] if self.why else []
        verdicts = {part.verdict for part in self.parts}
        return [f"On {self.model}.", *why, *(text for verdict, text in MEANINGS.items() if verdict in verdicts)]
