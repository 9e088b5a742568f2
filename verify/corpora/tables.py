"""Tables of text, in CSV, TSV or JSON Lines.

The `csv` and `json` modules do the parsing. The rest infers what a file does not state: its separator, its header,
the columns of the text and the label, and the rows that are totals. Where the evidence is weak, it refuses the file
and names the flag that settles the question.
"""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from itertools import accumulate, dropwhile, islice, pairwise, product
from statistics import fmean, median
from typing import Any, NamedTuple, TypeAlias

from verify.corpora import limits
from verify.corpora.files import Contents, amount, filled_lines, listed, places, quoted, skipped, titles_skipped

# Rows and cells. Files of topics are split by the same functions.

# In a tie the earlier one is chosen, since it is rarer in prose.
SEPARATORS = {"tab": "\t", "bar": "|", "comma": ",", "semicolon": ";"}
_FIRST_ROWS = 200
_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_PUNCTUATION = re.compile(r"[,;] |(?<![\d.,])\d+,\d+(?![\d.,])")  # of a sentence, or a decimal comma


class Row(NamedTuple):
    """The cells of one row, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(cell) and not cell.isspace() for cell in self.cells)


def table_evidence(lines: list[str], separator: str) -> tuple[bool, float, int]:
    """Split the first rows at this separator, to see how much they then look like a table.

    Returns whether they have a header of familiar names, the share of them that have the commonest number of cells
    (0 if that is one cell), and that number.
    """
    rows: list[tuple[int, list[str]]] = []
    with suppress(ValueError):
        start = islice(split_rows(lines[: 50 * _FIRST_ROWS], separator, strict=False), _FIRST_ROWS)
        rows.extend((len(row.cells), row.cells[:50]) for row in start if row.filled)
    times, width = max(((times, width) for width, times in Counter(n for n, _ in rows).items()), default=(0, 0))
    has_header = any(sum(map(_is_known_name, cells)) > 1 for n, cells in rows[:10] if n == width)
    return has_header, times / len(rows) if width > 1 else 0.0, width


def find_separator(lines: list[str], candidates: Iterable[str], least_share: float) -> str | None:
    """Choose among the candidates that show a header, or else that split at least this share of the rows alike.

    The best splits the most rows alike once punctuation and decimal commas are masked. `csv.Sniffer` is of no use
    here, since it splits a single column of prose.
    """
    found = {mark: table_evidence(lines, mark) for mark in candidates}
    marks = [mark for mark, (has_header, _, _) in found.items() if has_header]
    marks = marks or [mark for mark, (_, share, _) in found.items() if share >= least_share]
    masked = _PUNCTUATION.sub("x", "\n".join(lines[:_FIRST_ROWS])[: 2**20]).split("\n")
    return max(marks, key=lambda mark: table_evidence(masked, mark)[1:], default=None)


def split_rows(lines: list[str], separator: str, strict: bool = True) -> Iterator[Row]:
    """Yield the rows. If `strict`, a quote that is misplaced or never closed is an error."""
    if separator == "\t" and _is_a_row_a_line(lines):
        for number, line in enumerate(lines, 1):
            yield Row(number, [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in line.split("\t")])
        return
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, strict=strict, skipinitialspace=True)
    while (start := reader.line_num + 1) <= len(lines):
        usual_limit = csv.field_size_limit(limits.FIELD_CHARACTERS)  # global to the process, so restored below
        try:
            cells = next(reader)
        except csv.Error as error:
            long = f"a field past the limit of {limits.FIELD_CHARACTERS:,} characters"
            cause = long if "field limit" in str(error) else 'a quote inside a quoted field that is not doubled ("")'
            raise ValueError(f"line {start} has an unclosed quote, or {cause}") from None
        finally:
            csv.field_size_limit(usual_limit)
        yield Row(start, cells)


def _is_a_row_a_line(lines: list[str]) -> bool:
    """Whether all lines have the same number of tabs.

    Most programs write TSV with no quoting, and in such a file a text that opens with a quote must not join lines.
    """
    rows = dropwhile(lambda line: "\t" not in line and not line.startswith('"'), lines)  # titles come before
    tabs = {line.count("\t") for line in rows if line.strip()}
    return len(tabs) == 1 and tabs != {0}


# Which columns hold the text and the label.

Choice: TypeAlias = str | int | Sequence[str | int] | None

_SURE_BODIES = {"text", "texts", "fulltext", "content", "contents", "body"}
_BODIES = {
    *_SURE_BODIES,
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
_SAMPLED_ROWS = 2000
_PROSE_WORDS = 3
_FEW_ROWS = 20
_FEWEST_ROWS = 5


# How pandas, R, SQL and spreadsheets write a missing value. "None" is left out, since it is often a class.
_MISSING = {"", "nan", "na", "n/a", "null", "<na>", "\\n", "?", "#n/a", "#value!", "#ref!", "#div/0!", "#name?"}
_WHOLE = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0{1,2})?")


def class_key(label: str) -> str:
    """A key that is the same for all spellings of one class, such as "Sport" and "sport.", and empty for no label."""
    key = " ".join(unicodedata.normalize("NFKC", label).replace("\ufeff", "").replace("\u200b", "").casefold().split())
    key = key.removesuffix(".") or key
    if len(key) < 20 and (whole := _WHOLE.fullmatch(key)):
        return whole[1] + whole[2]
    return "" if key in _MISSING else key


def name_key(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _is_known_name(name: str) -> bool:
    return len(name) < 50 and any(name_key(name) in names for names in (_BODIES, _TITLES, _LABELS, _OTHERS))


def is_none(choice: object) -> bool:
    """Whether the user said "none". That differs from None, which leaves the choice to the reader."""
    return choice is False or (isinstance(choice, str) and choice.lower() == "none")


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _word_count(cell: str) -> int:
    """The rough number of words at the start of a cell, not counting numbers and dates."""
    return sum(any(map(str.isalpha, part)) for part in cell[:200].split())


def _sampled_rows(total: int) -> range:
    """Rows spread evenly over the whole file, since it may be sorted by class."""
    return range(0, total, total // _SAMPLED_ROWS + 1)


class Column:
    """A column's number from 1, its name if it has one, `cell(row)` for its cells, and what a sample of them shows.

    Attributes
    ----------
    words : float
        The mean number of words in a cell that is not blank.
    repeats : bool
        Whether a value occurs at least twice on average, as a class does.
    partition : tuple of int
        Each sampled row's class, numbered in order of first appearance.
    """

    def __init__(self, number: int, name: str | None, cell: Callable[[int], str], n_rows: int) -> None:
        self.number, self.name, self.cell = number, name, cell
        self.key = name_key((name or "").rpartition(".")[2])
        self.sample = [cell(row) for row in _sampled_rows(n_rows)]
        self.filled = [text for text in self.sample if text.strip()]
        self.words = fmean(map(_word_count, self.filled)) if self.filled else 0.0
        keys = {text: class_key(text[:200]) for text in set(self.sample)}
        self.repeats = 0 < len({keys[text] for text in self.filled}) <= len(self.filled) / 2
        self.is_prose = self.words >= (2 * _PROSE_WORDS if self.repeats else _PROSE_WORDS)
        seen: dict[str, int] = {}
        self.partition = tuple(seen.setdefault(keys[text], len(seen)) for text in self.sample)

    def __str__(self) -> str:
        return quoted(self.name) if self.name else f"column {self.number}"


def _columns(names: Iterable[str | None], n_rows: int, cell: Callable[[int, int], str]) -> list[Column]:
    """The columns of a table in which `cell(column, row)` is the text at those indices."""
    return [Column(index + 1, name, partial(cell, index), n_rows) for index, name in enumerate(names)]


def _choose_columns(
    columns: list[Column], text: Choice, label: Choice, notes: list[str]
) -> tuple[list[Column], Column | None]:
    """Return the text columns and the label column: those that the user named, or else those that look so."""
    asked = [] if is_none(label) else _named_columns(columns, label, "--label")
    if len(asked) > 1:
        raise ValueError("--label takes one column")
    texts = _named_columns(columns, text, "--text") or _find_text([c for c in columns if c not in asked])
    if asked and asked[0] in texts:
        raise ValueError(f"{asked[0]} cannot be both --text and --label")
    rest = [column for column in columns if column not in texts]
    found = asked[0] if asked else None if is_none(label) else _find_label(rest)
    chosen = f"text: {' + '.join(map(str, texts))}; label: {found or 'none'}"
    unused = [column for column in rest if column is not found and column.filled]
    notes.append(f"{chosen}; not used: {listed(unused)}" if unused else chosen)
    return texts, found


def _asked_names(choice: Choice) -> list[str]:
    if isinstance(choice, Sequence) and not isinstance(choice, str):
        return [str(name).strip() for name in choice]
    return [] if choice is None or choice is False else [name.strip() for name in str(choice).split(",")]


def _named_columns(columns: list[Column], choice: Choice, flag: str) -> list[Column]:
    has_comma = "," in str(choice) and not _is_number(str(choice)) and any(c.name == choice for c in columns)
    names = [str(choice)] if has_comma else _asked_names(choice)
    if choice is not None and not names:
        raise ValueError(f"{flag} names no column")
    return list(dict.fromkeys(_named_column(columns, name, flag) for name in names))


def _named_column(columns: list[Column], name: str, flag: str) -> Column:
    found = [c for c in columns if str(c.number) == name] or [c for c in columns if c.name == name]
    found = found or [c for c in columns if c.name and name_key(c.name) == name_key(name)]
    if len(found) > 1:
        raise ValueError(f"{flag}: columns {listed([c.number for c in found])} are all {name!r}: give the number")
    if not found:
        names = f"{', '.join(map(str, columns[:30]))}, or " if any(column.name for column in columns) else ""
        raise ValueError(f"{flag}: there is no column {name!r}; choose from {names}the numbers 1 to {len(columns)}")
    return found[0]


def _find_text(columns: list[Column]) -> list[Column]:
    columns = [column for column in columns if column.filled]
    titles = [column for column in columns if column.key in _TITLES]
    prose = [c for c in columns if c.is_prose and c not in titles and c.key not in _LABELS]
    bodies = [column for column in columns if column.key in _BODIES and column.words]
    # A name alone is not enough, since a column of ids may be called "doc", and a column of classes "article".
    bodies = [column for column in bodies if column.is_prose or column.key in _SURE_BODIES] or prose or bodies
    if not bodies and not titles:
        bodies = _longest_columns([c for c in columns if c.words and c.key not in _LABELS | _OTHERS])
        if not bodies:
            raise ValueError("no column looks like text: name it with --text, or give the --separator")
    # In a table with no header, several columns of prose are read as a title and its article, and joined.
    if len(bodies) > 1 and not all(column.name is None and column.is_prose for column in bodies):
        numbers = ",".join(str(column.number) for column in bodies)
        raise ValueError(f"the text could be {listed(bodies)}: choose with --text, or join them with --text {numbers}")
    return [column for column in columns if column in titles or column in bodies]


def _longest_columns(columns: list[Column]) -> list[Column]:
    """For a table with no sentences: the columns whose cells are not clearly shorter than another column's."""
    columns = [column for column in columns if column.words > 1.2] or columns
    columns = [column for column in columns if not column.repeats] or columns
    lengths = [fmean(map(len, column.filled)) for column in columns]
    return [column for column, length in zip(columns, lengths, strict=True) if 1.5 * length > max(lengths)]


