"""The learner: counts in, ĝ and embeddings out. It never sees the true model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contrastive.embedding import ClippingWarning, LandmarkEmbedding
    from contrastive.estimator import OddsEstimator
    from contrastive.text.embedding import ContrastiveEmbedding

__all__ = ["ClippingWarning", "ContrastiveEmbedding", "LandmarkEmbedding", "OddsEstimator"]

# Each name is imported when first used. torch takes seconds to import, and embedding with g* does not need it.
_MODULES = {"OddsEstimator": "estimator", "ContrastiveEmbedding": "text.embedding"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'embedding')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
