"""topic-verify run."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verify.cli.arguments import AsJson, Claims, ModelFile, TaskName, check_one_subject

if TYPE_CHECKING:
    from verify.core.claim import Case, Claim
    from verify.suite import Planned

# Fewer cases than this are done before workers would have started.
_LEAST_CASES_FOR_WORKERS = 20


def run(
    claims: Claims = None,
    model: ModelFile = None,
    task: TaskName = None,
    as_json: AsJson = False,
    details: Annotated[bool, typer.Option("--details", help="Print every case, and every part of each.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the cases that train a critic.")] = False,
    scale: Annotated[bool, typer.Option("--scale", help="Run the cases of the papers' size, not the toys.")] = False,
    seed: Annotated[int, typer.Option(help="Seed of the landmarks, samples and training.")] = 0,
    effort: Annotated[int, typer.Option(help="Multiplies the sample sizes, to settle an inconclusive check.")] = 1,
    jobs: Annotated[int, typer.Option(help="Worker processes for a long run; -1 for every core.")] = -1,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Store the results here, for report.")] = None,
) -> None:
    """Check the claims and their false twins."""
    from topicsim.data import check_integer  # these are slow to import
    from verify.checking import named_claim
    from verify.cli import run_summary
    from verify.output.files import prepare_results_folder
    from verify.runner import check_jobs
    from verify.suite import RunRecord, plan_cases, run_checks

    chosen = [named_claim(name) for name in dict.fromkeys(claims or [])]
    seed, effort = check_integer(seed, "--seed"), check_integer(effort, "--effort", minimum=1)
    workers, own_model = check_jobs(jobs, "--jobs"), model is not None or task is not None
    check_one_subject(model, task)
    if own_model and scale:
        raise ValueError("--scale runs cases of its own: leave it out with --model or --task")
    if own_model:
        checks, workers = _on_model(chosen, model, task, seed, effort), 1  # the checks share one table
    else:
        cases = _cases(chosen, quick, scale)
        checks = plan_cases(cases, seed, effort)
        if len(cases) < _LEAST_CASES_FOR_WORKERS and not scale and not any(case.trains for case in cases):
            workers = 1
    folder = None if out is None else prepare_results_folder(out)
    results, faults = run_checks(checks, workers, progress=not as_json or sys.stderr.isatty())
    for fault in faults:
        print(f"error: {fault.message}", file=sys.stderr)
    if as_json:
        print(json.dumps([result.to_dict() for result in results], indent=1, allow_nan=False))
    elif own_model:
        run_summary.print_on_model(results, faults, details)
    else:
        run_summary.print_on_cases(results, faults, details, every_model=scale)
    if folder is not None:
        flags = ["--model", str(model)] if model else ["--task", task] if task else []
        flags += ["--quick"] * quick + ["--scale"] * scale
        arguments = ["run", *(claims or []), *flags, "--seed", str(seed), "--effort", str(effort), "--out", str(out)]
        errors = [fault.message for fault in faults]
        RunRecord.of(arguments, own_model=own_model, results=results, errors=errors).publish(folder)
    # Our own cases are never bad input.
    failed = any(not (fault.is_bad_input and own_model) for fault in faults)
    raise typer.Exit(1 if failed or any(result.surprising(own_model) for result in results) else 2 if faults else 0)


def _cases(chosen: Sequence["Claim"], quick: bool, scale: bool) -> list["Case"]:
    from verify.suite import CASES, SCALE_CASES

    for claim in chosen:
        if scale and not claim.scale_cases:
            those = ", ".join(dict.fromkeys(case.claim for case in SCALE_CASES))
            raise ValueError(f"--scale has cases for {those}, not {claim.name}; try --task single-20 in its place")
        if not claim.cases:
            raise ValueError(f"{claim.name} has no models of its own: give one with --model or --task")
    named = [case for claim in chosen for case in (claim.scale_cases if scale else claim.cases)]
    return [case for case in named or (SCALE_CASES if scale else CASES) if not (quick and case.trains)]


def _on_model(
    chosen: Sequence["Claim"], path: Path | None, task: str | None, seed: int, effort: int
) -> list["Planned"]:
    from verify.core.intervals import FALSE_ALARM
    from verify.suite import ModelRun, Planned

    subject = ModelRun(path or str(task))
    for note in subject.notes:
        print(f"note: {note}", file=sys.stderr)
    chosen = chosen or subject.default_claims()
    share = FALSE_ALARM / len(chosen)
    return [Planned(claim.name, claim.name, partial(subject.check, claim, seed, effort, share)) for claim in chosen]
