"""The home route, for topics β_kw = c_w + d_w·1[k = j(w)]: a word has one rate in its home topic, and one elsewhere.

Since Σθ = 1, θ·β_w = c_w + d_w·θ_j(w), so a document's likelihood is ∏_k q_k(θ_k), with each q_k a polynomial in one
variable. Weight coefficient i of q_k by (α_k)_i, multiply the K results, and divide the coefficient of degree d by
(α₀)_d: the sum is P. Every term is positive, and the work is O(n²) at any K.
"""

from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import numpy as np

from topicsim.data import Floats, Ints, Rows, by_length
from topicsim.limits import Cost
from topicsim.logspace import log
from topicsim.threads import in_pieces

if TYPE_CHECKING:
    from topicsim.kernels.home import Tables

Task: TypeAlias = Literal["log_prob", "means", "quadratic", "draw"]  # in the order that the kernel numbers them

# Rates that were equal differ by this much once each topic has been divided by its own sum.
_ROUNDOFF = 32 * np.finfo(np.float64).eps
# Underflow costs a plain sum under 1e-308 a term, which leaves 28 digits for the terms' number and for accuracy.
_LOG_FLOOR = np.log(1e-280)
# Plain numbers usually have the range for this many words. Each document is checked, and redone in logs if need be.
USUALLY_PLAIN = 512
_LONGEST_TRIED_PLAIN = 1500
# The steps for each topic, for each word, and for each pair of words in plain numbers and in logs.
_PER_TOPIC, _PER_WORD, _PLAIN, _IN_LOGS = 50.0, 20.0, 0.25, 3.0
_SHARE_FOR_A_PAIR = 0.3


class Home:
    """Probabilities are those of words scaled to a largest rate of 1, so that c_w + d_w = 1."""

    def __init__(self, homes: Ints, background: Floats, alpha: Floats) -> None:
        self.homes, self.rates, self.alpha = homes, np.column_stack([background, 1 - background]).ravel(), alpha

    @classmethod
    def of(cls, words: Floats, alpha: Floats) -> "Home | None":
        """None unless each row of `words` has at most one entry above its least."""
        background = words.min(axis=1)
        above = words > background[:, None] * (1 + _ROUNDOFF)
        return cls(words.argmax(axis=1), background, alpha) if above.sum(axis=1).max() <= 1 else None

    def cost(self, lengths: Ints | int, task: Task = "means") -> Cost:
        n, n_topics = np.asarray(lengths, dtype=np.float64), len(self.alpha)
        time = _PER_TOPIC * (n_topics + 4) + _PER_WORD * n + np.where(n <= USUALLY_PLAIN, _PLAIN, _IN_LOGS) * n**2
        return Cost(time * (1 + n_topics / 6 if task == "quadratic" else 1), 8.0 * (8 * n_topics + 8) * (n + 128))

    def pair_time(self, length: int) -> float:
        """The steps for one of the pairs of `joined_log_prob`."""
        return _SHARE_FOR_A_PAIR * float(self.cost(length).time)

    def evaluate(self, docs: Rows, rows: Ints, length: int, task: Task, given: Floats, max_cost: float) -> Floats:
        """For documents of one length: log P, and then the posterior mean, the mean of the `given` quadratic form,
        or the exponents that each row's K + 1 `given` uniform numbers draw."""
        from topicsim.kernels import home as kernels

        n_results, code = {"log_prob": 0, "quadratic": 1}.get(task, len(self.alpha)), get_args(Task).index(task)
        result, cost = np.full((len(rows), 1 + n_results), np.nan), self.cost(length, task)

        def run(todo: Ints, in_logs: bool | None) -> None:
            tables = self._tables(length, 0 if task == "draw" else code, in_logs)

            def work(piece: slice) -> None:
                part = todo[piece]
                found, own = result[part], given[part] if task == "draw" else given
                kernels.evaluate(docs, rows[part], tables, code, own, in_logs, found)
                result[part] = found

            if tables.floor < np.inf:
                in_pieces(work, len(todo), float(cost.time), most_threads=cost.at_once(max_cost))

        if length <= _LONGEST_TRIED_PLAIN:
            run(np.arange(len(rows)), None)
        if len(rest := np.flatnonzero(np.isnan(result[:, 0]))):
            run(rest, True)
        return result

    def log_prob(self, docs: Rows, lengths: Ints, max_cost: float) -> Floats:
        result = np.empty(len(lengths))
        for length, rows in by_length(lengths, np.arange(len(lengths))):
            result[rows] = self.evaluate(docs, rows, length, "log_prob", np.empty((0, 0)), max_cost)[:, 0]
        return result

    def joined_log_prob(self, x: Rows, z: Rows, length: int) -> Floats:
        """For all pairs, of at most `length` words together. It is NaN where plain numbers lack the range."""
        from topicsim.kernels import home as kernels

        tables, n_rows, n_columns = self._tables(length, 0, None), len(x.offsets) - 1, len(z.offsets) - 1
        starts = np.zeros(n_columns * len(self.alpha) + 1, np.int64)
        coefficients, result = np.empty(len(starts) + z.counts.sum()), np.empty((n_rows, n_columns))
        kernels.likelihoods(z, tables, starts, coefficients)

        def work(piece: slice) -> None:
            found = result[piece]
            kernels.joined(x, np.arange(piece.start, piece.stop), starts, coefficients, tables, found)
            found[~(found > tables.floor)] = np.nan
            np.log(found, out=found)

        in_pieces(work, n_rows, n_columns * self.pair_time(length))
        return result

    def _tables(self, length: int, degree: int, in_logs: bool | None) -> "Tables":
        """In the unit s, the geometric mean of α₀ + i, no product of terms exceeds 1. So a term that underflows
        moves the sum by less than 1e-308 times the largest weight."""
        from topicsim.kernels.home import Tables
        from topicsim.kernels.vectors import LANES

        alpha, total, steps = self.alpha[:, None], self.alpha.sum(), np.arange(length + 2)
        s, t = np.exp(np.log(total + steps[:length]).sum() / max(length, 1)), total + length + 1
        factors = np.ones((len(alpha) + 1, length + 1))
        factors[:-1, 1:], factors[-1, 1:] = (alpha + steps[:length]) / s, s / (total + steps[:length])
        raising, extra = (alpha + steps) / t, t / (total + (steps[:-1] + np.arange(degree)[:, None]))
        logs, log_extra = np.cumsum(np.log(factors), axis=1), np.log(extra).sum(axis=0)
        if in_logs:
            rates, floor, zero = log(self.rates), 0.0, -np.inf
            parts = logs[:-1], np.log(raising), np.array([logs[-1], logs[-1] + log_extra])
        else:
            log_floor = _LOG_FLOOR + (logs[-1] + log_extra).max() - degree * np.log(raising.min())
            rates, floor, zero = self.rates, float(np.exp(log_floor)) if log_floor < 0 else np.inf, 0.0
            with np.errstate(over="ignore", invalid="ignore"):
                # A running product keeps more digits than the logs do, until it has once underflowed.
                plain = np.where(np.minimum.accumulate(logs, axis=1) > -700, np.cumprod(factors, axis=1), np.exp(logs))
                parts = plain[:-1], raising, np.array([plain[-1], plain[-1] * extra.prod(axis=0)])
        width = (length // LANES + 4) * LANES
        padded = [np.full((len(part), width), zero) for part in parts]
        for table, part in zip(padded, parts, strict=True):
            table[:, : part.shape[1]] = part
        return Tables(len(alpha), width, floor, self.homes, rates, *(table.ravel() for table in padded))
