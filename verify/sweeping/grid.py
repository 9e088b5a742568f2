"""A sweep's axes, checked, and the cells that they span."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeVar

from topicsim.data import check_integer
from topicsim.dial import DIALS, FAMILIES, LABELS
from topicsim.parameters import check_choice, check_number
from verify.checks.checking import find_claim, named_claim
from verify.claims import in_catalogue
from verify.claims.claim import Claim
from verify.jobs.own_code import import_name
from verify.sweeping.cells import MOST_CELLS, Cell, Learner, Setting
from verify.sweeping.columns import AXES, EXACT_CRITIC

# Named here since `contrastive` would import torch.
CRITICS = (EXACT_CRITIC, "mixture", "towers", "pair")
LOSSES = ("logistic", "spectral", "infonce")
DEFAULTS: Mapping[str, Any] = {
    "claim": "redundancy", "family": FAMILIES, "label": "linear", "dial": "alpha", "n_topics": 3, "vocab_size": 6,
    "lengths": (4, 4), "alpha": 0.3, "critic": EXACT_CRITIC, "loss": "logistic", "n_train": 20_000, "seeds": 1,
    "n_draws": 1024,
}  # fmt: skip
UNKNOWN_MODULE = "YOUR_MODULE"
KEYS = ("eps", "n_landmarks", *DEFAULTS)

T = TypeVar("T")


class Grid:
    """An axis that means nothing to a cell does not multiply it: copies would pass for independent samples."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        values = {**DEFAULTS, **given}
        checks: dict[str, Callable[[Any, str], Any]] = {
            "eps": check_number,
            "n_landmarks": partial(check_integer, minimum=1),
            "family": partial(_check_choice, FAMILIES),
            "label": partial(_check_choice, LABELS),
            "dial": partial(_check_choice, DIALS),
            "n_topics": partial(check_integer, minimum=2),
            "vocab_size": partial(check_integer, minimum=2),
            "lengths": _check_lengths,
            "alpha": check_number,
            "critic": partial(_check_choice, CRITICS),
            "loss": partial(_check_choice, LOSSES),
            "n_train": partial(check_integer, minimum=32),
        }
        lengths = _listed(values["lengths"])
        values["lengths"] = lengths if any(map(_is_list, lengths)) else [lengths]
        self.axes = {name: _axis(values[name], name, check) for name, check in checks.items()}
        self.claims = _claims(values["claim"])
        self.seeds = _seeds(values["seeds"])
        self.n_draws = check_integer(values["n_draws"], "n_draws", minimum=32)
        self._refuse_unused_axes()
        if (n_cells := len(self)) > MOST_CELLS:
            raise ValueError(f"the grid has {n_cells:,} cells, and the false-alarm budget covers {MOST_CELLS:,}")

    def __len__(self) -> int:
        return sum(1 for _ in self.settings()) * len(self._checks()) * len(self.seeds)

    def __iter__(self) -> Iterator[Cell]:
        """Cells that share a problem come together."""
        checks = self._checks()
        for setting in self.settings():
            for learner, claim, size, n_draws in checks:
                for seed in self.seeds:
                    yield Cell(setting, learner, claim, size, seed, n_draws)

    def settings(self) -> Iterator[Setting]:
        for family in self.axes["family"]:
            axes = self.axes if family == "lda" else self.axes | {"alpha": [None], "dial": [DEFAULTS["dial"]]}
            for values in product(*(axes[name] for name in Setting._fields[1:])):
                yield Setting(family, *values)

    def naming_axes(self) -> list[str]:
        """The columns that name a cell of this grid to its user."""
        varied = {name for name, values in self.axes.items() if len(values) > 1} | {"family", "eps", "n_landmarks"}
        varied |= {"claim"} if len(self.claims) > 1 else set()
        varied |= {"critic"} if self.axes["critic"] != [EXACT_CRITIC] else set()
        return [*(axis for axis in AXES if axis.removeprefix("asked_") in varied), "seed"]

    def flags(self) -> list[str]:
        """The command line for this grid. It spells out every axis, so that it outlives a change of defaults."""
        axes = self.axes | {"lengths": ["{}x{}".format(*pair) for pair in self.axes["lengths"]]}
        axes |= {"seeds": [len(self.seeds)]} if isinstance(self.seeds, range) else {"seed": list(self.seeds)}
        axes = {"claim": list(map(_flag_of, self.claims.values())), **axes, "n_draws": [self.n_draws]}
        unused = self._unused_axes()
        return [
            word
            for name, values in axes.items()
            if name not in unused
            for word in ("--" + name.replace("_", "-"), ",".join(map(str, values)))
        ]

    def _checks(self) -> list[tuple[Learner | None, str, int | None, int | None]]:
        trained = product(self.axes["critic"], self.axes["loss"], self.axes["n_train"])
        learners = [None if values[0] == EXACT_CRITIC else Learner(*values) for values in trained]
        checks = (
            (learner if claim.takes_critic else None, name, size, self.n_draws if "n_draws" in claim.settings else None)
            for learner, (name, claim) in product(learners, self.claims.items())
            for size in (self.axes["n_landmarks"] if "n_landmarks" in claim.settings else [None])
        )
        return list(dict.fromkeys(checks))

    def _unused_axes(self) -> dict[str, str]:
        unused: dict[str, str] = {}
        if self.axes["critic"] == [EXACT_CRITIC]:
            unused |= dict.fromkeys(("loss", "n_train"), f"a trained critic: set critic to {' or '.join(CRITICS[1:])}")
        if "lda" not in self.axes["family"]:
            unused["alpha"] = "the family lda"
        if not any(claim.takes_critic for claim in self.claims.values()):
            unused["critic"] = f"a claim that takes one, unlike {', '.join(self.claims)}"
        return unused

    def _refuse_unused_axes(self) -> None:
        for name, needed in self._unused_axes().items():
            if self.axes[name] != [DEFAULTS[name]]:
                raise ValueError(f"{name} would have no effect: it needs {needed}")


