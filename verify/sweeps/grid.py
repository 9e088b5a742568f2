"""A sweep's grid: its axes as the user gave them in Python, as flags or in a file, and the cells that they span."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import product, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import topicsim
from topicsim import LDA, Problem, SingleTopic, TopicModel, with_redundancy
from topicsim.data import check_integer, has_log_odds, has_odds
from topicsim.parameters import check_choice, check_number
from topicsim.population.base import Population
from topicsim.population.landmarks import FEATURES
from topicsim.problems.dial import DIALS, FAMILIES, LABELS, DialSetting
from verify.checking import find_claim, named_claim
from verify.claims import in_catalogue
from verify.core.claim import Claim
from verify.output.files import Row, check_format_version, errors_name_file
from verify.provenance import code_of, import_name, without_caches
from verify.sweeps.cells import EXACT_CRITIC, MOST_CELLS, Cell, CheckSettings, Learner, ProblemSetting
from verify.sweeps.table import AXES, PARAMETER_PREFIX

# The learner's architectures and losses are repeated here, since importing them would import torch.
CRITICS = (EXACT_CRITIC, "auto", "mixture", "counts", "towers", "pair")
LOSSES = ("logistic", "spectral", "infonce")
DEFAULTS: Mapping[str, Any] = {
    "claim": "redundancy", "family": FAMILIES, "label": "linear", "dial": "alpha", "n_topics": 3, "vocab_size": 6,
    "lengths": (4, 4), "alpha": 0.3, "critic": EXACT_CRITIC, "loss": "logistic", "n_train": 20_000,
    "features": "odds", "seeds": 1, "n_draws": 1024,
}  # fmt: skip
# The arguments that give the user's own problems. Such a problem keeps its label and lengths, unless others are given.
PROBLEM_SOURCES, _OWN_AXES = ("problems", "model", "task"), ("label", "lengths")
_ALWAYS_NAMED = ("eps", "n_landmarks", "landmark_length")
# All that describes a grid. Each has the same name as an argument, as a flag and in a file.
KEYS = (*_ALWAYS_NAMED, *DEFAULTS, *PROBLEM_SOURCES, "critic_grid")
_TRAINED_CRITIC = f"a trained critic: set critic to {' or '.join(CRITICS[1:])}"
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


def _at_least_one(values: Any, name: str) -> list[Any]:
    if not (found := _as_list(values)):
        raise ValueError(f"{name} is empty")
    return found


def _check_each(values: object, name: str, check: Callable[[Any, str], Any]) -> list[Any]:
    """An axis's checked values, in order and without repeats."""
    return list(dict.fromkeys(check(value, name) for value in _at_least_one(values, name)))


def _one_of(choices: Sequence[str], value: Any, name: str) -> Any:
    return check_choice(value.strip().lower() if isinstance(value, str) else value, name, choices)


def _check_lengths(value: object, name: str) -> tuple[int, int]:
    if len(pair := _as_list(value)) != 2:
        raise ValueError(f"{name} must be a pair such as [4, 4], or a list of pairs, not {value!r}")
    return check_integer(pair[0], name, minimum=1), check_integer(pair[1], name, minimum=1)


# The axes whose values are plain numbers or names, in the order of their flags.
_CHECKS: Mapping[str, Callable[[Any, str], Any]] = {
    "eps": check_number,
    "family": partial(_one_of, FAMILIES),
    "label": partial(_one_of, LABELS),
    "dial": partial(_one_of, DIALS),
    "n_topics": partial(check_integer, minimum=2),
    "vocab_size": partial(check_integer, minimum=2),
    "lengths": _check_lengths,
    "alpha": check_number,
    "n_landmarks": partial(check_integer, minimum=1),
    "landmark_length": partial(check_integer, minimum=1),
    "features": partial(_one_of, FEATURES),
    "loss": partial(_one_of, LOSSES),
    "n_train": partial(check_integer, minimum=32),
}


def _with_names(values: object, axis: str) -> list[tuple[str | None, Any]]:
    """The values, each with its key if they came as a dict."""
    if not isinstance(values, Mapping):
        return [(None, value) for value in _at_least_one(values, axis)]
    if bad := [name for name in values if not (isinstance(name, str) and name.strip())]:
        raise ValueError(f"{axis}: a name must be text that is not blank, not {bad[0]!r}")
    return [(" ".join(name.split()), values[name]) for name in _at_least_one(list(values), axis)]