def _find_label(columns: list[Column]) -> Column | None:
    named = [column for column in columns if column.key in _LABELS]
    found = [column for column in named if column.filled] or named or _class_like_columns(columns)
    # Columns that group the rows alike, such as a class's number and its name, are not ambiguous.
    if len({column.partition for column in found}) > 1:
        raise ValueError(f"the label could be {listed(found)}: choose with --label, or give --label none")
    return max(found, key=lambda column: column.words > 0, default=None)


def _class_like_columns(columns: list[Column]) -> list[Column]:
    columns = [column for column in columns if column.filled and not column.is_prose and not _is_bookkeeping(column)]
    found = [column for column in columns if column.repeats]
    if not found and columns and len(columns[0].sample) < _FEW_ROWS:  # too few for classes to repeat much
        found = [column for column in columns if max(column.partition) + 1 < len(column.sample)]
        found = found or [column for column in columns if len(column.sample) <= _FEWEST_ROWS]
    # A column with the same value in every row is the label only if it has no name and no other column could be.
    return [column for column in found if max(column.partition)] or [c for c in found if c.name is None][:1]


def _is_bookkeeping(column: Column) -> bool:
    """Whether the column's name marks it as an id, a date or the like."""
    return column.name == "" or column.key in _OTHERS or bool(re.search(r"(Id|ID|[\W_]id)$", column.name or ""))


