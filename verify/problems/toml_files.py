"""Reading TOML within limits. tomllib has none, and a key of n dotted parts takes it memory of order n²."""

import re
import tomllib
from pathlib import Path
from typing import Any

from verify.corpora import limits
from verify.output.files import text_of

LARGEST_FILE = 32 * 2**20
_MOST_KEYS, _MOST_PARTS, _LONGEST_WORD = 10_000, 16, 1000
# The closing quotes are optional, so that an unclosed string is scanned only once.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
_KEY = re.compile(r"=|^[ \t]*+\[[^,\n]*+$(?<!\[)", re.MULTILINE)
_DEEP_KEY = re.compile(rf"(?:\.[\w \t-]++){{{_MOST_PARTS}}}")
_LONG_WORD = re.compile(rf"\b\w{{{_LONGEST_WORD + 1}}}")


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, after counting its keys in a copy of the text that has no strings and no comments."""
    with path.open("rb") as file:
        limits.check(len(data := file.read(LARGEST_FILE + 1)), LARGEST_FILE, "bytes")
    text = text_of(data)
    bare = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else "s", text)
    if _DEEP_KEY.search(bare):
        raise ValueError(f"too many dotted parts in a key: the limit is {_MOST_PARTS}")
    if _LONG_WORD.search(bare):
        raise ValueError(f"too many characters in a key or a number: the limit is {_LONGEST_WORD:,}")
    limits.check(sum(1 for _ in _KEY.finditer(bare)), _MOST_KEYS, "keys and tables")
    return tomllib.loads(text)
