"""The problems of a sweep: dialled to each ε on our topics or on the user's, or taken as they are."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import topicsim
from topicsim import LDA, Problem, SingleTopic, TopicModel, with_redundancy
from topicsim.data import check_integer
from topicsim.parameters import check_number
from topicsim.population.base import Population
from topicsim.problems.dial import DIALS, FAMILIES, LABELS
from verify.problems.copies import without_caches
from verify.runner.fingerprint import code_of
from verify.sweeps import values
from verify.sweeps.cells import Setting

DEFAULTS: Mapping[str, Any] = {
    "family": FAMILIES, "label": "linear", "dial": "alpha", "n_topics": 3, "vocab_size": 6, "lengths": (4, 4),
    "alpha": 0.3,
}  # fmt: skip
SOURCES = ("problems", "model", "task")
_OF_OWN_TOPICS = ("label", "dial", "lengths")
UNKNOWN_PROBLEM = "YOUR_MODEL_FILE"


class ProblemAxes:
    """`own` holds the user's problems and models by name. Without any, the dial makes its own topics."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self.axes = _checked({**DEFAULTS, **given})
        self.own: dict[str, Population | TopicModel] = {}
        self._flags: dict[str, list[str]] = {}
        for key in SOURCES:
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

    def __iter__(self) -> Iterator[Setting]:
        for name, source in self.own.items():
            model = source.model if isinstance(source, Problem) else source
            family = "lda" if isinstance(model, LDA) else "single" if isinstance(model, SingleTopic) else None
            n_topics, n_words = (model.n_topics, model.vocab_size) if isinstance(model, TopicModel) else (None, None)
            # A problem keeps its own label and lengths, unless others were asked for.
            asked = {"eps", *_OF_OWN_TOPICS} if isinstance(source, TopicModel) else self._given
            axes = (self.axes[axis] if axis in asked else [None] for axis in ("label", "lengths", "eps"))
            for dial, label, lengths, eps in product(self.axes["dial"] if "eps" in asked else [None], *axes):
                yield Setting(family, label, dial, n_topics, n_words, lengths, None, eps, name, self._digests[name])
        for family in [] if self.own else self.axes["family"]:
            chosen = self.axes if family == "lda" else self.axes | {"alpha": [None], "dial": [DEFAULTS["dial"]]}
            for others in product(*(chosen[name] for name in [*DEFAULTS, "eps"][1:])):
                yield Setting(family, *others)

    def build(self, setting: Setting) -> Population:
        source = self.own.get(setting.problem or "")
        if isinstance(source, Population) and setting.eps is None:
            return source
        arguments: dict[str, Any] = {} if source is None else {"model": source}
        if isinstance(source, Problem):
            arguments = {"model": source.model, "lengths": source.lengths, "label": source.label}
        asked = ["eps", *DEFAULTS] if source is None else ["eps", *_OF_OWN_TOPICS]
        arguments |= {name: value for name in asked if (value := getattr(setting, name)) is not None}
        dialled = with_redundancy(**arguments)
        # A table is large and quick to build again. A sampled ε is neither.
        return without_caches(dialled) if dialled.has_table(merge=True) else dialled

    def unused(self) -> dict[str, str]:
        """The axes that mean nothing here, each with what it needs."""
        if not self.own:
            return {} if "lda" in self.axes["family"] else {"alpha": "the family lda"}
        ours = "the dial's own topics, and not problems, a model or a task"
        unused = dict.fromkeys(("family", "n_topics", "vocab_size", "alpha"), ours)
        return unused if "eps" in self._given else unused | dict.fromkeys(_OF_OWN_TOPICS, "eps")

    def flags(self) -> dict[str, list[Any]]:
        axes = self.axes | {"lengths": ["{}x{}".format(*pair) for pair in self.axes["lengths"]]}
        left_out = self.unused().keys() | ({"label", "lengths"} - self._given.keys() if self.own else set())
        return self._flags | {name: each for name, each in axes.items() if name not in left_out}

    def _add(self, key: str, given: object) -> None:
        entries = [(name, *_source(key, value)) for name, value in values.named(given, key)]
        names = values.numbered([name or default for name, default, _, _ in entries])
        for name, (_, default, source, (flag, text)) in zip(names, entries, strict=True):
            if name in self.own:
                raise ValueError(f"{key}: two problems are named {name!r}")
            self.own[name] = without_caches(source)
            # A name enters its cells' seeds, and the flags have no way to give another.
            flag, text = (flag, text) if name == default else ("model", UNKNOWN_PROBLEM)
            self._flags.setdefault(flag, []).append(text)


def is_file_name(value: object) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and bool(Path(value).suffix))


def _source(key: str, value: Any) -> tuple[str, Population | TopicModel, tuple[str, str]]:
    """Its name, itself, and the flag that gives it."""
    if key == "task" or (key == "problems" and isinstance(value, str) and not is_file_name(value)):
        task = topicsim.task(value)
        return task.name, task, ("task", task.name)
    if isinstance(value, str | os.PathLike):
        from verify.problems.model_files import load_model  # slow to import

        return Path(value).stem, load_model(Path(value)), ("model", str(value))
    if not isinstance(value, Population | TopicModel):
        kinds = "a topicsim.Problem, a Table, a topic model or the name of a model file"
        raise ValueError(f"{key} takes {kinds}, not {type(value).__name__}")
    return str(getattr(value, "name", key.removesuffix("s"))), value, ("model", UNKNOWN_PROBLEM)


def _checked(given: Mapping[str, Any]) -> dict[str, list[Any]]:
    checks: dict[str, Any] = {
        "eps": check_number,
        "family": partial(values.one_of, FAMILIES),
        "label": partial(values.one_of, LABELS),
        "dial": partial(values.one_of, DIALS),
        "n_topics": partial(check_integer, minimum=2),
        "vocab_size": partial(check_integer, minimum=2),
        "lengths": _check_lengths,
        "alpha": check_number,
    }
    lengths = values.listed(given["lengths"])
    given = {**given, "lengths": lengths if any(map(values.is_list, lengths)) else [lengths]}
    return {name: values.checked(given[name], name, check) for name, check in checks.items() if name in given}


def _check_lengths(value: object, name: str) -> tuple[int, int]:
    if len(pair := values.listed(value)) != 2:
        raise ValueError(f"{name} must be a pair such as [4, 4], or a list of pairs, not {value!r}")
    return check_integer(pair[0], name, minimum=1), check_integer(pair[1], name, minimum=1)