def _did_you_mean(name: str, known: Sequence[str]) -> str:
    return "".join(f"did you mean {close!r}?" for close in get_close_matches(name, known, n=1))


def _number_repeats(names: Sequence[str]) -> list[str]:
    """Tell equal names apart.

    >>> _number_repeats(["a", "b", "a"])
    ['a 1', 'b', 'a 2']
    """
    return [f"{name} {names[: at + 1].count(name)}" if names.count(name) > 1 else name for at, name in enumerate(names)]


# The user's own problems, which are dialled to each ε or taken as they are.


class OwnProblem(NamedTuple):
    """`flag` and its `text` give the problem on a command line. `axes` has what it settles of a `ProblemSetting`."""

    source: Population | TopicModel
    flag: str
    text: str
    axes: dict[str, list[Any]]


def _own_problems(given: Mapping[str, Any]) -> dict[str, OwnProblem]:
    found: dict[str, OwnProblem] = {}
    for key in (key for key in PROBLEM_SOURCES if key in given):
        entries = [(name, *_source(key, value)) for name, value in _with_names(given[key], key)]
        names = _number_repeats([name or default for name, default, _, _ in entries])
        for name, (_, default, source, flag) in zip(names, entries, strict=True):
            if name in found:
                raise ValueError(f"{key}: two problems are named {name!r}")
            # A problem's name affects its cells' seeds, so a flag reproduces it only under its default name.
            flag = flag if name == default else ("model", UNKNOWN_PROBLEM)
            found[name] = OwnProblem(source := without_caches(source), *flag, _own_axes(name, source, given))
    return found


def _own_axes(name: str, source: Population | TopicModel, given: Mapping[str, Any]) -> dict[str, list[Any]]:
    model = source.model if isinstance(source, Problem) else source
    axes: dict[str, list[Any]] = {"problem": [name], "digest": [code_of(source)]}
    if isinstance(model, TopicModel):
        family = "lda" if isinstance(model, LDA) else "single" if isinstance(model, SingleTopic) else None
        axes |= {"family": [family], "n_topics": [model.n_topics], "vocab_size": [model.vocab_size]}
    elif "eps" in given:
        raise ValueError(f"{name} is a table, which has no topics to dial: leave eps out")
    elif "landmark_length" in given:
        raise ValueError(f"{name} is a table, whose landmarks are its own views: leave landmark_length out")
    if isinstance(source, TopicModel):
        if "eps" not in given:
            raise ValueError(f"{name} is a model with no label: give eps, or put it in a topicsim.Problem")
        axes |= {axis: [DEFAULTS[axis]] for axis in _OWN_AXES}
    return axes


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


# The critics of a sweep: g*, our architectures or the user's estimators, at each point of a grid of settings.


class CriticAxes:
    """`learners` lists the critics, with None for g*. `estimators` has an unfitted one for each of the others."""

    def __init__(self, given: Mapping[str, Any], axes: Mapping[str, list[Any]]) -> None:
        self.named = _critics(given.get("critic", EXACT_CRITIC))
        self.grid = _critic_grid(given.get("critic_grid", {}))
        if "loss" in given and "loss" in self.grid:
            raise ValueError("give loss or a loss in critic_grid, not both")
        asked = self.grid | ({"loss": {loss: loss for loss in axes["loss"]}} if "loss" in given else {})
        self.estimators: dict[Learner, Any] = {}
        self._columns: dict[Learner | None, Row] = {}
        for name, critic in self.named.items():
            if name == EXACT_CRITIC:
                self._columns[None] = {}
            else:
                for texts in product(*asked.values()):
                    self._add(name, critic, asked, dict(zip(asked, texts, strict=True)), axes["n_train"])
        self.learners = list(self._columns)
        if self.grid and not self.estimators:
            raise ValueError(f"critic_grid would have no effect: it needs {_TRAINED_CRITIC}")

    def parameters(self, learner: Learner | None) -> Row:
        """A column for each parameter of the grid, so that a table can be pivoted on it."""
        return {PARAMETER_PREFIX + name: self._columns.get(learner, {}).get(name) for name in self.grid}

    def _add(self, name: str, critic: Any, asked: Mapping[str, Row], texts: Row, n_trains: list[int]) -> None:
        """Add one point of the grid, which `texts` names, for each number of training documents."""
        settings = {key: asked[key][text] for key, text in texts.items()}
        estimator = _estimator(name, critic, settings)
        loss = texts.get("loss") or getattr(estimator, "loss", None)
        others = " ".join(f"{key}={texts[key]}" for key in sorted(texts) if key != "loss")
        digest = "" if name == critic and not others else code_of(estimator)
        for n_train in n_trains:
            learner = Learner(name, loss if isinstance(loss, str) else None, n_train, others, digest)
            self.estimators[learner] = estimator
            self._columns[learner] = texts | {k: v for k, v in settings.items() if isinstance(v, int | float)}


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
    if not hasattr(critic, "fit") or not (has_log_odds(critic) or has_odds(critic)):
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
    for name, values in given.items():
        choices = map(_normalised, _at_least_one(values, f"critic_grid: {name}"))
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


