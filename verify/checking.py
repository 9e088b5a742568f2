"""Check one claim on one problem."""

import inspect
import math
import sys
import textwrap
from importlib import import_module
from typing import Any

from topicsim import Critic, OutOfReach, Problem
from topicsim.data import NegativeOdds, check_critic, check_integer
from topicsim.display import waiting
from topicsim.limits import within_memory
from topicsim.parameters import check_share
from topicsim.population.critics import Clipped
from topicsim.population.enumeration import InconsistentModel
from topicsim.population.importance import can_reweight
from verify.claims import CLAIMS
from verify.claims.settings import check_settings, settings_line
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, check_subject
from verify.core.claim import CheckRequest, Claim, Twin, check_count, require_applicable
from verify.core.intervals import FALSE_ALARM, Budget
from verify.core.result import Part, Result, Verdict
from verify.core.statement import Statement

_OWN_MODEL = "a sample can miss the rare topics of a model class of your own, unless it has an odds_bound(lengths)"


def check(
    claim: str | Claim,
    problem: Subject,
    critic: Critic | None = None,
    seed: int = 0,
    *,
    twin: str | None = None,
    effort: int = 1,
    false_alarm: float = FALSE_ALARM,
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Measure both sides of a claim on one problem, and judge them.

    Parameters
    ----------
    claim : str or Claim
        A name in `CLAIMS`, or your own claim from `inequality`.
    problem : Problem or Table
        What the claim is checked on.
    critic : Critic, optional
        A learned ĝ, for the claims that take one. By default the odds are those of g*.
    seed : int
        The seed of the landmarks, and of whatever else the check draws.
    twin : str, optional
        The name of one of the claim's false twins, to check in its place.
    effort : int
        A factor on every sample size.
    false_alarm : float
        The largest chance that sampling refutes a true claim.
    progress : bool
        Whether a check that takes over two seconds says so on standard error.
    **settings
        The claim's own settings. They are listed below, and `topic-verify list CLAIM` explains each.

    Returns
    -------
    Result
        The verdict, each part of the claim with its two sides, and the measurements behind them.

    Examples
    --------
    >>> import topicsim
    >>> print(check("redundancy", topicsim.with_redundancy(0.1, "single"), n_landmarks=16).verdict)
    holds

    Notes
    -----
    These are the claims, with their settings and defaults.
    """
    found = find_claim(claim)
    check_subject(problem)
    if twin is not None and twin not in found.twins:
        raise ValueError(f"twin: {found.name} has the false twins {', '.join(found.twins) or '(none)'}, not {twin!r}")
    settings = check_settings(found, settings)
    if critic is not None and not found.takes_critic:
        raise ValueError(f"critic: {found.name} is not about a critic, and takes none")
    critic, seed = None if critic is None else check_critic(critic), check_integer(seed, "seed")
    check_share(false_alarm, "false_alarm")
    effort = check_count(effort, "effort", 1, 10**6)
    changed, what = found.false_twins.get(twin or ""), f"checking {found.name}"
    try:
        with waiting(what, progress), within_memory(f"{what} with {settings}"):
            critic = problem.clipped(critic) if found.clips_critic else critic
            request = CheckRequest(problem, critic, seed, Budget(false_alarm, effort), found.stated(twin))
            parts, details = found.run(request, **(changed.parameters if isinstance(changed, Twin) else {}), **settings)
        if isinstance(changed, Statement) and (own := [part for part in parts if _states(part, changed)]):
            require_applicable(own)
    except (Inapplicable, NegativeOdds, OutOfReach) as reason:
        parts, details = [decision.not_applicable(found.statement, "bound", str(reason))], {}
    except InconsistentModel as fault:
        parts, details = [decision.identity("P(x)·P(z)·g*(x, z) sums to 1", fault.total, 1, fault.TOLERANCE)], {}
    if not (twin or found.repaired_by) and any(part.headline for part in parts):
        parts = [decision.as_side_bound(part) for part in parts]
    if isinstance(critic, Clipped) and details:
        parts, details = [decision.noted(part, critic.note) for part in parts], details | {"clipped_at": critic.bound}
    if _may_hide_rare_topics(problem):
        parts = [decision.unless_perhaps_vacuous(part, _OWN_MODEL) for part in parts]
    why = "a false twin" if twin else f"known to be false; see {found.repaired_by}" if found.repaired_by else ""
    expected = Verdict.VIOLATED if why else Verdict.HOLDS
    return Result(found.name, repr(problem), tuple(parts), details, expected, twin, seed, why, false_alarm)


_LISTED = (textwrap.fill(f"{c.name}: {settings_line(c)}", 96, subsequent_indent="    ") for c in CLAIMS.values())
check.__doc__ = f"{inspect.getdoc(check)}\n\n" + "\n".join(_LISTED)


def _may_hide_rare_topics(problem: Subject) -> bool:
    if not isinstance(problem, Problem) or can_reweight(problem.model):
        return False
    return problem.model.odds_bound(problem.lengths) == math.inf


def _states(part: Part, statement: Statement) -> bool:
    """With a critic, a part may have μ̂ where its statement has μ."""
    return statement.wording.replace("μ̂", "μ") in part.name.replace("μ̂", "μ")


def find_claim(claim: str | Claim) -> Claim:
    if isinstance(claim, Claim):
        return claim
    if not isinstance(claim, str) or claim not in CLAIMS:
        raise ValueError(f"there is no claim {claim!r}; the claims are {', '.join(CLAIMS)}")
    return CLAIMS[claim]


def named_claim(name: str) -> Claim:
    """A claim of the catalogue, or `module:claim` for your own, imported as from the current folder."""
    module, colon, attribute = name.partition(":")
    if not colon:
        return find_claim(name)
    if module.endswith(".py") or not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(f"{name!r} must name a module and a claim in it, as in my_claims:three_eps, and not a file")
    if "" not in sys.path:
        sys.path.append("")
    try:
        found = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise ValueError(f"{name!r} cannot be imported: {error}") from error
    if not isinstance(found, Claim):
        raise ValueError(f"the module {module} has no claim {attribute!r} made by verify.inequality")
    return found
