"""From text to words."""

import html
import re
import unicodedata
from html.entities import html5

import regex

# AG News has a space in the place of the ampersand. Only names that are not English words are trusted without one.
_BARE_NAME = r"quot|amp|apos|lt|gt|nbsp|hellip|[lr][sd]quo|[mn]dash|[A-Za-z](?:acute|grave|uml|circ|tilde|cedil)"
_NUMBER = r"#\d{2,7}|#[xX][0-9a-fA-F]{2,6}"
_ENTITY = re.compile(rf"&(?:amp;){{0,3}}(#?\w{{1,31}});|(?: |(?<!\w))(?:amp;){{0,3}}({_BARE_NAME}|{_NUMBER}) ?;")
_TAG = re.compile(r"</?[A-Za-z][\w:-]{0,30}(?:\s{1,9}[\w:-]{1,30} ?=[^<>]{0,2000})?\s{0,9}/?>")
# The standard library's \w leaves out combining marks, and so cuts Hindi or pointed Arabic words apart.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060\ufeff\ufe00-\ufe0f]")
_SYMBOL = regex.compile(r"\p{S}")
_ASCII_WORDS = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{12}")


def tokenise(text: str) -> list[str]:
    r"""The words of a text, in order: runs of letters and digits of any script, in lower case, without HTML.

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
    # Symbols go first, or normalising would spell ™ into the word before it.
    text = unicodedata.normalize("NFKC", _SYMBOL.sub(" ", _INVISIBLE.sub("", text)))
    words: list[str] = _WORD.findall(unicodedata.normalize("NFC", text.replace("İ", "i").lower()))
    return words


def _character(entity: re.Match[str]) -> str:
    name = entity[1] or entity[2]
    if not name.startswith("#"):
        return html5.get(f"{name};", entity[0])
    character = html.unescape(f"&{name};")
    # "room #65;" is likelier than an escaped A.
    return entity[0] if entity[2] and character.isascii() and character.isalnum() else character or " "
