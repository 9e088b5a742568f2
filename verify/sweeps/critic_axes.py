"""The critics of a sweep: g*, our architectures or the user's estimators, at each point of a grid of settings."""

import json
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from topicsim.data import check_integer
from verify.runner.fingerprint import code_of
from verify.runner.store import Row
from verify.sweeps import values
from verify.sweeps.cells import Learner
from verify.sweeps.columns import CRITICS, EXACT_CRITIC, LOSSES, PARAMETER

DEFAULTS: Mapping[str, Any] = {"critic": EXACT_CRITIC, "loss": "logistic", "n_train": 20_000}
UNKNOWN_ESTIMATOR = "YOUR_ESTIMATOR"


class CriticAxes:
    """`learners` has None for g*. Each other has an unfitted estimator in `estimators`."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        critics, self._grid = _critics(given.get("critic", EXACT_CRITIC)), _grid(given.get("critic_grid", {}))
        self._asked = dict(self._grid)
        if "loss" in given:
            if "loss" in self._grid:
                raise ValueError("give loss or a loss in critic_grid, not both")
            self._asked["loss"] = {x: x for x in values.checked(given["loss"], "loss", partial(values.one_of, LOSSES))}
        self.axes: dict[str, list[Any]] = {
            "critic": list(critics),
            "loss": list(self._asked.get("loss", [DEFAULTS["loss"]])),
            "n_train": values.checked(
                given.get("n_train", DEFAULTS["n_train"]), "n_train", partial(check_integer, minimum=32)
            ),
        }
        self._flags = [name if name == critic else UNKNOWN_ESTIMATOR for name, critic in critics.items()]
        self.estimators: dict[Learner, Any] = {}
        self._columns: dict[str, Row] = {}
        self.learners = [learner for name, critic in critics.items() for learner in self._learners(name, critic)]
        if self._grid and not self.estimators:
            raise ValueError(f"critic_grid would have no effect: it needs {self.unused()['loss']}")

    def unused(self) -> dict[str, str]:
        """The axes that mean nothing here, each with what it needs."""
        needed = f"a trained critic: set critic to {' or '.join(CRITICS[1:])}"
        return {} if self.estimators else dict.fromkeys(("loss", "n_train"), needed)

    def parameters(self, learner: Learner | None) -> Row:
        """A column for each parameter of the grid, so that a table can be pivoted on it."""
        empty = dict.fromkeys(PARAMETER + name for name in self._grid)
        if learner is None:
            return empty
        return (
            empty
            | self._columns[learner.settings]
            | ({f"{PARAMETER}loss": learner.loss} if "loss" in self._grid else {})
        )

    def flags(self) -> list[tuple[str, list[Any]]]:
        axes = self.axes | {"critic": self._flags}
        flags = [(name, each) for name, each in axes.items() if name not in self.unused()]
        flags = [(name, each) for name, each in flags if name != "loss" or "loss" not in self._grid]
        for name, choices in self._grid.items():
            texts = ",".join(_as_flag(value) for value in choices.values())
            flags.append(("critic_grid", [f"{name}={texts}"]))
        return flags

    def _learners(self, name: str, critic: Any) -> Iterator[Learner | None]:
        if isinstance(critic, str) and critic == EXACT_CRITIC:
            yield None
            return
        for texts in product(*self._asked.values()):
            chosen = dict(zip(self._asked, texts, strict=True))
            settings = {parameter: self._asked[parameter][text] for parameter, text in chosen.items()}
            estimator = _estimator(name, critic, settings)
            loss = chosen.pop("loss", None) or getattr(estimator, "loss", None)
            text = " ".join(f"{parameter}={chosen[parameter]}" for parameter in sorted(chosen))
            self._columns[text] = {
                PARAMETER + key: settings[key] if isinstance(settings[key], int | float) else chosen[key]
                for key in chosen
            }
            digest = "" if name == critic and not chosen else code_of(estimator)
            for n_train in self.axes["n_train"]:
                learner = Learner(name, loss if isinstance(loss, str) else None, n_train, text, digest)
                self.estimators[learner] = estimator
                yield learner


def _critics(given: object) -> dict[str, Any]:
    """By name. One of ours is its own name."""
    entries = [(name, _check_critic(critic)) for name, critic in values.named(given, "critic")]
    ours = {name or critic: critic for name, critic in entries if isinstance(critic, str)}
    own = [(name or type(critic).__name__, critic) for name, critic in entries if not isinstance(critic, str)]
    names = values.numbered([name for name, _ in own])
    critics = ours | {name: critic for name, (_, critic) in zip(names, own, strict=True)}
    if len(critics) < len(ours) + len(own):
        raise ValueError("critic: two critics have the same name")
    if any((name == EXACT_CRITIC) != (critic == EXACT_CRITIC) for name, critic in critics.items()):
        raise ValueError(f"critic: g* has the name {EXACT_CRITIC!r}, and no other critic may")
    return critics


def _check_critic(critic: Any) -> Any:
    if isinstance(critic, type):
        raise ValueError(f"critic must be an object, not the class itself: pass {critic.__name__}()")
    if isinstance(critic, str):
        return values.one_of(CRITICS, critic, "critic")
    if not hasattr(critic, "fit") or not (hasattr(critic, "log_odds") or hasattr(critic, "odds")):
        raise ValueError(
            f"critic must be one of {', '.join(CRITICS)}, or an estimator with fit(x, z) and with log_odds(x, z) or "
            f"odds(x, z), not {type(critic).__name__}"
        )
    return critic


def _estimator(name: str, critic: Any, settings: Mapping[str, Any]) -> Any:
    from sklearn.base import clone  # these are slow to import, and g* does without them

    if isinstance(critic, str):
        from contrastive import OddsEstimator

        critic = OddsEstimator(critic, resplit=True)
    estimator = clone(critic, safe=False)
    known = list(estimator.get_params()) if hasattr(estimator, "get_params") else []
    for parameter in settings:
        if parameter not in known:
            close = get_close_matches(parameter, known, n=1)
            advice = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known) or 'no get_params method'}"
            raise ValueError(f"the critic {name} has no parameter {parameter!r}; {advice}")
    if settings:
        estimator.set_params(**{parameter: clone(value, safe=False) for parameter, value in settings.items()})
    return estimator


def _grid(given: object) -> dict[str, dict[str, Any]]:
    """Each parameter's values, by the text that stands for them in the table."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise ValueError(f"critic_grid must map parameters to lists, as in {{'rank': [8, 32]}}, not {given!r}")
    grid = {}
    for name, choices in given.items():
        if not (choices := [_plain(choice) for choice in values.listed(choices)]):
            raise ValueError(f"critic_grid: {name} is empty")
        distinct = list({code_of(choice): choice for choice in choices}.values())
        grid[name] = dict(zip(values.numbered(list(map(_text, distinct))), distinct, strict=True))
    return grid


def _plain(value: Any) -> Any:
    """The same value from NumPy, from Python or from a file makes the same cell."""
    if isinstance(value, np.generic):
        return value.item()
    return tuple(map(_plain, value)) if type(value) in (list, tuple) else value


def _text(value: Any) -> str:
    """Never an object's repr, which may hold its address."""
    if isinstance(value, tuple):
        return f"[{','.join(map(_text, value))}]"
    if value is None or isinstance(value, str | int | float):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__))


def _as_flag(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda _: UNKNOWN_ESTIMATOR)
