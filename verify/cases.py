"""The cases that `topic-verify run` and the pytest suite both check."""

from dataclasses import replace

from verify.budget import FALSE_ALARM
from verify.checking import check
from verify.claims import CLAIMS
from verify.claims.claim import Case
from verify.results import Result

CASES = tuple(case for claim in CLAIMS.values() for case in claim.cases)


def run_case(case: Case, seed: int = 0, effort: int = 1) -> Result:
    """Each case has an even share of one false-alarm budget, whichever others are run."""
    problem = case.problem()
    critic = None if case.critic is None else case.critic(problem)
    share = FALSE_ALARM / len(CASES)
    result = check(case.claim, problem, critic, seed, twin=case.twin, effort=effort, false_alarm=share, **case.settings)
    return replace(result, model=case.model, expected=case.expected or result.expected, why=case.why or result.why)
