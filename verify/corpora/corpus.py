"""`read_corpus`: find the format of a file or folder, read it, and number its words and classes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from topicsim.data import Counts, Ints, doc_lengths
from verify.corpora import limits
from verify.corpora.files import (
    Contents,
    amount,
    decode,
    filled_lines,
    listed,
    places,
    plain_name,
    quoted,
    read_lines,
    read_unpacked,
)
from verify.corpora.matrices import BANNER, find_labels, match_labels, read_counts, read_labels, read_vocabulary
from verify.corpora.tables import SEPARATORS, Choice, class_key, is_none, read_json_lines, read_table, table_evidence
from verify.corpora.tokens import UNSPACED, check_size, common_words, count_words, in_vocabulary, recount
from verify.output.files import errors_name_file

_TABLES, _RECORDS, _COUNTS = ("csv", "tsv"), ("csv", "tsv", "jsonl"), ("lda-c", "uci", "matrix-market")
FORMATS = (*_RECORDS, "lines", "folder", *_COUNTS)


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """The documents that `read_corpus` read, in the order of their file.

    Attributes
    ----------
    counts : scipy.sparse.csr_array of shape (documents, words)
        How often each document has each word.
    vocabulary : tuple of str
        The word of each column. A file of counts that has no vocabulary gets "#0", "#1", ….
    labels : ndarray of int, or None
        Each document's index into `classes`, or −1 if it has no label. None if the corpus has no labels.
    classes : tuple of str
        The names of the classes, in order of first appearance, so that renaming them changes no index.
    texts : list of str, or None
        Each document's text. None for the formats that hold only counts.
    sources : sequence of int or str
        The line on which each document starts, its file in a folder, or its number in a matrix.
    format : str
        The format that was read, as `read_corpus` names it.
    notes : tuple of str
        Every choice made in reading, and everything that was skipped or merged.
    """

    counts: Counts
    vocabulary: tuple[str, ...]
    labels: Ints | None = None
    classes: tuple[str, ...] = ()
    texts: list[str] | None = None
    sources: Sequence[int | str] = ()
    format: str = ""
    notes: tuple[str, ...] = ()
    # The word of each id in a file of counts, before rare words were left out. A test file uses the same ids.
    _file_words: tuple[str, ...] = ()

    def __repr__(self) -> str:
        documents, words = self.counts.shape
        return f"<Corpus: {documents:,} documents, {words:,} words, {len(self.classes)} classes>"


def read_corpus(
    path: str | PathLike[str],
    *,
    text: Choice = None,
    label: str | int | None = None,
    like: Corpus | None = None,
    min_count: int = 1,
    max_words: int | None = None,
    format: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    rows: str | None = None,
    vocabulary_file: str | PathLike[str] | None = None,
    label_file: str | PathLike[str] | None = None,
    keep_blank: bool = False,
) -> Corpus:
    r"""Read a corpus of texts or of word counts.

    An option that is left as None is inferred from the file, and the result's `notes` say what was chosen.

    Parameters
    ----------
    path : str or path-like
        A file, which may be gzipped, or a folder with one document a file.
    text : str, int, or a sequence of them, optional
        The columns or JSON keys to join into the text, by name or by number from 1.
    label : str or int, optional
        The column or key of the class, or "none" to read no labels.
    like : Corpus, optional
        A training corpus, whose vocabulary and classes the result gets. It overrides `min_count` and `max_words`.
    min_count : int, default 1
        Leave out the words that occur less often than this.
    max_words : int, optional
        Keep only this many of the commonest words.
    format : {"csv", "tsv", "jsonl", "lines", "folder", "lda-c", "uci", "matrix-market"}, optional
        By default it is inferred from the suffix, or else from the first lines.
    header : bool, optional
        Whether a table has a header.
    separator : str, optional
        The character between the columns of a table, or its name, such as "tab".
    encoding : str, optional
        Needed for any encoding but UTF-8, UTF-16 and UTF-32.
    rows : {"documents", "words"}, optional
        What the rows of a Matrix Market file are.
    vocabulary_file : str or path-like, optional
        The words of a file of counts, one a line; or "none", to ignore a vocabulary that lies beside the file.
    label_file : str or path-like, optional
        The labels, one a line.
    keep_blank : bool, default False
        Whether a blank line of plain text is an empty document, so that row n is line n + 1.

    Returns
    -------
    Corpus
        The counts, the vocabulary, the labels and the notes.

    Raises
    ------
    ValueError
        If the file is damaged, too large or ambiguous. The message names the line, or the option that settles it.

    Notes
    -----
    **Formats.** A table may have a header or none, and is separated by commas, tabs, semicolons or bars. A backslash
    escapes nothing. In a TSV whose lines all have the same number of tabs, each line is a row whatever its quotes. In
    JSON Lines a nested key is named like `meta.topic`, and a list of tokens is a text. A folder is read in order of
    name, without its hidden files or a top-level README or LICENSE.

    **Columns.** The text is the column named like one (`text`, `body`, `description`, …) or the one that holds
    sentences, joined with a `title` or `headline`. With no header, all columns of sentences are joined, as AG News
    needs. The label is the column named like one (`label`, `class`, `category`, …) or the only one whose values repeat.

    **Rows.** Blank rows, titles above the table, a repeated header, a row of units, and a row of totals or means that
    has no text are skipped, with a note. Documents with at most one known word, or with no label (empty, `NA`, `null`,
    …), are kept, with a note. An unclosed quote, a row with too many or too few fields, a record with no text key and a
    byte that does not fit the encoding are refused, with the line. So is a first or last row that could be either a
    summary or a document, such as one with no text and a class of its own: remove it, or move it to the middle.

    **Labels** that differ only in case, spacing or a final period, or as `1` and `1.0`, are one class. With `like`, a
    class that the training corpus lacks is refused. fastText's `__label__sport` would give the class away, so it is
    taken out of the text in any format, if the text starts with such a word or most texts have one.

    **Counts** must be whole and not negative. A document or word at either end that is exactly the sum of the others is
    refused, since it could be their totals. The size of the vocabulary or of the label file tells which way round a
    Matrix Market file is. For `news.mtx`, the vocabulary is `news.terms`, `news.vocab` or `vocab.txt` beside it, and
    for `docword.X.txt` it is `vocab.X.txt`. The label file is `news.labels` or `news.classes`, with a label a line or
    in the BBC corpus's form.

    **A vocabulary** has a word a line, or each word with its id from 0, as gensim's `Dictionary.save_as_text` and
    GibbsLDA++ write it. For "lda-c" and "uci" it may end in words that no document uses. A heading would shift every
    word by one. So a vocabulary with spare lines is refused if it starts with a usual column name (`word`, `term`, `x`,
    `0`, `V1`, …), with a title, or with its own length.

    **Limits.** Declared sizes are checked before anything is allocated for them. The corpus is read into memory, and
    one that does not fit is reported as such if the system refuses the allocation. A corpus may have:

    - 1 GiB in a file after unpacking, or in a folder's files together;
    - an unpacked size of 200 times the gzip file's, beyond the first 32 MiB;
    - 16,777,216 characters in a line, a field, or a file in a folder;
    - 10 million documents, or lines of a file that has a document a row;
    - 50 million entries in a matrix;
    - 5 million different words, and 10 million words in a document of counts;
    - 10,000 columns or JSON keys, and 100 levels of JSON or folders.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "news.csv")
    ...     _ = path.write_text("label,text\nsport,The team won\nbusiness,The bank cut rates\n")
    ...     corpus = read_corpus(path)
    >>> corpus
    <Corpus: 2 documents, 6 words, 2 classes>
    >>> corpus.labels.tolist(), corpus.classes
    ([0, 1], ('sport', 'business'))
    """
    path, notes = Path(path), list[str]()
    min_count, max_words = check_size(min_count, max_words)
    if format not in (None, *FORMATS):
        raise ValueError(f"--format must be one of {', '.join(FORMATS)}, not {format!r}")
    if rows not in (None, "documents", "words"):
        raise ValueError(f"--rows must be documents or words, not {rows!r}")
    if label is not None and label_file is not None:
        raise ValueError("give --label or --label-file, not both")
    unlabelled, forced = is_none(label), format is not None
    with errors_name_file(path):
        is_folder = format == "folder" if forced else path.is_dir()
        lines = [] if is_folder else read_lines(path, encoding, notes)
        if not is_folder and not any(map(str.strip, lines)):
            raise ValueError("has no documents")
        has_columns = bool(separator) or header is not None or text is not None
        format = format or ("folder" if is_folder else _find_format(path, lines) or ("csv" if has_columns else "lines"))
        if format not in ("uci", "matrix-market"):
            limits.check(len(lines), limits.DOCUMENTS, "lines")
        _check_applies(format, _RECORDS, text=text, label=None if unlabelled else label)
        _check_applies(format, _TABLES, header=header, separator=separator)
        _check_applies(format, _COUNTS, vocabulary_file=vocabulary_file)
        _check_applies(format, ["matrix-market"], rows=rows)
        _check_applies(format, ["lines"], keep_blank=keep_blank or None)

        if label_file is None and format in (*_COUNTS, "lines") and not unlabelled:
            label_file = find_labels(path)
        labels = None if label_file is None else read_labels(Path(label_file), encoding, notes)
        label = "none" if labels else label
        if is_folder:
            contents = _read_folder(path, encoding, forced, notes)
        elif format in _TABLES:
            contents = read_table(lines, format, separator, header, text, label, notes)
        elif format == "jsonl":
            contents = read_json_lines(lines, text, label, notes)
        elif format == "lines":
            contents = _read_plain(lines, keep_blank, notes)
        else:
            words = read_vocabulary(path, vocabulary_file, encoding, notes)
            contents = read_counts(lines, format, rows, words, labels, like._file_words if like else (), notes)
        del lines
        if not contents.sources:
            raise ValueError("has no documents")
        if labels or unlabelled:
            contents.labels = match_labels(labels, len(contents.sources), notes) if labels else None
        _take_fasttext_labels(contents, not unlabelled, notes)
        return _assemble(contents, format, like, min_count, max_words, notes)


def _check_applies(format: str, formats: Sequence[str], **options: object) -> None:
    """Refuse any of these options that was given, unless the file has one of the `formats`."""
    for name, value in options.items():
        if value is not None and format not in formats:
            flag = f"--{name.replace('_', '-')} is for {', '.join(formats)}"
            raise ValueError(f"{flag}, and this is read as {format}: leave it out, or give --format")


def _read_plain(lines: list[str], keep_blank: bool, notes: list[str]) -> Contents:
    advice = "; --keep-blank keeps them as documents"
    numbers = list(range(1, len(lines) + 1)) if keep_blank else filled_lines(lines, notes, advice=advice)
    return Contents(numbers, [lines[number - 1] for number in numbers])


# Which format a file has.

_SUFFIXES = {
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"},
    **{".mtx": "matrix-market", ".mm": "matrix-market", ".ldac": "lda-c", ".lda-c": "lda-c"},
}
_UCI_START = re.compile(r"^(?:\s*\d+[ \t]*\n){3}\s*\d+[ \t]+\d+[ \t]+\S+[ \t]*$", re.MULTILINE)
_LDA_C_START = re.compile(r"\s*\d+(?:\s+\d+:\S+)+\s*$|\s*\d+(?:\s+\d+:\S+){5}")


def _find_format(path: Path, lines: list[str]) -> str | None:
    """Use the suffix if it is known, or else a majority of the first lines, since some may be titles or damaged.

    Returns None for what looks like plain text.
    """
    start = [line[:1000] for line in islice(filter(str.strip, lines), 40)]
    name = plain_name(path)
    if any(map(BANNER.match, start)):
        return "matrix-market"
    if name.suffix.lower() in _SUFFIXES:
        return _SUFFIXES[name.suffix.lower()]
    if name.name.startswith("docword.") or _UCI_START.search("\n".join(start)):
        return "uci"
    counted = [line for line in start if line.strip() != "0"]  # LDA-C's empty document, which is no evidence either way
    if counted and 2 * sum(bool(_LDA_C_START.match(line)) for line in counted) >= len(counted):
        return "lda-c"
    if 2 * sum(bool(re.match(r'\s*\{\s*"', line)) for line in start) >= len(start):
        return "jsonl"
    if 2 * sum("\t" in line.strip() for line in start) > len(start):
        return "tsv"
    # Plain sentences have commas too, so such a file is a table only if it has a header or quoted fields.
    for separator in SEPARATORS.values():
        has_header, share, _ = table_evidence(lines, separator)
        quotes = sum(f'{separator}"' in line and line.rstrip().endswith('"') for line in start)
        if has_header or (share == 1 and 2 * quotes > len(start) > 1):
            return "csv"
    return None


# A folder of text files, where a subfolder is a class.

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_README_NAMES = {"readme", "license", "licence"}
_CORPUS_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".mtx", ".mm", ".dat", ".ldac", ".lda-c"}


def _read_folder(folder: Path, encoding: str | None, forced: bool, notes: list[str]) -> Contents:
    """Read each file as a document. Unless the format is `forced`, refuse a file that looks like a whole corpus."""
    passed: list[Path] = []
    files = list(islice(_walk(folder, Path(), passed, {}), limits.DOCUMENTS + 1))
    limits.check(len(files), limits.DOCUMENTS, "files")
    for file in files:
        if not forced and (plain_name(file).suffix.lower() in _CORPUS_SUFFIXES or file.name.startswith("docword.")):
            raise ValueError(f"holds {file}: give that file, or --format folder if each file is one document")
    if passed:
        notes.append(f"skipped {amount(len(passed), 'hidden, system or README file')} ({listed(passed)})")
    texts, size = [], 0
    for file in files:
        with errors_name_file(file):
            data = read_unpacked(folder / file)
            texts.append(decode(data, encoding).replace("\r\n", "\n"))
            limits.check(len(texts[-1]), limits.FIELD_CHARACTERS, "characters")
        limits.check(size := size + len(data), limits.FILE_BYTES, "bytes")
    labels = [file.parts[0] if len(file.parts) > 1 else "" for file in files]
    notes.append(f"a document a file, in order of name; label: {'the subfolder' if any(labels) else 'none'}")
    if nested := [file for file in files if len(file.parts) > 2]:
        notes.append(f"only the top subfolder names the class: {nested[0]} is in {nested[0].parts[0]}")
    return Contents([file.as_posix() for file in files], texts, labels if any(labels) else None)


def _walk(root: Path, inner: Path, passed: list[Path], seen: dict[Path, Path]) -> Iterator[Path]:
    """Yield the files under `root / inner` in order of name, and add those that are no documents to `passed`."""
    if (earlier := seen.setdefault((root / inner).resolve(), inner)) != inner:
        raise ValueError(f"{inner} and {earlier} are one folder, through a link")
    limits.check(len(inner.parts), limits.NESTING, "levels of folders")
    for path in sorted((root / inner).iterdir(), key=lambda path: path.name):
        name = path.name.lower()
        is_about = not inner.parts and name.partition(".")[0] in _README_NAMES and path.is_file()
        if name.startswith(".") or name in _SYSTEM_FILES or is_about:
            passed.append(inner / path.name)
        elif path.is_dir():
            yield from _walk(root, inner / path.name, passed, seen)
        elif path.is_file():
            yield inner / path.name
        else:
            raise ValueError(f"{inner / path.name} is a broken link, or not a plain file")


# The vocabulary and the classes.


def _assemble(
    contents: Contents, format: str, like: Corpus | None, min_count: int, max_words: int | None, notes: list[str]
) -> Corpus:
    """Count the words, choose the vocabulary, number the classes, and note what the user should know."""
    counts, words = (contents.counts, contents.words) if contents.texts is None else count_words(contents.texts)
    assert counts is not None
    if 20 * len(UNSPACED.findall(" ".join(words))) > len(words):
        notes.append("some text has no spaces between its words: split it into words first")
    if like is not None:
        counts, words = in_vocabulary(counts, words, like.vocabulary, notes), like.vocabulary
    elif len(kept := common_words(counts, words, min_count, max_words)) < len(words) and (min_count > 1 or max_words):
        notes.append(f"kept the commonest {len(kept):,} of {amount(len(words), 'word')}")
        counts, words = recount(counts, words, kept), kept
    lengths, sources = doc_lengths(counts), contents.sources
    for length, what in enumerate(("no word", "only one word")):
        if short := [sources[row] for row in np.flatnonzero(lengths == length).tolist()]:
            where = places(short, "number" if format in ("uci", "matrix-market") else "line")
            notes.append(f"{amount(len(short), 'document')} with {what} of the vocabulary, kept ({where})")
    labels, classes = None, tuple[str, ...]()
    if contents.labels is not None:
        labels, classes = _encode_labels(contents.labels, sources, like.classes if like else (), notes)
    return Corpus(counts, words, labels, classes, contents.texts, sources, format, (*notes,), contents.words)


_FASTTEXT = re.compile(r"(?<!\S)__label__(\S+)\s*")


def _take_fasttext_labels(contents: Contents, wanted: bool, notes: list[str]) -> None:
    """Move fastText's labels, such as __label__sport, out of the texts, where they would give the class away.

    A corpus in which only a few texts mention such a word is left as it is.
    """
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


def _encode_labels(
    labels: list[str], sources: Sequence[int | str], known: Sequence[str], notes: list[str]
) -> tuple[Ints | None, tuple[str, ...]]:
    """Return each label's index and the names of the classes, which are the `known` ones if any are given."""
    uses = Counter(labels)
    spellings: dict[str, list[str]] = {class_key(name): [] for name in known}
    for label in uses:
        if (key := class_key(label)) and known and key not in spellings:
            raise ValueError(
                f"{places([sources[labels.index(label)]])} has the class {quoted(label)}, which the training corpus "
                f"lacks (it has {listed(known)}): both must name their classes alike"
            )
        spellings.setdefault(key, []).append(label)
    missing = [quoted(label) for label in spellings.pop("", [])]
    classes = tuple(known) or tuple(max(group, key=uses.__getitem__).strip() for group in spellings.values())
    index = {label: number for number, group in enumerate(spellings.values()) for label in group}
    codes = np.array([index.get(label, -1) for label in labels], dtype=np.int64)
    if merged := [f"{quoted(own)} as {quoted(classes[n])}" for own, n in index.items() if own.strip() != classes[n]]:
        notes.append(f"merged spellings of one class: read {listed(merged)}")
    if rows := [sources[row] for row in np.flatnonzero(codes < 0).tolist()]:
        notes.append(f"{amount(len(rows), 'document')} with no label ({listed(missing)}), kept ({places(rows)})")
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    if sizes.max() > 2 and (lone := np.flatnonzero(sizes == 1).tolist()):  # often a misspelt label
        notes.append(f"{amount(len(lone), 'class')} with one document: {listed([quoted(classes[n]) for n in lone])}")
    if np.count_nonzero(sizes) == 1:
        notes.append("there is only one class")
    return (codes, classes) if index else (None, ())
