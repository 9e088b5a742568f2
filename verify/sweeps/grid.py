"""A sweep's grid: its axes as the user gave them in Python, as flags or in a file, and the cells that they span."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import topicsim
from topicsim import LDA, Problem, SingleTopic, TopicModel, with_redundancy
from topicsim.data import check_integer
from topicsim.parameters import check_choice, check_number
from topicsim.population.base import Population
from topicsim.population.landmarks import FEATURES
from topicsim.problems.dial import DIALS, FAMILIES, LABELS, DialSetting
from verify.checking import find_claim, named_claim
from verify.claims import in_catalogue
from verify.core.claim import Claim
from verify.output.files import check_format_version, errors_name_file
from verify.output.store import Row
from verify.provenance import code_of, import_name, without_caches
from verify.sweeps.cells import (
    AXES,
    EXACT_CRITIC,
    MOST_CELLS,
    PARAMETER_PREFIX,
    Cell,
    CheckSettings,
    Learner,
    ProblemSetting,
)

T = TypeVar("T")

# The learner's architectures and losses are repeated here, since importing them would import torch.
CRITICS = (EXACT_CRITIC, "auto", "mixture", "counts", "towers", "pair")
LOSSES = ("logistic", "spectral", "infonce")
_PROBLEM_DEFAULTS: Mapping[str, Any] = {
    "family": FAMILIES, "label": "linear", "dial": "alpha", "n_topics": 3, "vocab_size": 6, "lengths": (4, 4),
    "alpha": 0.3,
}  # fmt: skip
DEFAULTS: Mapping[str, Any] = {
    "claim": "redundancy", **_PROBLEM_DEFAULTS, "critic": EXACT_CRITIC, "loss": "logistic", "n_train": 20_000,
    "features": "odds", "seeds": 1, "n_draws": 1024,
}  # fmt: skip
# The arguments that give the user's own problems, and the axes of the dial that apply to those too.
PROBLEM_SOURCES = ("problems", "model", "task")
_AXES_FOR_OWN_TOPICS = ("label", "dial", "lengths")
_ALWAYS_NAMED = ("eps", "n_landmarks", "landmark_length")
_FILE_KEYS = ("eps", "n_landmarks", "landmark_length", *DEFAULTS, *PROBLEM_SOURCES, "critic_grid")
# What stands in a recorded command for an object that came from Python, and that no flag can name.
UNKNOWN_MODULE, UNKNOWN_PROBLEM, UNKNOWN_ESTIMATOR = "YOUR_MODULE", "YOUR_MODEL_FILE", "YOUR_ESTIMATOR"


# The values of one axis, however they were given.


def _is_list(value: object) -> bool:
    # A scikit-learn Pipeline or a torch Sequential can be iterated, and is one value all the same.
    if isinstance(value, str | bytes | Mapping) or hasattr(value, "fit") or callable(value):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _as_list(values: Any) -> list[Any]:
    return list(values) if _is_list(values) else [values]


def _check_each(values: object, name: str, check: Callable[[Any, str], T]) -> list[T]:
    """An axis's checked values, in order and without repeats."""
    if not (found := [check(value, name) for value in _as_list(values)]):
        raise ValueError(f"{name} is empty")
    return list(dict.fromkeys(found))


def _one_of(choices: Sequence[str], value: Any, name: str) -> Any:
    return check_choice(value.strip().lower() if isinstance(value, str) else value, name, choices)


def _with_names(values: object, axis: str) -> list[tuple[str | None, Any]]:
    """The values, each with its key if they came as a dict."""
    found: list[tuple[str | None, Any]] = [(None, value) for value in _as_list(values)]
    if isinstance(values, Mapping):
        if bad := [name for name in values if not (isinstance(name, str) and name.strip())]:
            raise ValueError(f"{axis}: a name must be text that is not blank, not {bad[0]!r}")
        found = [(" ".join(name.split()), value) for name, value in values.items()]
    if not found:
        raise ValueError(f"{axis} is empty")
    return found


def _did_you_mean(name: str, known: Sequence[str]) -> str:
    return "".join(f"did you mean {close!r}?" for close in get_close_matches(name, known, n=1))


def _number_repeats(names: Sequence[str]) -> list[str]:
    """Tell equal names apart.

    >>> _number_repeats(["a", "b", "a"])
    ['a 1', 'b', 'a 2']
    """
    return [f"{name} {names[: at + 1].count(name)}" if names.count(name) > 1 else name for at, name in enumerate(names)]


# The problems of a sweep: dialled to each ε on our topics or on the user's, or taken as they are.


