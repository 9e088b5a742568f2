"""From texts to words, from words to counts, and from one vocabulary to another."""

import html
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from html.entities import html5
from itertools import count

import numpy as np
import regex
from scipy import sparse

from topicsim.data import Counts, check_integer
from verify.corpora import limits
from verify.corpora.files import amount

# AG News has a space in the place of an entity's ampersand. Without the ampersand, only the names that are not
# English words are read as entities.
_BARE_NAME = r"quot|amp|apos|lt|gt|nbsp|hellip|[lr][sd]quo|[mn]dash|[A-Za-z](?:acute|grave|uml|circ|tilde|cedil)"
_NUMBER = r"#\d{2,7}|#[xX][0-9a-fA-F]{2,6}"
_ENTITY = re.compile(rf"&(?:amp;){{0,3}}(#?\w{{1,31}});|(?: |(?<!\w))(?:amp;){{0,3}}({_BARE_NAME}|{_NUMBER}) ?;")
_TAG = re.compile(r"</?[A-Za-z][\w:-]{0,30}(?:\s{1,9}[\w:-]{1,30} ?=[^<>]{0,2000})?\s{0,9}/?>")
# The standard library's \w leaves out combining marks, and so cuts Hindi or pointed Arabic words apart.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060\ufeff\ufe00-\ufe0f]")
_SYMBOL = regex.compile(r"\p{S}")
_ASCII_WORDS = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
# A long run of a script that is written without spaces between its words.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{12}")


def tokenise(text: str) -> list[str]:
    r"""Split a text into its words: runs of letters, digits and combining marks of any script.

    Words are in lower case and in Unicode's NFKC form. HTML tags are removed and entities decoded, also those that
    have lost their ampersand, such as `#39;` and `quot;`. There is no stemming and no stop list.

    Parameters
    ----------
    text : str
        The text of one document.

    Returns
    -------
    list of str
        The words, in order.

    Examples
    --------
    >>> tokenise(r"Café #39;s &lt;b&gt;big\network&lt;/b&gt; costs \$5")
    ['café', 's', 'big', 'network', 'costs', '5']
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    if ";" in text:
        text = _ENTITY.sub(_character, text)
    if "<" in text:
        text = _TAG.sub(" ", text)
    if text.isascii():
        return text.translate(_ASCII_WORDS).split()
    # Symbols are removed first, since normalising would turn "Acme™" into "AcmeTM".
    text = unicodedata.normalize("NFKC", _SYMBOL.sub(" ", _INVISIBLE.sub("", text)))
    return list(_WORD.findall(unicodedata.normalize("NFC", text.replace("İ", "i").lower())))


def _character(entity: re.Match[str]) -> str:
    name = entity[1] or entity[2]
    if not name.startswith("#"):
        return html5.get(f"{name};", entity[0])
    character = html.unescape(f"&{name};")
    # Nobody escapes an ASCII letter or digit, so the "#65;" in "room #65;" is left as it is.
    return entity[0] if entity[2] and character.isascii() and character.isalnum() else character or " "


def count_words(texts: Iterable[str]) -> tuple[Counts, tuple[str, ...]]:
    """Counts of every word that occurs, and those words in sorted order."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    columns, values, offsets = array("i"), array("i"), array("q", [0])
    for text in texts:
        bag = Counter(tokenise(text))
        columns.extend(map(ids.__getitem__, bag))
        values.extend(bag.values())
        offsets.append(len(columns))
        limits.check(len(ids), limits.VOCABULARY, "different words")
    words = tuple(sorted(ids))
    ranks = np.argsort(np.array([ids[word] for word in words], dtype=np.int64))
    shape = len(offsets) - 1, len(words)
    counts = sparse.csr_array((np.array(values, np.int64), ranks[np.asarray(columns)], np.array(offsets)), shape=shape)
    counts.sort_indices()
    return counts, words


def recount(counts: Counts, words: Sequence[str], vocabulary: Sequence[str]) -> Counts:
    """The same documents with the columns of `vocabulary`. Other words are left out."""
    ids = {word: column for column, word in enumerate(vocabulary)}
    targets = np.array([ids.get(word, -1) for word in words], dtype=np.int64)
    entries = counts.tocoo()
    columns = targets[entries.col]
    known = columns >= 0
    shape = counts.shape[0], len(vocabulary)
    return sparse.csr_array((entries.data[known], (entries.row[known], columns[known])), shape=shape)


def common_words(counts: Counts, words: Sequence[str], min_count: int, max_words: int | None) -> tuple[str, ...]:
    """The `max_words` commonest of the words seen `min_count` times, in their own order."""
    if not (totals := counts.sum(axis=0)).any():
        raise ValueError("the corpus has no words")
    commonest = np.argsort(-totals, kind="stable")[:max_words]
    kept = np.sort(commonest[totals[commonest] >= min_count])
    if not len(kept):
        raise ValueError(f"no word occurs {min_count} times: lower --min-count")
    return tuple(words[column] for column in kept)


def check_size(min_count: object, max_words: object) -> tuple[int, int | None]:
    """Validate the two settings that limit a vocabulary, and return them as plain integers."""
    most = None if max_words is None else check_integer(max_words, "max_words", minimum=1)
    return check_integer(min_count, "min_count", minimum=1), most


def in_vocabulary(counts: Counts, words: tuple[str, ...], vocabulary: tuple[str, ...], notes: list[str]) -> Counts:
    """Recount a test corpus with the `vocabulary` of its training corpus, and note how many tokens are lost."""
    if words and are_numbered(words) != are_numbered(vocabulary):
        raise ValueError("only one of this and the training corpus names its words: give both a --vocabulary-file")
    known = recount(counts, words, vocabulary)
    if unknown := int(counts.sum() - known.sum()):
        notes.append(f"left out {amount(unknown, 'token')} ({unknown / counts.sum():.1%}) not in the vocabulary")
    return known


def are_numbered(words: Sequence[str]) -> bool:
    """Whether the words are the "#0", "#1", … that stand in for a missing vocabulary. No real token looks so."""
    return all(word.startswith("#") and word[1:].isdigit() for word in words)
