"""Files of word counts (LDA-C, UCI bag of words and Matrix Market), and the vocabulary and labels beside them.

`scipy.io.mmread` is not used, since it allocates whatever a header declares, and reads the count 1.7 as 1.
"""

import re
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Floats, doc_lengths
from verify.corpora import limits
from verify.corpora.files import Contents, amount, filled_lines, plain_name, quoted, read_lines, skipped
from verify.corpora.tables import FEWEST_ADDED, TOTALS_ADVICE
from verify.corpora.tokens import are_numbered
from verify.output.files import naming


def read_counts(
    lines: list[str],
    format: str,
    rows: str | None,
    vocabulary: Path | None,
    training_words: tuple[str, ...],
    n_labels: int | None,
    encoding: str | None,
    notes: list[str],
) -> Contents:
    """Read a file of counts, and name its words.

    The words come from the `vocabulary` file, or else from the `training_words`, or else are "#0", "#1", ….
    """
    entries = _read_words(vocabulary, encoding, notes) if vocabulary else list(training_words)
    sources: Sequence[int] = ()
    if format == "lda-c":
        counts, sources = _read_lda_c(lines, notes)
    elif format == "uci":
        counts = _read_uci(lines, notes)
    else:
        counts, n_words = _read_matrix_market(lines, notes), sum(map(bool, entries)) or None
        if vocabulary and n_words and n_words not in counts.shape:
            _refuse_heading(entries, vocabulary)
        counts = _documents_as_rows(counts, rows, n_words, n_labels, notes)
    n_documents, size = counts.shape
    limits.check(size, limits.VOCABULARY, f"words declared ({size:,})")
    limits.check(doc_lengths(counts).max(initial=0), limits.DOCUMENT_WORDS, "words in one document")
    _refuse_totals(counts)
    if vocabulary:
        words = _match_vocabulary(entries, size, format == "matrix-market", vocabulary, notes)
    elif training_words and not are_numbered(training_words):
        if size > len(training_words):
            raise ValueError(f"has {size:,} words, and the training file {len(entries):,}: give a --vocabulary-file")
        words = training_words
        notes.append("vocabulary: that of the training file")
    else:
        words = tuple(f"#{number}" for number in range(size))
        notes.append("no vocabulary, so the words are #0, #1, …; --vocabulary-file names one")
    counts.resize(n_documents, len(words))
    return Contents(sources or range(1, n_documents + 1), counts=counts, words=words)


def _refuse_totals(counts: Counts) -> None:
    """Refuse a first or last row or column that is the sum of the others. With no names, it cannot be skipped."""
    for what, matrix in (("document", counts), ("word", counts.T.tocsr())):
        totals, sizes = matrix.sum(axis=0), np.diff(matrix.indptr)
        if np.count_nonzero(sizes) <= FEWEST_ADDED or np.count_nonzero(totals) < FEWEST_ADDED:
            continue
        for place, row in (("first", 0), ("last", len(sizes) - 1)):
            if np.array_equal(2 * matrix[[row]].toarray()[0], totals):
                raise ValueError(
                    f"the {place} {what} is the sum of the others, so it could be their totals: {TOTALS_ADVICE}"
                )


def _documents_as_rows(
    matrix: Counts, rows: str | None, n_words: int | None, n_labels: int | None, notes: list[str]
) -> Counts:
    """Transpose the matrix if its rows are words. Without `rows`, the numbers of words and labels must tell."""
    height, width = matrix.shape
    if rows is None:
        upright, turned = n_words == width or n_labels == height, n_words == height or n_labels == width
        if upright == turned:
            vocabulary = "" if n_words is None else f" with a vocabulary of {n_words:,} words"
            raise ValueError(
                f"a {height:,} × {width:,} matrix{vocabulary} could be either way round: "
                "give --rows documents or --rows words"
            )
        rows = "documents" if upright else "words"
    notes.append(f"the rows of the matrix are {rows}")
    return matrix if rows == "documents" else sparse.csr_array(matrix.T)


BANNER = "%%matrixmarket"
_LDA_C_LINE = re.compile(r"\s*[0-9]+(?:\s+[^\s:]++:[^\s:]++)*+\s*")
_KIND = re.compile(r"matrix (coordinate( pattern)?|array)( real| double| (unsigned-)?integer)? (general|symmetric)")


def _read_lda_c(lines: list[str], notes: list[str]) -> tuple[Counts, list[int]]:
    """Read lines of "N id:count …", with N pairs and ids from 0. Return the counts and each document's line."""
    numbers = filled_lines(lines, notes, _after_titles(lines, notes))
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
    numbers = filled_lines(lines, notes, _after_titles(lines, notes))
    if len(numbers) < 3:
        raise ValueError("a UCI file starts with three lines: the numbers of documents, words and entries")
    documents, words, entries = (_sizes(lines, number, 1)[0] for number in numbers[:3])
    return _coordinates(lines, numbers[3:], (documents, words), entries, 3, notes)


def _read_matrix_market(lines: list[str], notes: list[str]) -> Counts:
    """Return the matrix as it is stored, whether its rows are documents or words."""
    start = next((index for index, line in enumerate(lines) if line.lstrip().lower().startswith(BANNER)), None)
    if start is None:
        raise ValueError("has no %%MatrixMarket line")
    notes += [f"skipped line {n} as a title: {quoted(line)}" for n, line in enumerate(lines[:start], 1) if line.strip()]
    kind = " ".join(lines[start].lower().split()[1:])
    if not _KIND.fullmatch(kind):
        raise ValueError(f"line {start + 1}: counts need a general matrix of real or integer, not {quoted(kind)}")
    numbers = [n for n in filled_lines(lines, notes, start + 1) if not lines[n - 1].lstrip().startswith("%")]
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