def _flag_of(claim: Claim) -> str:
    """What `--claim` calls it. One that no module holds gets a placeholder."""
    return claim.name if in_catalogue(claim) else import_name(claim) or f"{UNKNOWN_MODULE}:{claim.name}"


def _is_list(value: object) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0
    )


def _listed(values: Any) -> list[Any]:
    return list(values) if _is_list(values) else [values]


def _axis(values: object, name: str, check: Callable[[Any, str], T]) -> list[T]:
    if not (checked := [check(value, name) for value in _listed(values)]):
        raise ValueError(f"{name} is empty")
    return list(dict.fromkeys(checked))


def _check_choice(choices: Sequence[str], value: Any, name: str) -> Any:
    return check_choice(value.strip().lower() if isinstance(value, str) else value, name, choices)


def _check_lengths(value: object, name: str) -> tuple[int, int]:
    if len(pair := _listed(value)) != 2:
        raise ValueError(f"{name} must be a pair such as [4, 4], or a list of pairs, not {value!r}")
    return check_integer(pair[0], name, minimum=1), check_integer(pair[1], name, minimum=1)


def _claims(values: object) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for value in _listed(values):
        claim = named_claim(value.strip()) if isinstance(value, str) else find_claim(value)
        if claims.setdefault(claim.name, claim) is not claim:
            raise ValueError(f"claim: two different claims are named {claim.name!r}")
    if not claims:
        raise ValueError("claim is empty")
    return claims


def _seeds(value: Any) -> Sequence[int]:
    if _is_list(value):
        return _axis(value, "seeds", check_integer)
    if (count := check_integer(value, "seeds", minimum=1)) > MOST_CELLS:
        raise ValueError(f"seeds is {count:,}, and the false-alarm budget covers {MOST_CELLS:,} cells")
    return range(count)
