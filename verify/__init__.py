"""The judge: claims, verdicts, sweeps and figures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verify import provenance  # noqa: F401 (notes the source now, before anyone can edit it)
from verify.checks.checking import check
from verify.checks.inequalities import inequality
from verify.checks.tightening import WorstCase, tighten
from verify.claims import CLAIMS
from verify.diagnostics.auditing import Audit, audit
from verify.diagnostics.decomposition import Decomposition, decompose
from verify.measures import Quantities
from verify.problems.gaussian import GaussianTable
from verify.problems.model_files import load_model
from verify.verdicts import Part, Result, Verdict

if TYPE_CHECKING:
    from verify.checks.testing import as_test
    from verify.plots.decomposition import plot_decomposition
    from verify.sweeping.api import sweep
    from verify.sweeping.drawing import plot_sweep
    from verify.text_embedding.transformer import TextEmbedding

__all__ = [
    "CLAIMS",
    "Audit",
    "Decomposition",
    "GaussianTable",
    "Part",
    "Quantities",
    "Result",
    "TextEmbedding",
    "Verdict",
    "WorstCase",
    "as_test",
    "audit",
    "check",
    "decompose",
    "inequality",
    "load_model",
    "plot_decomposition",
    "plot_sweep",
    "sweep",
    "tighten",
]

# These need pandas, matplotlib or pytest, which are slow to import.
_ON_DEMAND = {
    "sweep": "verify.sweeping.api",
    "plot_sweep": "verify.sweeping.drawing",
    "plot_decomposition": "verify.plots.decomposition",
    "as_test": "verify.checks.testing",
    "TextEmbedding": "verify.text_embedding.transformer",
}


def __getattr__(name: str) -> Any:
    if name in _ON_DEMAND:
        return getattr(import_module(_ON_DEMAND[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
