"""Witnesses: the tiny models that a search finds, their files, and the two sides of a bound on them.

A witness's table is computed here by a sum over every assignment of topics, in floats or in exact numbers. That is a
deliberate second route beside `topicsim`, and only tiny models allow it.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from topicsim.combinatorics import compositions, n_compositions
from topicsim.data import Ints
from verify.core.assumptions import Inapplicable
from verify.core.exact import Exact, exactly, rounded_down
from verify.core.quantities import Inputs, divided
from verify.core.result import Part, Verdict
from verify.core.statement import Statement
from verify.output.files import write_bytes
from verify.problems import model_files

Document = Mapping[str, Any]
_ToNumbers = Callable[[Any], Any]

_MOST_TERMS = 10**5


def inputs_of(document: Document, convert: _ToNumbers = np.asarray) -> Inputs:
    """The inputs of `Quantities` for a model file's contents. `convert` chooses between floats and exact numbers."""
    values = _table(document, convert) if document["family"] == "table" else _topic_model(document, convert)
    extras = document["witness"]
    values |= {name: extras[name] for name in ("n_landmarks", "delta") if name in extras}
    values |= {name: convert(extras[name]) for name in ("features", "direction") if name in extras}
    values |= {name: _normalised(convert(extras[name])) for name in ("landmark_law", "shift") if name in extras}
    if "odds_factor" in extras:
        joint = values["joint"]
        values["odds"] = divided(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))) * convert(extras["odds_factor"])
    return Inputs(values)


def keys_read(inputs: Inputs) -> set[str]:
    """A model file gives the critic's odds as a factor on g*."""
    return {"odds_factor" if name == "odds" else name for name in inputs.read}


def _table(document: Document, convert: _ToNumbers) -> dict[str, Any]:
    joint = convert(document["joint"])
    if "law" not in document:
        return {"joint": joint / joint.sum(), "f": convert(document["f"])}
    values, law = convert(document["values"]), _normalised(convert(document["law"]))
    return {"joint": joint / joint.sum(), "f": law @ values, "values": values, "law": law}


def _topic_model(document: Document, convert: _ToNumbers) -> dict[str, Any]:
    topics, lengths, label = _normalised(convert(document["topics"])), document["lengths"], document["label"]
    (n_topics, vocab_size), single = topics.shape, document["family"] == "single"
    if "quadratic" in label or not all(isinstance(n, int) and 0 < n <= 16 for n in lengths):
        raise ValueError("a witness needs a label with no quadratic term, and views of 1 to 16 words")
    if math.prod(n_compositions(n, vocab_size) * (1 if single else n_topics**n) for n in lengths) > _MOST_TERMS:
        raise ValueError("this model is too large to be a witness, which is checked in exact arithmetic")
    weights = convert(label["topic"])
    (x_topics, x_words, x_ways), (z_topics, z_words, z_ways) = (
        _layout(n, n_topics, vocab_size, single) for n in lengths
    )
    # [assignment, bag]: the probability of the bag, given the topic of each of its words.
    emit_x = topics[x_topics[:, None], x_words].prod(axis=2) * x_ways
    emit_z = topics[z_topics[:, None], z_words].prod(axis=2) * z_ways
    found: dict[str, Any] = {"topics": topics, "lengths": lengths, "emit_x": emit_x, "emit_z": emit_z}
    if single:
        found["prior"] = prior = _normalised(convert(document.get("prior", [1] * n_topics)))
        chances, means = np.diag(prior), weights
    else:
        alpha = convert(np.broadcast_to(document["alpha"], n_topics))
        used = _topic_counts(n_topics, *lengths)
        rising = np.cumprod(np.append(alpha, alpha.sum())[:, None] + np.arange(sum(lengths)), axis=1)
        rising = np.hstack([convert(np.ones((n_topics + 1, 1))), rising])
        chances = rising[np.arange(n_topics), used].prod(axis=2) / rising[-1, -1]
        means = (alpha + used) @ weights / (alpha.sum() + sum(lengths))
    joint = emit_x.T @ chances @ emit_z
    f = divided(emit_x.T @ (chances * means) @ emit_z, joint)
    if "word" in label:
        word, (x_weight, z_weight) = convert(label["word"]), convert([label["x_weight"], label["z_weight"]])
        f = f + word[x_words].sum(axis=1)[:, None] * x_weight / lengths[0]
        f = f + word[z_words].sum(axis=1) * z_weight / lengths[1]
    return found | {"joint": joint, "f": f}


