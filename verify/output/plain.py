"""Results as plain data."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import StrEnum
from typing import Any

from topicsim import Estimate


def plain(value: Any) -> Any:
    """Data for strict JSON, in which an infinite value is the string "inf" or "-inf"."""
    if isinstance(value, Estimate):
        interval = {"interval": value.interval()} if value.tails else {}
        return plain({"value": value.value, "stderr": value.stderr, "exact": value.exact} | interval)
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return str(value) if isinstance(value, StrEnum) else value


class Plain:
    def to_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON, in which an infinite value is the string "inf"."""
        return dict(plain(self))
