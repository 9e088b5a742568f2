"""Which format a file has."""

import re
from itertools import islice
from pathlib import Path

from verify.corpora import matrices
from verify.corpora.files import plain_name
from verify.corpora.rows import SEPARATORS, fit

COUNT_FORMATS = ("lda-c", "uci", "matrix-market")
FORMATS = ("csv", "tsv", "jsonl", "lines", "folder", *COUNT_FORMATS)
_SUFFIXES = {
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"},
    **{".mtx": "matrix-market", ".mm": "matrix-market", ".ldac": "lda-c", ".lda-c": "lda-c"},
}
_UCI_START = re.compile(r"^(?:\s*\d+[ \t]*\n){3}\s*\d+[ \t]+\d+[ \t]+\S+[ \t]*$", re.MULTILINE)
_LDA_C_START = re.compile(r"\s*\d+(?:\s+\d+:\S+)+\s*$|\s*\d+(?:\s+\d+:\S+){5}")


def find_format(path: Path, lines: list[str]) -> str:
    """By the suffix where that says, and otherwise by the first lines, of which some may be titles or damaged."""
    start = [line[:1000] for line in islice(filter(str.strip, lines), 40)]
    name = plain_name(path)
    if any(line.lstrip().lower().startswith(matrices.BANNER) for line in start):
        return "matrix-market"
    if name.suffix.lower() in _SUFFIXES:
        return _SUFFIXES[name.suffix.lower()]
    if name.name.startswith("docword.") or _UCI_START.search("\n".join(start)):
        return "uci"
    counted = [line for line in start if line.strip() != "0"]  # an empty document says little
    if counted and 2 * sum(bool(_LDA_C_START.match(line)) for line in counted) >= len(counted):
        return "lda-c"
    if 2 * sum(bool(re.match(r'\s*\{\s*"', line)) for line in start) >= len(start):
        return "jsonl"
    # Sentences have commas, and so a table of commas needs a header or quotes to show itself.
    if 2 * sum("\t" in line.strip() for line in start) > len(start):
        return "tsv"
    for separator in SEPARATORS.values():
        has_header, share = fit(lines, separator)
        quotes = sum(f'{separator}"' in line and line.rstrip().endswith('"') for line in start)
        if has_header or (share == 1 and 2 * quotes > len(start) > 1):
            return "csv"
    return "lines"