# Where a table starts, and whether it has a header.

_MOST_TITLES = 20
_MOST_FULL_TITLES = 3
_NAME_WORDS = 4


def _find_start(rows: list[Row], header: bool | None, asked: list[str]) -> tuple[int, bool]:
    """The index of the first row after any titles, and whether that row is a header.

    `asked` are the columns that the user named: a row that has them is the header.
    """
    sample = [rows[index] for index in _sampled_rows(len(rows))]
    widths = Counter(len(row.cells) for row in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    filled = median(row.filled for row in sample)
    wanted = {name_key(name) for name in asked if not _is_number(name)} - {"none"}
    top = rows[:_MOST_TITLES]

    def below(row: Row) -> list[Row]:
        return [other for other in sample if other.line > row.line and other.cells != row.cells]

    def is_title(index: int) -> bool:
        row = top[index]
        if row.filled != 1 or not row.cells[0].strip() or len(row.cells) < width:
            return row.filled == 1 and len(row.cells) < width
        # A spreadsheet pads a title with empty cells, so it looks like a document with no label. It is a title if it
        # stands in the column of classes without being one, or if a blank line sets it apart.
        first = _cells_of_column(below(row), 0)
        among_classes = len(set(first)) <= len(first) / 2 and row.cells[0] not in first
        gaps = [after.line > before.line + 1 for before, after in pairwise(top[index:])]
        return filled > 1 and (bool(header) or among_classes or (any(gaps[:2]) and not any(gaps[2:])))

    if header is not False:
        # A title can have several cells, as "Date,2024-05-01" does. So the header is the row with the most familiar
        # names, and not the first full one.
        full = list(accumulate(row.filled >= filled and len(row.cells) >= width for row in top))
        scores = [
            _header_score(row, below(row), wanted)
            if above <= _MOST_FULL_TITLES and (row.filled > 1 or filled <= 1 or not row.cells[0].strip())
            else 0
            for row, above in zip(top, [0, *full], strict=False)
        ]
        best = scores.index(max(scores))
        if scores[best] > (1 if best and full[best - 1] else 0):
            return best, True
    start = next((index for index in range(len(top)) if not is_title(index)), 0)
    return start, _looks_like_header(rows[start], below(rows[start])) if header is None else header


def _header_score(row: Row, below: list[Row], wanted: set[str]) -> int:
    """Count the familiar names in a row. Those that the user asked for, and those of a text, count double."""
    known = sum(map(_is_known_name, row.cells))
    asked = len(wanted & set(map(name_key, row.cells)))
    known += any(name_key(cell) in _SURE_BODIES for cell in row.cells)
    return 2 * asked + (known if known and _could_be_names(row, below) else 0)


def _could_be_names(row: Row, below: list[Row]) -> bool:
    """Names are short, are not numbers, and unlike classes do not occur again in their columns."""
    names = [name_key(cell) for cell in row.cells]
    others = [other for other in below if [name_key(cell[:99]) for cell in other.cells] != names]
    return not any(
        _is_number(cell)
        or _word_count(cell) > _NAME_WORDS
        or class_key(cell) in map(class_key, _cells_of_column(others, index))
        for index, cell in enumerate(row.cells)
        if cell.strip() and class_key(cell)
    )


def _looks_like_header(row: Row, below: list[Row]) -> bool:
    """Whether a row with no familiar name differs enough from the rows below it to be their header."""
    cells = [cell.strip() for cell in row.cells]
    numbered = cells[1:] if cells[0] == "" else cells
    if below and numbered == [str(number) for number in range(len(numbered))]:  # pandas, for unnamed columns
        return True
    if not below or not _could_be_names(row, below):
        return False
    columns = [(cell, values) for index, cell in enumerate(cells) if (values := _cells_of_column(below, index))]
    if any(class_key(cell) and all(map(_is_number, values)) for cell, values in columns):
        return True
    if not any(median(map(_word_count, values)) >= max(4, 2 * _word_count(cell)) for cell, values in columns):
        return False
    classes = any(len(set(values)) < len(values) and median(map(_word_count, values)) < 3 for _, values in columns)
    if classes and max(map(_word_count, cells)) < 3:
        return True
    raise ValueError(f"line {row.line} could be a header or a short document: give --header or --no-header")


def _cells_of_column(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index][:200] for row in rows if index < len(row.cells) and row.cells[index].strip()]


