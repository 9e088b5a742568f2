"""What a worker does: train a critic, or measure a cell. Workers never see the store."""

import copy
import pickle
from contextlib import suppress
from functools import lru_cache
from typing import Any

from topicsim import LDA, Problem
from topicsim.data import NegativeOdds
from topicsim.display import flat
from topicsim.population.base import Population
from topicsim.population.critics import Clipped
from topicsim.streams import derive_seed, stream
from verify.checking import check, find_claim
from verify.core.assumptions import bag_of_words_control
from verify.core.claim import Claim
from verify.core.result import Result, Verdict
from verify.runner.own_code import Parcel
from verify.runner.store import Row
from verify.sweeps import saved_critics
from verify.sweeps.cells import CELL_FALSE_ALARM, Cell, Training
from verify.sweeps.columns import OF_THE_PROBLEM


def train(training: Training, problem: Parcel, estimator: Parcel) -> bytes:
    from sklearn.base import clone  # slow to import

    seed, n_train = derive_seed(training.seed, training.identity()), training.learner.n_train
    source, critic = problem.open(), clone(estimator.open(), safe=False)
    corpus = source.model.sample(n_train, source.lengths, stream(seed, "training documents", n_train))
    for name, value in critic.get_params().items() if hasattr(critic, "get_params") else ():
        if name.rpartition("__")[2] == "random_state" and value is None:
            critic.set_params(**{name: derive_seed(seed, "training", name) % 2**32})  # scikit-learn takes no more
    critic.fit(corpus.x, corpus.z)
    return saved_critics.to_bytes(critic)


def measure(cell: Cell, claim: str | bytes | Claim, problem: Parcel, trained: tuple[bytes, Parcel] | None) -> Row:
    """`claim` is a name in the catalogue, or the user's own, which may be packed.

    `trained` is the saved critic and the estimator that it came from, or None for g*.
    """
    found = _unpacked(claim) if isinstance(claim, bytes) else find_claim(claim)
    subject, critic = _opened(problem), trained and _loaded(*trained)
    offered: dict[str, Any] = {"n_landmarks": cell.n_landmarks, "n_draws": cell.n_draws}
    settings = {name: value for name, value in offered.items() if value is not None}
    settings |= found.in_sweeps.settings if found.in_sweeps else {}
    result = check(found, subject, critic, cell.own_seed(), false_alarm=CELL_FALSE_ALARM, progress=False, **settings)
    row = _of_the_verdict(result)
    # A problem that is too costly for the claim may be too costly for these as well.
    if result.verdict != Verdict.NOT_APPLICABLE or subject.has_table(merge=True):
        row |= _of_the_problem(problem) | _of_the_critic(problem, trained)
        row |= {"eps": max(row["eps_x"], row["eps_z"])} if cell.setting.eps is None else {}
    return row | flat(found.in_sweeps.columns(result.details)) if found.in_sweeps and result.details else row


@lru_cache(maxsize=16)
def _unpacked(claim: bytes) -> Claim:
    return find_claim(pickle.loads(claim))


@lru_cache(maxsize=2)
def _opened(problem: Parcel) -> Population:
    """A copy, which keeps its table or its sample for the cells that follow, and frees them afterwards."""
    subject: Population = copy.deepcopy(problem.open())
    return subject


@lru_cache(maxsize=8)
def _loaded(saved: bytes, estimator: Parcel) -> Any:
    return saved_critics.from_bytes(saved, estimator.open())


@lru_cache(maxsize=2)
def _of_the_problem(parcel: Parcel) -> Row:
    problem = _opened(parcel)
    row = flat({name: getattr(problem, name)() for name in OF_THE_PROBLEM} | bag_of_words_control(problem))
    row["odds_bound"] = problem.odds_bound()
    if isinstance(problem, Problem):
        alphas = set(problem.model.alpha.tolist()) if isinstance(problem.model, LDA) else set()
        row["alpha"] = alphas.pop() if len(alphas) == 1 else None
        row["separation"] = getattr(problem, "separation", None)
        row["x_length"], row["z_length"] = (n if isinstance(n, int) else n.mean for n in problem.lengths)
    return row


@lru_cache(maxsize=64)
def _of_the_critic(problem: Parcel, trained: tuple[bytes, Parcel] | None) -> Row:
    if trained is None:
        return {"excess_cross_entropy": 0.0, "excess_cross_entropy_stderr": 0.0}
    with suppress(NegativeOdds):  # then there is no cross-entropy
        subject = _opened(problem)
        critic = subject.clipped(_loaded(*trained))
        clipping = {"clipped_at": critic.bound} if isinstance(critic, Clipped) else {}
        return flat({"excess_cross_entropy": subject.excess_cross_entropy(critic)} | clipping)
    return {}


def _of_the_verdict(result: Result) -> Row:
    part = result.deciding_part
    low, high = part.interval or (None, None)
    sides = {"left": part.left, "left_low": low, "left_high": high, "right": part.right}
    row: Row = {name: float(side) for name, side in sides.items() if side is not None}
    row |= {"exact": bool(part.exact), "note": part.note, "more_samples": part.more_samples}
    return row | {"verdict": str(result.verdict), "part": part.name}
