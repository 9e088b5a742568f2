"""Embeddings made of sampled hidden values θ, and the moments of r = P(x | θ)P(z | θ)/(P(x)P(z))."""

import numpy as np

from topicsim import LDA, Estimate, SingleTopic
from topicsim.data import Floats, Ints, chunks
from topicsim.models import dirichlet
from topicsim.roundoff import ROUNDOFF, of_probabilities
from verify.claims import monomials
from verify.core.assumptions import Inapplicable, Subject, affordable_table, dimension, topic_problem, usual_lengths

_BLOCK_ENTRIES = 2**18


class HiddenValues:
    """The moments are exact, from λ and the prior's moments. The draws use the topics, and no λ."""

    def __init__(self, subject: Subject) -> None:
        problem = topic_problem(subject)
        model, (m_x, m_z) = problem.model, usual_lengths(problem)
        if not isinstance(model, LDA | SingleTopic):
            raise Inapplicable(f"it needs the law of θ, as in LDA and SingleTopic, not {type(model).__name__}")
        orders = (2 * m_x, 2 * m_z), (m_x, m_x), (m_z, m_z)
        if not all(monomials.can_multiply(model, *pair) for pair in orders):
            raise Inapplicable(f"Var[r] needs the prior's moments of order {2 * (m_x + m_z)}, which are too many")
        self.model, self.table, self._order = model, affordable_table(problem), max(m_x, m_z, 1)
        table = self.table
        self._log_x, self._log_z = model.log_prob(table.x_views), model.log_prob(table.z_views)
        self.roundoff = max(ROUNDOFF, 2 * of_probabilities(self._log_x, self._log_z))
        on_x, on_z = monomials.ratios(model, table.x_views, m_x), monomials.ratios(model, table.z_views, m_z)
        square_x = monomials.collected(model, on_x.T @ (table.p_x[:, None] * on_x), m_x)
        square_z = monomials.collected(model, on_z.T @ (table.p_z[:, None] * on_z), m_z)
        self.second_moment = float(square_x @ monomials.prior_products(model, 2 * m_x, 2 * m_z) @ square_z)
        # Weighted by √P(x)P(z), so that sums of squares are means over independent views.
        root = np.sqrt(table.p_x)[:, None] * np.sqrt(table.p_z)
        mean, odds = root * (on_x @ monomials.prior_products(model, m_x, m_z) @ on_z.T), root * table.odds()
        self.odds_moment, self.bias = float((odds**2).sum()), float(np.linalg.norm(mean - odds))
        self.variance = self.second_moment - float((root * mean).sum()) ** 2
        self.error_of_one = self.second_moment - 2 * float((mean * odds).sum()) + self.odds_moment

    def drawn_error(self, n_hidden: int, n_draws: int, rng: np.random.Generator) -> Estimate:
        """E E_⊗[(η·ψ − g*)²] over draws of n_hidden values.

        With a small α or a rare topic, most of it comes from values too rare to be drawn. So in half
        of the draws one value is spread over the whole simplex, and each draw is weighted back.
        """
        width = n_hidden * max(*self.table.joint.shape, dimension(self.model, self._order), n_hidden)
        blocks = []
        for part in chunks(n_draws, _BLOCK_ENTRIES // width):
            size = part.stop - part.start
            theta = self.model.sample(size * n_hidden, (0, 0), rng).theta.reshape(size, n_hidden, -1).copy()
            moved = rng.random(size) < 0.5
            theta[moved, 0] = self._spread(int(moved.sum()), rng)
            tilt = 0.5 + 0.5 * self._spread_density(theta.reshape(size * n_hidden, -1))
            blocks.append(self.errors(theta) / tilt.reshape(size, n_hidden).mean(axis=1))
        return Estimate.mean_of(np.concatenate(blocks))

    def errors(self, theta: Floats) -> Floats:
        """E_⊗[(η·ψ − g*)²] for each set of hidden values in a (draws, m, K) array."""
        table, (n_draws, n_hidden, _) = self.table, theta.shape
        flat = theta.reshape(n_draws * n_hidden, -1)
        eta = monomials.lifts(self.model, table.x_views, self._log_x, flat).T
        psi = monomials.lifts(self.model, table.z_views, self._log_z, flat).T
        cross = ((eta @ table.joint) * psi).reshape(n_draws, -1).sum(axis=1) / n_hidden
        left, right = (
            (side * np.sqrt(mass)).reshape(n_draws, n_hidden, -1) for side, mass in ((eta, table.p_x), (psi, table.p_z))
        )
        own = ((left @ left.mT) * (right @ right.mT)).sum(axis=(1, 2)) / n_hidden**2
        return np.asarray(own - 2 * cross + self.odds_moment)

    def _spread(self, size: int, rng: np.random.Generator) -> Floats:
        """θ from the prior tilted by a random monomial."""
        model = self.model
        if isinstance(model, SingleTopic):
            return np.asarray(np.eye(model.n_topics)[rng.choice(np.flatnonzero(model.prior), size)])
        exponents, chances = self._tilts()
        counts = rng.multinomial(size, chances)
        draws = [dirichlet.draw(model.alpha + a, n, rng) for a, n in zip(exponents, counts, strict=True) if n]
        return np.vstack([np.zeros((0, model.n_topics)), *draws])

    def _spread_density(self, theta: Floats) -> Floats:
        """The density of `_spread` against the prior."""
        model = self.model
        if isinstance(model, SingleTopic):
            return np.asarray((theta[:, model.prior > 0] / model.prior[model.prior > 0]).mean(axis=1))
        exponents, chances = self._tilts()
        weights: Floats = chances * np.exp(-dirichlet.log_moments(model.alpha, exponents))
        return monomials.powers(theta, exponents) @ weights

    def _tilts(self) -> tuple[Ints, Floats]:
        """The monomials and their chances, which are the same in total for faces of each dimension."""
        exponents = self.model.exponents(self._order)
        n_topics = (exponents > 0).sum(axis=1)
        weights = 1 / np.bincount(n_topics)[n_topics]
        return exponents, weights / weights.sum()