def _as_flag(values: Iterable[Any]) -> str:
    return json.dumps(list(values), separators=(",", ":"), default=lambda _: UNKNOWN_ESTIMATOR)[1:-1]


# The grid.


class Grid:
    """The cells that the `given` axes span. `axes` has the checked values of those that mean something here.

    An axis that means nothing to a cell does not multiply it, since the copies would pass for independent samples.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.own, self.claims = _own_problems(given), _claims(given.get("claim", DEFAULTS["claim"]))
        if "eps" not in given and not self.own:
            raise ValueError("give eps, or else problems, a model or a task")
        values = {name: each for name, each in DEFAULTS.items() if not (self.own and name in _OWN_AXES)} | dict(given)
        if "lengths" in values:
            lengths = _as_list(values["lengths"])
            values["lengths"] = lengths if any(map(_is_list, lengths)) else [lengths]
        self.axes = {name: _check_each(values[name], name, check) for name, check in _CHECKS.items() if name in values}
        self.critics, self.seeds = CriticAxes(given, self.axes), _seeds(values["seeds"])
        self.n_draws = check_integer(values["n_draws"], "n_draws", minimum=32)
        self._drop_unused_axes()
        self._checks = list(dict.fromkeys(self._each_check()))
        if (n_cells := len(self)) > MOST_CELLS:
            raise ValueError(f"the grid has {n_cells:,} cells, and the false-alarm budget covers {MOST_CELLS:,}")

    def __len__(self) -> int:
        return sum(1 for _ in self._problems()) * len(self._checks) * len(self.seeds)

    def __iter__(self) -> Iterator[Cell]:
        """Cells that share a problem come together."""
        for setting in self._problems():
            for learner, claim, settings in self._checks:
                for seed in self.seeds:
                    yield Cell(setting, learner, claim, seed, settings)

    def build(self, setting: ProblemSetting, found: DialSetting | None = None) -> Population:
        """A cell's problem. With the dial's setting that was `found` before, there is no search."""
        source = self.own[setting.problem].source if setting.problem else None
        if isinstance(source, Population) and setting.eps is None:
            return source
        arguments: dict[str, Any] = {"model": source}
        if isinstance(source, Problem):
            arguments = {"model": source.model, "lengths": source.lengths, "label": source.label}
        asked = {name: value for name, value in setting._asdict().items() if name in self.axes and value is not None}
        dialled = with_redundancy(**arguments | asked, setting=found)
        # A table is large and quick to build again, so it is dropped. The sample behind an ε is slow to draw.
        return without_caches(dialled) if dialled.has_table(merge=True) else dialled

    def label_axes(self) -> list[str]:
        """The columns that name a cell of this grid to its user."""
        varied = {name for name, each in self.axes.items() if len(each) > 1 or name in _ALWAYS_NAMED}
        varied |= {"problem" if self.own else "family"}
        varied |= {"features"} if "log" in self.axes["features"] else set()
        varied |= {"claim"} if len(self.claims) > 1 else set()
        varied |= {"critic"} if self.critics.estimators else set()
        varied |= {"loss"} if len(self.critics.grid.get("loss", ())) > 1 else set()
        varied |= {"critic_settings"} if any(learner.settings for learner in self.critics.estimators) else set()
        return [*(axis for axis in AXES if axis.removeprefix("asked_") in varied), "seed"]

    def flags(self) -> list[str]:
        """The command line for this grid. It spells out every axis, so that it outlives a change of defaults."""
        axes: dict[str, Iterable[Any]] = {"claim": map(_flag_of, self.claims.values())}
        axes["task"] = [own.text for own in self.own.values() if own.flag == "task"]
        axes |= self.axes | {"lengths": starmap("{}x{}".format, self.axes.get("lengths", []))}
        axes["critic"] = [name if name == critic else UNKNOWN_ESTIMATOR for name, critic in self.critics.named.items()]
        axes |= {"seeds": [len(self.seeds)]} if isinstance(self.seeds, range) else {"seed": self.seeds}
        flags = [(name, ",".join(map(str, each))) for name, each in (axes | {"n_draws": [self.n_draws]}).items()]
        flags += [("model", own.text) for own in self.own.values() if own.flag == "model"]
        flags += [("critic_grid", f"{name}={_as_flag(each.values())}") for name, each in self.critics.grid.items()]
        return [word for name, text in flags if text for word in ("--" + name.replace("_", "-"), text)]

    def _problems(self) -> Iterator[ProblemSetting]:
        subjects = [own.axes | self.axes for own in self.own.values()]
        for family in self.axes.get("family", []):
            single: dict[str, Any] = {"alpha": [None], "dial": [DEFAULTS["dial"]]} if family == "single" else {}
            subjects.append(self.axes | single | {"family": [family], "digest": [""]})
        for axes in subjects:
            yield from starmap(ProblemSetting, product(*(axes.get(name, [None]) for name in ProblemSetting._fields)))

    def _each_check(self) -> Iterator[tuple[Learner | None, str, CheckSettings]]:
        for learner, (name, claim) in product(self.critics.learners, self.claims.items()):
            n_draws = self.n_draws if "n_draws" in claim.settings else None
            axes = self.axes if "n_landmarks" in claim.settings else {}
            choices = (axes.get(axis, [None]) for axis in ("landmark_length", "features", "n_landmarks"))
            for length, features, size in product(*choices):
                yield learner if claim.takes_critic else None, name, CheckSettings(size, n_draws, length, features)

    def _drop_unused_axes(self) -> None:
        """Drop the axes that change no cell, and refuse one that has been set."""
        has_landmarks = any("n_landmarks" in claim.settings for claim in self.claims.values())
        if has_landmarks and "n_landmarks" not in self.axes:
            raise ValueError("give the values of M: n_landmarks, or as a flag --n-landmarks")
        if not has_landmarks and ("landmark_length" in self.axes or "log" in self.axes["features"]):
            raise ValueError("landmark_length and features would have no effect: they need a claim about landmarks")
        if self.critics.estimators and not any(claim.takes_critic for claim in self.claims.values()):
            unlike = ", ".join(self.claims)
            raise ValueError(f"critic would have no effect: it needs a claim that takes one, unlike {unlike}")
        needs = {} if self.critics.estimators else dict.fromkeys(("loss", "n_train"), _TRAINED_CRITIC)
        if self.own:
            ours = "the dial's own topics, and not problems, a model or a task"
            needs |= dict.fromkeys(("family", "n_topics", "vocab_size", "alpha"), ours)
            needs |= {} if "eps" in self.axes else dict.fromkeys(("dial", *_OWN_AXES), "eps")
        elif "lda" not in self.axes["family"]:
            needs["alpha"] = "the family lda"
            del self.axes["dial"]  # either dial gives the same single-topic model
        for name, needed in needs.items():
            if name in self.axes and (name in _OWN_AXES or self.axes.pop(name) != _as_list(DEFAULTS[name])):
                raise ValueError(f"{name} would have no effect: it needs {needed}")
        if "loss" in self.critics.grid:
            del self.axes["loss"]


def _flag_of(claim: Claim) -> str:
    """What `--claim` calls this claim. One that no module holds gets a placeholder."""
    return claim.name if in_catalogue(claim) else import_name(claim) or f"{UNKNOWN_MODULE}:{claim.name}"


def _claims(given: object) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for value in _at_least_one(given, "claim"):
        claim = named_claim(value.strip()) if isinstance(value, str) else find_claim(value)
        if claims.setdefault(claim.name, claim) is not claim:
            raise ValueError(f"claim: two different claims are named {claim.name!r}")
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
        if key not in KEYS:
            advice = _did_you_mean(key.lower(), KEYS) or f"the keys are {', '.join(KEYS)}"
            raise ValueError(f"{key!r} is not a key of a sweep file; {advice}")
    for table in ("critic_grid", "problems"):
        inside = document[table] if isinstance(document.get(table), dict) else {}
        if strays := [key for key in inside if key in KEYS and key != "loss"]:
            raise ValueError(f"{strays[0]} stands under [{table}], and so belongs to it: move it above that line")
    for name in _as_list(document.get("claim", [])):
        if isinstance(name, str) and ":" in name:
            raise ValueError(f"a file never imports code: give your own claim as --claim {name}")
    return document
