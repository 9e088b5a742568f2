"""A table that knows the whole law of its label."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim.data import CountsLike, Floats
from topicsim.parameters import check_array, check_distribution
from topicsim.table import Table


class LabelledTable(Table):
    """A Table whose label takes finitely many `values`: `law[i, j, k]` = P(Y = values[k] | X = i, Z = j).

    >>> LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[1, 0], [0.25, 0.75]]]).f.tolist()
    [[-1.0, 0.5]]
    """

    def __init__(
        self,
        joint: ArrayLike,
        values: ArrayLike,
        law: ArrayLike,
        x_views: CountsLike = None,
        z_views: CountsLike = None,
    ) -> None:
        self.values = check_array(values, "values", ndim=1)
        given, shape = check_array(law, "law", ndim=3), (*check_array(joint, "joint", ndim=2).shape, len(self.values))
        if given.shape != shape:
            raise ValueError(f"law has shape {given.shape}, but joint and values call for {shape}")
        cells = [check_distribution(given[i, j], f"law[{i}][{j}]", ndim=1) for i, j in np.ndindex(shape[:2])]
        self.law: Floats = check_array(np.reshape(cells, shape), "law")
        super().__init__(joint, self.law @ self.values, x_views, z_views)

    def _with(self, name: str, value: Any) -> Table | None:
        if name == "f":
            raise AttributeError("f follows from the label's values and law: assign to those")
        given = self._arguments("joint", "values", "law")
        return LabelledTable(**given | {name: value}) if name in given else None