class ProblemAxes:
    """`own` holds the user's problems and models by name. Without any, the dial makes its own topics."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self.axes = _problem_axes({**_PROBLEM_DEFAULTS, **given})
        self.own: dict[str, Population | TopicModel] = {}
        self._flags: dict[str, list[str]] = {}
        for key in PROBLEM_SOURCES:
            if key in given:
                self._add(key, given[key])
        self._digests = {name: code_of(source) for name, source in self.own.items()}
        if "eps" not in given and not self.own:
            raise ValueError("give eps, or else problems, a model or a task")
        for name, source in self.own.items():
            if "eps" in given and not isinstance(source, Problem | TopicModel):
                raise ValueError(f"{name} is a table, which has no topics to dial: leave eps out")
            if "eps" not in given and isinstance(source, TopicModel):
                raise ValueError(f"{name} is a model with no label: give eps, or put it in a topicsim.Problem")

    def __iter__(self) -> Iterator[ProblemSetting]:
        for name, source in self.own.items():
            model = source.model if isinstance(source, Problem) else source
            family = "lda" if isinstance(model, LDA) else "single" if isinstance(model, SingleTopic) else None
            n_topics, n_words = (model.n_topics, model.vocab_size) if isinstance(model, TopicModel) else (None, None)
            # A problem keeps its own label and lengths, unless others were asked for.
            asked = {"eps", *_AXES_FOR_OWN_TOPICS} if isinstance(source, TopicModel) else self._given
            axes = (self.axes[axis] if axis in asked else [None] for axis in ("label", "lengths", "eps"))
            for dial, label, lengths, eps in product(self.axes["dial"] if "eps" in asked else [None], *axes):
                yield ProblemSetting(
                    family, label, dial, n_topics, n_words, lengths, None, eps, name, self._digests[name]
                )
        for family in [] if self.own else self.axes["family"]:
            chosen = self.axes if family == "lda" else self.axes | {"alpha": [None], "dial": [DEFAULTS["dial"]]}
            for others in product(*(chosen[name] for name in [*_PROBLEM_DEFAULTS, "eps"][1:])):
                yield ProblemSetting(family, *others)

    def build(self, setting: ProblemSetting, found: DialSetting | None = None) -> Population:
        """With the dial's setting that was `found` before, there is no search."""
        source = self.own.get(setting.problem or "")
        if isinstance(source, Population) and setting.eps is None:
            return source
        arguments: dict[str, Any] = {} if source is None else {"model": source}
        if isinstance(source, Problem):
            arguments = {"model": source.model, "lengths": source.lengths, "label": source.label}
        asked = ["eps", *_PROBLEM_DEFAULTS] if source is None else ["eps", *_AXES_FOR_OWN_TOPICS]
        arguments |= {name: value for name in asked if (value := getattr(setting, name)) is not None}
        dialled = with_redundancy(**arguments, setting=found)
        # A table is large and quick to build again, so it is dropped. The sample behind an ε is slow to draw.
        return without_caches(dialled) if dialled.has_table(merge=True) else dialled

    def unused(self) -> dict[str, str]:
        """The axes that mean nothing here, each with what it needs."""
        if not self.own:
            return {} if "lda" in self.axes["family"] else {"alpha": "the family lda"}
        ours = "the dial's own topics, and not problems, a model or a task"
        unused = dict.fromkeys(("family", "n_topics", "vocab_size", "alpha"), ours)
        return unused if "eps" in self._given else unused | dict.fromkeys(_AXES_FOR_OWN_TOPICS, "eps")

    def flags(self) -> dict[str, list[Any]]:
        """The values of each flag that is needed to give these problems again."""
        axes = self.axes | {"lengths": ["{}x{}".format(*pair) for pair in self.axes["lengths"]]}
        left_out = self.unused().keys() | ({"label", "lengths"} - self._given.keys() if self.own else set())
        return self._flags | {name: each for name, each in axes.items() if name not in left_out}

    def _add(self, key: str, given: object) -> None:
        entries = [(name, *_source(key, value)) for name, value in _with_names(given, key)]
        names = _number_repeats([name or default for name, default, _, _ in entries])
        for name, (_, default, source, (flag, text)) in zip(names, entries, strict=True):
            if name in self.own:
                raise ValueError(f"{key}: two problems are named {name!r}")
            self.own[name] = without_caches(source)
            # A problem's name affects its cells' seeds, so a flag reproduces it only under its default name.
            flag, text = (flag, text) if name == default else ("model", UNKNOWN_PROBLEM)
            self._flags.setdefault(flag, []).append(text)