# From rows to documents, without the totals or means that a spreadsheet puts above or below them.

_TOTAL_NAME = re.compile(
    r"(grand |sub ?|col |column |row )?(total|sum|mean|average|avg|median|all|overall)s?|(\w+ ){1,3}total"
    r"|gesamt(ergebnis)?|summe|mittelwert|total général|somme|moyenne|suma|promedio|totale|totaal"
)
_LONGEST_NAME = 3  # words
FEWEST_ADDED = 3  # two whole numbers often add up to a third by chance
_TOTALS_ADVICE = "remove it, or if it is real, move it to the middle of the table"
COULD_BE_TOTALS = f"so it could be their totals: {_TOTALS_ADVICE}"


def names_a_total(cell: str) -> bool:
    """Whether the cell is a word such as "Total" or "Mean", in one of several languages."""
    return len(cell) < 50 and _TOTAL_NAME.fullmatch(" ".join(re.findall(r"[^\W_]+", cell.casefold()))) is not None


def _documents(
    lines: list[int], columns: list[Column], text: list[Column], label: Column | None, notes: list[str]
) -> Contents:
    """The text and the label of each row that is not one of totals. `lines` has each row's line in the file."""
    rows = range(len(lines))
    texts = [" ".join(filter(None, [column.cell(row) for column in text])) for row in rows]
    labels = [label.cell(row) if label else "" for row in rows]
    totals = _find_totals(lines, texts, labels, lambda row: [column.cell(row) for column in columns])
    notes += skipped([lines[row] for row in sorted(totals)], "totals row")
    kept = [row for row in rows if row not in totals]
    kept_labels = [labels[row] for row in kept] if label else None
    return Contents([lines[row] for row in kept], [texts[row] for row in kept], kept_labels)


