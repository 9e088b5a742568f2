"""Files of word counts (LDA-C, UCI bag of words and Matrix Market), and the vocabulary and labels beside them.

`scipy.io.mmread` is not used, since it allocates whatever a header declares, and reads the count 1.7 as 1.
"""

import re
from array import array
from collections.abc import Callable, Sequence
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Floats, doc_lengths
from verify.corpora import limits
from verify.corpora.files import Contents, amount, filled_lines, plain_name, quoted, read_lines, titles_skipped
from verify.corpora.tables import COULD_BE_TOTALS, FEWEST_ADDED, is_none
from verify.corpora.tokens import are_numbered
from verify.output.files import errors_name_file


class Listing(NamedTuple):
    """A file of words or of labels, with one a line. Blank lines are kept, since one may stand for a missing entry."""

    name: str
    lines: list[str]


def read_counts(
    lines: list[str],
    format: str,
    rows: str | None,
    vocabulary: Listing | None,
    labels: Listing | None,
    training_words: tuple[str, ...],
    notes: list[str],
) -> Contents:
    """Read a file of counts, and name its words.

    The words come from the `vocabulary` file, or else from the `training_words`, or else are "#0", "#1", ….
    """
    sources: Sequence[int] = ()
    if format == "lda-c":
        counts, sources = _read_lda_c(lines, notes)
    elif format == "uci":
        counts = _read_uci(lines, notes)
    else:
        counts = _read_matrix_market(lines, notes)
        n_words = sum(map(bool, vocabulary.lines if vocabulary else training_words)) or None
        if vocabulary and n_words and n_words not in counts.shape:
            _refuse_heading(vocabulary)
        counts = _documents_as_rows(counts, rows, n_words, sum(map(bool, labels.lines)) if labels else None, notes)
    n_documents, size = counts.shape
    limits.check(size, limits.VOCABULARY, f"words declared ({size:,})")
    limits.check(doc_lengths(counts).max(initial=0), limits.DOCUMENT_WORDS, "words in one document")
    _refuse_totals(counts)
    if vocabulary:
        words = _match_vocabulary(vocabulary, size, format == "matrix-market", notes)
    elif not are_numbered(words := training_words):
        if size > len(words):
            raise ValueError(f"has {size:,} words, and the training file {len(words):,}: give a --vocabulary-file")
        notes.append("vocabulary: that of the training file")
    else:
        words = tuple(f"#{number}" for number in range(size))
        notes.append("no vocabulary, so the words are #0, #1, …; --vocabulary-file names one")
    counts.resize(n_documents, len(words))
    return Contents(sources or range(1, n_documents + 1), counts=counts, words=words)


def _refuse_totals(counts: Counts) -> None:
    """Refuse an outer row or column that is the sum of the others. With no names, it cannot be skipped.

    A second summary, such as rounded means, may stand beside it or at the other end.
    """
    for what, matrix in (("document", counts), ("word", counts.T.tocsr())):
        totals, sizes = matrix.sum(axis=0), np.diff(matrix.indptr)
        if np.count_nonzero(sizes) <= FEWEST_ADDED or np.count_nonzero(totals) < FEWEST_ADDED:
            continue
        places = {"first": 0, "last": -1, "second": 1, "second-last": -2}
        outer = {place: matrix[[row]].toarray()[0] for place, row in places.items()}
        for place, row in outer.items():
            beside = [outer[other] for other in outer if other != place and np.count_nonzero(sizes) > FEWEST_ADDED + 1]
            if any(np.array_equal(2 * row + summary, totals) for summary in (0, *beside)):
                raise ValueError(f"the {place} {what} is the sum of the others, {COULD_BE_TOTALS}")


def _documents_as_rows(
    matrix: Counts, rows: str | None, n_words: int | None, n_labels: int | None, notes: list[str]
) -> Counts:
    """Transpose the matrix if its rows are words. Without `rows`, the numbers of words and labels must tell."""
    height, width = matrix.shape
    if rows is None:
        upright, turned = n_words == width or n_labels == height, n_words == height or n_labels == width
        if upright == turned:
            size = f"{height:,} × {width:,} matrix" + (f" with a vocabulary of {n_words:,} words" if n_words else "")
            raise ValueError(f"a {size} could be either way round: give --rows documents or --rows words")
        rows = "documents" if upright else "words"
    notes.append(f"the rows of the matrix are {rows}")
    return matrix if rows == "documents" else sparse.csr_array(matrix.T)


