"""The learner: counts in, ĝ and embeddings out. It never sees the true model."""

from typing import TYPE_CHECKING, Any

from contrastive.embedding import ClippingWarning, LandmarkEmbedding

if TYPE_CHECKING:
    from contrastive.documents import ContrastiveEmbedding
    from contrastive.estimator import OddsEstimator

__all__ = ["ClippingWarning", "ContrastiveEmbedding", "LandmarkEmbedding", "OddsEstimator"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and embedding with g* does not need it.
    if name == "OddsEstimator":
        from contrastive.estimator import OddsEstimator

        return OddsEstimator
    if name == "ContrastiveEmbedding":
        from contrastive.documents import ContrastiveEmbedding

        return ContrastiveEmbedding
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