def _find_totals(lines: list[int], texts: list[str], labels: list[str], cells: Callable[[int], list[str]]) -> set[int]:
    """Return the rows that are surely totals or means, and refuse one that could be either that or a document.

    The suspects are the first two and the last two rows, and any row with no text. `cells` gives all of a row.
    """
    size = len(lines)
    ends = {row for row in (0, 1, size - 2, size - 1) if 0 <= row < size}
    short = {row for row in ends if _word_count(texts[row]) <= _LONGEST_NAME}
    unsure = {row for row in short if any(map(names_a_total, cells(row))) or not _word_count(texts[row])}
    unsure |= {row for row, text in enumerate(texts) if not text.strip()}
    sure = [row for row in range(size) if row not in unsure]
    classes = Counter(map(cache(class_key), (labels[row] for row in sure)))
    totals = set()
    for row in sorted(ends | unsure) if sure else ():
        words = [cell for cell in cells(row) if _word_count(cell) and class_key(cell)]
        named, length, label = any(map(names_a_total, words)), _word_count(texts[row]), class_key(labels[row])
        in_a_class = bool(label) and classes[label] > (row not in unsure)  # a class may be called "average"
        if not named and (in_a_class or length > _LONGEST_NAME):
            continue
        # Real documents often have a number near its column's mean, so means count only in an unlikely document.
        means = not in_a_class and (not length or (named and length <= _LONGEST_NAME))
        adds_up = row in ends and _adds_up(cells(row), [cells(other) for other in sure if other != row], means)
        # Any summary, such as "Count" or "Max", has a name in the place of its class, and no text.
        is_odd = not (length or in_a_class) and _word_count(label) > 0 and 2 * len(classes) <= len(sure)
        if not in_a_class and len(words) == named and (adds_up or (named and not length)):
            totals.add(row)
        elif adds_up or ((is_odd or (named and means)) and row in ends and len(cells(row)) > 1):
            raise ValueError(f"line {lines[row]} could be a document or a row of totals or means: {_TOTALS_ADVICE}")
    return totals


