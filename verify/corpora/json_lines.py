"""JSON Lines: an object, an array of fields or a string on each line. Also one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from verify.corpora import limits
from verify.corpora.columns import Choice, Column, choose, spread
from verify.corpora.corpus import Contents
from verify.corpora.notes import filled_lines, quoted
from verify.corpora.totals import without_totals

_ARRAY = re.compile(r"\s*\[\s*\{")


def _parse(line: str, number: int) -> Any:
    """Numbers stay as they are written."""
    try:
        return json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {number + error.lineno - 1} is not JSON ({error.msg}, character {error.colno}): "
            "JSON Lines has one whole record on each line"
        ) from None


def read_json_lines(lines: list[str], text: Choice, label: Choice, notes: list[str]) -> Contents:
    records: dict[int, dict[str, Any]] = {}
    names: dict[str, str | None] = {}
    lines = [line.lstrip("\ufeff").strip() for line in lines]  # files joined with cat keep their byte-order marks
    for number, value in _items(lines, notes):
        records[number] = _record(value, number, names)
        limits.check(len(names), limits.COLUMNS, f"different keys by line {number}")
    rows, keys = list(records.values()), list(names)
    sample = [rows[index] for index in spread(len(rows))]
    columns = [Column(n, names[key], [_cell(row.get(key)) for row in sample]) for n, key in enumerate(keys, 1)]
    texts, labels = choose(columns, text, label, notes)
    text_keys = [keys[column.number - 1] for column in texts]
    label_key = None if labels is None else keys[labels.number - 1]
    for number, record in records.items():
        if not any(key in record for key in text_keys):
            raise ValueError(f"line {number} lacks {texts[-1]}: mend it, or name more keys with --text")
        if isinstance(value := record.get(label_key or ""), list) and label_key and len(value) > 1:
            raise ValueError(f"line {number} has several labels in {labels}: choose another --label, or --label none")
    contents = Contents(
        sources=list(records),
        texts=[" ".join(filter(None, (_cell(row.get(key)) for key in text_keys))) for row in rows],
        labels=None if label_key is None else [_cell(row.get(label_key)) for row in rows],
    )
    return without_totals(contents, lambda index: [_cell(rows[index].get(key)) for key in keys], notes)


def _items(lines: list[str], notes: list[str]) -> Iterator[tuple[int, Any]]:
    if not _ARRAY.match("".join(line[:100] for line in islice(filter(None, lines), 2))):
        return ((number, _parse(lines[number - 1], number)) for number in filled_lines(lines, notes))
    items = _parse("\n".join(lines), 1)
    limits.check(len(items), limits.DOCUMENTS, "documents")
    notes.append("one JSON array, so a line number here is a record's place in it")
    return enumerate(items, 1)


def _record(value: Any, line: int, names: dict[str, str | None]) -> dict[str, Any]:
    """The fields by key, whatever its letter case. New keys are added to `names`."""
    fields = _flattened(value) if isinstance(value, dict) else enumerate(value if isinstance(value, list) else [value])
    record = {}
    for name, item in fields:
        key = str(name).strip().casefold()
        if key in record:
            raise ValueError(f"line {line} has the key {quoted(key)} twice")
        record[key] = item
        names.setdefault(key, name.strip() if isinstance(name, str) else None)
    return record


def _flattened(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    limits.check(depth, limits.NESTING, "levels of nested keys")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key[:200]}.", depth + 1)
        else:
            yield prefix + key, value


def _cell(value: Any) -> str:
    """A list, of tokens or of paragraphs, is one text."""
    if isinstance(value, list | dict):
        return " ".join(map(_cell, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value)
