"""A matrix of topics as another tool saved it, in a text, NPY or NPZ file beside a model file."""

import io
import logging
import math
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from topicsim.data import Floats
from topicsim.parameters import SUM_TOLERANCE, check_array
from verify.corpora import limits
from verify.corpora.files import listed, quoted, read_at_most
from verify.corpora.tables import COULD_BE_TOTALS, Row, class_key, find_separator, name_key, names_a_total, split_rows
from verify.output.files import errors_name_file, text_of

_MOST_ENTRIES = 25_000_000
_LARGEST_TEXT, _MOST_LINES, _LARGEST_HEADER = 256 * 2**20, 2_000_000, 2**14
_MOST_ROUNDING = 0.05
_SUFFIXES = (".csv", ".tsv", ".txt", ".phi", ".beta", ".npy", ".npz")
_LONG_TABLE = ("topic(id)?", "(term|word|token|feature)(id)?", "beta|phi|p|prob|probability|weight|value|count")


def read_topics(folder: Path, name: str, weights: bool) -> Floats:
    """Read the numbers in the file `name`, without any totals. With `weights` they need not be probabilities."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"topics: {name} must be in the model file's folder, or under it")
    if (kind := Path(name).suffix.lower()) not in _SUFFIXES:
        raise ValueError(f"topics: {name!r:.60} is neither a list of rows nor a file ending in {', '.join(_SUFFIXES)}")
    with errors_name_file(f"topics: {name}"):
        if kind not in (".npy", ".npz"):
            return _read_text(read_at_most(folder / name, _LARGEST_TEXT), weights)
        try:
            with (folder / name).open("rb") as file:
                return _read_npy(file) if kind == ".npy" else _read_npz(file)
        except (EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(error) from error


def as_probabilities(topics: Floats, weights: bool, source: str) -> Floats:
    """Turn logarithms, rounded probabilities or `weights` into rows that sum to 1, and log a note that says so.

    Any other fault, such as a transposed matrix, is left for `check_topics` to name.
    """
    logs = topics.ndim == 2 and (topics <= 0).all() and np.allclose(np.exp(topics).sum(axis=1), 1, rtol=0, atol=1e-3)
    topics = check_array(np.exp(topics) if logs else topics, "topics", ndim=2)
    sums, error = topics.sum(axis=1), np.abs(topics.sum(axis=1) - 1)
    transposed = np.abs(topics.sum(axis=0) - 1).max(initial=0) < min(error.max(initial=0) / 10, _MOST_ROUNDING)
    if (topics < 0).any() or not sums.all() or transposed or (not logs and (error <= SUM_TOLERANCE).all()):
        return topics
    # Each of a row's entries is off by at most half a unit of its last decimal, or of its last significant digit.
    places, scales = _decimals(topics, 3), 10 ** np.ceil(np.log10(topics.clip(min=1e-300)))
    units = np.maximum(10.0**-places, scales * 10.0 ** -_decimals((topics / scales).round(12), 3))
    if not (weights or logs) and (error > np.minimum(units.sum(axis=1) / 2, _MOST_ROUNDING)).any():
        raise ValueError(
            f"topics: row {error.argmax()} sums to {sums[error.argmax()]:.8g}, which is further from 1 than rounding "
            "explains; if these are weights, and each row is a whole topic, add normalise = true to the model file"
        )
    kind = "logarithms" if logs else "weights" if weights else f"rounded to {places} decimals"
    logging.getLogger(__name__).warning(
        f"note: read {source} as {len(topics):,} topics of {topics.shape[1]:,} words ({kind}), "
        f"and divided each by its sum, which lay between {sums.min():.8g} and {sums.max():.8g}"
    )
    return np.asarray(topics / sums[:, None])


def _read_npz(file: IO[bytes]) -> Floats:
    names = (archive := zipfile.ZipFile(file)).namelist()
    if "topics.npy" not in names and len(names) != 1:
        raise ValueError(f"it holds {len(names)} arrays, and none is named topics")
    return _read_npy(archive.open("topics.npy" if "topics.npy" in names else names[0]))


def _read_npy(file: IO[bytes]) -> Floats:
    """Check the header first, since NumPy allocates whatever size it declares."""
    header = io.BytesIO(file.read(_LARGEST_HEADER))
    read_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
    shape, _, kind = read_header(header)
    if kind.kind not in "fiu":
        raise ValueError(f"it holds {kind}, and not real numbers")
    limits.check(math.prod(shape), _MOST_ENTRIES, "entries")
    file.seek(0)
    return without_totals(np.asarray(npy.read_array(file, allow_pickle=False), dtype=np.float64))


def _read_text(data: bytes, weights: bool) -> Floats:
    # Only the names of topics and words can be other than ASCII. An undecodable byte in one is escaped, and not
    # refused, since the names only have to stay distinct.
    text = re.sub(r"\r\n?", "\n", text_of(data, "backslashreplace"))
    limits.check(text.count("\n"), _MOST_LINES, "lines")
    limits.check(max(*map(text.count, "\t;,"), text.count(" ") // 2), _MOST_ENTRIES, "entries")
    values = _parse_table(text, weights)
    # A number such as 0.5, 1234.5 or 1.25 shows that points are decimal. Without one, 1.200 could be 1200.
    if weights and not re.search(r"(?<!\d)0\.\d|\d{4}\.\d|\d\.(\d{1,2}(?!\d)|\d{4}|\d+[eE])", text):
        grouped = re.findall(r"(?<![\w.])\d+\.\d{3}", text)
        if 0 < len(grouped) < np.count_nonzero(values):  # the other numbers are whole
            raise ValueError(f"the point in {grouped[0]!r} could mark thousands: remove it, or add a decimal 0")
    return values


def _parse_table(text: str, weights: bool) -> Floats:
    """Skip the titles and the header, and parse the rest as a wide table or as a long one."""
    lines = [line.strip(" ") if line.strip(',;\t "`') else "" for line in text.split("\n")]
    numeric = [line for line in lines if line.rstrip(',;\t "')[-1:].isdigit()]
    # The last lines of numbers choose the separator, since a title may contain another one.
    mark = find_separator(numeric[-10:][1:] or numeric or lines, "\t;,", least_share=0.01) or " "

    def split() -> Iterator[Row]:
        return (Row(row.line, [cell.strip() for cell in row.cells]) for row in split_rows(lines, mark) if row.filled)

    rows, may_be_long = split(), True
    header, first = [""], list[Row]()  # `first` has the rows under the header that hold no number
    for row in rows:
        head = row.cells
        places = [i for n in _LONG_TABLE for i, cell in enumerate(head[:5]) if re.fullmatch(n, name_key(cell))]
        if len(places) == 3 and len(head) <= 5 and not any(map(_number, head)):
            # Columns are counted from the end, since R's header has no cell above the row names.
            return _parse_long(rows, [place - len(head) for place in places])
        is_entry = len(_trimmed(head)) == 3 and (_number(head[2]) is not None or _number(head[0]) is not None)
        if may_be_long and is_entry and head[:3] != ["0", "1", "2"]:  # which would be pandas' header
            if _is_long((later for later in split() if later.line >= row.line), weights):
                return _parse_long((Row(line, _trimmed(cells)) for line, cells in chain([row], rows)), [-3, -2, -1])
            may_be_long = False
        if head[-2:] == ["0", "1"] and (len(head) == 2 or (len(head) == 3 and head[0] and _number(head[0]) is None)):
            if not any(header[1:]) or " " in "".join(header):  # no words stand above it, or only a title
                raise ValueError(f"line {row.line} could be a header or a topic: delete it, or write 0.0 and 1.0")
        elif _is_heading(head, weights):
            header, first = head, []
            continue
        if _number(head[0]) is not None:  # a title padded with empty cells, which cannot be a topic's name here
            first = [earlier for earlier in first if any(earlier.cells[1:])]
        first.append(row)
        if any(_number(cell) is not None for cell in head):
            return _parse_wide(chain(first, rows), header, weights)
    raise ValueError("it is empty, or none of its lines is a row of numbers")


def _parse_wide(rows: Iterable[Row], header: list[str], weights: bool) -> Floats:
    """Parse a table with a row for each topic, which may start with the topic's name or number."""
    firsts, rest = {}, []  # each line's first cell, and the numbers after it
    for line, (first, *cells) in rows:
        firsts[line] = first
        rest.append(np.fromiter((_required_number(cell, line) for cell in _trimmed(cells)), np.float64))
    column = [_number(first) for first in firsts.values() if first]
    # The first column names the topics if it has no heading, if it holds words, or if the rows sum to 1 without it.
    named = len(header) > 1 and not header[0]
    if not named and all(value is None or value.is_integer() for value in column):
        sums = [np.exp(row).sum() if (row < 0).all() else row.sum() for row in rest]
        named = None in column or (any(column) and np.allclose(sums, 1, rtol=0, atol=_MOST_ROUNDING))
        counts_up = any(column == list(range(start, start + len(rest))) for start in (0, 1))
        if weights and not named and (counts_up or re.fullmatch(_LONG_TABLE[0], name_key(header[0]))):
            raise ValueError("its first column could number the topics: remove it, or put a name before each topic")
    for line, row in zip(firsts, rest, strict=True):
        if len(row) != len(rest[0]):
            found, wanted = (len(each) + (not named) for each in (row, rest[0]))
            raise ValueError(f"line {line} has {found} numbers, and line {min(firsts)} has {wanted}")
    values = np.array(rest) if named else np.column_stack([[_required_number(c, n) for n, c in firsts.items()], rest])
    words = _trimmed(header)[-values.shape[1] :]
    return without_totals(values, list(firsts.values()) if named else (), words * (len(words) == values.shape[1]))


