"""`max_cost` limits one document. A check takes many, and must not run for hours unannounced."""

import numpy as np

from topicsim import LDA, Poisson, Problem, Table, TopicModel, lattice
from topicsim.compositions import n_compositions
from topicsim.lda import time_of_pairs
from topicsim.problem import sample_of
from topicsim.sampling import Length
from topicsim.streams import stream
from verify.problems.subjects import Inapplicable, Subject, table_of

# In units of the model's max_cost: about ten minutes by default.
_MOST_COST = 60
_BLOCK = 128
_QUICK_COST = 3e9
MOST_ENTRIES = 10**7
_RESAMPLING_STEPS = 5e9


def require_time(subject: Subject, n_joined: int, n_blocks: int = 0) -> None:
    """Refuse if so many joined documents, and the odds of so many blocks of 128 × 128 views, would take too long."""
    if not (isinstance(subject, Problem) and isinstance(model := subject.model, LDA)):
        return
    corpus = model.sample(_BLOCK, subject.lengths, stream(0, "cost"))
    each, block = time_of_pairs(model, corpus.x, corpus.z)
    cost = n_joined * each + n_blocks * block
    if cost > _MOST_COST * model.max_cost:
        raise Inapplicable(
            f"it is out of reach: its samples would cost about {cost:.1e} steps, over {_MOST_COST} times max_cost. "
            "Use shorter views or fewer topics, or raise LDA's max_cost; topicsim.bracket_redundancy still brackets ε"
        )


def affordable_efforts(problem: Problem) -> list[int]:
    """The factors by which an undecided check may enlarge the problem's sample, and still take seconds."""
    steps = problem.n_samples * sample_of(problem).proposal.steps_per_pair
    return [effort for effort in (1, 4, 16) if effort == 1 or effort * steps <= _RESAMPLING_STEPS]


def steps_per_odds(problem: Problem) -> float:
    """What one more pair adds to a large call of `log_odds`."""
    if not isinstance(model := problem.model, LDA):
        return 30.0 + len(getattr(model, "points", model.topics)) / 10
    return 30.0 + steps_per_lda_odds(model, problem.lengths)


def steps_per_lda_odds(model: LDA, lengths: tuple[Length, Length]) -> float:
    corpus = model.sample(4 * _BLOCK, lengths, stream(0, "cost"))
    return time_of_pairs(model, corpus.x, corpus.z)[1] / (4 * _BLOCK) ** 2


def on_corners(model: TopicModel) -> bool:
    """Whether π has the same K columns at every order, as it does when θ is a corner."""
    return not isinstance(model, LDA) and int(model.exponents(2)[0].sum()) == 1


def dimension(model: TopicModel, order: int) -> int:
    return model.n_topics if on_corners(model) else n_compositions(order, model.n_topics)


def affordable(model: TopicModel, n_words: int, n_docs: int = 1) -> bool:
    """Whether the exact posteriors of so many documents of this length take seconds."""
    size = model.n_topics
    return on_corners(model) or (
        dimension(model, n_words) * size <= MOST_ENTRIES
        and lattice.cost(n_words, size, False).time * n_docs <= _QUICK_COST
    )


def require_affordable(model: TopicModel, n_words: int, n_docs: int = 1) -> None:
    if not affordable(model, n_words, n_docs):
        raise Inapplicable(f"it needs exact posteriors, too costly with {model.n_topics} topics and {n_words} words")


def affordable_table(subject: Subject, merge: bool) -> Table:
    """`table_of`, where few words do not make up for a lattice that is out of reach."""
    if isinstance(subject, Problem) and subject.has_table(merge):
        require_affordable(subject.model, sum(usual_lengths(subject)))
    return table_of(subject, merge)


def usual_lengths(problem: Problem) -> tuple[int, int]:
    """The lengths of the views; for a Poisson length, its mean rounded up."""
    first, second = (int(np.ceil(n.mean)) if isinstance(n, Poisson) else n for n in problem.lengths)
    return first, second