def _after_titles(lines: list[str], notes: list[str]) -> int:
    """Count the lines of titles. A title has letters and, unlike a damaged first document, no id:count pair."""
    for index, line in enumerate(lines):
        if line.strip() and (not any(map(str.isalpha, line)) or re.match(r"\s*\S+\s+\d+:", line) or index >= 20):
            return index
        if line.strip():
            notes.append(f"skipped line {index + 1} as a title: {quoted(line)}")
    return len(lines)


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
        first = wrong.argmax()
        raise ValueError(
            f"line {lines[first]} has the {what} {values[first]:.15g}: "
            f"it must be a whole number from {least} to the limit of {most:,}"
        )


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


def find_vocabulary(path: Path) -> Path | None:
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


def _read_entries(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """Read a file with one entry a line. Blank lines are kept, since one may stand for a missing entry."""
    own: list[str] = []
    with naming(path.name):
        entries = [line.strip() for line in read_lines(path, encoding, own)]
    notes += [f"{path.name}: {note}" for note in own]
    is_quoted = all(len(entry) > 1 and entry[0] == entry[-1] == '"' for entry in entries if entry)  # as R writes
    return [entry[1:-1].replace('""', '"') for entry in entries] if is_quoted else entries


def _read_words(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """Read a vocabulary that has one word a line, or on each line a word and its id."""
    entries = _read_entries(path, encoding, notes)
    lines = [entry for index, entry in enumerate(filter(None, entries)) if index or not entry.isdecimal()]
    for form in _WITH_IDS:
        words = {int(pair["id"]): pair["word"] for line in lines if (pair := re.fullmatch(form, line))}
        if 1 < len(set(words.values())) == len(lines) == max(words) + 1:
            return [words[number] for number in range(len(words))]
    return entries


def _refuse_heading(entries: list[str], path: Path) -> None:
    """Refuse a first line that looks like a heading. Call it only if the vocabulary has more words than are used."""
    first, *rest = filter(None, entries)
    is_title = " " in first and not any(" " in word for word in rest[len(rest) // 2 :])
    if is_title or _HEADING.fullmatch(first[:99].replace("_", " ")) or first == str(len(rest)):
        raise ValueError(
            f"{path.name} starts with {quoted(first)}, which looks like a heading and would shift every word by one: "
            "remove it, or if it is a word, remove the unused words at the end"
        )


def _match_vocabulary(entries: list[str], size: int, exact: bool, path: Path, notes: list[str]) -> tuple[str, ...]:
    """Check that the vocabulary names `size` ids. Unless `exact`, it may end in words that no document uses."""
    limits.check(len(entries), limits.VOCABULARY, f"words in {path.name}")
    words = [entry for entry in entries if entry]
    blank = [n for n, entry in enumerate(entries, 1) if not entry]
    if len(words) > size:
        _refuse_heading(entries, path)
    if len(words) < size or (exact and len(words) > size):
        raise ValueError(
            f"needs {size:,} words, and {path.name} has {len(words):,}: give the right --vocabulary-file, or none"
        )
    if len(words) > size and blank and blank[0] <= size:
        raise ValueError(f"line {blank[0]} of {path.name} is blank, which may shift the later words: fill or remove it")
    lines: dict[str, int] = {}
    for line, word in enumerate(entries, 1):
        if word and lines.setdefault(word, line) != line:
            raise ValueError(f"{path.name} has the word {quoted(word)} on line {lines[word]} and on line {line}")
    unused = f", with {amount(len(words) - size, 'unused word')} at its end" * (len(words) > size)
    notes += [f"vocabulary: {path.name}{unused}", *skipped(blank, "blank vocabulary line")]
    return tuple(words)


def read_labels(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """A label a line, or the BBC corpus's form: % comments, then a document's number and its class's on each line."""
    entries = _read_entries(path, encoding, notes)
    if not any(entry.startswith("%Objects") for entry in entries[:20]):
        return entries
    clusters = next((entry.split(None, 2)[-1] for entry in entries if entry.startswith("%Clusters ")), "")
    names = {str(number): name for number, name in enumerate(clusters.split(",")) if name}
    labels: list[str] = []
    for line, entry in enumerate(entries, 1):
        if entry and not entry.startswith("%"):
            if not (pair := re.fullmatch(rf"{len(labels)}\s+(\S+)", entry)):
                raise ValueError(f"line {line} of {path.name} should be {len(labels)} and a class, not {quoted(entry)}")
            labels.append(names.get(pair[1], pair[1]))
    return labels


def match_labels(entries: list[str], size: int, path: Path, notes: list[str]) -> list[str]:
    """Check that there is a label for each of `size` documents. Blank lines count only if they are needed for that."""
    labels = entries if len(entries) == size else [entry for entry in entries if entry]
    if len(labels) != size:
        raise ValueError(
            f"has {size:,} documents, and {path.name} has {len(labels):,} labels: "
            "give the right --label-file, or --label none"
        )
    blank = [] if labels is entries else [n for n, entry in enumerate(entries, 1) if not entry]
    notes += [f"labels: {path.name}", *skipped(blank, "blank label line")]
    return labels
