"""What a cell is: a problem, a critic for it, and one check.

A cell's `identity` is made of names and numbers, and gives its seed. Its `key` adds digests of the user's problem and
estimator, and gives its place in the store. So an edit changes the key and keeps the random numbers.
"""

from typing import NamedTuple

from topicsim.streams import derive_seed
from verify.core.intervals import FALSE_ALARM
from verify.runner.store import Row
from verify.sweeps.columns import EXACT_CRITIC

# Every cell has the same share of the budget in any grid, so its verdict never depends on the others.
MOST_CELLS = 1_000_000
CELL_FALSE_ALARM = FALSE_ALARM / MOST_CELLS


class Setting(NamedTuple):
    """The arguments of `with_redundancy`, None where they do not apply. `problem` names one of the user's."""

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


class Learner(NamedTuple):
    """`settings` is the point of the critic's grid, as text."""

    critic: str
    loss: str | None
    n_train: int
    settings: str = ""
    digest: str = ""

    def identity(self) -> tuple[object, ...]:
        return self[:-1] if self.settings else self[:-2]


class Training(NamedTuple):
    """One critic. Every claim and every M shares it."""

    setting: Setting
    learner: Learner
    seed: int

    def identity(self) -> str:
        return repr((*self.setting.identity(), *self.learner.identity(), self.seed))

    def key(self) -> str:
        return self.identity() + self.setting.digest + self.learner.digest


class Cell(NamedTuple):
    """`learner` is None for g*. `n_landmarks` and `n_draws` are None if the claim has no use for them."""

    setting: Setting
    learner: Learner | None
    claim: str
    n_landmarks: int | None
    seed: int
    n_draws: int | None

    def identity(self) -> str:
        learner = self.learner.identity() if self.learner else ()
        return repr((*self.setting.identity(), *learner, self.claim, self.n_landmarks, self.seed, self.n_draws))

    def key(self) -> str:
        return self.identity() + self.setting.digest + (self.learner.digest if self.learner else "")

    def own_seed(self) -> int:
        return derive_seed(self.seed, self.identity())

    def training(self) -> Training | None:
        return None if self.learner is None else Training(self.setting, self.learner, self.seed)

    def columns(self) -> Row:
        row, learner = self.setting._asdict(), self.learner
        del row["digest"]
        lengths = row.pop("lengths")
        row |= {"asked_lengths": lengths and "{}x{}".format(*lengths), "asked_alpha": row.pop("alpha")}
        row |= {"critic": learner.critic if learner else EXACT_CRITIC}
        if learner:
            row |= {"loss": learner.loss, "n_train": learner.n_train, "critic_settings": learner.settings or None}
        row |= {name: getattr(self, name) for name in ("claim", "n_landmarks", "seed", "n_draws")}
        return row | {"cell_seed": self.own_seed(), "false_alarm": CELL_FALSE_ALARM}
