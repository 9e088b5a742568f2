"""The judge: claims, verdicts, sweeps and figures. Start with `help(verify.check)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verify import provenance  # noqa: F401 (notes the source now, before anyone can edit it)

# Each name is imported when it is first used, so that the command starts quickly.
_EXPORTS = {
    "checking": ["check"],
    "claims": ["CLAIMS"],
    "core.quantities": ["Quantities"],
    "core.result": ["Part", "Result", "Verdict"],
    "diagnostics.audit": ["Audit", "EncoderAudit", "audit"],
    "diagnostics.baselines": ["Baselines", "baselines"],
    "diagnostics.decomposition": ["Decomposition", "decompose"],
    "diagnostics.scaling": ["Scaling", "scaling"],
    "figures.decomposition": ["plot_decomposition"],
    "figures.error_transform": ["plot_error_transform"],
    "inequalities": ["inequality"],
    "pickles": ["load_pickle"],
    "problems.gaussian": ["GaussianTable"],
    "problems.model_files": ["load_model"],
    "proving.prove": ["Proof", "check_certificate", "prove"],
    "search.tighten": ["WorstCase", "tighten"],
    "sweeps.plot": ["plot_sweep"],
    "sweeps.sweep": ["sweep"],
    "testing": ["as_test"],
    "text.embedder": ["TextEmbedding"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from verify.checking import check as check
    from verify.claims import CLAIMS as CLAIMS
    from verify.core.quantities import Quantities as Quantities
    from verify.core.result import Part as Part
    from verify.core.result import Result as Result
    from verify.core.result import Verdict as Verdict
    from verify.diagnostics.audit import Audit as Audit
    from verify.diagnostics.audit import EncoderAudit as EncoderAudit
    from verify.diagnostics.audit import audit as audit
    from verify.diagnostics.baselines import Baselines as Baselines
    from verify.diagnostics.baselines import baselines as baselines
    from verify.diagnostics.decomposition import Decomposition as Decomposition
    from verify.diagnostics.decomposition import decompose as decompose
    from verify.diagnostics.scaling import Scaling as Scaling
    from verify.diagnostics.scaling import scaling as scaling
    from verify.figures.decomposition import plot_decomposition as plot_decomposition
    from verify.figures.error_transform import plot_error_transform as plot_error_transform
    from verify.inequalities import inequality as inequality
    from verify.pickles import load_pickle as load_pickle
    from verify.problems.gaussian import GaussianTable as GaussianTable
    from verify.problems.model_files import load_model as load_model
    from verify.proving.prove import Proof as Proof
    from verify.proving.prove import check_certificate as check_certificate
    from verify.proving.prove import prove as prove
    from verify.search.tighten import WorstCase as WorstCase
    from verify.search.tighten import tighten as tighten
    from verify.sweeps.plot import plot_sweep as plot_sweep
    from verify.sweeps.sweep import sweep as sweep
    from verify.testing import as_test as as_test
    from verify.text.embedder import TextEmbedding as TextEmbedding
else:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "corpora":
        return import_module("verify.corpora")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"verify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
