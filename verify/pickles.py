"""The one migration for pickles of version 0.1.0. A pickle names each class's module and holds its attributes."""

import pickle
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from scipy import sparse

from topicsim import Problem, Table, TopicModel

# Where each class that is not public lives now. A public one is found by its name.
_HOMES = {
    "contrastive.estimator": ("Scorer",),
    "contrastive.networks": ("BagLinear", "Layout", "Mixture", "Pair", "Towers", "UserModule"),
    "contrastive.text.critics": ("CosineCritic",),
    "topicsim.problems.dial": ("DialledProblem",),
    "topicsim.problems.tasks": ("Task",),
    "verify.diagnostics.audit": ("WorstView",),
    "verify.diagnostics.baselines": ("Baseline",),
    "verify.diagnostics.bounded": ("Bounded",),
    "verify.diagnostics.decomposition": ("Control",),
}
# These hold only what a model or a problem computes again.
_CACHES = ("BoundLabel", "Home", "MonteCarlo", "NestedSample", "Proposal", "Routes", "Weighted", "_Found")
_ADDED_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "LandmarkEmbedding": {"features": "odds"},
    "OddsEstimator": {"start_from_counts": False, "_start": None},
    "UserModule": {"_output_dtype": torch.float64},
    "WorstCase": {"sizes": {}, "starts": {}},
}


def load_pickle(path: str | Path) -> Any:
    """Open a pickle of estimators, models, problems or results that was made with version 0.1.0.

    Like any pickle, it runs code from the file, so open only one that you trust. Store what it holds again with `save`
    or `to_dict`, since a plain pickle is for one version only.

    Parameters
    ----------
    path : str or Path
        A file that `pickle.dump` wrote.

    Returns
    -------
    object
        What was pickled, in the classes of this version.
    """
    with Path(path).open("rb") as file:
        try:
            return _Unpickler(file).load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise ValueError(f"{path} is not a whole pickle: {error}") from error


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (package := module.partition(".")[0]) in ("topicsim", "contrastive", "verify"):
            if name in _CACHES:
                return SimpleNamespace
            home = package if name in import_module(package).__all__ else module
            module = next((new for new, names in _HOMES.items() if name in names), home)
        found = super().find_class(module, name)
        return _upgrading(found) if isinstance(found, type) and _needs_upgrade(found) else found


def _needs_upgrade(kind: type) -> bool:
    """A user's subclass needs what its base does."""
    return issubclass(kind, TopicModel | Problem | Table) or any(b.__name__ in _ADDED_ATTRIBUTES for b in kind.__mro__)


def _upgrading(kind: type) -> type:
    """A stand-in for the class, whose instance becomes a real one as soon as it is given its old attributes."""

    def set_state(self: Any, state: dict[str, Any]) -> None:
        object.__setattr__(self, "__class__", kind)
        for base in kind.__mro__:
            state = _ADDED_ATTRIBUTES.get(base.__name__, {}) | state
        if isinstance(self, Problem):
            state["_latest"] = None
        if isinstance(self, Table) and "has_documents" not in state:
            state["has_documents"] = _are_documents(state["x_views"], max(state["joint"].shape))
        getattr(self, "__setstate__", vars(self).update)(state)
        if isinstance(self, TopicModel):
            self._derive()

    return type(kind.__name__, (kind,), {"__setstate__": set_state})


def _are_documents(views: Any, size: int) -> bool:
    """A table that was given no documents stored view i as the one word i."""
    return bool(views.shape[1] != size or (views != sparse.eye_array(*views.shape, format="csr")).nnz)
