"""What one check may spend: a chance of a false alarm, shared among its intervals, and sampling effort."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# The chance of any false `violated`: in one check, or in a whole run or sweep.
FALSE_ALARM = 0.01
_EVEN_LOOKS = 50


@dataclass
class _Budget:
    false_alarm: float
    effort: int
    looks: int = 0


_CURRENT: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def spending(false_alarm: float, effort: int = 1) -> Iterator[None]:
    token = _CURRENT.set(_Budget(false_alarm, effort))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def next_level() -> float:
    """The chance that the next interval may miss. However many are asked for, their sum is within the budget.

    Half of it goes evenly to the first 50, so those of a lone check are 99.99% intervals.
    """
    budget = _CURRENT.get() or _Budget(FALSE_ALARM, 1)
    budget.looks += 1
    if budget.looks <= _EVEN_LOOKS:
        return budget.false_alarm / (2 * _EVEN_LOOKS)
    return budget.false_alarm * _EVEN_LOOKS / (2 * budget.looks * (budget.looks - 1))


def effort() -> int:
    """What the caller multiplies every sample size by."""
    budget = _CURRENT.get()
    return 1 if budget is None else budget.effort


def false_alarm() -> float:
    budget = _CURRENT.get()
    return FALSE_ALARM if budget is None else budget.false_alarm
