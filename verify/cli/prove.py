"""topic-verify prove."""

import json
from pathlib import Path
from typing import Annotated

import typer

from verify.cli import bounds
from verify.cli.arguments import AsJson, Claims


def prove(
    claims: Claims = None,
    bound: bounds.Bound = None,
    constant: bounds.Constant = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Folder for certificates and counterexamples, or one .json file."),
    ] = None,
    check: Annotated[Path | None, typer.Option(metavar="FILE", help="Only check this certificate.")] = None,
    as_json: AsJson = False,
) -> None:
    """Prove or refute each bound for every distribution, and find its sharpest constant."""
    if check is not None:
        if claims or as_json or (bound, constant, out) != (None, None, None):
            raise ValueError("--check takes no CLAIM and no other option: it prints what the certificate proves")
        raise typer.Exit(_check(check))
    from verify.proving import prove  # slow to import

    chosen = bounds.chosen_bounds(claims, bound, constant, out, "prove")
    if out is not None:
        bounds.prepare(out)
    rows, surprised = [], False
    for claim, found in chosen:
        proof, path = prove.prove(claim, found.name, constant=constant), None
        if out is not None and proof.status != "unknown":
            proof.save(path := bounds.path_for(out, claim.name, found.name, proof.as_file()))
        rows.append(proof.to_dict() | {"file": path and str(path)})
        surprised |= proof.status == "refuted" and not claim.repaired_by and proof.constant >= found.constant
        if not as_json:
            print(proof, *([f"  saved: {path}"] if path else []), sep="\n", flush=True)
    if as_json:
        print(json.dumps(rows, indent=1, allow_nan=False))
    raise typer.Exit(int(surprised))


def _check(path: Path) -> int:
    from verify.output.files import naming
    from verify.proving.checker import TooLarge, check_certificate, read_certificate

    with naming(path):
        certificate = read_certificate(str(path))
    try:
        print(f"{path} proves, for every distribution: {check_certificate(certificate)}")
    except TooLarge as error:  # bad input, and no verdict
        raise ValueError(f"{path}: {error}") from None
    except ValueError as fault:
        print(f"{path}: {fault}")
        return 1
    return 0
