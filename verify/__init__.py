"""The judge: claims, verdicts, sweeps and figures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verify.checking import check
from verify.claims import CLAIMS
from verify.results import Part, Result, Verdict

if TYPE_CHECKING:
    from verify.plots.sweep import plot_sweep
    from verify.sweeps import sweep

__all__ = ["CLAIMS", "Part", "Result", "Verdict", "check", "plot_sweep", "sweep"]

# These need pandas and matplotlib, which are slow to import.
_ON_DEMAND = {"sweep": "verify.sweeps", "plot_sweep": "verify.plots.sweep"}


def __getattr__(name: str) -> Any:
    if name in _ON_DEMAND:
        return getattr(import_module(_ON_DEMAND[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