@cache
def _layout(length: int, n_topics: int, vocab_size: int, single: bool) -> tuple[Ints, Ints, Ints]:
    """The assignments of topics, a word sequence for each bag, and the number of sequences in each bag."""
    assignments = [[k] * length for k in range(n_topics)] if single else list(product(range(n_topics), repeat=length))
    bags = compositions(length, vocab_size)
    ways = [math.factorial(length) // math.prod(map(math.factorial, bag)) for bag in bags.tolist()]
    return np.array(assignments), np.array([np.repeat(np.arange(vocab_size), bag) for bag in bags]), np.array(ways)


@cache
def _topic_counts(n_topics: int, x_length: int, z_length: int) -> Ints:
    """[assignment of x, assignment of z, topic]."""
    x, z = (
        np.eye(n_topics, dtype=np.int64)[_layout(n, n_topics, 1, False)[0]].sum(axis=1) for n in (x_length, z_length)
    )
    return np.asarray(x[:, None] + z)


def _normalised(array: Any) -> Any:
    return array / array.sum(axis=-1, keepdims=True)


# A constant such as 1/3 arrives as a rounded float, so a smaller relative excess might be only that rounding.
_LEAST_EXCESS = Fraction(1, 10**9)


@dataclass(frozen=True)
class Confirmed:
    """Both sides of a bound on a witness, in exact arithmetic. A search refutes a bound only through this.

    `read` has the keys of the witness that they or the assumption depend on.
    """

    left: Exact
    right: Exact
    read: set[str]

    @classmethod
    def on(cls, bound: Statement, document: Document, constant: float | None) -> "Confirmed":
        """Evaluate the bound on a model file's contents. Raises `Inapplicable` where its assumption fails."""
        inputs = inputs_of(document, exactly)
        if bound.assumption is not None:
            left, right = map(Exact.of, bound.assumption.evaluate(inputs))
            if left.high > right.low:
                raise Inapplicable(f"it assumes {left.middle:.4g} ≤ {right.middle:.4g}, which is not so here")
        left, right = map(Exact.of, bound.evaluate(inputs, constant))
        return cls(left, right, keys_read(inputs))

    @property
    def refutes(self) -> bool:
        return self.left.low > self.right.high + _LEAST_EXCESS * abs(self.right.high)

    @property
    def ratio(self) -> float:
        """A lower bound on left/right; infinite if no positive multiple of the right side would do."""
        if self.right.high <= 0:
            return math.inf if self.refutes else 0.0
        return rounded_down(max(self.left.low, Fraction(0)) / self.right.high)

    def part(self, name: str) -> Part:
        left, right = self.left.middle, self.right.middle
        kind = "rational" if self.left.rational and self.right.rational else "interval"
        verdict = Verdict.VIOLATED if self.refutes else Verdict.HOLDS
        note = f"in exact {kind} arithmetic"
        return Part(name, "bound", verdict, left, "≤", right, (left, left), right - left, True, note, headline=True)


def witness_document(document: dict[str, Any], claim: str, bound: str, constant: float | None) -> dict[str, Any]:
    """The contents of a model file that also names the bound for which the model was found."""
    given = {} if constant is None else {"constant": float(constant)}
    witness = {"claim": claim, "bound": bound, **given, **document.get("witness", {})}
    return {"format_version": model_files.FORMAT_VERSION, **document, "witness": witness}


def json_text(document: dict[str, Any]) -> str:
    """JSON with a line for each top-level key, so that a matrix does not take a line for each number."""
    lines = (f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def save_json(contents: str, path: str | Path) -> None:
    if Path(path).suffix.lower() != ".json":
        raise ValueError(f"path: the file is JSON, so its name must end in .json, unlike {path}")
    write_bytes(Path(path), contents.encode())
