"""A sweep's cell: a problem, a critic for it, and one check. Its row of the table, and how a worker measures it.

A cell's `identity` is made of names and numbers, and gives its seed. Its `key` adds digests of the user's problem and
estimator, and gives its place in the store. So an edit changes the key and keeps the random numbers.
"""

import copy
import gc
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from topicsim import LDA, Estimate, Problem
from topicsim.data import NegativeOdds
from topicsim.display import flat
from topicsim.population.base import Population
from topicsim.population.critics import Clipped
from topicsim.population.unbiased import degree
from topicsim.streams import derive_seed
from verify.checking import check, find_claim
from verify.core.assumptions import bag_of_words_control
from verify.core.claim import Claim
from verify.core.intervals import FALSE_ALARM
from verify.core.measurement import Measurement
from verify.core.result import Result, Verdict
from verify.output.files import Row
from verify.problems.critics import fit_critic
from verify.runner import SharedInput

EXACT_CRITIC = "exact"
PROBLEM_QUANTITIES = "label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance", "bayes_cross_entropy"
# The part of a cell whose features its claim does not cover. Such a cell has a risk, and no bound.
MEASURED = "E[best linear risk], as a measurement"
# Every cell has the same share of the budget in any grid, so its verdict never depends on the others.
MOST_CELLS = 1_000_000
CELL_FALSE_ALARM = FALSE_ALARM / MOST_CELLS


class ProblemSetting(NamedTuple):
    """A cell's problem, as the arguments of `with_redundancy`. Those that do not apply are None.

    For a problem of the user's, `problem` is its name and `digest` stands for its contents.
    """

    family: str | None
    label: str | None
    dial: str | None
    n_topics: int | None
    vocab_size: int | None
    lengths: tuple[int, int] | None
    alpha: float | None
    eps: float | None
    problem: str | None = None
    digest: str = ""

    def identity(self) -> tuple[object, ...]:
        return self[:-1] if self.problem else self[:-2]

    def key(self) -> str:
        return repr(self.identity()) + self.digest


class Learner(NamedTuple):
    """A critic to train. `settings` is its point of `critic_grid` as text, and `digest` stands for its code."""

    critic: str
    loss: str | None
    n_train: int
    settings: str = ""
    digest: str = ""

    def identity(self) -> tuple[object, ...]:
        return self[:-1] if self.settings else self[:-2]


class Training(NamedTuple):
    """The training of one critic, which every claim and every M share."""

    setting: ProblemSetting
    learner: Learner
    seed: int

    def identity(self) -> str:
        return repr((*self.setting.identity(), *self.learner.identity(), self.seed))

    def key(self) -> str:
        return self.identity() + self.setting.digest + self.learner.digest


class CheckSettings(NamedTuple):
    """Each is None if the cell's claim has no use for it, or keeps its default."""

    n_landmarks: int | None
    n_draws: int | None
    landmark_length: int | None
    features: str | None


class Cell(NamedTuple):
    """`learner` is None for g*."""

    setting: ProblemSetting
    learner: Learner | None
    claim: str
    seed: int
    settings: CheckSettings

    def identity(self) -> str:
        """It leaves out the features, so that log odds meet the landmarks that the odds do."""
        learner = self.learner.identity() if self.learner else ()
        n_landmarks, n_draws, length, _ = self.settings
        check = self.claim, n_landmarks, self.seed, n_draws, *([length] if length else [])
        return repr((*self.setting.identity(), *learner, *check))

    def key(self) -> str:
        digests = self.setting.digest + (self.learner.digest if self.learner else "")
        return self.identity() + digests + ("log" if self.settings.features == "log" else "")

    def own_seed(self) -> int:
        return derive_seed(self.seed, self.identity())

    def training(self) -> Training | None:
        return None if self.learner is None else Training(self.setting, self.learner, self.seed)

    def columns(self) -> Row:
        """The part of the cell's row that is known before it is measured."""
        row, learner = self.setting._asdict(), self.learner
        del row["digest"]
        lengths = row.pop("lengths")
        row |= {"asked_lengths": lengths and "{}x{}".format(*lengths), "asked_alpha": row.pop("alpha")}
        row |= {"critic": learner.critic if learner else EXACT_CRITIC}
        if learner:
            row |= {"loss": learner.loss, "n_train": learner.n_train, "critic_settings": learner.settings or None}
        row |= {"claim": self.claim, "seed": self.seed, **self.settings._asdict()}
        return row | {"cell_seed": self.own_seed(), "false_alarm": CELL_FALSE_ALARM}


# What a worker does: train a critic, or measure a cell. Workers never see the store.


def train(training: Training, problem: SharedInput, estimator: SharedInput) -> SharedInput:
    """The trained critic or, if it `is_storable`, the bytes of its file."""
    from sklearn.base import clone  # slow to import

    seed, unfitted = derive_seed(training.seed, training.identity()), clone(estimator.open(), safe=False)
    critic = fit_critic(unfitted, problem.open(), training.learner.n_train, seed)
    if not is_storable(critic):
        return SharedInput.of(critic, "the fitted critic", for_workers=estimator.is_pickled)
    with tempfile.TemporaryDirectory() as folder:
        critic.save(path := Path(folder, "critic.npz"), allow_documents=True)  # its documents are simulated
        return SharedInput(path.read_bytes())


