"""The checks of `topic-verify run` and of the pytest suite: the catalogue's cases, or claims on a user's model."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from topicsim import Table
from topicsim.data import Counts, Floats
from topicsim.display import waiting
from topicsim.logspace import log
from topicsim.parameters import check_array
from topicsim.problems.tasks import task
from verify.checking import check
from verify.claims import CLAIMS
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, full_table
from verify.core.claim import Case, Claim
from verify.core.intervals import FALSE_ALARM
from verify.core.result import Part, Result, Verdict
from verify.core.statement import Statement
from verify.output.files import REPORT_FILES, Record, publish
from verify.problems import model_files
from verify.runner import Failure, Runner, Work
from verify.search.tighten import find_bound
from verify.search.witness import Confirmed

CASES = tuple(case for claim in CLAIMS.values() for case in claim.cases)
SCALE_CASES = tuple(case for claim in CLAIMS.values() for case in claim.scale_cases)
_TRAINING = "training"


class Planned(NamedTuple):
    """A check that is yet to run. Those of one `batch` run in one process, and so share what it has built."""

    claim: str
    name: str
    check: Callable[[], Result]
    batch: Hashable = None


class FailedCheck(NamedTuple):
    """A check that gave no result. `is_bad_input` means a ValueError, which is what bad input raises."""

    claim: str
    message: str
    is_bad_input: bool


@dataclass(frozen=True)
class RunRecord(Record):
    """run.json, which `run --out` writes and `report` reads."""

    FILE = "run.json"

    own_model: bool
    results: list[Result]
    errors: list[str]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"results": [result.to_dict() for result in self.results]}

    def publish(self, folder: Path) -> None:
        publish(folder / self.FILE, lambda path: path.write_bytes(self.as_bytes()), REPORT_FILES)


def plan_cases(cases: Sequence[Case], seed: int, effort: int) -> list[Planned]:
    """Cases with the same problem build it once, and one worker does all the training, as torch is slow to import."""
    problems: dict[bytes, _Once] = {}
    checks = []
    for case in cases:
        problem = problems.setdefault(recipe := cloudpickle.dumps(case.problem), _Once(case.problem))
        work = partial(run_case, replace(case, problem=problem), seed, effort)
        checks.append(Planned(case.claim, case.name, work, _TRAINING if case.trains else recipe))
    return checks


class _Once:
    """Like functools.cache, but it can be sent to a worker."""

    def __init__(self, build: Callable[[], Subject]) -> None:
        self._build = build
        self._built: Subject | None = None

    def __call__(self) -> Subject:
        if self._built is None:
            self._built = self._build()
        return self._built


def run_checks(checks: Sequence[Planned], jobs: int, progress: bool) -> tuple[list[Result], list[FailedCheck]]:
    """The results in order, and the checks that gave none. An exception or a dead worker costs its own check alone."""
    batches: dict[Hashable, list[tuple[int, Work]]] = {}
    for index, planned in sorted(enumerate(checks), key=lambda each: each[1].batch != _TRAINING):  # the longest first
        batches.setdefault(planned.batch, []).append((index, planned.check))
    outcomes: dict[int, Result | Failure] = {}

    def record(index: int, outcome: Result | Failure) -> None:
        outcomes[index] = outcome
        retitle(f"{len(outcomes)} of {len(checks)} checks done")

    with waiting(f"0 of {len(checks)} checks done", progress) as retitle:
        Runner(jobs).run(batches.values(), len(batches), record)
    results, failed = [], []
    for index, planned in enumerate(checks):
        if isinstance(outcome := outcomes[index], Failure):
            cause = outcome.message if outcome.is_bad_input else outcome
            failed.append(FailedCheck(planned.claim, f"{planned.name}: {cause}", outcome.is_bad_input))
        else:
            results.append(outcome)
    return results, failed


def run_case(case: Case, seed: int = 0, effort: int = 1) -> Result:
    """Check one case. Each has an even share of one false-alarm budget, whichever others are run."""
    problem = case.problem()
    critic = None if case.critic is None else case.critic(problem)
    share = FALSE_ALARM / (len(CASES) + len(SCALE_CASES))
    result = check(case.claim, problem, critic, seed, twin=case.twin, effort=effort, false_alarm=share, **case.settings)
    return replace(result, model=case.model, expected=case.expected or result.expected, why=case.why or result.why)


# Claims on a named task, or on the model in a file, which may be the witness of a search.

_WITNESS_SETTINGS = {"n_landmarks", "delta", "shift", "landmark_law"}


class ModelRun:
    """The subject of `run --model`, or of `run --task` if `source` is a string. `notes` are for the user to read."""

    def __init__(self, source: Path | str) -> None:
        self.subject, self.document = model_files.read(source) if isinstance(source, Path) else (task(source), {})
        self.path, self.witness = Path(source), self.document.get("witness", {})
        unlabelled = "topics" in self.document and "label" not in self.document
        self.notes = [f"{source}: {model_files.DEFAULT_LABEL}"] * unlabelled
        if unlabelled and self.witness:
            raise ValueError(f"{source}: label is missing, and a witness needs one")

    def default_claims(self) -> list[Claim]:
        """Every claim or, for a witness, the one that it was found for and its repair."""
        if not self.witness:
            return list(CLAIMS.values())
        if (claim := CLAIMS.get(self.witness["claim"])) is None:
            # A file names a claim, but never makes us import one.
            raise ValueError(
                f"{self.path} is a witness for {self.witness['claim']!r}, which is not in the catalogue: "
                "name your claim, as in 'run module:claim --model FILE'"
            )
        return [claim, *([CLAIMS[claim.repaired_by]] if claim.repaired_by else [])]

    def check(self, claim: Claim, seed: int, effort: int, false_alarm: float) -> Result:
        """A witness's settings apply to any claim. The bound that it was found for is also checked exactly."""
        settings = {name: self.witness[name] for name in _WITNESS_SETTINGS & self.witness.keys() & {*claim.settings}}
        bound = find_bound(claim, self.witness["bound"]) if claim.name == self.witness.get("claim") else None
        exact, critic = [self._exact_part(bound)] if bound else [], None
        if bound and bound.lends_critic and claim.takes_critic and "odds_factor" in self.witness:
            critic = _TableCritic(full_table(self.subject), self.witness["odds_factor"])
        found = check(claim, self.subject, critic, seed, effort=effort, false_alarm=false_alarm, **settings)
        result = replace(found, model=self.document.get("name", self.path.name), parts=(*exact, *found.parts))
        is_sharper = bound and self.witness.get("constant", bound.constant) < bound.constant
        if is_sharper and exact[0].verdict == Verdict.VIOLATED and found.verdict != Verdict.VIOLATED:
            return replace(result, expected=Verdict.VIOLATED, why="the constant is smaller than the claim's")
        return result

    def _exact_part(self, bound: Statement) -> Part:
        (rows, columns), constant = full_table(self.subject).joint.shape, self.witness.get("constant")
        weights = {"odds_factor": (rows, columns), "shift": (rows,), "landmark_law": (columns,)}
        signed = {"features": (rows, 2), "direction": (len(self.document.get("topics", ())),)}
        for name, shape in (weights | signed).items():
            if name in self.witness:
                values, is_weight = check_array(self.witness[name], key := f"witness.{name}"), name in weights
                if values.shape != shape or (is_weight and (values.min() < 0 or values.sum() == 0)):
                    raise ValueError(f"{key} must have the shape {shape}" + ", and no negative entry" * is_weight)
        if not any(shape.family == self.document["family"] for shape in bound.shapes):
            raise ValueError(f"witness: {bound.statement!r} is not about the family {self.document['family']!r}")
        try:
            return Confirmed.on(bound, self.document, constant).part(bound.worded(constant))
        except (Inapplicable, ArithmeticError) as reason:
            return decision.not_applicable(bound.worded(constant), "bound", str(reason))


class _TableCritic:
    """g* times a factor in each cell of a table."""

    def __init__(self, table: Table, factor: list[list[float]]) -> None:
        self._scores = table.scores() + log(factor)
        self._rows, self._columns = (
            {tuple(view): index for index, view in enumerate(views.toarray().tolist())}
            for views in (table.x_views, table.z_views)
        )

    def log_odds(self, x: Counts, z: Counts) -> Floats:
        return self._scores_of(x)[:, [self._columns[tuple(view)] for view in z.toarray().tolist()]]

    def transform(self, x: Counts) -> Floats:
        """A direct embedding: the odds against every view Z."""
        return np.exp(self._scores_of(x))

    def _scores_of(self, x: Counts) -> Floats:
        return self._scores[[self._rows[tuple(view)] for view in x.toarray().tolist()]]
