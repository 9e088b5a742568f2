"""What a cell is: a problem, a critic for it, and one check."""

from typing import NamedTuple

from verify.jobs.store import Row
from verify.streams import derive_seed
from verify.sweeping.columns import EXACT_CRITIC
from verify.verdicts.budget import FALSE_ALARM

# Every cell has the same share of the budget in any grid, so its verdict never depends on the others.
MOST_CELLS = 1_000_000
CELL_FALSE_ALARM = FALSE_ALARM / MOST_CELLS


class Setting(NamedTuple):
    """The arguments of `with_redundancy`. A single-topic model has no `alpha`."""

    family: str
    label: str
    dial: str
    n_topics: int
    vocab_size: int
    lengths: tuple[int, int]
    alpha: float | None
    eps: float


class Learner(NamedTuple):
    architecture: str
    loss: str
    n_train: int


class Training(NamedTuple):
    """One critic. Every claim and every M shares it."""

    setting: Setting
    learner: Learner
    seed: int

    def identity(self) -> str:
        return repr((*self.setting, *self.learner, self.seed))


class Cell(NamedTuple):
    """`learner` is None for g*. `n_landmarks` and `n_draws` are None if the claim has no use for them."""

    setting: Setting
    learner: Learner | None
    claim: str
    n_landmarks: int | None
    seed: int
    n_draws: int | None

    def identity(self) -> str:
        return repr((*self.setting, *(self.learner or ()), self.claim, self.n_landmarks, self.seed, self.n_draws))

    def own_seed(self) -> int:
        return derive_seed(self.seed, self.identity())

    def training(self) -> Training | None:
        return None if self.learner is None else Training(self.setting, self.learner, self.seed)

    def columns(self) -> Row:
        setting = self.setting._asdict()
        asked = {"asked_lengths": "{}x{}".format(*setting.pop("lengths")), "asked_alpha": setting.pop("alpha")}
        learner = dict(zip(("critic", "loss", "n_train"), self.learner or (EXACT_CRITIC, None, None), strict=True))
        check = {name: getattr(self, name) for name in ("claim", "n_landmarks", "seed", "n_draws")}
        return setting | asked | learner | check | {"cell_seed": self.own_seed(), "false_alarm": CELL_FALSE_ALARM}