def _adds_up(row: list[str], others: list[list[str]], means: bool) -> bool:
    """Whether a number in the row is the sum or the mean of its column, up to rounding."""
    for (index, cell), comma in product(enumerate(row), ("", ".")):  # a comma marks thousands, or decimals
        if (found := _amount(cell, comma)) is None:
            continue
        values = [value for other in others if (value := _amount(other[index], comma)) is not None]
        total, rounding = sum(values, Decimal()), sum(map(_rounding, values), Decimal())
        # Whole numbers are taken to be counts, which have no rounding error.
        slack = _rounding(found) + (rounding if any(value % 1 for value in values) else 0)
        if sum(map(bool, values)) >= FEWEST_ADDED and abs(found - total) <= min(slack, abs(total) / 20):
            return True
        # A value that other rows have too, such as a class or a rating, is near the mean by chance.
        may_be_mean = (means or found % 1) and len(values) >= FEWEST_ADDED and found not in values
        if may_be_mean and abs(found - total / len(values)) <= _rounding(found):
            return True
    return False


def _amount(cell: str, comma: str) -> Decimal | None:
    """The number in a cell, if any, with `comma` in the place of each comma."""
    bare = re.sub(r"[\s$€£%]", "", cell).replace(",", comma) if len(cell) < 25 else ""
    return Decimal(bare) if _is_number(bare) else None


def _rounding(value: Decimal) -> Decimal:
    """Half a unit of the last digit that was written."""
    return Decimal("0.5").scaleb(int(value.as_tuple().exponent))


# CSV and TSV.

_NO_SEPARATOR = "\0"  # for a single column, whose commas need no quotes


def read_table(
    lines: list[str],
    format: str,
    separator: str | None,
    header: bool | None,
    text: Choice,
    label: Choice,
    notes: list[str],
) -> Contents:
    """Read CSV or TSV. If no separator is given, the format's own is preferred."""
    hint = re.fullmatch(r'"?sep=(.)"?', lines[0], re.IGNORECASE)  # Excel's way to name the separator
    if hint:
        lines = ["", *lines[1:]]
    separator = _check_separator(separator) if separator else hint[1] if hint else _guess_separator(lines, format)
    rows, blank, starts = [], [], []
    for row in split_rows(lines, separator):
        limits.check(len(row.cells), limits.COLUMNS, f"columns on line {row.line}")
        starts.append(row.line)
        # In a table of one column, "" is how an empty document is written.
        if row.filled or lines[row.line - 1] == '""':
            rows.append(row)
        elif not (hint and row.line == 1):
            blank.append(row.line)
    if long := [line for line, after in pairwise([*starts, len(lines) + 1]) if after > line + 1]:
        notes.append(f"{amount(len(long), 'row')} with line breaks inside quotes ({places(long)})")
    if not rows:
        raise ValueError("has no documents")
    start, has_header = _find_start(rows, header, _asked_names(text) + _asked_names(label))
    titles, first, rows = rows[:start], rows[start], rows[start + has_header :]
    name = {_NO_SEPARATOR: "none", **{value: key for key, value in SEPARATORS.items()}}.get(separator, repr(separator))
    notes.append(f"separator: {name}; " + (f"header on line {first.line}" if has_header else "no header"))
    notes += titles_skipped(lines, [row.line for row in titles]) + skipped(blank, "blank row")
    if has_header and len(spelt := _spelling(first)) > 1:  # files joined with cat repeat their header
        repeats = {row.line for row in rows if _spelling(row) == spelt}
        notes += skipped(sorted(repeats), "repeated header")
        rows = [row for row in rows if row.line not in repeats]
    _check_widths(rows, first, name)
    if not rows:
        raise ValueError("has a header and no documents")
    names = [cell.strip() if has_header else None for cell in first.cells]
    columns = _columns(names, len(rows), lambda column, row: rows[row].cells[column])
    texts, labels = _choose_columns(columns, text, label, notes)
    if has_header and _is_units(columns) and not any(map(names_a_total, rows[0].cells)):
        notes += skipped([rows.pop(0).line], "units row")
    return _documents([row.line for row in rows], columns, texts, labels, notes)


def _check_separator(separator: str) -> str:
    found = (SEPARATORS | {"\\t": "\t", "space": " "}).get(separator.lower(), separator)
    if len(found) != 1 or found in '"\r\n':
        raise ValueError(f"--separator must be one character or tab, not {separator!r}")
    return found


def _guess_separator(lines: list[str], format: str) -> str:
    usual = "," if format == "csv" else "\t"
    named = any(map(_is_known_name, islice(filter(str.strip, lines), 3)))  # then it may be a table of one column
    found = find_separator(lines, (usual, *SEPARATORS.values()), least_share=0.9 if named else 0.5)
    return found or (_NO_SEPARATOR if named else usual)


