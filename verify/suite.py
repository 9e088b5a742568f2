"""Run the cases of `topic-verify run` and the pytest suite, or other checks, in this process or in workers."""

import json
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from pydantic import BaseModel

from topicsim import Table
from topicsim.data import Counts, Floats
from topicsim.logspace import log
from topicsim.parameters import check_array
from topicsim.problems.tasks import task
from topicsim.progress import waiting
from verify.checking import check
from verify.claims import CLAIMS
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, full_table
from verify.core.claim import Case, Claim
from verify.core.intervals import FALSE_ALARM
from verify.core.result import Part, Result, Verdict
from verify.core.statement import Statement
from verify.output.files import folder_lock, keep_earlier, replacing
from verify.output.plain import plain
from verify.output.records import Record
from verify.problems import model_files
from verify.runner.engines import start_engine
from verify.runner.tasks import Failure
from verify.search.tighten import find_bound
from verify.search.witness import Confirmed

# run.json: what `run --out` stores, for `report`.

NAME = "run.json"


class StoredResult(BaseModel):
    claim: str
    model: str
    twin: str | None
    seed: int
    verdict: Verdict
    expected: Verdict
    why: str
    false_alarm: float
    parts: tuple[Part, ...]
    details: dict[str, Any]

    def result(self) -> Result:
        return Result(**{name: value for name, value in self if name != "verdict"})


class RunRecord(Record):
    format_version: int = 1
    own_model: bool
    results: list[StoredResult]
    errors: list[str]

    def as_bytes(self) -> bytes:
        """Infinity is "inf", as `run --json` prints it. Pydantic's "Infinity" is still read."""
        text = json.dumps(plain(self.model_dump()), indent=1, ensure_ascii=False, allow_nan=False)
        return f"{text}\n".encode(errors="backslashreplace")


def write(
    folder: Path, arguments: Sequence[str], results: Sequence[Result], errors: list[str], own_model: bool
) -> None:
    record = RunRecord.of(arguments, own_model=own_model, results=[r.to_dict() for r in results], errors=errors)
    with folder_lock(folder), replacing(folder / NAME) as partial:
        partial.write_bytes(record.as_bytes())
        keep_earlier(folder / NAME, partial, beside=("report.html", "tables.tex"))


CASES = tuple(case for claim in CLAIMS.values() for case in claim.cases)
SCALE_CASES = tuple(case for claim in CLAIMS.values() for case in claim.scale_cases)
_TRAINING = "training"


class Planned(NamedTuple):
    """A check that is yet to run. Those of one `batch` run in one process, and so share what it has built."""

    claim: str
    name: str
    check: Callable[[], Result]
    batch: Hashable = None


class Fault(NamedTuple):
    """A check that gave no result. `refused` means a ValueError, which is what bad input raises."""

    claim: str
    message: str
    refused: bool = False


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


def run_checks(checks: Sequence[Planned], jobs: int, progress: bool) -> tuple[list[Result], list[Fault]]:
    """The results in order, and the faults. An exception or a dead worker costs its own check alone."""
    by_batch: dict[Hashable, list[int]] = {_TRAINING: []}  # the longest starts first
    for index, planned in enumerate(checks):
        by_batch.setdefault(planned.batch, []).append(index)
    batches = [batch for batch in by_batch.values() if batch] if jobs != 1 else [[i] for i in range(len(checks))]
    outcomes: dict[int, Result | Fault] = {}
    engine, title = start_engine(jobs, None, len(batches)), f"{{}} of {len(checks)} checks done"
    with closing(engine), waiting(title.format(0), progress) as retitle:
        while batches:
            tasks = [(batch, partial(_attempt_each, [checks[index] for index in batch])) for batch in batches]
            batches = []
            for batch, found in engine.outcomes(tasks):
                if not isinstance(found, Failure):
                    outcomes.update(zip(batch, found, strict=True))
                elif len(batch) > 1:  # find which of them killed the worker
                    batches += [[index] for index in batch]
                else:
                    outcomes[batch[0]] = Fault(checks[batch[0]].claim, f"{checks[batch[0]].name}: {found.error}")
                retitle(title.format(len(outcomes)))
    ordered = [outcomes[index] for index in range(len(checks))]
    return [each for each in ordered if isinstance(each, Result)], [each for each in ordered if isinstance(each, Fault)]


