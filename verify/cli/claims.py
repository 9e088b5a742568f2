"""The commands that examine claims without being given a model: list, prove and tighten."""

import json
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verify.cli.arguments import AsJson, Claims, parse_list

if TYPE_CHECKING:
    from verify.core.claim import Claim
    from verify.core.statement import Statement
    from verify.proving.prove import Proof
    from verify.search.tighten import WorstCase

BoundName = Annotated[str | None, typer.Option(metavar="NAME", help="One of the claim's bounds; see list.")]
Constant = Annotated[float | None, typer.Option(help="Try this constant in the place of the bound's.")]
_CERTIFICATES = typer.Option(metavar="PATH", help="Folder for certificates and counterexamples, or one .json file.")
_CHECK = typer.Option(metavar="FILE", help="Only check this certificate, and that it is of any CLAIM given.")
_WITNESSES = typer.Option(metavar="PATH", help="Folder for the witnesses, or one .json file.")


def list_claims(
    claims: Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help="Describe these in full.")] = None,
) -> None:
    """List the claims, or describe one in full."""
    from verify.checking import named_claim  # these are slow to import
    from verify.claims import CLAIMS, in_words
    from verify.output.terminal import print_wrapped
    from verify.proving.prove import standing

    if not claims:
        width = max(map(len, CLAIMS)) + 2
        for name, claim in CLAIMS.items():
            print_wrapped(name.ljust(width), in_words(claim) + " (Known false.)" * bool(claim.repaired_by))
        found = {name: [b.name for b in c.bounds if standing(b).startswith("proved")] for name, c in CLAIMS.items()}
        proved = [f"{name} ({', '.join(bounds)})" for name, bounds in found.items() if bounds]
        print()
        print_wrapped("", f"Bounds that 'prove' shows for every distribution: {'; '.join(proved)}.")
        print("The others are only checked. 'topic-verify list CLAIM' gives its source, settings, lemmas and twins.")
    for claim in [named_claim(name) for name in claims or []]:
        print_wrapped(f"{claim.name}: ", in_words(claim), style="bold")
        for heading, lines in _description(claim).items():
            for index, line in enumerate(lines):
                print_wrapped(f"  {'' if index else heading:<13}", line)


def _description(claim: "Claim") -> dict[str, list[str]]:
    """All that is known of a claim before it is checked, as lines under headings."""
    from verify.claims.settings import SETTINGS, defaults
    from verify.proving.prove import standing

    settings = [f"{name}={value!r}: {SETTINGS[name].meaning}" for name, value in defaults(claim).items()]
    return {
        "statement": [claim.statement],
        "status": [f"known to be false; repaired by {claim.repaired_by}"] * bool(claim.repaired_by),
        "source": [claim.source],
        "assumes": [claim.assumptions] * bool(claim.assumptions),
        "critic": ["may be given"] * claim.takes_critic,
        "settings": settings or ["none"],
        "bounds": [f"{b.name}: {b.statement} ({standing(b)})" for b in claim.bounds],
        "false twins": [f"{name}: {statement}" for name, statement in claim.twins.items()],
    }


def prove(
    claims: Claims = None,
    bound: BoundName = None,
    constant: Constant = None,
    out: Annotated[Path | None, _CERTIFICATES] = None,
    check: Annotated[Path | None, _CHECK] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print the proofs in LaTeX, for an appendix.")] = False,
    as_json: AsJson = False,
) -> None:
    """Prove or refute each bound for every distribution, and find its sharpest constant."""
    if check is not None:
        if as_json or latex or (constant, out) != (None, None) or len(claims or []) > 1 or (bound and not claims):
            raise ValueError("--check takes at most one CLAIM with its --bound, and no other option")
        claim = _chosen_bounds(claims, bound, None, None, "prove")[0][0] if claims else None
        raise typer.Exit(_check(check, claim, bound))
    if latex and as_json:
        raise ValueError("give --latex or --json, not both")
    from verify.proving.prove import prove  # slow to import

    bounds, show = _chosen_bounds(claims, bound, constant, out, "prove"), _in_latex if latex else _in_text("saved")
    raise typer.Exit(_answer_each(bounds, partial(prove, constant=constant), out, None if as_json else show))


def _in_text(caption: str) -> Callable[[Any, Path | None], str]:
    return lambda result, path: f"{result}\n  {caption}: {path}" if path else str(result)


def _in_latex(proof: "Proof", path: Path | None) -> str:
    """Whatever is no proof becomes a comment, so that the output always compiles."""
    heading = " ".join(f"% {proof.claim}, {proof.bound}: {proof.status}{f'; saved in {path}' if path else ''}".split())
    return f"{heading}\n{proof.to_latex()}" if proof.status == "proved" else heading


