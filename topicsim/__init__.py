"""The truth: topic models, their documents, exact posteriors and population risks."""

from topicsim.data import Critic, counts
from topicsim.estimate import Estimate
from topicsim.lda.fitted import from_fitted
from topicsim.lda.model import LDA
from topicsim.lda.smc import Estimates, SequentialMonteCarlo, UnevenRunsWarning
from topicsim.limits import OutOfReach
from topicsim.models.base import TopicModel, anchor_topics, block_topics, dirichlet_topics, separated_topics
from topicsim.models.documents import Corpus, Poisson
from topicsim.models.finite_priors import PointPrior, SingleTopic
from topicsim.population.label import Label
from topicsim.population.problem import Problem
from topicsim.population.readout import LinearFit
from topicsim.population.table import LabelledTable, Table
from topicsim.problems.bracket import bracket_redundancy
from topicsim.problems.dial import with_redundancy
from topicsim.problems.shared_words import shared_words
from topicsim.problems.tasks import TASKS, task

__all__ = [
    "LDA",
    "TASKS",
    "Corpus",
    "Critic",
    "Estimate",
    "Estimates",
    "Label",
    "LabelledTable",
    "LinearFit",
    "OutOfReach",
    "PointPrior",
    "Poisson",
    "Problem",
    "SequentialMonteCarlo",
    "SingleTopic",
    "Table",
    "TopicModel",
    "UnevenRunsWarning",
    "anchor_topics",
    "block_topics",
    "bracket_redundancy",
    "counts",
    "dirichlet_topics",
    "from_fitted",
    "separated_topics",
    "shared_words",
    "task",
    "with_redundancy",
]