def _attempt_each(checks: Sequence[Planned]) -> list[Result | Fault]:
    return list(map(_attempt, checks))


def _attempt(planned: Planned) -> Result | Fault:
    try:
        with waiting("", enabled=False):  # a worker leaves progress to the client
            return planned.check()
    except ValueError as error:
        return Fault(planned.claim, f"{planned.name}: {error}", refused=True)
    except (Exception, SystemExit) as error:
        return Fault(planned.claim, f"{planned.name}: {type(error).__name__}: {error}")


def run_case(case: Case, seed: int = 0, effort: int = 1) -> Result:
    """Each case has an even share of one false-alarm budget, whichever others are run."""
    problem = case.problem()
    critic = None if case.critic is None else case.critic(problem)
    share = FALSE_ALARM / (len(CASES) + len(SCALE_CASES))
    result = check(case.claim, problem, critic, seed, twin=case.twin, effort=effort, false_alarm=share, **case.settings)
    return replace(result, model=case.model, expected=case.expected or result.expected, why=case.why or result.why)


# Claims on a named task, or on the model in a file, which may be the witness of a search.

_SETTINGS = ("n_landmarks", "delta", "shift", "landmark_law")


class TaskRun:
    notes = ()

    def __init__(self, name: str) -> None:
        self.name, self.subject = name, task(name)

    def default_claims(self) -> list[Claim]:
        return list(CLAIMS.values())

    def check(self, claim: Claim, seed: int, effort: int, false_alarm: float) -> Result:
        return replace(check(claim, self.subject, None, seed, effort=effort, false_alarm=false_alarm), model=self.name)


class ModelRun:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.subject, self.document = model_files.read(path)
        self.witness: dict[str, Any] = self.document.get("witness", {})
        unlabelled = "topics" in self.document and "label" not in self.document
        self.notes = [f"{path}: {model_files.DEFAULT_LABEL}"] * unlabelled
        if unlabelled and self.witness:
            raise ValueError(f"{path}: label is missing, and a witness needs one")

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
        """A witness lends its settings to any claim, and has its own bound checked exactly as well."""
        own = claim.name == self.witness.get("claim")
        settings = {name: self.witness[name] for name in _SETTINGS if name in self.witness and name in claim.settings}
        exact = [self._exact_part(claim)] if own else []
        critic = None
        if own and claim.takes_critic and "odds_factor" in self.witness and self._bound(claim).lends_critic:
            critic = _TableCritic(full_table(self.subject), self.witness["odds_factor"])
        result = check(claim, self.subject, critic, seed, effort=effort, false_alarm=false_alarm, **settings)
        result = replace(result, model=self.document.get("name", self.path.name), parts=(*exact, *result.parts))
        if own and "constant" in self.witness and exact[0].verdict == Verdict.VIOLATED:
            others_hold = all(part.verdict != Verdict.VIOLATED for part in result.parts[1:])
            if others_hold and self.witness["constant"] < self._bound(claim).constant:
                return replace(result, expected=Verdict.VIOLATED, why="the constant is smaller than the claim's")
        return result

    def _bound(self, claim: Claim) -> Statement:
        return find_bound(claim, self.witness["bound"])

    def _exact_part(self, claim: Claim) -> Part:
        bound, constant = self._bound(claim), self.witness.get("constant")
        rows, columns = full_table(self.subject).joint.shape
        sizes = {"odds_factor": (rows, columns), "shift": (rows,), "landmark_law": (columns,)}
        for name, shape in sizes.items():
            if name in self.witness:
                values = check_array(self.witness[name], f"witness.{name}")
                if values.shape != shape or values.min() < 0 or values.sum() == 0:
                    raise ValueError(f"witness.{name} must have the shape {shape}, and no negative entry")
        sizes = {"features": (rows, 2), "direction": (len(self.document.get("topics", ())),)}
        for name, shape in sizes.items():
            if name in self.witness and check_array(self.witness[name], f"witness.{name}").shape != shape:
                raise ValueError(f"witness.{name} must have the shape {shape}")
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
