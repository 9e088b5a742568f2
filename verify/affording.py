"""`max_cost` limits one document. A check takes many, and must not run for hours unannounced."""

from topicsim import LDA, Problem
from topicsim.pairs import Pairs
from verify.streams import stream
from verify.subjects import Inapplicable, Subject

# In units of the model's max_cost: about ten minutes by default.
_MOST_COST = 60
_BLOCK = 128


def require_time(subject: Subject, n_joined: int, n_blocks: int = 0) -> None:
    """Refuse if so many joined documents, and the odds of so many blocks of 128 × 128 views, would take too long."""
    if not (isinstance(subject, Problem) and isinstance(model := subject.model, LDA)):
        return
    corpus = model.sample(_BLOCK, subject.lengths, stream(0, "cost"))
    each = float(model._routes.plan(corpus.x + corpus.z).cost.time.mean())
    block = Pairs(model._routes, corpus.x, corpus.z).product_time() if n_blocks else 0.0
    cost = n_joined * each + n_blocks * min(block, _BLOCK**2 * each)
    if cost > _MOST_COST * model.max_cost:
        raise Inapplicable(
            f"it is out of reach: its samples would cost about {cost:.1e} steps, over {_MOST_COST} times max_cost. "
            "Use shorter views or fewer topics, or raise LDA's max_cost"
        )
