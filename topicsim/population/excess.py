"""From the errors of readouts that were fitted to samples, to an interval on the best linear risk."""

from dataclasses import dataclass, replace

import numpy as np

from topicsim.data import Floats
from topicsim.estimate import Estimate, Tail, Tails, approximate, between, capped, unbounded
from topicsim.population.landmarks import grouped_mean


@dataclass(frozen=True)
class Excesses:
    """Each row has three mean squares over a sample of views x: f_X's, and a readout's distance from f_X on the views
    that it was fitted to, and on others. The second is on average under the best readout's, and the third over it.

    The rows fall into `n_groups` independent runs. `floor` is ε_X, and `zero` is E[f²], the risk of w = 0.
    `above` is what a row of a kind that was not seen could add, as a share of E[f_X²]. With None the interval is
    Student's alone, and approximate. Unless the features are known to be bounded, the only upper limit is `zero`.
    """

    rows: Floats
    n_groups: int
    floor: Estimate
    zero: Estimate
    above: Tail | None
    is_bounded: bool

    def unexplained(self) -> Estimate:
        """The best readout's excess as a share of E[f_X²]."""
        lower, upper = self._shares()
        return between(lower, upper if self.is_bounded else unbounded(upper))

    def risk(self) -> Estimate:
        """Its value is that of the held-out views, and its interval spans both kinds."""
        lower, upper = map(self._risk_at, self._shares())
        lower = lower.with_tails(replace(lower.tails or Tails(), at_least=self.floor))
        return between(lower, capped(upper if self.is_bounded else unbounded(upper), self.zero))

    def _shares(self) -> tuple[Estimate, Estimate]:
        """In a ratio, most of the noise of the views cancels."""
        total, *errors = self.rows.T / (self.rows[:, 0].mean() or 1.0)
        lower, upper = (grouped_mean(each - each.mean() * (total - 1), self.n_groups) for each in errors)
        # Where groups share the views that they are fitted to, only the held-out errors show those views' noise.
        lower = Estimate(min(lower.value, 1.0), max(lower.stderr, upper.stderr), self.n_groups)
        if self.above is None:
            return approximate(lower), approximate(upper)
        below = Tail(lower.value / len(total))
        return lower.with_tails(Tails(below, floor=0.0)), upper.with_tails(Tails(above=self.above, floor=0.0))

    def held_out(self) -> Floats:
        """The risk of each row's readout."""
        return np.asarray(self.floor.value + self.rows[:, 2] * (self._explained / (self.rows[:, 0].mean() or 1.0)))

    @property
    def _explained(self) -> float:
        return max(self.zero.value - self.floor.value, 0.0)

    def _risk_at(self, share: Estimate) -> Estimate:
        at = min(share.value, 1.0)
        return self.floor * (1 - at) + self.zero * at + (share - at) * self._explained
