"""topic-verify list."""

from typing import Annotated

import typer


def list_claims(
    claims: Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help="Describe these in full.")] = None,
) -> None:
    """List the claims, or describe one in full."""
    from verify.checking import named_claim  # these are slow to import
    from verify.claims import CLAIMS
    from verify.claims.describing import description, in_words, proved_bounds
    from verify.output.terminal import print_wrapped

    if not claims:
        width = max(map(len, CLAIMS)) + 2
        for name, claim in CLAIMS.items():
            print_wrapped(name.ljust(width), in_words(claim) + " (Known false.)" * bool(claim.repaired_by))
        proved = [f"{name} ({', '.join(found)})" for name, claim in CLAIMS.items() if (found := proved_bounds(claim))]
        print()
        print_wrapped("", f"Bounds that 'prove' shows for every distribution: {'; '.join(proved)}.")
        print("The others are only checked here, on models.")
        print("'topic-verify list CLAIM' gives its statement, source, assumptions, settings and false twins.")
    for claim in [named_claim(name) for name in claims or []]:
        print_wrapped(f"{claim.name}: ", in_words(claim), style="bold")
        for heading, lines in description(claim).items():
            for index, line in enumerate(lines):
                print_wrapped(f"  {'' if index else heading:<13}", line)
