"""A pickle names the module of each class in it, so those that have moved still answer at their old address."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# The old module: the new one, and the classes that went there.
_MOVED = {
    "auditing": ("diagnostics.auditing", ("Audit", "WorstView")),
    "bounded": ("diagnostics.bounded", ("Bounded",)),
    "decomposition": ("diagnostics.decomposition", ("Control", "Decomposition")),
    "gaussian": ("problems.gaussian", ("GaussianTable",)),
    "results": ("verdicts.results", ("Part", "Result", "Verdict")),
    "tightening": ("checks.tightening", ("WorstCase",)),
}


class _OldAddress(ModuleType):
    def __getattr__(self, name: str) -> Any:
        home, classes = _MOVED[self.__name__.removeprefix("verify.")]
        if name not in classes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"verify.{home}"), name)


sys.modules.update({f"verify.{old}": _OldAddress(f"verify.{old}") for old in _MOVED})
