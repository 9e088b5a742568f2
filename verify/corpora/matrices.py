"""LDA-C, UCI bag of words and Matrix Market.

scipy.io.mmread would allocate whatever a header declares, and read the count 1.7 as 1.
"""

import re
from array import array

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Floats
from verify.corpora import limits
from verify.corpora.notes import amount, filled_lines, quoted

BANNER = "%%matrixmarket"
LDA_C_LINE = re.compile(r"\s*[0-9]+(?:\s+[^\s:]++:[^\s:]++)*+\s*")
_KIND = re.compile(r"matrix (coordinate( pattern)?|array)( real| double| (unsigned-)?integer)? (general|symmetric)")


def read_lda_c(lines: list[str], notes: list[str]) -> tuple[Counts, list[int]]:
    """Lines of "N id:count …" with N pairs and ids from 0. Gives the counts and each document's line."""
    numbers = filled_lines(lines, notes, _after_titles(lines, notes))
    pairs, sizes = array("d"), []
    for number in numbers:
        line = lines[number - 1]
        try:
            declared, *values = map(float, line.replace(":", " ").split() if LDA_C_LINE.fullmatch(line) else ())
        except ValueError:
            raise ValueError(f"line {number} is not LDA-C, such as '2 0:1 7:3': {quoted(line)}") from None
        if 2 * declared != len(values):
            raise ValueError(f"line {number} declares {declared:,.0f} different words and has {len(values) // 2:,}")
        pairs.extend(values)
        sizes.append(len(values) // 2)
    words, counts = np.asarray(pairs).reshape(-1, 2).T
    rows, where = np.repeat(np.arange(len(sizes)), sizes), np.repeat(numbers, sizes)
    _check_range(words, 0, limits.VOCABULARY - 1, "word id", where)
    return _assemble(rows, words, counts, (len(sizes), int(words.max(initial=-1)) + 1), where, notes), numbers


def read_uci(lines: list[str], notes: list[str]) -> Counts:
    """The numbers of documents, words and entries on three lines, then "document word count" from 1."""
    numbers = filled_lines(lines, notes, _after_titles(lines, notes))
    if len(numbers) < 3:
        raise ValueError("a UCI file starts with three lines: the numbers of documents, words and entries")
    documents, words, entries = (_sizes(lines, number, 1)[0] for number in numbers[:3])
    return _coordinates(lines, numbers[3:], (documents, words), entries, 3, notes)


def read_matrix_market(lines: list[str], notes: list[str]) -> Counts:
    """The matrix as it is stored, whichever way round that is."""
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
        counts = _assemble(rows, columns, values, (height, width), np.array(numbers[1:]), notes)
    return sparse.csr_array(counts + counts.T - sparse.tril(sparse.triu(counts))) if symmetric else counts


def _after_titles(lines: list[str], notes: list[str]) -> int:
    """A title has letters, and none of the pairs that a damaged first document would have."""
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
    return _assemble(table[:, 0] - 1, table[:, 1] - 1, counts, shape, where, notes)


def _numbers(lines: list[str], numbers: list[int], entries: int, width: int) -> Floats:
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


def _assemble(
    rows: np.ndarray, columns: np.ndarray, counts: Floats, shape: tuple[int, int], lines: np.ndarray, notes: list[str]
) -> Counts:
    limits.check(max(shape), limits.DOCUMENTS, f"rows or columns declared ({shape[0]:,} × {shape[1]:,})")
    _check_range(counts, 0, limits.DOCUMENT_WORDS, "count", lines)
    matrix = sparse.csr_array((counts.astype(np.int64), (rows.astype(np.int64), columns.astype(np.int64))), shape=shape)
    if repeats := len(counts) - matrix.nnz:
        notes.append(f"added up {amount(repeats, 'repeated count')} of one word in one document")
    matrix.eliminate_zeros()
    return matrix
