"""The vocabulary and the labels that lie beside a file of counts."""

import re
from pathlib import Path

from verify.corpora import limits
from verify.corpora.files import plain_name, read_lines
from verify.corpora.notes import amount, quoted, skipped
from verify.output.files import naming

# What pandas, R and spreadsheets write above a column of words.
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


def read_entries(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """A file with an entry a line. Blank lines stay, since they may hold a place."""
    own: list[str] = []
    with naming(path.name):
        entries = [line.strip() for line in read_lines(path, encoding, own)]
    notes += [f"{path.name}: {note}" for note in own]
    is_quoted = all(len(entry) > 1 and entry[0] == entry[-1] == '"' for entry in entries if entry)  # as R writes
    return [entry[1:-1].replace('""', '"') for entry in entries] if is_quoted else entries


def read_words(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """A word a line, or each word with its id."""
    entries = read_entries(path, encoding, notes)
    lines = [entry for index, entry in enumerate(filter(None, entries)) if index or not entry.isdecimal()]
    for form in _WITH_IDS:
        words = {int(pair["id"]): pair["word"] for line in lines if (pair := re.fullmatch(form, line))}
        if 1 < len(set(words.values())) == len(lines) == max(words) + 1:
            return [words[number] for number in range(len(words))]
    return entries


def refuse_heading(entries: list[str], path: Path) -> None:
    """For a vocabulary with more lines than there are words in use."""
    first, *rest = filter(None, entries)
    is_title = " " in first and not any(" " in word for word in rest[len(rest) // 2 :])
    if is_title or _HEADING.fullmatch(first[:99].replace("_", " ")) or first == str(len(rest)):
        raise ValueError(
            f"{path.name} starts with {quoted(first)}, which looks like a heading and would shift every word by one: "
            "remove it, or if it is a word, remove the unused words at the end"
        )


def fit_words(entries: list[str], size: int, exact: bool, path: Path, notes: list[str]) -> tuple[str, ...]:
    """The words of `size` ids. Unless `exact`, the file may also have words that no document uses."""
    limits.check(len(entries), limits.VOCABULARY, f"words in {path.name}")
    words = [entry for entry in entries if entry]
    blank = [n for n, entry in enumerate(entries, 1) if not entry]
    if len(words) > size:
        refuse_heading(entries, path)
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
    entries = read_entries(path, encoding, notes)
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


def fit_labels(entries: list[str], size: int, path: Path, notes: list[str]) -> list[str]:
    labels = entries if len(entries) == size else [entry for entry in entries if entry]
    if len(labels) != size:
        raise ValueError(
            f"has {size:,} documents, and {path.name} has {len(labels):,} labels: "
            "give the right --label-file, or --label none"
        )
    blank = [] if labels is entries else [n for n, entry in enumerate(entries, 1) if not entry]
    notes += [f"labels: {path.name}", *skipped(blank, "blank label line")]
    return labels