def _spelling(row: Row) -> list[str]:
    return [cell[:200].strip(' \ufeff"').lower() for cell in row.cells]


def _is_units(columns: list[Column]) -> bool:
    """Whether the first row has units, or dashes for none, above columns of numbers, and no word or number besides."""
    numeric = [column for column in columns if len(column.filled) > 2 and all(map(_is_number, column.filled[1:]))]
    units = [column.sample[0] for column in numeric if class_key(column.sample[0])]
    rest = "".join(column.sample[0] for column in columns if column not in numeric)
    return bool(units) and not any(map(_is_number, units)) and not any(map(str.isalnum, rest))


def _check_widths(rows: list[Row], first: Row, separator: str) -> None:
    """Refuse a row that differs in length from the first by more than empty cells at its end, and pad the others."""
    width = len(first.cells)
    for row in rows:
        if (found := len(row.cells)) != width and "".join(row.cells[width:] + first.cells[found:]).strip():
            advice = f"quote text that has a {separator} in it" if found > width else "mend or remove it"
            fault = f"line {row.line} has {amount(found, 'field')}, and line {first.line} has {width}"
            raise ValueError(f"{fault}: {advice}, or give --separator, or --format lines")
        row.cells.extend([""] * (width - found))


# JSON Lines: an object, an array of fields or a string on each line. Also one JSON array of objects.

_ARRAY = re.compile(r"\s*\[\s*\{")


def _parse(line: str, number: int) -> Any:
    """Parse JSON, leaving numbers as the strings that were written."""
    try:
        return json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    except json.JSONDecodeError as error:
        fault = f"line {number + error.lineno - 1} is not JSON ({error.msg}, character {error.colno})"
        raise ValueError(f"{fault}: JSON Lines has one whole record on each line") from None


def read_json_lines(lines: list[str], text: Choice, label: Choice, notes: list[str]) -> Contents:
    """Read a record a line, or one array of records. Each key, whatever its letter case, is a column."""
    records: dict[int, dict[str, Any]] = {}
    names: dict[str, str | None] = {}
    lines = [line.lstrip("\ufeff").strip() for line in lines]  # files joined with cat keep their byte-order marks
    for number, value in _items(lines, notes):
        record = records[number] = {}
        fields = value if isinstance(value, dict | list) else [value]
        for name, item in _flattened(fields) if isinstance(fields, dict) else enumerate(fields):
            if (key := str(name).strip().casefold()) in record:
                raise ValueError(f"line {number} has the key {quoted(key)} twice")
            record[key] = item
            names.setdefault(key, name.strip() if isinstance(name, str) else None)
        limits.check(len(names), limits.COLUMNS, f"different keys by line {number}")
    rows, keys = list(records.values()), list(names)
    columns = _columns(names.values(), len(rows), lambda column, row: _cell(rows[row].get(keys[column])))
    texts, labels = _choose_columns(columns, text, label, notes)
    for number, record in records.items():
        if not any(keys[column.number - 1] in record for column in texts):
            raise ValueError(f"line {number} lacks {texts[-1]}: mend it, or name more keys with --text")
        if labels and isinstance(value := record.get(keys[labels.number - 1]), list) and len(value) > 1:
            raise ValueError(f"line {number} has several labels in {labels}: choose another --label, or --label none")
    return _documents(list(records), columns, texts, labels, notes)


def _items(lines: list[str], notes: list[str]) -> Iterator[tuple[int, Any]]:
    if not _ARRAY.match("".join(line[:100] for line in islice(filter(None, lines), 2))):
        return ((number, _parse(lines[number - 1], number)) for number in filled_lines(lines, notes))
    items = _parse("\n".join(lines), 1)
    limits.check(len(items), limits.DOCUMENTS, "documents")
    notes.append("one JSON array, so a line number here is a record's place in it")
    return enumerate(items, 1)


def _flattened(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    limits.check(depth, limits.NESTING, "levels of nested keys")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key[:200]}.", depth + 1)
        else:
            yield prefix + key, value


def _cell(value: Any) -> str:
    """A JSON value as text. A list, of tokens or of paragraphs, is joined into one text."""
    if isinstance(value, list | dict):
        return " ".join(map(_cell, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value)
