"""What a worker does: train a critic, or measure a cell. Workers never see the store."""

import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from topicsim import LDA, Critic, Estimate, with_redundancy
from topicsim.data import NegativeOdds
from topicsim.dial import DialledProblem
from verify import provenance
from verify.checking import check, find_claim
from verify.claims import CLAIMS
from verify.claims.claim import Claim
from verify.results import Result
from verify.streams import derive_seed
from verify.sweeping.cells import CELL_FALSE_ALARM, Cell, Setting, Training
from verify.sweeping.columns import OF_THE_DRAWS, OF_THE_PROBLEM, Row
from verify.sweeping.threads import one_thread
from verify.training import fit_mixture


class Failure(NamedTuple):
    error: str


def attempt(versions: str, uses_torch: bool, work: Callable[..., Any], *arguments: Any) -> Any:
    """The work's result, or its Failure. It raises only if this worker's code is not the client's."""
    if versions != provenance.versions():
        raise ValueError(f"the client's code is not a worker's: {provenance.differences(versions)}")
    try:
        if uses_torch:
            import_module("contrastive.estimator")  # before the threads are limited
        with one_thread():
            return work(*arguments)
    except (Exception, SystemExit) as error:  # one bad cell must not cost the others
        return Failure(f"{type(error).__name__}: {error}")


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
    headline = found is CLAIMS["redundancy"]
    if headline:
        settings["rate"] = False  # a cell is about one M: the report fits the rate across cells
    result = check(found, problem, critic, cell.own_seed(), false_alarm=CELL_FALSE_ALARM, **settings)
    row = _of_the_problem(cell.setting) | _of_the_critic(cell.setting, saved_critic) | _of_the_verdict(result)
    return row | _of_the_draws(result) if headline and result.details else row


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
    return _flat({name: getattr(problem, name)() for name in OF_THE_PROBLEM}) | {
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
        return _flat({"excess_cross_entropy": problem_of(setting).excess_cross_entropy(critic)})
    return {}


def _of_the_verdict(result: Result) -> Row:
    part = result.deciding_part
    low, high = part.interval or (None, None)
    sides = {"left": part.left, "left_low": low, "left_high": high, "right": part.right}
    row: Row = {name: float(side) for name, side in sides.items() if side is not None}
    row |= {"exact": bool(part.exact), "note": part.note, "more_samples": part.more_samples}
    return row | {"verdict": str(result.verdict), "part": part.name}


def _of_the_draws(result: Result) -> Row:
    drawn = result.details["by_landmarks"][0]
    low, high = drawn["best_linear_risk_interval"]
    row = {"best_linear_risk_low": low, "best_linear_risk_high": high, "bound": drawn["bound"].value}
    row |= {f"{name}_samples": drawn[name].n_samples for name in ("best_linear_risk", "plug_in_excess")}
    return row | _flat({name: drawn[name] for name in OF_THE_DRAWS})


def _flat(estimates: dict[str, Estimate]) -> Row:
    return {name: e.value for name, e in estimates.items()} | {
        f"{name}_stderr": e.stderr for name, e in estimates.items()
    }
