"""The truth: topic models, their documents, exact posteriors and population risks."""

from topicsim.bracket import bracket_redundancy
from topicsim.cost import OutOfReach
from topicsim.data import Critic, counts
from topicsim.dial import with_redundancy
from topicsim.estimate import Estimate
from topicsim.fitted import from_fitted
from topicsim.label import Label
from topicsim.labelled import LabelledTable
from topicsim.lda import LDA
from topicsim.model import TopicModel
from topicsim.overlap import shared_words
from topicsim.points import PointPrior
from topicsim.problem import Problem
from topicsim.readout import LinearFit
from topicsim.sampling import Corpus, Poisson
from topicsim.sequential import Estimates, SequentialMonteCarlo, UnevenRunsWarning
from topicsim.single import SingleTopic
from topicsim.table import Table
from topicsim.tasks import TASKS, task
from topicsim.topics import anchor_topics, block_topics, dirichlet_topics, separated_topics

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
