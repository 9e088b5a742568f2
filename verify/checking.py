"""Check one claim on one problem."""

import inspect
from typing import Any

from topicsim import Critic, Problem
from topicsim.data import check_critic, check_integer
from verify.claims import CLAIMS
from verify.claims.claim import Claim
from verify.results import Result, Verdict


def check(
    claim: str,
    problem: Problem,
    critic: Critic | None = None,
    seed: int = 0,
    *,
    twin: str | None = None,
    **settings: Any,
) -> Result:
    """Measure both sides of `claim` on `problem`, with g* or with `critic`, and judge them.

    `twin` names one of the claim's false twins to check in its place. `settings` vary by claim.
    """
    found = find_claim(claim)
    if not isinstance(problem, Problem):
        raise ValueError(f"problem must be a topicsim.Problem, not {type(problem).__name__}")
    if twin is not None and twin not in found.twins:
        raise ValueError(f"twin: {claim} has the false twins {', '.join(found.twins)}, not {twin!r}")
    known = [name for name, p in inspect.signature(found.run).parameters.items() if p.kind == p.KEYWORD_ONLY]
    for name in settings:
        if name not in known:
            raise ValueError(f"{claim} has no setting {name!r}; it has {', '.join(known)}")
    critic, seed = None if critic is None else check_critic(critic), check_integer(seed, "seed")
    parts, details = found.run(problem, critic, seed, twin, **settings)
    expected = Verdict.HOLDS if twin is None else Verdict.VIOLATED
    return Result(claim, repr(problem), tuple(parts), details, expected, twin, seed)


def find_claim(name: str) -> Claim:
    if name not in CLAIMS:
        raise ValueError(f"there is no claim {name!r}; the claims are {', '.join(CLAIMS)}")
    return CLAIMS[name]