def _check(path: Path, claim: "Claim | None", bound: str | None) -> int:
    """Check a certificate, and return the exit status."""
    from verify.output.files import errors_name_file
    from verify.proving.checker import TooLarge, read_certificate
    from verify.proving.prove import check_certificate

    with errors_name_file(path):
        certificate = read_certificate(str(path))
    try:
        print(f"{path} proves, for every distribution: {check_certificate(certificate, claim, bound)}")
    except TooLarge as error:  # this is bad input, and says nothing about the proof
        raise ValueError(f"{path}: {error}") from None
    except ValueError as fault:
        print(f"{path}: {fault}")
        return 1
    return 0


def tighten(
    claims: Claims = None,
    bound: BoundName = None,
    constant: Constant = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="Keep to single, lda or table.")] = None,
    starts: Annotated[int, typer.Option(help="Number of small random starts; larger tables get effort in step.")] = 24,
    seed: Annotated[int, typer.Option(help="Seed of the starts.")] = 0,
    out: Annotated[Path, _WITNESSES] = Path("witnesses"),
    size: Annotated[str, typer.Option(metavar="ROWS,COLUMNS", help="The largest table to search.")] = "8,8",
    as_json: AsJson = False,
) -> None:
    """Search for the model that comes closest to breaking each bound, and save it for run --model."""
    from verify.search.tighten import check_search, tighten  # slow to import

    numbers = parse_list(re.sub("[x×]", ",", size), int, "--size", "one or two whole numbers")
    largest: Any = numbers[0] if len(numbers) == 1 else tuple(numbers)
    searches = _chosen_bounds(claims, bound, constant, out, "tighten")
    searches = [pair for pair in searches if any(shape.family == family for shape in pair[1].shapes)] or searches
    for _, found in searches:
        check_search(found, constant, family, starts, seed, largest)
    shown = not as_json or sys.stderr.isatty()
    search = partial(tighten, constant=constant, family=family, starts=starts, seed=seed, size=largest, progress=shown)
    raise typer.Exit(_answer_each(searches, search, out, None if as_json else _in_text("witness")))


def _chosen_bounds(
    names: list[str] | None, bound: str | None, constant: float | None, out: Path | None, verb: str
) -> list[tuple["Claim", "Statement"]]:
    """The (claim, bound) pairs that the arguments name. By default, every bound of the catalogue."""
    from verify.checking import named_claim  # these are slow to import
    from verify.claims import CLAIMS
    from verify.search.tighten import check_constant, find_bound

    check_constant(constant)
    chosen = [named_claim(name) for name in dict.fromkeys(names or [])] or [c for c in CLAIMS.values() if c.bounds]
    # With one file or one constant, a claim's first bound is meant.
    only_one = _is_file(out) or bound is not None or constant is not None
    if len(chosen) > 1 and only_one:
        raise ValueError("--bound, --constant and a single --out file each need exactly one CLAIM")
    return [
        (claim, found)
        for claim in chosen
        for found in ([find_bound(claim, bound, verb)] if only_one or not claim.bounds else claim.bounds)
    ]


def _answer_each(
    bounds: list[tuple["Claim", "Statement"]],
    answer: Callable[["Claim", str], "Proof | WorstCase"],
    out: Path | None,
    show: Callable[[Any, Path | None], str] | None,
) -> int:
    """Print and save the result for each bound. Return 1 if a bound that should hold is refuted, and otherwise 0.

    A proof whose status is "unknown" has no file to save. Without `show`, which words a result and its file, all are
    printed at the end as JSON.
    """
    from verify.output.files import prepare_folder, unused_path
    from verify.search.tighten import WorstCase

    if out is not None:
        prepare_folder(out.parent if _is_file(out) else out)
    rows, surprised = [], False
    for claim, bound in bounds:
        result, path = answer(claim, bound.name), None
        status = ("refuted" if result.refuted else "not refuted") if isinstance(result, WorstCase) else result.status
        if out is not None and status != "unknown":
            name = re.sub(r"[^\w-]+", "_", f"{claim.name}-{bound.name}")
            # In a folder, an earlier file with other contents is kept.
            result.save(path := out if _is_file(out) else unused_path(out / f"{name}.json", result.as_file().encode()))
        rows.append(result.to_dict() | {"file": path and str(path)})
        surprised |= status == "refuted" and not claim.repaired_by and result.constant >= bound.constant
        if show:
            print(show(result, path), flush=True)
    if not show:
        print(json.dumps(rows, indent=1, allow_nan=False))
    return int(surprised)


def _is_file(out: Path | None) -> bool:
    return out is not None and out.suffix.lower() == ".json"
