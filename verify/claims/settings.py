"""The settings of the claims: what each means, and which values it may have."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from topicsim.data import check_integer
from topicsim.parameters import check_choice, check_number, check_share
from verify.core.claim import MOST_LANDMARKS, Claim, check_count


class Setting(NamedTuple):
    """`check(value, name)` returns the value or raises ValueError. A claim may allow fewer values than it does."""

    meaning: str
    check: Callable[[Any, str], Any] = lambda value, name: value


def _count(least: int, most: int) -> Callable[[Any, str], int]:
    return partial(check_count, minimum=least, most=most)


_STRENGTH = Setting("how far g* is perturbed when no critic is given", partial(check_number, low=0, high=10))
# A setting's name means the same in every claim that has it.
SETTINGS = {
    "alpha": Setting("the parameter of the Dirichlet prior", partial(check_number, low=1e-6, high=1e6)),
    "delta": Setting("δ, the chance with which a bound may fail", check_share),
    "demonstrate": Setting("adds a part that is true of some models only"),
    "features": Setting("a function from count vectors to the features that are judged"),
    "landmark_length": Setting("the number of words in a landmark"),
    "landmark_law": Setting("the law of the landmarks, with an entry for each view z"),
    "n_batches": Setting("how many batches of views are sampled", _count(2, 10**6)),
    "n_docs": Setting("how many documents are sampled", _count(1, 10**8)),
    "n_draws": Setting("how many times the random choice is drawn"),
    "n_hidden": Setting("m, the number of sampled hidden values", _count(1, MOST_LANDMARKS)),
    "n_labels": Setting("the number of labelled documents", _count(1, 10**7)),
    "n_landmarks": Setting("M, the number of landmarks", _count(1, MOST_LANDMARKS)),
    "n_replicates": Setting("how many times the experiment is repeated", _count(16, 10**6)),
    "n_rounds": Setting("the number of rounds of labelling", _count(1, 10**5)),
    "n_topics": Setting("K, the numbers of topics", _count(2, 256)),
    "n_unlabelled": Setting("the number of unlabelled documents", _count(1, 10**7)),
    "order": Setting("the order of the moments", _count(1, 10**4)),
    "ranks": Setting("the ranks of the approximations", partial(check_integer, minimum=1)),
    "rate": Setting("whether to check the rate in M too", partial(check_choice, choices=(True, False))),
    "shift": Setting("the shifted law, with an entry for each view x"),
    "stderr": Setting("the standard error, as a share of E[f²], at which costly draws of landmarks stop", check_share),
    "strength": _STRENGTH,
    "strengths": _STRENGTH,
    "threshold": Setting("the correlation under which a direction is dropped", check_share),
    "tolerance": Setting("how far from normalised a critic may be", check_share),
    "training": Setting("train a series of critics, and check those"),
}


def defaults(claim: Claim) -> dict[str, Any]:
    parameters = inspect.signature(claim.run).parameters
    return {name: parameters[name].default for name in claim.settings}


def settings_line(claim: Claim) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in defaults(claim).items()) or "none"


def check_settings(claim: Claim, given: Mapping[str, Any]) -> dict[str, Any]:
    """A setting whose default is a tuple takes one value or several, and the claim gets them in rising order."""
    usual, checked = defaults(claim), {}
    for name, value in given.items():
        if name not in usual:
            raise ValueError(f"{claim.name} has no setting {name!r}; it has {settings_line(claim)}")
        check = SETTINGS[name].check
        if isinstance(usual[name], tuple):
            checked[name] = sorted({check(each, name) for each in (value if isinstance(value, Iterable) else [value])})
            if not checked[name]:
                raise ValueError(f"{name} is empty")
        elif value is not None or usual[name] is not None:
            checked[name] = check(value, name)
    return checked