def _is_file_name(value: object) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and bool(Path(value).suffix))


def _source(key: str, value: Any) -> tuple[str, Population | TopicModel, tuple[str, str]]:
    """A problem's default name, the problem, and the flag that gives it with that flag's value."""
    if key == "task" or (key == "problems" and isinstance(value, str) and not _is_file_name(value)):
        task = topicsim.task(value)
        return task.name, task, ("task", task.name)
    if isinstance(value, str | os.PathLike):
        from verify.problems.model_files import load_model  # slow to import

        return Path(value).stem, load_model(Path(value)), ("model", str(value))
    if not isinstance(value, Population | TopicModel):
        kinds = "a topicsim.Problem, a Table, a topic model or the name of a model file"
        raise ValueError(f"{key} takes {kinds}, not {type(value).__name__}")
    return str(getattr(value, "name", key.removesuffix("s"))), value, ("model", UNKNOWN_PROBLEM)


def _problem_axes(given: Mapping[str, Any]) -> dict[str, list[Any]]:
    checks: dict[str, Any] = {
        "eps": check_number,
        "family": partial(_one_of, FAMILIES),
        "label": partial(_one_of, LABELS),
        "dial": partial(_one_of, DIALS),
        "n_topics": partial(check_integer, minimum=2),
        "vocab_size": partial(check_integer, minimum=2),
        "lengths": _check_lengths,
        "alpha": check_number,
    }
    lengths = _as_list(given["lengths"])
    given = {**given, "lengths": lengths if any(map(_is_list, lengths)) else [lengths]}
    return {name: _check_each(given[name], name, check) for name, check in checks.items() if name in given}


def _check_lengths(value: object, name: str) -> tuple[int, int]:
    if len(pair := _as_list(value)) != 2:
        raise ValueError(f"{name} must be a pair such as [4, 4], or a list of pairs, not {value!r}")
    return check_integer(pair[0], name, minimum=1), check_integer(pair[1], name, minimum=1)


# The critics of a sweep: g*, our architectures or the user's estimators, at each point of a grid of settings.


class CriticAxes:
    """`learners` lists the critics, with None for g*. `estimators` has an unfitted one for each of the others."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        critics, self._grid = _critics(given.get("critic", EXACT_CRITIC)), _critic_grid(given.get("critic_grid", {}))
        self._asked = dict(self._grid)
        if "loss" in given:
            if "loss" in self._grid:
                raise ValueError("give loss or a loss in critic_grid, not both")
            self._asked["loss"] = {x: x for x in _check_each(given["loss"], "loss", partial(_one_of, LOSSES))}
        self.axes: dict[str, list[Any]] = {
            "critic": list(critics),
            "loss": list(self._asked.get("loss", [DEFAULTS["loss"]])),
            "n_train": _check_each(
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
        empty = dict.fromkeys(PARAMETER_PREFIX + name for name in self._grid)
        if learner is None:
            return empty
        loss = {f"{PARAMETER_PREFIX}loss": learner.loss} if "loss" in self._grid else {}
        return empty | self._columns[learner.settings] | loss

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
                PARAMETER_PREFIX + key: settings[key] if isinstance(settings[key], int | float) else chosen[key]
                for key in chosen
            }
            digest = "" if name == critic and not chosen else code_of(estimator)
            for n_train in self.axes["n_train"]:
                learner = Learner(name, loss if isinstance(loss, str) else None, n_train, text, digest)
                self.estimators[learner] = estimator
                yield learner


def _critics(given: object) -> dict[str, Any]:
    """The critics by name. For one of ours, such as "towers", the value is a string too."""
    entries = [(name, _check_critic(critic)) for name, critic in _with_names(given, "critic")]
    ours = {name or critic: critic for name, critic in entries if isinstance(critic, str)}
    own = [(name or type(critic).__name__, critic) for name, critic in entries if not isinstance(critic, str)]
    names = _number_repeats([name for name, _ in own])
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
        return _one_of(CRITICS, critic, "critic")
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

        critic = OddsEstimator(critic)
    estimator = clone(critic, safe=False)
    known = list(estimator.get_params()) if hasattr(estimator, "get_params") else []
    for parameter in settings:
        if parameter not in known:
            advice = _did_you_mean(parameter, known) or f"it has {', '.join(known) or 'no get_params method'}"
            raise ValueError(f"the critic {name} has no parameter {parameter!r}; {advice}")
    if settings:
        estimator.set_params(**{parameter: clone(value, safe=False) for parameter, value in settings.items()})
    return estimator


def _critic_grid(given: object) -> dict[str, dict[str, Any]]:
    """Each parameter's values, by the text that stands for them in the table."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise ValueError(f"critic_grid must map parameters to lists, as in {{'rank': [8, 32]}}, not {given!r}")
    grid = {}
    for name, choices in given.items():
        if not (choices := [_normalised(choice) for choice in _as_list(choices)]):
            raise ValueError(f"critic_grid: {name} is empty")
        distinct = list({code_of(choice): choice for choice in choices}.values())
        grid[name] = dict(zip(_number_repeats(list(map(_parameter_text, distinct))), distinct, strict=True))
    return grid


