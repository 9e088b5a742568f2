"""The judge: claims, verdicts, sweeps and figures. Start with `help(verify.check)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verify import provenance  # noqa: F401 (notes the source now, before anyone can edit it)

if TYPE_CHECKING:
    from verify.checking import check
    from verify.claims import CLAIMS
    from verify.core.quantities import Quantities
    from verify.core.result import Part, Result, Verdict
    from verify.diagnostics.audit import Audit, audit
    from verify.diagnostics.baselines import Baselines, baselines
    from verify.diagnostics.decomposition import Decomposition, decompose
    from verify.diagnostics.encoders import EncoderAudit
    from verify.diagnostics.scaling import Scaling, scaling
    from verify.figures.decomposition import plot_decomposition
    from verify.figures.error_transform import plot_error_transform
    from verify.inequalities import inequality
    from verify.pickles import load_pickle
    from verify.problems.gaussian import GaussianTable
    from verify.problems.model_files import load_model
    from verify.proving.prove import Proof, check_certificate, prove
    from verify.search.tighten import WorstCase, tighten
    from verify.sweeps.plot import plot_sweep
    from verify.sweeps.sweep import sweep
    from verify.testing import as_test
    from verify.text.embedder import TextEmbedding

__all__ = [
    "CLAIMS",
    "Audit",
    "Baselines",
    "Decomposition",
    "EncoderAudit",
    "GaussianTable",
    "Part",
    "Proof",
    "Quantities",
    "Result",
    "Scaling",
    "TextEmbedding",
    "Verdict",
    "WorstCase",
    "as_test",
    "audit",
    "baselines",
    "check",
    "check_certificate",
    "decompose",
    "inequality",
    "load_model",
    "load_pickle",
    "plot_decomposition",
    "plot_error_transform",
    "plot_sweep",
    "prove",
    "scaling",
    "sweep",
    "tighten",
]

# Each name is imported when it is first used, so that the command starts quickly.
_HOMES = {
    "check": "checking",
    "inequality": "inequalities",
    "as_test": "testing",
    "WorstCase": "search.tighten",
    "tighten": "search.tighten",
    "Proof": "proving.prove",
    "prove": "proving.prove",
    "check_certificate": "proving.prove",
    "CLAIMS": "claims",
    "Audit": "diagnostics.audit",
    "audit": "diagnostics.audit",
    "Baselines": "diagnostics.baselines",
    "baselines": "diagnostics.baselines",
    "Decomposition": "diagnostics.decomposition",
    "decompose": "diagnostics.decomposition",
    "EncoderAudit": "diagnostics.encoders",
    "Scaling": "diagnostics.scaling",
    "scaling": "diagnostics.scaling",
    "Quantities": "core.quantities",
    "plot_decomposition": "figures.decomposition",
    "plot_error_transform": "figures.error_transform",
    "GaussianTable": "problems.gaussian",
    "load_pickle": "pickles",
    "load_model": "problems.model_files",
    "sweep": "sweeps.sweep",
    "plot_sweep": "sweeps.plot",
    "TextEmbedding": "text.embedder",
    "Part": "core.result",
    "Result": "core.result",
    "Verdict": "core.result",
}


def __getattr__(name: str) -> Any:
    if name == "corpora":
        return import_module("verify.corpora")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"verify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
