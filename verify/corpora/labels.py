"""One mapping from the spellings of labels to classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from topicsim.data import Ints
from verify.corpora.corpus import Contents
from verify.corpora.notes import amount, listed, places, quoted

# How pandas, R, SQL and spreadsheets write a missing value. "None" is as often a class.
_MISSING = {"", "nan", "na", "n/a", "null", "<na>", "\\n", "?", "#n/a", "#value!", "#ref!", "#div/0!", "#name?"}
_WHOLE = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0{1,2})?")
_FASTTEXT = re.compile(r"(?<!\S)__label__(\S+)\s*")


def class_key(label: str) -> str:
    """The same for spellings of one class, and empty for no label."""
    key = " ".join(unicodedata.normalize("NFKC", label).replace("\ufeff", "").replace("\u200b", "").casefold().split())
    key = key.removesuffix(".") or key
    if len(key) < 20 and (whole := _WHOLE.fullmatch(key)):
        return whole[1] + whole[2]
    return "" if key in _MISSING else key


def take_fasttext_labels(contents: Contents, wanted: bool, notes: list[str]) -> None:
    """Left in the text, __label__sport would give the class away. A few texts that only mention one are not this."""
    texts = contents.texts or []
    found = [set(_FASTTEXT.findall(text)) if "__label__" in text else () for text in texts]
    if 2 * sum(map(bool, found)) <= len(texts) and not any(map(_FASTTEXT.match, texts)):
        return
    contents.texts = [_FASTTEXT.sub("", text) for text in texts]
    notes.append("took fastText's __label__ words out of the text")
    if wanted and contents.labels is None:
        if several := [source for source, own in zip(contents.sources, found, strict=True) if len(own) > 1]:
            raise ValueError(f"{places(several[:1])} has several labels: keep one, or give --label none")
        contents.labels = [min(own, default="") for own in found]


def encode(
    labels: list[str], sources: Sequence[int | str], known: Sequence[str], notes: list[str]
) -> tuple[Ints | None, tuple[str, ...]]:
    """Each label's index, and the classes: the `known` ones if there are any."""
    uses = Counter(labels)
    spellings: dict[str, list[str]] = {class_key(name): [] for name in known}
    for label in uses:
        key = class_key(label)
        if known and key and key not in spellings:
            raise ValueError(
                f"{places([sources[labels.index(label)]])} has the class {quoted(label)}, which the training corpus "
                f"lacks (it has {listed(known)}): both must name their classes alike"
            )
        spellings.setdefault(key, []).append(label)
    missing = spellings.pop("", [])
    classes = tuple(known) or tuple(max(group, key=uses.__getitem__).strip() for group in spellings.values())
    index = {label: number for number, group in enumerate(spellings.values()) for label in group}
    codes = np.array([index.get(label, -1) for label in labels], dtype=np.int64)
    merged = [
        f"{quoted(label)} as {quoted(classes[number])}"
        for label, number in index.items()
        if label.strip() != classes[number]
    ]
    if merged:
        notes.append(f"merged spellings of one class: read {listed(merged)}")
    if missing:
        rows = [sources[row] for row in np.flatnonzero(codes < 0).tolist()]
        spelled = listed([quoted(label) for label in missing])
        notes.append(f"{amount(len(rows), 'document')} with no label ({spelled}), kept ({places(rows)})")
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    if sizes.max() > 2 and (lone := np.flatnonzero(sizes == 1).tolist()):  # often a slip of the hand
        notes.append(f"{amount(len(lone), 'class')} with one document: {listed([quoted(classes[n]) for n in lone])}")
    if len(set(index.values())) == 1:
        notes.append("there is only one class")
    return (codes, classes) if index else (None, ())