def _is_long(rows: Iterable[Row], weights: bool) -> bool:
    """Whether three columns with no header are topic, word and number, as MALLET writes, or topics of three words."""
    topics, words, n_rows, each_sums_to_1 = set[str](), set[str](), 0, True
    for _, cells in rows:
        if not (names_a_total(cells[0]) or len(cells) < 3 or names_a_total(cells[1])):
            topics.add(cells[0])
            words.add(cells[1])
            n_rows += 1
            each_sums_to_1 = each_sums_to_1 and abs(sum(_number(cell) or 0 for cell in cells) - 1) < _MOST_ROUNDING
    ids = set(map(class_key, topics))
    numbered = bool(ids & {"0", "1"}) and all(map(str.isdecimal, ids))
    named = all(_number(topic) is None for topic in topics)
    # Python reads "nan" and "infinity" as numbers, but here they are words.
    n_spelt = sum(_number(word) is None or word.isalpha() for word in words)
    # In a long table the topics repeat. Words that are all numbers could also be a topic's second probability.
    if len(topics) == n_rows or not (numbered or named):
        return len(topics) < n_rows and 2 * n_spelt > len(words)
    if n_spelt:
        return True
    if each_sums_to_1 or not all(class_key(word).isdecimal() for word in words):
        return False
    is_grid = len(topics) > 1 and len(words) > 1 and len(topics) * len(words) == n_rows
    if not weights or (numbered and is_grid):
        return True
    raise ValueError(
        "its three columns could be read in more than one way: put a header such as topic,word,weight above a long "
        "table, or a different name before each topic"
    )