def _normalised(value: Any) -> Any:
    """The same value from NumPy, from Python or from a file makes the same cell."""
    if isinstance(value, np.generic):
        return value.item()
    return tuple(map(_normalised, value)) if type(value) in (list, tuple) else value


def _parameter_text(value: Any) -> str:
    """A parameter's value in the table. It is never an object's repr, which may hold its address."""
    if isinstance(value, tuple):
        return f"[{','.join(map(_parameter_text, value))}]"
    if value is None or isinstance(value, str | int | float):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__))


def _as_flag(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda _: UNKNOWN_ESTIMATOR)


# The grid.


class Grid:
    """The cells that the `given` axes span.

    An axis that means nothing to a cell does not multiply it, since the copies would pass for independent samples.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.problems, self.critics = ProblemAxes(given), CriticAxes(given)
        self.claims = _claims(given.get("claim", DEFAULTS["claim"]))
        self._has_landmarks = any("n_landmarks" in claim.settings for claim in self.claims.values())
        self.axes = self.problems.axes | self.critics.axes | {"features": [DEFAULTS["features"]]}
        size = partial(check_integer, minimum=1)
        checks: dict[str, Any] = {"n_landmarks": size, "landmark_length": size, "features": partial(_one_of, FEATURES)}
        self.axes |= {name: _check_each(given[name], name, check) for name, check in checks.items() if name in given}
        if "n_landmarks" not in given and self._has_landmarks:
            raise ValueError("give the values of M: n_landmarks, or as a flag --n-landmarks")
        self.seeds = _seeds(given.get("seeds", DEFAULTS["seeds"]))
        self.n_draws = check_integer(given.get("n_draws", DEFAULTS["n_draws"]), "n_draws", minimum=32)
        self._refuse_unused_axes(given)
        for name, source in self.problems.own.items():
            if "landmark_length" in given and not isinstance(source, Problem | TopicModel):
                raise ValueError(f"{name} is a table, whose landmarks are its own views: leave landmark_length out")
        if (n_cells := len(self)) > MOST_CELLS:
            raise ValueError(f"the grid has {n_cells:,} cells, and the false-alarm budget covers {MOST_CELLS:,}")

    def __len__(self) -> int:
        return sum(1 for _ in self.problems) * len(self._checks()) * len(self.seeds)

    def __iter__(self) -> Iterator[Cell]:
        """Cells that share a problem come together."""
        checks = self._checks()
        for setting in self.problems:
            for learner, claim, settings in checks:
                for seed in self.seeds:
                    yield Cell(setting, learner, claim, seed, settings)

    def label_axes(self) -> list[str]:
        """The columns that name a cell of this grid to its user."""
        varied = {name for name, each in self.axes.items() if len(each) > 1 or name in _ALWAYS_NAMED}
        varied = (varied - {"family"} | {"problem"}) if self.problems.own else varied | {"family"}
        varied |= {"features"} if "log" in self.axes["features"] else set()
        varied |= {"claim"} if len(self.claims) > 1 else set()
        varied |= {"critic"} if self.critics.estimators else set()
        varied |= {"critic_settings"} if any(learner.settings for learner in self.critics.estimators) else set()
        return [*(axis for axis in AXES if axis.removeprefix("asked_") in varied), "seed"]

    def flags(self) -> list[str]:
        """The command line for this grid. It spells out every axis, so that it outlives a change of defaults."""
        flags: list[tuple[str, Sequence[Any]]] = [("claim", list(map(_flag_of, self.claims.values())))]
        for name, each in self.problems.flags().items():
            flags += [(name, [file]) for file in each] if name == "model" else [(name, each)]
        flags += [(name, self.axes[name]) for name in CheckSettings._fields if name in self.axes]
        flags += self.critics.flags()
        flags += [("seeds", [len(self.seeds)]) if isinstance(self.seeds, range) else ("seed", self.seeds)]
        flags += [("n_draws", [self.n_draws])]
        return [word for name, each in flags for word in ("--" + name.replace("_", "-"), ",".join(map(str, each)))]

    def _checks(self) -> list[tuple[Learner | None, str, CheckSettings]]:
        checks = (
            (learner if claim.takes_critic else None, name, settings)
            for learner, (name, claim) in product(self.critics.learners, self.claims.items())
            for settings in self._settings(claim)
        )
        return list(dict.fromkeys(checks))

    def _settings(self, claim: Claim) -> list[CheckSettings]:
        n_draws = self.n_draws if "n_draws" in claim.settings else None
        if "n_landmarks" not in claim.settings:
            return [CheckSettings(None, n_draws, None, None)]
        axes = self.axes.get("landmark_length", [None]), self.axes["features"], self.axes["n_landmarks"]
        return [CheckSettings(size, n_draws, length, features) for length, features, size in product(*axes)]

    def _refuse_unused_axes(self, given: Mapping[str, Any]) -> None:
        for name, needed in (self.critics.unused() | self.problems.unused()).items():
            changed = self.axes[name] != (list(DEFAULTS[name]) if name == "family" else [DEFAULTS[name]])
            # A problem has its own label and lengths, so even the default ones would be a change.
            if changed or (name in ("label", "lengths") and name in given):
                raise ValueError(f"{name} would have no effect: it needs {needed}")
        if not self._has_landmarks and ("landmark_length" in given or "log" in self.axes["features"]):
            raise ValueError("landmark_length and features would have no effect: they need a claim about landmarks")
        if self.axes["critic"] != [EXACT_CRITIC] and not any(claim.takes_critic for claim in self.claims.values()):
            unlike = ", ".join(self.claims)
            raise ValueError(f"critic would have no effect: it needs a claim that takes one, unlike {unlike}")


def _flag_of(claim: Claim) -> str:
    """What `--claim` calls this claim. One that no module holds gets a placeholder."""
    return claim.name if in_catalogue(claim) else import_name(claim) or f"{UNKNOWN_MODULE}:{claim.name}"


def _claims(given: object) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for value in _as_list(given):
        claim = named_claim(value.strip()) if isinstance(value, str) else find_claim(value)
        if claims.setdefault(claim.name, claim) is not claim:
            raise ValueError(f"claim: two different claims are named {claim.name!r}")
    if not claims:
        raise ValueError("claim is empty")
    return claims


def _seeds(value: Any) -> Sequence[int]:
    if _is_list(value):
        return _check_each(value, "seeds", check_integer)
    if (count := check_integer(value, "seeds", minimum=1)) > MOST_CELLS:
        raise ValueError(f"seeds is {count:,}, and the false-alarm budget covers {MOST_CELLS:,} cells")
    return range(count)


# Sweep files: a grid's axes in TOML. Reading one runs no code.


def read_axes(path: Path) -> dict[str, Any]:
    """The file's keys, which `Grid` then checks as it does arguments and flags."""
    from verify.problems.model_files import read_toml  # slow to import

    with errors_name_file(path):
        axes = _check_keys(read_toml(path))
    return axes | {key: _beside(path, axes[key]) for key in ("model", "problems") if key in axes}


def _beside(path: Path, given: Any) -> Any:
    """A model file is named from the sweep file's folder."""
    if isinstance(given, dict):
        return {name: _beside(path, value) for name, value in given.items()}
    if isinstance(given, list):
        return [_beside(path, value) for value in given]
    return path.parent / given if _is_file_name(given) else given


def _check_keys(document: dict[str, Any]) -> dict[str, Any]:
    check_format_version(document.pop("format_version", 1), newest=1)
    for key in document:
        if key not in _FILE_KEYS:
            advice = _did_you_mean(key.lower(), _FILE_KEYS) or f"the keys are {', '.join(_FILE_KEYS)}"
            raise ValueError(f"{key!r} is not a key of a sweep file; {advice}")
    for table in ("critic_grid", "problems"):
        inside = document[table] if isinstance(document.get(table), dict) else {}
        if strays := [key for key in inside if key in _FILE_KEYS and key != "loss"]:
            raise ValueError(f"{strays[0]} stands under [{table}], and so belongs to it: move it above that line")
    claims = document.get("claim", [])
    for name in claims if isinstance(claims, list) else [claims]:
        if isinstance(name, str) and ":" in name:
            raise ValueError(f"a file never imports code: give your own claim as --claim {name}")
    return document
