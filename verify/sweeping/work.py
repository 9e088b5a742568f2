"""What a worker does: train a critic, or measure a cell. Workers never see the store."""

import pickle
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from topicsim import LDA, Critic, with_redundancy
from topicsim.data import NegativeOdds
from topicsim.dial import DialledProblem
from verify.checks.checking import check, find_claim
from verify.claims.claim import Claim
from verify.jobs.store import Row
from verify.output.plain import flat
from verify.problems.critics import fit_mixture
from verify.streams import derive_seed
from verify.sweeping.cells import CELL_FALSE_ALARM, Cell, Setting, Training
from verify.sweeping.columns import OF_THE_PROBLEM
from verify.verdicts import Result


@lru_cache(maxsize=2)
def problem_of(setting: Setting) -> DialledProblem:
    """Kept with its table for the cells that follow."""
    return with_redundancy(**{name: value for name, value in setting._asdict().items() if value is not None})


def train(training: Training) -> bytes:
    (architecture, loss, n_train), seed = training.learner, derive_seed(training.seed, training.identity())
    critic = fit_mixture(problem_of(training.setting), n_train, seed, architecture=architecture, loss=loss)
    with tempfile.TemporaryDirectory() as folder:
        critic.save(path := Path(folder) / "critic.npz")
        return path.read_bytes()


def measure(cell: Cell, claim: str | bytes | Claim, saved_critic: bytes | None) -> Row:
    """`claim` is a name in the catalogue, or the user's own claim, which may be packed."""
    found = _unpacked(claim) if isinstance(claim, bytes) else find_claim(claim)
    problem, critic = problem_of(cell.setting), None if saved_critic is None else _loaded(saved_critic)
    offered: dict[str, Any] = {"n_landmarks": cell.n_landmarks, "n_draws": cell.n_draws}
    settings = {name: value for name, value in offered.items() if value is not None}
    settings |= found.in_sweeps.settings if found.in_sweeps else {}
    result = check(found, problem, critic, cell.own_seed(), false_alarm=CELL_FALSE_ALARM, **settings)
    row = _of_the_problem(cell.setting) | _of_the_critic(cell.setting, saved_critic) | _of_the_verdict(result)
    return row | flat(found.in_sweeps.columns(result.details)) if found.in_sweeps and result.details else row


@lru_cache(maxsize=16)
def _unpacked(claim: bytes) -> Claim:
    return find_claim(pickle.loads(claim))


@lru_cache(maxsize=8)
def _loaded(saved: bytes) -> Critic:
    from contrastive import OddsEstimator  # here, since cells with g* do without torch

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "critic.npz").write_bytes(saved)
        return OddsEstimator.load(path)


@lru_cache(maxsize=2)
def _of_the_problem(setting: Setting) -> Row:
    problem = problem_of(setting)
    return flat({name: getattr(problem, name)() for name in OF_THE_PROBLEM}) | {
        "alpha": float(problem.model.alpha[0]) if isinstance(problem.model, LDA) else None,
        "separation": problem.separation,
        "x_length": problem.lengths[0],
        "z_length": problem.lengths[1],
        "odds_bound": problem.odds_bound(),
    }


@lru_cache(maxsize=64)
def _of_the_critic(setting: Setting, saved: bytes | None) -> Row:
    critic = None if saved is None else _loaded(saved)
    with suppress(NegativeOdds):  # then there is no cross-entropy
        return flat({"excess_cross_entropy": problem_of(setting).excess_cross_entropy(critic)})
    return {}


def _of_the_verdict(result: Result) -> Row:
    part = result.deciding_part
    low, high = part.interval or (None, None)
    sides = {"left": part.left, "left_low": low, "left_high": high, "right": part.right}
    row: Row = {name: float(side) for name, side in sides.items() if side is not None}
    row |= {"exact": bool(part.exact), "note": part.note, "more_samples": part.more_samples}
    return row | {"verdict": str(result.verdict), "part": part.name}