def is_storable(estimator: Any) -> bool:
    """Our architectures are saved as plain arrays. Any other critic would need a pickle, and so is never stored."""
    return type(estimator).__module__ == "contrastive.estimator" and isinstance(estimator.architecture, str)


@lru_cache(maxsize=8)
def load_critic(saved: bytes) -> Any:
    from contrastive import OddsEstimator  # here, since cells with g* do without torch

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "critic.npz")).write_bytes(saved)
        return OddsEstimator.load(path)


def measure(cell: Cell, claim: SharedInput, problem: SharedInput, trained: SharedInput | None) -> Row:
    """The measured part of a cell's row. `trained` is what `train` returned, or None for g*."""
    found, subject = _open_claim(claim), _open_problem(problem)
    critic = None if trained is None else _open_critic(trained)
    given = {name: value for name, value in cell.settings._asdict().items() if value is not None}
    q = Measurement(subject, subject.clipped(critic), cell.own_seed(), **given)
    if found.name == "short-landmarks" and isinstance(subject, Problem):
        q = replace(q, landmark_length=q.landmark_length or degree(subject))
    elif subject.with_landmarks(q.landmark_length) is subject:
        q = replace(q, landmark_length=None)
    if q.features == "log" or not ("landmark_length" in found.settings or q.has_usual_features):
        note = f"{found.name} says nothing about {'log odds' if q.features == 'log' else 'landmarks of this length'}"
        row = {"verdict": str(Verdict.NOT_APPLICABLE), "part": MEASURED, "note": note} | _risk_columns(q)
    else:
        settings = {name: value for name, value in given.items() if name in found.settings}
        settings |= found.in_sweeps.settings if found.in_sweeps else {}
        result = check(found, subject, critic, q.seed, false_alarm=CELL_FALSE_ALARM, progress=False, **settings)
        row = _verdict_columns(result)
        # A problem that is too costly for the claim may be too costly for the other columns as well.
        if result.verdict == Verdict.NOT_APPLICABLE and not result.details and not subject.has_table(merge=True):
            return row
        if found.in_sweeps and result.details:
            row |= flat(found.in_sweeps.columns(result.details))
        elif critic is not None and "n_landmarks" in given:
            row |= _risk_columns(q) | (flat({"plug_in_risk": q.learned.plug_in_risk}) if q.has_usual_features else {})
    row = _problem_columns(problem) | _critic_columns(problem, trained) | row
    return row | {"eps": max(row["eps_x"], row["eps_z"])} if cell.setting.eps is None else row


def _risk_columns(q: Measurement) -> Row:
    risk = q.learned.best_linear_risk
    row = flat({"best_linear_risk": risk, "excess_risk": q.learned.excess_risk})
    row["best_linear_risk_low"], row["best_linear_risk_high"] = risk.interval()
    return row | {"best_linear_risk_samples": risk.n_samples}


@lru_cache(maxsize=16)
def _open_claim(claim: SharedInput) -> Claim:
    return find_claim(claim.open())


@lru_cache(maxsize=2)
def _open_problem(problem: SharedInput) -> Population:
    """A copy, which keeps its table or its sample for the cells that follow, until it leaves this cache."""
    subject: Population = copy.deepcopy(problem.open())
    if isinstance(subject, Problem) and not subject.has_table():
        gc.collect()  # an earlier problem and its samples refer to each other, and hold hundreds of megabytes
    return subject


def _open_critic(trained: SharedInput) -> Any:
    """A user's critic is unpickled every time. Its class is shared, and holds the state of the last one loaded."""
    critic = trained.open()
    return load_critic(critic) if isinstance(critic, bytes) else critic


@lru_cache(maxsize=2)
def _problem_columns(shared: SharedInput) -> Row:
    problem = _open_problem(shared)
    row = flat({name: getattr(problem, name)() for name in PROBLEM_QUANTITIES} | bag_of_words_control(problem))
    row["odds_bound"] = problem.odds_bound()
    if isinstance(problem, Problem):
        alphas = set(problem.model.alpha.tolist()) if isinstance(problem.model, LDA) else set()
        row["alpha"] = alphas.pop() if len(alphas) == 1 else None
        row["separation"] = getattr(problem, "separation", None)
        row["x_length"], row["z_length"] = (n if isinstance(n, int) else n.mean for n in problem.lengths)
    return row


@lru_cache(maxsize=64)
def _critic_columns(problem: SharedInput, trained: SharedInput | None) -> Row:
    if trained is None:
        return flat(dict.fromkeys(("excess_cross_entropy", "surrogate_error"), Estimate(0)))
    subject = _open_problem(problem)
    q = Measurement(subject, subject.clipped(_open_critic(trained)))
    row = {f"learned_{name}": getattr(q.learned, name) for name in ("surrogate_risk", "landmark_variance")}
    row["surrogate_error"] = q.surrogate_error
    row["clipped_at"] = q.critic.bound if isinstance(q.critic, Clipped) else None
    with suppress(NegativeOdds):  # then there is no cross-entropy
        row["excess_cross_entropy"] = q.excess_cross_entropy
    return flat(row)


def _verdict_columns(result: Result) -> Row:
    part = result.deciding_part
    low, high = part.interval or (None, None)
    sides = {"left": part.left, "left_low": low, "left_high": high, "right": part.right}
    row: Row = {name: float(side) for name, side in sides.items() if side is not None}
    row |= {"exact": bool(part.exact), "note": part.note, "more_samples": part.more_samples}
    return row | {"verdict": str(result.verdict), "part": part.name}