def _parse_long(rows: Iterable[Row], places: list[int]) -> Floats:
    """Parse a table with a row for each topic and word. `places` are the columns of the topic, word and number."""
    entries: dict[tuple[str, str], float] = {}
    topic_name = cache(class_key)  # "1" and "1.0" are one topic
    for line, cells in rows:
        if len(cells) < -min(places) or (pair := (topic_name(cells[places[0]]), cells[places[1]])) in entries:
            raise ValueError(f"line {line} lacks a field, or repeats an earlier line's topic and word")
        if not pair[0]:
            raise ValueError(f"line {line} has no topic: name it, or if it is a row of totals, remove it")
        entries[pair] = _required_number(cells[places[2]], line)
    axes = [list(dict.fromkeys(pair[axis] for pair in entries)) for axis in (0, 1)]
    topics, words = map(_in_order, axes)
    limits.check(len(topics) * len(words), _MOST_ENTRIES, "entries")
    if len(entries) < len(topics) * len(words):
        _refuse_misspelt(entries, topics)
    values = np.array([[entries.get((topic, word), 0.0) for word in words] for topic in topics])
    return without_totals(values, topics, words)


def _refuse_misspelt(entries: Iterable[tuple[str, str]], topics: list[str]) -> None:
    """Refuse two similar spellings that between them give each topic one row, since they may be one word."""
    letters = cache(lambda word: re.sub(r"\\x..|[^ -~]", "", class_key(word)))
    rows: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for pair in entries:
        rows[letters(pair[1])].append(pair)
    for key, pairs in rows.items():
        spellings = list(dict.fromkeys(word for _, word in pairs))
        if key and len(spellings) > 1 and len(pairs) == len(dict(pairs)) == len(topics):
            both = " and ".join(map(quoted, spellings[:2]))
            raise ValueError(f"{both} could be one word: spell them alike, or give each a row in every topic")


