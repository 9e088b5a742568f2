"""Reading the command line's arguments."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from verify.checking import find_claim
from verify.claims.claim import Claim

T = TypeVar("T")


def parse_list(text: str, convert: Callable[[str], T], flag: str, kind: str) -> list[T]:
    try:
        return [convert(item.strip()) for item in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes {kind} separated by commas, not {text!r}") from None


def named_claim(name: str) -> Claim:
    """A claim of the catalogue, or `module:claim` for your own, imported as from the current folder."""
    module, colon, attribute = name.partition(":")
    if not colon:
        return find_claim(name)
    if module.endswith(".py") or not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(f"{name!r} must name a module and a claim in it, as in my_claims:three_eps, and not a file")
    if "" not in sys.path:
        sys.path.append("")
    try:
        found = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise ValueError(f"{name!r} cannot be imported: {error}") from error
    if not isinstance(found, Claim):
        raise ValueError(f"the module {module} has no claim {attribute!r} made by verify.inequality")
    return found
