"""A shift of the law of X that keeps the law of Z and Y given X, and what it does to the landmarks' variance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim import Table
from topicsim.data import Floats
from topicsim.parameters import check_distribution
from verify.core.assumptions import Inapplicable, Subject, full_table, table_for
from verify.core.quantities import Inputs, Quantities, divided, variance


class Shifted:
    """g* is learned under p and used under q, in floats or in exact numbers. `q_x=None` is no shift."""

    def __init__(self, p: Quantities, q_x: Any) -> None:
        self.p = p
        self.q = p if q_x is None else Quantities(Inputs({"joint": p.joint * divided(q_x, p.p_x)[:, None], "f": p.f}))

    def weights(self, law: Any) -> Any:
        """The plug-in weight of each landmark drawn from `law`: f_Z·p_Z/law."""
        if ((law == 0) & (self.q.f_z * self.q.p_z != 0)).any():
            raise Inapplicable("the landmark law is 0 at a view where f_Z·q_Z is not")
        return divided(self.q.f_z * self.p.p_z, law)

    def variance(self, law: Any) -> Any:
        """V(a) = Var[f_Z·g*·p_Z/a], over X from q_X and an independent Z from a."""
        return variance(np.outer(self.q.p_x, law), self.p.odds * self.weights(law))

    def usefulness(self) -> Any:
        """|f_Z(z)|·√(Σ_x q(x)·p(z | x)²), to which the best law is proportional."""
        return np.abs(self.q.f_z) * (self.q.p_x @ divided(self.p.joint, self.p.p_x[:, None]) ** 2) ** 0.5

    def least_variance(self) -> Any:
        return self.usefulness().sum() ** 2 - self.q.label_mean**2


def table_and_shift(subject: Subject, shift: ArrayLike | None, merge: bool = True) -> tuple[Table, Floats]:
    """`shift` is q_X, over the rows of the full table. By default q favours the views whose f_X is large."""
    table = table_for(subject) if merge and shift is None else full_table(subject)
    if shift is None:
        tilted = table.p_x * np.exp(table.f_x / (np.abs(table.f_x).max() or 1))
        return table, tilted / tilted.sum()
    q_x = check_law(shift, "shift", len(table.p_x))
    if (q_x[table.p_x == 0] > 0).any():
        raise Inapplicable("the shift gives weight to a view that p never produces")
    return table, q_x


def check_law(law: ArrayLike, name: str, size: int) -> Floats:
    checked = check_distribution(law, name, ndim=1)
    if len(checked) != size:
        raise ValueError(f"{name} has {len(checked)} entries, but the table has {size} such views")
    return checked
