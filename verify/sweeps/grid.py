"""A sweep's axes, checked, and the cells that they span."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from topicsim import Problem, TopicModel
from topicsim.data import check_integer
from verify.checking import find_claim, named_claim
from verify.claims import in_catalogue
from verify.core.claim import Claim
from verify.runner.own_code import import_name
from verify.sweeps import critic_axes, problem_axes, values
from verify.sweeps.cells import MOST_CELLS, Cell, Learner
from verify.sweeps.columns import AXES, EXACT_CRITIC

DEFAULTS: Mapping[str, Any] = {
    "claim": "redundancy", **problem_axes.DEFAULTS, **critic_axes.DEFAULTS, "seeds": 1, "n_draws": 1024,
}  # fmt: skip
UNKNOWN_MODULE = "YOUR_MODULE"
KEYS = ("eps", "n_landmarks", *DEFAULTS, *problem_axes.SOURCES, "critic_grid")


class Grid:
    """An axis that means nothing to a cell does not multiply it: copies would pass for independent samples."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.problems, self.critics = problem_axes.ProblemAxes(given), critic_axes.CriticAxes(given)
        self.claims = _claims(given.get("claim", DEFAULTS["claim"]))
        self.axes = self.problems.axes | self.critics.axes
        if "n_landmarks" in given:
            size = partial(check_integer, minimum=1)
            self.axes["n_landmarks"] = values.checked(given["n_landmarks"], "n_landmarks", size)
        elif any("n_landmarks" in claim.settings for claim in self.claims.values()):
            raise ValueError("give the values of M: n_landmarks, or as a flag --n-landmarks")
        self.seeds = _seeds(given.get("seeds", DEFAULTS["seeds"]))
        self.n_draws = check_integer(given.get("n_draws", DEFAULTS["n_draws"]), "n_draws", minimum=32)
        self._refuse_unused_axes(given)
        for name, source in self.problems.own.items():
            if self.critics.estimators and not isinstance(source, Problem | TopicModel):
                raise ValueError(f"{name} is a table, which has no documents to train a critic on")
        if (n_cells := len(self)) > MOST_CELLS:
            raise ValueError(f"the grid has {n_cells:,} cells, and the false-alarm budget covers {MOST_CELLS:,}")

    def __len__(self) -> int:
        return sum(1 for _ in self.problems) * len(self._checks()) * len(self.seeds)

    def __iter__(self) -> Iterator[Cell]:
        """Cells that share a problem come together."""
        checks = self._checks()
        for setting in self.problems:
            for learner, claim, size, n_draws in checks:
                for seed in self.seeds:
                    yield Cell(setting, learner, claim, size, seed, n_draws)

    def naming_axes(self) -> list[str]:
        """The columns that name a cell of this grid to its user."""
        varied = {name for name, each in self.axes.items() if len(each) > 1 or name in ("eps", "n_landmarks")}
        varied = (varied - {"family"} | {"problem"}) if self.problems.own else varied | {"family"}
        varied |= {"claim"} if len(self.claims) > 1 else set()
        varied |= {"critic"} if self.critics.estimators else set()
        varied |= {"critic_settings"} if any(learner.settings for learner in self.critics.estimators) else set()
        return [*(axis for axis in AXES if axis.removeprefix("asked_") in varied), "seed"]

    def flags(self) -> list[str]:
        """The command line for this grid. It spells out every axis, so that it outlives a change of defaults."""
        flags: list[tuple[str, Sequence[Any]]] = [("claim", list(map(_flag_of, self.claims.values())))]
        for name, each in self.problems.flags().items():
            flags += [(name, [file]) for file in each] if name == "model" else [(name, each)]
        flags += [("n_landmarks", self.axes["n_landmarks"])] if "n_landmarks" in self.axes else []
        flags += self.critics.flags()
        flags += [("seeds", [len(self.seeds)]) if isinstance(self.seeds, range) else ("seed", self.seeds)]
        flags += [("n_draws", [self.n_draws])]
        return [word for name, each in flags for word in ("--" + name.replace("_", "-"), ",".join(map(str, each)))]

    def _checks(self) -> list[tuple[Learner | None, str, int | None, int | None]]:
        checks = (
            (learner if claim.takes_critic else None, name, size, self.n_draws if "n_draws" in claim.settings else None)
            for learner, (name, claim) in product(self.critics.learners, self.claims.items())
            for size in (self.axes["n_landmarks"] if "n_landmarks" in claim.settings else [None])
        )
        return list(dict.fromkeys(checks))

    def _refuse_unused_axes(self, given: Mapping[str, Any]) -> None:
        for name, needed in (self.critics.unused() | self.problems.unused()).items():
            changed = self.axes[name] != (list(DEFAULTS[name]) if name == "family" else [DEFAULTS[name]])
            # A problem has its own label and lengths, so even the default ones would be a change.
            if changed or (name in ("label", "lengths") and name in given):
                raise ValueError(f"{name} would have no effect: it needs {needed}")
        if self.axes["critic"] != [EXACT_CRITIC] and not any(claim.takes_critic for claim in self.claims.values()):
            unlike = ", ".join(self.claims)
            raise ValueError(f"critic would have no effect: it needs a claim that takes one, unlike {unlike}")


def _flag_of(claim: Claim) -> str:
    """What `--claim` calls it. One that no module holds gets a placeholder."""
    return claim.name if in_catalogue(claim) else import_name(claim) or f"{UNKNOWN_MODULE}:{claim.name}"


def _claims(given: object) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for value in values.listed(given):
        claim = named_claim(value.strip()) if isinstance(value, str) else find_claim(value)
        if claims.setdefault(claim.name, claim) is not claim:
            raise ValueError(f"claim: two different claims are named {claim.name!r}")
    if not claims:
        raise ValueError("claim is empty")
    return claims


def _seeds(value: Any) -> Sequence[int]:
    if values.is_list(value):
        return values.checked(value, "seeds", check_integer)
    if (count := check_integer(value, "seeds", minimum=1)) > MOST_CELLS:
        raise ValueError(f"seeds is {count:,}, and the false-alarm budget covers {MOST_CELLS:,} cells")
    return range(count)
