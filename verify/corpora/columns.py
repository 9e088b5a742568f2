"""Which columns hold the text and the label."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TypeAlias

from verify.corpora.labels import class_key
from verify.corpora.notes import listed, quoted

Choice: TypeAlias = str | int | Sequence[str | int] | None

SURE_BODIES = {"text", "texts", "fulltext", "content", "contents", "body"}
_BODIES = {
    *SURE_BODIES,
    *("document", "doc", "article", "abstract", "description"),
    *("review", "sentence", "message", "tweet", "comment", "post", "story", "summary", "tokens"),
}
_TITLES = {"title", "headline", "heading"}
_LABELS = {
    *("label", "labels", "class", "classes", "category", "topic", "target", "y", "sentiment", "genre", "section"),
    *("classindex", "classid", "classname", "classlabel", "labelid", "labelname", "labeltext", "categoryid"),
    *("categoryname", "targetname", "newsgroup"),
}
_OTHERS = {"id", "index", "idx", "key", "row", "date", "time", "timestamp", "url", "file", "filename", "split"}
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_SAMPLE = 2000
_PROSE_WORDS = 3
_FEW_ROWS = 20
_FEWEST_ROWS = 5


def name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_known_name(name: str) -> bool:
    return len(name) < 50 and any(name_key(name) in names for names in (_BODIES, _TITLES, _LABELS, _OTHERS))


def is_none(choice: object) -> bool:
    """Whether the user asked to do without, which leaving the choice as None does not."""
    return choice is False or (isinstance(choice, str) and choice.lower() == "none")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def word_count(cell: str) -> int:
    """Roughly, and leaving out numbers and dates."""
    return sum(any(map(str.isalpha, part)) for part in cell[:200].split())


def spread(total: int) -> range:
    """Rows from the whole file, which may be sorted by class."""
    return range(0, total, total // _SAMPLE + 1)


@dataclass(eq=False)
class Column:
    number: int
    name: str | None
    sample: list[str]

    def __str__(self) -> str:
        return quoted(self.name) if self.name else f"column {self.number}"

    @cached_property
    def key(self) -> str:
        return name_key((self.name or "").rpartition(".")[2])

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.sample if cell.strip()]

    @cached_property
    def words(self) -> float:
        return fmean(map(word_count, self.filled)) if self.filled else 0.0

    @cached_property
    def repeats(self) -> bool:
        return 0 < len({class_key(cell[:200]) for cell in self.filled}) <= len(self.filled) / 2

    @property
    def is_prose(self) -> bool:
        return self.words >= (2 * _PROSE_WORDS if self.repeats else _PROSE_WORDS)

    @property
    def partition(self) -> tuple[int, ...]:
        seen: dict[str, int] = {}
        return tuple(seen.setdefault(class_key(cell), len(seen)) for cell in self.sample)


def choose(columns: list[Column], text: Choice, label: Choice, notes: list[str]) -> tuple[list[Column], Column | None]:
    """The text columns and the label column, as asked for or as found."""
    unlabelled = is_none(label)
    asked = [] if unlabelled or label is None else _named(columns, label, "--label")
    if len(asked) > 1:
        raise ValueError("--label takes one column")
    texts = _find_text([c for c in columns if c not in asked]) if text is None else _named(columns, text, "--text")
    if asked and asked[0] in texts:
        raise ValueError(f"{asked[0]} cannot be both --text and --label")
    rest = [column for column in columns if column not in texts]
    found = asked[0] if asked else None if unlabelled else _find_label(rest)
    unused = [column for column in rest if column is not found and column.filled]
    notes.append(
        f"text: {' + '.join(map(str, texts))}; label: {found or 'none'}"
        + (f"; not used: {listed(unused)}" if unused else "")
    )
    return texts, found


def asked_names(choice: Choice) -> list[str]:
    if choice is None or choice is False:
        return []
    return (
        str(choice).split(",") if isinstance(choice, str) or not isinstance(choice, Sequence) else [*map(str, choice)]
    )


def _named(columns: list[Column], choice: Choice, flag: str) -> list[Column]:
    whole = [column for column in columns if column.name == choice]  # a name may have a comma in it
    if len(whole) == 1 and not is_number(str(choice)):
        return whole
    if not asked_names(choice):
        raise ValueError(f"{flag} names no column")
    return list(dict.fromkeys(_one_named(columns, name.strip(), flag) for name in asked_names(choice)))


def _one_named(columns: list[Column], name: str, flag: str) -> Column:
    tests: list[Callable[[Column], bool]] = [
        lambda column: str(column.number) == name,
        lambda column: column.name == name,
        lambda column: bool(column.name) and name_key(column.name or "") == name_key(name),
    ]
    for test in tests:
        found = list(filter(test, columns))
        if len(found) > 1:
            raise ValueError(f"{flag}: columns {listed([c.number for c in found])} are all {name!r}: give the number")
        if found:
            return found[0]
    names = f"{', '.join(map(str, columns[:30]))}, or " if any(column.name for column in columns) else ""
    raise ValueError(f"{flag}: there is no column {name!r}; choose from {names}the numbers 1 to {len(columns)}")


def _find_text(columns: list[Column]) -> list[Column]:
    columns = [column for column in columns if column.filled]
    titles = [column for column in columns if column.key in _TITLES]
    prose = [c for c in columns if c.is_prose and c not in titles and c.key not in _LABELS]
    bodies = [column for column in columns if column.key in _BODIES and column.words]
    # A column of ids may be called "doc", and a class "article".
    bodies = [column for column in bodies if column.is_prose or column.key in SURE_BODIES] or prose or bodies
    if not bodies and not titles:
        bodies = _shortest_text([c for c in columns if c.words and c.key not in _LABELS | _OTHERS])
        if not bodies:
            raise ValueError("no column looks like text: name it with --text, or give the --separator")
    # Without a header, several columns of prose are a title and its article.
    if len(bodies) > 1 and not all(column.name is None and column.is_prose for column in bodies):
        numbers = ",".join(str(column.number) for column in bodies)
        raise ValueError(f"the text could be {listed(bodies)}: choose with --text, or join them with --text {numbers}")
    return [column for column in columns if column in titles or column in bodies]


def _shortest_text(columns: list[Column]) -> list[Column]:
    """Where no column has sentences: the ones that are not clearly shorter than another."""
    columns = [column for column in columns if column.words > 1.2] or columns
    columns = [column for column in columns if not column.repeats] or columns
    lengths = [fmean(map(len, column.filled)) for column in columns]
    return [column for column, length in zip(columns, lengths, strict=True) if 1.5 * length > max(lengths)]


def _find_label(columns: list[Column]) -> Column | None:
    named = [column for column in columns if column.key in _LABELS]
    found = [column for column in named if column.filled] or named or _class_like(columns)
    # A class's number beside its name leaves nothing to choose.
    if len({column.partition for column in found}) > 1:
        raise ValueError(f"the label could be {listed(found)}: choose with --label, or give --label none")
    return max(found, key=lambda column: column.words > 0, default=None)


def _class_like(columns: list[Column]) -> list[Column]:
    columns = [column for column in columns if column.filled and not column.is_prose and not _is_bookkeeping(column)]
    found = [column for column in columns if column.repeats]
    if not found and columns and len(columns[0].sample) < _FEW_ROWS:  # too few for classes to repeat much
        found = [column for column in columns if max(column.partition) + 1 < len(column.sample)]
        found = found or [column for column in columns if len(column.sample) <= _FEWEST_ROWS]
    # The same value in every row is a class only if nothing else could be, and no header says otherwise.
    return [column for column in found if max(column.partition)] or [c for c in found if c.name is None][:1]


def _is_bookkeeping(column: Column) -> bool:
    return column.name == "" or column.key in _OTHERS or bool(re.search(r"(Id|ID|[\W_]id)$", column.name or ""))