BANNER = re.compile(r"\s*%%matrixmarket", re.IGNORECASE)
_LDA_C_LINE = re.compile(r"\s*[0-9]+(?:\s+[^\s:]++:[^\s:]++)*+\s*")
_KIND = re.compile(r"matrix (coordinate( pattern)?|array)( real| double| (unsigned-)?integer)? (general|symmetric)")


def _read_lda_c(lines: list[str], notes: list[str]) -> tuple[Counts, list[int]]:
    """Read lines of "N id:count …", with N pairs and ids from 0. Return the counts and each document's line."""
    numbers = _after_titles(lines, _is_title, notes)
    pairs, sizes = array("d"), []
    for number in numbers:
        line = lines[number - 1]
        try:
            declared, *values = map(float, line.replace(":", " ").split() if _LDA_C_LINE.fullmatch(line) else ())
        except ValueError:
            raise ValueError(f"line {number} is not LDA-C, such as '2 0:1 7:3': {quoted(line)}") from None
        if 2 * declared != len(values):
            raise ValueError(f"line {number} declares {declared:,.0f} different words and has {len(values) // 2:,}")
        pairs.extend(values)
        sizes.append(len(values) // 2)
    words, counts = np.asarray(pairs).reshape(-1, 2).T
    rows, where = np.repeat(np.arange(len(sizes)), sizes), np.repeat(numbers, sizes)
    _check_range(words, 0, limits.VOCABULARY - 1, "word id", where)
    return _count_matrix(rows, words, counts, (len(sizes), int(words.max(initial=-1)) + 1), where, notes), numbers


def _read_uci(lines: list[str], notes: list[str]) -> Counts:
    """Read the numbers of documents, words and entries on three lines, and then "document word count", from 1."""
    numbers = _after_titles(lines, _is_title, notes)
    if len(numbers) < 3:
        raise ValueError("a UCI file starts with three lines: the numbers of documents, words and entries")
    documents, words, entries = (_sizes(lines, number, 1)[0] for number in numbers[:3])
    return _coordinates(lines, numbers[3:], (documents, words), entries, 3, notes)


def _read_matrix_market(lines: list[str], notes: list[str]) -> Counts:
    """Return the matrix as it is stored, whether its rows are documents or words."""
    numbers = _after_titles(lines, lambda line: not BANNER.match(line), notes)
    if not numbers or not BANNER.match(banner := lines[numbers[0] - 1]):
        raise ValueError("has no %%MatrixMarket line")
    if not _KIND.fullmatch(kind := " ".join(banner.lower().split()[1:])):
        raise ValueError(f"line {numbers[0]}: counts need a general matrix of real or integer, not {quoted(kind)}")
    numbers = [number for number in numbers if not lines[number - 1].lstrip().startswith("%")]
    if not numbers:
        raise ValueError("has no line with the size of the matrix")
    height, width, *entries = _sizes(lines, numbers[0], 2 if "array" in kind else 3)
    symmetric = "symmetric" in kind  # scipy writes this whenever it happens to be true
    if symmetric and height != width:
        raise ValueError(f"is declared symmetric, but is {height:,} × {width:,}")
    if entries:
        counts = _coordinates(lines, numbers[1:], (height, width), entries[0], 2 if "pattern" in kind else 3, notes)
    else:
        values = _numbers(lines, numbers[1:], height * (height + 1) // 2 if symmetric else height * width, 1)[:, 0]
        columns, rows = np.triu_indices(height) if symmetric else np.divmod(np.arange(len(values)), max(height, 1))
        counts = _count_matrix(rows, columns, values, (height, width), np.array(numbers[1:]), notes)
    return sparse.csr_array(counts + counts.T - sparse.tril(sparse.triu(counts))) if symmetric else counts


def _after_titles(lines: list[str], is_title: Callable[[str], bool], notes: list[str]) -> list[int]:
    """The numbers of the lines that are not blank, without up to 20 titles at the top."""
    numbers = filled_lines(lines, notes)
    titles = list(takewhile(lambda number: is_title(lines[number - 1]), numbers[:20]))
    notes += titles_skipped(lines, titles)
    return numbers[len(titles) :]


def _is_title(line: str) -> bool:
    """A title has letters and, unlike a damaged first document, no id:count pair."""
    return any(map(str.isalpha, line)) and not re.match(r"\s*\S+\s+\d+:", line)


def _sizes(lines: list[str], number: int, expected: int) -> list[int]:
    sizes = _numbers(lines, [number], 1, expected)[0]
    _check_range(sizes, 0, 2**53, "size", np.full(expected, number))
    return list(map(int, sizes))


def _coordinates(
    lines: list[str], numbers: list[int], shape: tuple[int, int], entries: int, width: int, notes: list[str]
) -> Counts:
    table, where = _numbers(lines, numbers, entries, width), np.array(numbers)
    _check_range(table[:, 0], 1, shape[0], "row", where)
    _check_range(table[:, 1], 1, shape[1], "column", where)
    counts = table[:, 2] if width == 3 else np.ones(entries)
    return _count_matrix(table[:, 0] - 1, table[:, 1] - 1, counts, shape, where, notes)


def _numbers(lines: list[str], numbers: list[int], entries: int, width: int) -> Floats:
    """Parse the lines with these `numbers`, which must be `entries` lines of `width` values each."""
    limits.check(entries, limits.ENTRIES, f"entries declared ({entries:,})")
    if entries != len(numbers):
        cause = "it may be cut short" if entries > len(numbers) else f"line {numbers[entries]} is one too many"
        raise ValueError(f"declares {entries:,} entries and has {len(numbers):,}: {cause}")
    values = array("d")
    for number in numbers:
        try:
            row = list(map(float, lines[number - 1].split()))
        except ValueError:
            row = []
        if len(row) != width:
            raise ValueError(f"line {number} should be {amount(width, 'number')}, not {quoted(lines[number - 1])}")
        values.extend(row)
    return np.asarray(values).reshape(-1, width)


def _check_range(values: Floats, least: int, most: int, what: str, lines: np.ndarray) -> None:
    wrong = ~((values >= least) & (values <= most) & (values == np.floor(values)))
    if wrong.any():
        found = f"line {lines[wrong][0]} has the {what} {values[wrong][0]:.15g}"
        raise ValueError(f"{found}: it must be a whole number from {least} to the limit of {most:,}")


def _count_matrix(
    rows: np.ndarray, columns: np.ndarray, counts: Floats, shape: tuple[int, int], lines: np.ndarray, notes: list[str]
) -> Counts:
    limits.check(max(shape), limits.DOCUMENTS, f"rows or columns declared ({shape[0]:,} × {shape[1]:,})")
    _check_range(counts, 0, limits.DOCUMENT_WORDS, "count", lines)
    matrix = sparse.csr_array((counts.astype(np.int64), (rows.astype(np.int64), columns.astype(np.int64))), shape=shape)
    if repeats := len(counts) - matrix.nnz:
        notes.append(f"added up {amount(repeats, 'repeated count')} of one word in one document")
    matrix.eliminate_zeros()
    return matrix


# The vocabulary and the labels that lie beside a file of counts.

# The headings that pandas, R and spreadsheets write above a column of words.
_NAMES = "(word|term|token|feature|name|count)s?|vocab(ulary)?|id|index|freq|x|0|v1"
_HEADING = re.compile(rf"\W*(({_NAMES})\b\W*)+|sep=.|```.*", re.IGNORECASE)
# gensim writes "id, word, documents" in order of word, and GibbsLDA++ "word id". Both start with a count.
_WITH_IDS = (r"(?P<id>\d+)[\t, ](?P<word>[^\t]+)(\t\d+)?", r"(?P<word>.+)[\t, ](?P<id>\d+)")


def _find_vocabulary(path: Path) -> Path | None:
    name = plain_name(path)
    own = [f"{stem}{end}" for stem in (name.name, name.stem) for end in (".terms", ".vocab", ".tokens", ".vocab.txt")]
    uci = [name.name.replace("docword", "vocab")] if "docword" in name.name else []
    return _first_beside(path, [*own, *uci, "vocab.txt", "vocabulary.txt", "vocab.dat"])


def find_labels(path: Path) -> Path | None:
    stem = plain_name(path).stem
    return _first_beside(path, [f"{stem}.classes", f"{stem}.labels", f"{stem}.labels.txt"])


def _first_beside(path: Path, names: list[str]) -> Path | None:
    beside = (path.with_name(name + packed) for name in names for packed in ("", ".gz"))
    return next((other for other in beside if other != path and other.is_file()), None)


def _read_listing(path: Path, encoding: str | None, notes: list[str]) -> Listing:
    own: list[str] = []
    with errors_name_file(path.name):
        lines = [line.strip() for line in read_lines(path, encoding, own)]
    notes += [f"{path.name}: {note}" for note in own]
    is_quoted = all(len(line) > 1 and line[0] == line[-1] == '"' for line in lines if line)  # as R writes
    return Listing(path.name, [line[1:-1].replace('""', '"') for line in lines] if is_quoted else lines)


def read_vocabulary(
    corpus: Path, given: str | PathLike[str] | None, encoding: str | None, notes: list[str]
) -> Listing | None:
    """Read the `given` file, or else any beside the corpus. It has a word a line, perhaps with the word's id."""
    if is_none(given) or not (path := given or _find_vocabulary(corpus)):
        return None
    listing = _read_listing(Path(path), encoding, notes)
    lines = [line for index, line in enumerate(filter(None, listing.lines)) if index or not line.isdecimal()]
    for form in _WITH_IDS:
        words = {int(pair["id"]): pair["word"] for line in lines if (pair := re.fullmatch(form, line))}
        if 1 < len(set(words.values())) == len(lines) == max(words) + 1:
            return Listing(listing.name, [words[number] for number in range(len(words))])
    return listing


def _refuse_heading(vocabulary: Listing) -> None:
    """Refuse a first line that looks like a heading. Call it only if the vocabulary has more words than are used."""
    first, *rest = filter(None, vocabulary.lines)
    is_title = " " in first and not any(" " in word for word in rest[len(rest) // 2 :])
    if is_title or _HEADING.fullmatch(first[:99].replace("_", " ")) or first == str(len(rest)):
        raise ValueError(
            f"{vocabulary.name} starts with {quoted(first)}, which looks like a heading and would shift every word "
            "by one: remove it, or if it is a word, remove the unused words at the end"
        )


def _match_vocabulary(vocabulary: Listing, size: int, exact: bool, notes: list[str]) -> tuple[str, ...]:
    """Check that the vocabulary names `size` ids. Unless `exact`, it may end in words that no document uses."""
    name, lines = vocabulary
    limits.check(len(lines), limits.VOCABULARY, f"words in {name}")
    words: dict[str, int] = {}
    for line in filled_lines(lines, notes, "blank vocabulary line"):
        if words.setdefault(word := lines[line - 1], line) != line:
            raise ValueError(f"{name} has the word {quoted(word)} on line {words[word]} and on line {line}")
    if (spare := len(words) - size) > 0:
        _refuse_heading(vocabulary)
    if spare < 0 or (exact and spare):
        raise ValueError(f"needs {size:,} words, and {name} has {len(words):,}: give another --vocabulary-file or none")
    if spare and "" in lines[:size]:
        raise ValueError(f"line {lines.index('') + 1} of {name} is blank, which may shift the words: fill or remove it")
    notes.append(f"vocabulary: {name}" + (f", with {amount(spare, 'unused word')} at its end" if spare else ""))
    return tuple(words)


def read_labels(path: Path, encoding: str | None, notes: list[str]) -> Listing:
    """A label a line, or the BBC corpus's form: % comments, then a document's number and its class's on each line."""
    name, lines = _read_listing(path, encoding, notes)
    if not any(line.startswith("%Objects") for line in lines[:20]):
        return Listing(name, lines)
    clusters = next((line.split(None, 2)[-1] for line in lines if line.startswith("%Clusters ")), "")
    classes = {str(number): label for number, label in enumerate(clusters.split(",")) if label}
    labels: list[str] = []
    for number, line in enumerate(lines, 1):
        if line and not line.startswith("%"):
            if not (pair := re.fullmatch(rf"{len(labels)}\s+(\S+)", line)):
                raise ValueError(f"line {number} of {name} should be {len(labels)} and a class, not {quoted(line)}")
            labels.append(classes.get(pair[1], pair[1]))
    return Listing(name, labels)


def match_labels(labels: Listing, size: int, notes: list[str]) -> list[str]:
    """Check that there is a label for each of `size` documents. Blank lines count only if they are needed for that."""
    name, lines = labels
    if len(lines) != size:
        lines = [lines[number - 1] for number in filled_lines(lines, notes, "blank label line")]
    if len(lines) != size:
        advice = "give the right --label-file, or --label none"
        raise ValueError(f"has {size:,} documents, and {name} has {len(lines):,} labels: {advice}")
    notes.append(f"labels: {name}")
    return lines