def _in_order(names: list[str]) -> list[str]:
    """Sort the names if they are numbers, with any totals last. Otherwise keep the order of first appearance."""
    totals = [name for name in names if not class_key(name).isdecimal()]
    if not all(map(names_a_total, totals)):
        return names
    return sorted((name for name in names if name not in totals), key=lambda name: int(class_key(name))) + totals


def _trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end."""
    return cells[: next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)]


def _is_heading(cells: list[str], weights: bool) -> bool:
    """Whether the row is a title or a header. A damaged topic must not pass, since skipping it changes the model."""
    values = list(map(_number, cells))
    if len(cells) == 1:
        return values[0] is None
    # pandas and R number the columns that have no names, from 0 or from 1.
    counted = cells[:-1] if names_a_total(cells[-1]) else cells
    for names in (counted, counted[1:]) if values[0] is None else (counted,):
        if len(names) > 1 and any(names == [str(n + first) for n in range(len(names))] for first in (0, 1)):
            return True
    # The words of a header are distinct, unlike repeated marks such as NA. A number over 1 counts as a word, such as
    # 1999, since it cannot be a probability.
    words = [cell if v is None or (v > 1 and not weights) else "" for cell, v in zip(cells, values, strict=True)]
    mostly_words = all(2 * len(set(part) - {""}) > len(part) for part in (words[not cells[0] :], words[1:]))
    return mostly_words and (not cells[0] or any(cell and _number(cell) is None for cell in cells[1:]))


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))  # a decimal comma
    except ValueError:
        return None


def _required_number(cell: str, line: int) -> float:
    if (value := _number(cell)) is None:
        raise ValueError(f"line {line}: {cell!r:.60} is not a number")
    if "," in cell and value > 1 and re.fullmatch(r"\d{1,3},\d{3}", cell):
        raise ValueError(f"line {line}: the comma in {cell!r} could mark thousands or decimals: save it without one")
    return value


# The rows and columns of totals or means that a spreadsheet puts around a matrix of topics.

# How many rows stand before and after the body. A table may have both totals and means.
_MARGINS = ((0, 2), (2, 0), (1, 1), (0, 1), (1, 0))
_SIGNIFICANT = 0.01  # how far two numbers of three significant digits can be apart


def without_totals(values: Floats, topics: Sequence[str] = (), words: Sequence[str] = (), means: bool = True) -> Floats:
    """Leave out the outer rows and columns that are both named like totals or means and equal to them.

    One that meets only one of the two conditions is refused, unless it may be a real topic or word. Without `means`,
    a row or column that has no name is never suspected of being a mean.
    """
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():  # `check_topics` names these faults
        return values
    topics, words = topics or [""] * len(values), words or [""] * values.shape[1]
    rows = _rows_without_totals(values, topics, "row", means)
    if named := [name for name in topics[rows] if names_a_total(name)]:
        raise ValueError(
            f"the row {quoted(named[0])} is named like totals or means, but is not the sum or the mean of the others: "
            "remove it, or if it is a topic, rename it"
        )
    values = values[rows]
    # Rows that already sum to 1 have no column of totals.
    error = np.abs(values.sum(axis=1) - 1).max()
    if all(error <= np.abs(np.delete(values, end, axis=1).sum(axis=1) - 1).max() for end in (0, -1)) and error < 0.05:
        return values
    # In lower case, "all" and "mean" are ordinary words of a vocabulary.
    words = ["" if word.islower() and word not in ("total", "sum") else word for word in words]
    # With only one topic, a word's single number is often near the mean by chance.
    columns = _rows_without_totals(values.T, words, "column", means and len(values) > 1)
    values, words = values[:, columns], words[columns]
    for end in (0, -1):
        if names_a_total(words[end]) and (2 * values[:, end] >= values.sum(axis=1)).all() and (values >= 0).all():
            raise ValueError(f"the column {quoted(words[end])} outweighs the others, {COULD_BE_TOTALS}")
    return values


def _decimals(values: Floats, least: int = 0) -> int:
    """The number of decimals to which the values seem to be rounded, from `least` to 12."""
    return next((n for n in range(least, 12) if np.array_equal(values.round(n), values)), 12)


def _rows_without_totals(values: Floats, names: Sequence[str], what: str, means: bool) -> slice:
    for before, after in _MARGINS:
        body = slice(before, max(len(values) - after, 0))
        if not len(values[body]):
            continue
        margin = [*range(before), *range(body.stop, len(values))]
        named = {row: names_a_total(names[row]) for row in margin}
        # A real topic can be the mean of others. It is accepted if its name continues theirs, as "topic 3" does.
        series = {re.sub(r"\d+", "0", name) for name in names[body] if name}
        may_be_mean = {row: means and re.sub(r"\d+", "0", names[row]) not in series for row in margin}
        if not all(_is_total_or_mean(values[row], values[body], named[row], may_be_mean[row]) for row in margin):
            continue
        if unnamed := [row for row in margin if not named[row]]:
            place = f"{what} {unnamed[0] + 1} of {len(values)}"
            raise ValueError(f"{place} is the sum or the mean of the others, {COULD_BE_TOTALS}")
        skipped = listed([f"the {what} {quoted(names[row])}" for row in margin])
        logging.getLogger(__name__).warning(f"note: skipped {skipped} as the totals or means of the others")
        return body
    return slice(None)


def _is_total_or_mean(row: Floats, others: Floats, named: bool, may_be_mean: bool) -> bool:
    """A row with no such name must match too closely for chance, since similar topics all lie near their mean."""
    if not named and len(others) < 2:
        return False
    total, mean = others.sum(axis=0), others.mean(axis=0)
    if (named or np.abs(row - total).sum() < np.abs(total).sum() / 20) and _agrees(row, total, others, len(others)):
        return True
    if named or not may_be_mean:
        return named and _agrees(row, mean, others, 1)
    gap, spread = np.abs(row - mean).sum(), np.abs(others - mean).mean(axis=0).sum()
    small_counts = _decimals(row) == 0 and gap > np.abs(mean).sum() / 20
    return bool(gap < spread / 4) and not small_counts and _agrees(row, mean, others, 1)


def _agrees(row: Floats, wanted: Floats, others: Floats, n_rounded: int) -> bool:
    """Whether the row equals `wanted`, allowing for its own rounding and that of `n_rounded` of the other rows."""
    rounding = (10.0 ** -_decimals(row) + n_rounded * 10.0 ** -_decimals(others)) / 2
    return bool((np.abs(row - wanted) < np.maximum(0.999 * rounding, _SIGNIFICANT * np.abs(wanted))).all())
