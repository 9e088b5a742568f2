"""One position of the dial: the model, the view lengths and the label that it stands for."""

import copy
from dataclasses import dataclass

import numpy as np

from topicsim import dirichlet
from topicsim.compositions import compositions, log_multinomial
from topicsim.data import Floats
from topicsim.estimate import Estimate
from topicsim.label import Label
from topicsim.lda import LDA
from topicsim.model import TopicModel
from topicsim.problem import Problem
from topicsim.sampling import Length
from topicsim.single import SingleTopic
from topicsim.topics import separated_topics

Measured = dict[str, Estimate]


@dataclass(frozen=True)
class Setting:
    """`base` is the user's model. Without one, the topics are blocks. Either is blended by `separation`."""

    family: str
    n_topics: int
    vocab_size: int
    lengths: tuple[Length, Length]
    label: str | Label
    alpha: float
    private: bool
    base: TopicModel | None = None
    separation: float = 1.0

    def model(self) -> TopicModel:
        if self.base is None:
            topics = separated_topics(self.n_topics, self.vocab_size, self.separation)
            return LDA(topics, self.alpha) if self.family == "lda" else SingleTopic(topics)
        return blended(self.base, self.separation)

    def form(self) -> Floats:
        """A named label as θᵀ·form·θ."""
        if self.label == "purity":
            return np.eye(self.n_topics)
        if self.label == "linear":
            return np.tile(np.linspace(-1, 1, self.n_topics), (self.n_topics, 1))
        # Two topics at ±1 would have the same square.
        positions = np.linspace(-1 if self.n_topics > 2 else 0, 1, self.n_topics)
        return np.outer(positions, positions)

    def scaled_label(self, shift: float = 0.0, scale: float = 1.0, weights: tuple[float, float] = (0, 0)) -> Label:
        if isinstance(own := self.label, Label):
            quadratic = None if own.quadratic is None else scale * own.quadratic
            return Label(scale * (own.topic - shift), quadratic, own.word, scale * own.x_weight, scale * own.z_weight)
        linear = self.label == "linear"
        topic = (self.form()[0] if linear else np.zeros(self.n_topics)) - shift
        # Words 0 and 1 share a block, so their difference is noise that no other term can predict.
        word = np.pad([1.0, -1.0], (0, self.vocab_size - 2)) if any(weights) else None
        return Label(scale * topic, None if linear else scale * self.form(), word, *weights)

    def problem(self) -> Problem:
        return Problem(self.model(), self.lengths, self.scaled_label())

    def fits(self) -> bool:
        model, label = self.model(), self.scaled_label(weights=(float(self.private), 0))
        return Problem(model, self.lengths, label).has_table(merge=True)

    @property
    def is_disjoint(self) -> bool:
        return self.separation == 1 and self.base is None and isinstance(self.label, str)

    def exact_eps(self) -> float:
        """ε/Var f, for a setting that `fits`."""
        if self.is_disjoint:
            return self._disjoint_eps() if self.family == "lda" else 0.0
        problem = self.problem()
        return share_of_variance(problem.eps(), problem.label_variance())

    def closed_form(self) -> Measured | None:
        """Under LDA with disjoint topics, n words explain n/(α₀ + n) of a linear label's variance."""
        if not (self.is_disjoint and self.family == "lda" and self.label == "linear"):
            return None
        total, (x_length, z_length) = self.alpha * self.n_topics, self.word_counts()
        variance = float(self.form()[0].var()) / (total + 1)
        of_x, of_z, of_both = (variance * total / (total + n) for n in (x_length, z_length, x_length + z_length))
        values = {"label_mean": 0.0, "label_variance": variance - of_both, "eps_x": of_x - of_both}
        return {name: Estimate(value) for name, value in (values | {"eps_z": of_z - of_both}).items()}

    def word_counts(self) -> tuple[int, int]:
        first, second = self.lengths
        if not (isinstance(first, int) and isinstance(second, int)):
            raise ValueError(f"lengths={self.lengths}: Poisson lengths need model=, and cannot be dialled themselves")
        return first, second

    def _disjoint_eps(self) -> float:
        """Disjoint topics reveal their counts, so ε = 1 − Var f_X/Var f needs no table."""
        alpha, nothing = np.full(self.n_topics, self.alpha), compositions(0, self.n_topics)

        def explained_variance(length: int) -> float:
            seen = compositions(length, self.n_topics)
            mass = np.exp(log_multinomial(seen) + dirichlet.log_moments(alpha, seen))
            means = dirichlet.quadratic_means(alpha, seen, nothing, self.form())[:, 0]
            return float(np.cov(means, aweights=mass, ddof=0))

        return 1 - explained_variance(min(self.word_counts())) / explained_variance(sum(self.word_counts()))


def blended(model: TopicModel, separation: float) -> TopicModel:
    """A copy with each topic moved toward their mean: all the way at 0, and not at all at 1."""
    result = copy.copy(model)
    result.topics = (1 - separation) * model.topics.mean(axis=0) + separation * model.topics
    return result


def share_of_variance(eps: Estimate, variance: Estimate) -> float:
    if not variance.value > 1e-24:
        raise ValueError("label: its mean is the same given any document, so there is no ε to set")
    return eps.value / variance.value
