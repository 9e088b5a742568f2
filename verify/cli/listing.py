"""topic-verify list."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from verify.core.claim import Claim


def list_claims(
    claims: Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help="Describe these in full.")] = None,
) -> None:
    """List the claims, or describe one in full."""
    from verify.checking import named_claim  # these are slow to import
    from verify.claims import CLAIMS
    from verify.claims.describing import in_words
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


def proved_bounds(claim: "Claim") -> list[str]:
    from verify.proving.deciding import is_proved  # sympy is slow to import

    return [bound.name for bound in claim.bounds if is_proved(bound)]


def description(claim: "Claim") -> dict[str, list[str]]:
    """All that is known of a claim before it is checked, as lines under headings."""
    from verify.claims.describing import SETTINGS, defaults

    settings = [": ".join(filter(None, [text, SETTINGS.get(name)])) for name, text in defaults(claim).items()]
    proved = dict.fromkeys(proved_bounds(claim), "proved for every distribution")
    return {
        "statement": [claim.statement],
        "status": [f"known to be false; repaired by {claim.repaired_by}"] * bool(claim.repaired_by),
        "source": [claim.source],
        "assumes": [claim.assumptions] * bool(claim.assumptions),
        "critic": ["may be given"] * claim.takes_critic,
        "settings": settings or ["none"],
        "bounds": [f"{b.name}: {b.statement} ({proved.get(b.name, 'only checked')})" for b in claim.bounds],
        "false twins": [f"{name}: {statement}" for name, statement in claim.twins.items()],
    }
