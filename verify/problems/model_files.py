"""Model files: a problem or a table, in TOML or JSON. Reading one runs no code from it."""

import json
import os
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from topicsim import LDA, Label, PointPrior, Poisson, Problem, SingleTopic, Table, TopicModel
from topicsim.data import Floats
from topicsim.limits import MAX_COST
from topicsim.parameters import check_array, check_topics
from topicsim.population.table import LabelledTable
from verify.core.assumptions import Subject
from verify.corpora import limits
from verify.corpora.files import read_at_most
from verify.output.files import check_format_version, errors_name_file, text_of
from verify.problems.topic_files import as_probabilities, read_topics, without_totals

FORMAT_VERSION = 1
DEFAULT_LABEL = "the model has no label, so Y is θ₀, the share of its first topic"

_LARGEST_FILE, _MOST_TOPICS, _MOST_WORDS = 32 * 2**20, 2000, 10_000

# Validation stops at the first mistake in a list, since recording millions of them would take gigabytes.
Vector = Annotated[list[float], Field(fail_fast=True)]
Matrix = Annotated[list[Vector], Field(fail_fast=True)]
Whole = Annotated[int, BeforeValidator(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Label(_Section):
    topic: Vector
    quadratic: Matrix | None = None
    word: Vector | None = None
    x_weight: float = 0.0
    z_weight: float = 0.0


class _Poisson(_Section):
    poisson: Annotated[float, Field(le=_MOST_WORDS)]


class Witness(_Section):
    """The bound that a model was found for, and whatever else the search varied."""

    claim: str
    bound: str
    constant: Annotated[float, Field(gt=0)] | None = None
    n_landmarks: Annotated[Whole, Field(ge=1)] | None = None
    delta: Annotated[float, Field(gt=0, lt=1)] | None = None
    landmark_law: Vector | None = None
    shift: Vector | None = None
    odds_factor: Matrix | None = None
    features: Matrix | None = None
    direction: Vector | None = None


class _File(_Section):
    family: str
    format_version: Literal[1] = 1
    name: str | None = None
    witness: Witness | None = None
    # Files of reference values carry these two, which say nothing about the model.
    landmarks: Any = None
    expect: Any = None

    def build(self) -> Subject:
        raise NotImplementedError


class _TopicFile(_File):
    topics: Annotated[Matrix, Field(max_length=_MOST_TOPICS)]
    lengths: Annotated[list[Annotated[Whole, Field(le=_MOST_WORDS)] | _Poisson], Field(min_length=2, max_length=2)]
    label: _Label | None = None
    normalise: bool | None = None

    def _problem(self, model: TopicModel) -> Problem:
        x_length, z_length = (n if isinstance(n, int) else Poisson(n.poisson) for n in self.lengths)
        try:
            label = None if self.label is None else Label(**self.label.model_dump())
        except ValueError as error:
            raise ValueError(f"label.{error}") from error
        return Problem(model, (x_length, z_length), label)


class _Single(_TopicFile):
    prior: Vector | None = None

    def build(self) -> Subject:
        return self._problem(SingleTopic(self.topics, self.prior))


class _LDA(_TopicFile):
    alpha: float | Vector
    max_cost: float = MAX_COST

    def build(self) -> Subject:
        return self._problem(LDA(self.topics, self.alpha, max_cost=self.max_cost))


class _Points(_TopicFile):
    points: Matrix
    weights: Vector | None = None

    def build(self) -> Subject:
        return self._problem(PointPrior(self.topics, self.points, self.weights))


class _Table(_File):
    joint: Matrix
    f: Matrix | None = None
    values: Vector | None = None
    law: Annotated[list[Matrix], Field(fail_fast=True)] | None = None

    def build(self) -> Subject:
        if self.f is not None and self.values is None and self.law is None:
            return Table(self.joint, self.f)
        if self.f is None and self.values is not None and self.law is not None:
            return LabelledTable(self.joint, self.values, self.law)
        raise ValueError("a table takes either f, or both values and law")


_FAMILIES: dict[str, type[_File]] = {"single": _Single, "lda": _LDA, "points": _Points, "table": _Table}


def load_model(path: str | Path) -> Subject:
    """Read the problem in a model file. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        A TOML or JSON file, with the keys that docs/formats.md lists.

    Returns
    -------
    topicsim.Problem or topicsim.Table
        A Table if the file's `family` is "table", and otherwise a Problem.

    Raises
    ------
    ValueError
        If the file cannot be read, or has an unknown key or a bad value. The message names the file and the key.

    Examples
    --------
    >>> import tempfile
    >>> model = {"family": "lda", "topics": [[0.7, 0.3], [0.1, 0.9]], "alpha": 0.5, "lengths": [4, 2]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "model.json")
    ...     _ = path.write_text(json.dumps(model))
    ...     problem = load_model(path)
    >>> problem.lengths
    (4, 2)
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must name a model file, not {path!r}")
    return read(Path(path))[0]


def read(path: Path) -> tuple[Subject, dict[str, Any]]:
    """Return the problem or table in a model file, and the file's validated contents."""
    with errors_name_file(path):
        document = _decode(path)
        given = document.get("topics") if isinstance(document, dict) else None
        if not isinstance(given, str):
            return parse(document)
        topics = read_topics(path.parent, given, weights := document.get("normalise") is True)
        with errors_name_file(f"in {given}"):
            topics = check_topics(as_probabilities(topics, weights, given))
            limits.check(len(topics), _MOST_TOPICS, "topics")
        return parse(document | {"topics": []}, topics)


def parse(document: Any, topics: Floats | None = None) -> tuple[Subject, dict[str, Any]]:
    """Like `read`, for contents that are already decoded.

    `topics` from a file of their own replace the document's. They stay an array, since lists could take gigabytes.
    """
    if not isinstance(document, dict):
        raise ValueError(f"a model file holds one object with named keys, not a {type(document).__name__}")
    check_format_version(document.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    family = document.get("family")
    if isinstance(family, str):
        document = document | {"family": (family := family.strip().lower())}
    if not isinstance(family, str) or family not in _FAMILIES:
        raise ValueError(f"family must be one of {', '.join(_FAMILIES)}, not {family!r}")
    try:
        checked = _FAMILIES[family].model_validate(document)
    except ValidationError as error:
        raise ValueError(_explain(error, family)) from None
    contents = checked.model_dump(exclude_none=True)
    if isinstance(checked, _TopicFile):
        found = _written_topics(checked) if topics is None else topics
        contents["topics"] = found if found is topics and checked.witness is None else found.tolist()
        checked = checked.model_copy(update={"topics": found})
    return checked.build(), contents


def _written_topics(file: _TopicFile) -> Floats:
    """The topics written in the model file itself. No program adds means there, so only totals are looked for."""
    values, weights = check_array(file.topics, "topics", ndim=2), bool(file.normalise)
    with errors_name_file("topics"):
        values = without_totals(values, means=False) if weights else values
    return as_probabilities(values, weights, "the topics")


def _decode(path: Path) -> Any:
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"it is over the limit of {_LARGEST_FILE >> 20} MiB: put the topics in a file of their own")
    if (kind := path.suffix.lower()) not in (".json", ".toml"):
        raise ValueError("a model file's name ends in .toml or .json")
    if kind == ".toml":
        return read_toml(path)
    return json.loads(text_of(path.read_bytes()), object_pairs_hook=_unique_keys)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]:
        raise ValueError(f"the key {twice[0]!r} is given twice")
    return dict(pairs)


def _explain(error: ValidationError, family: str) -> str:
    """Say in one line which key is at fault, and why."""
    # A misspelt key is reported both as unknown and as missing, and the first is the cause. Otherwise the most deeply
    # nested error is the most useful.
    first = max(error.errors(), key=lambda found: (found["type"] == "extra_forbidden", len(found["loc"])))
    keys = [key for key in first["loc"] if not re.fullmatch(r"float|_Poisson|.+\]", str(key))]  # not a union's branch
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
    if first["type"] == "extra_forbidden":
        return f"{place} is not a key of a model of the family {family!r}"
    if first["type"] == "missing":
        return f"{place} is missing"
    if first["type"] == "model_type":
        wanted = "a whole number or {poisson = mean}" if keys[0] == "lengths" else "a section with named keys"
        return f"{place} should be {wanted}, not {first['input']!r:.40}"
    return f"{place}: {first['msg'].lower()}, not {first['input']!r:.40}"


# TOML within limits, also for sweep files. tomllib has none, and takes memory of order n² for a key of n dotted parts.

_MOST_KEYS, _MOST_PARTS, _LONGEST_WORD = 10_000, 16, 1000
# The closing quotes are optional, so that an unclosed string is scanned only once.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
_KEY = re.compile(r"=|^[ \t]*+\[[^,\n]*+$(?<!\[)", re.MULTILINE)
_DEEP_KEY = re.compile(rf"(?:\.[\w \t-]++){{{_MOST_PARTS}}}")
_LONG_WORD = re.compile(rf"\b\w{{{_LONGEST_WORD + 1}}}")


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, after counting its keys in a copy of the text that has no strings and no comments."""
    text = text_of(read_at_most(path, _LARGEST_FILE))
    bare = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else "s", text)
    if _DEEP_KEY.search(bare):
        raise ValueError(f"too many dotted parts in a key: the limit is {_MOST_PARTS}")
    if _LONG_WORD.search(bare):
        raise ValueError(f"too many characters in a key or a number: the limit is {_LONGEST_WORD:,}")
    limits.check(sum(1 for _ in _KEY.finditer(bare)), _MOST_KEYS, "keys and tables")
    return tomllib.loads(text)
