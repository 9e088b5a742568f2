"""Arrays that know which view each axis runs over.

NumPy lines a vector up with the last axis, so on a square table f − f_X would silently run along the columns.
"""

from typing import Any

import numpy as np

Axes = tuple[str | None, ...]

_CELLS = ("x", "z")
AXES: dict[str, Axes] = {
    **dict.fromkeys(("joint", "f", "odds"), _CELLS),
    **dict.fromkeys(("p_x", "f_x", "mu"), ("x",)),
    **dict.fromkeys(("p_z", "f_z"), ("z",)),
}
_SAY_WHICH = "write h[:, None] for a function of X, and h[None, :] for a function of Z"


class LabelledArray(np.ndarray[Any, Any]):
    """`axes` has "x", "z" or None for each axis, and `table` is the shape of the table.

    A vector over X combined with one over Z is a function of both, whose values are in `cells`. On a square table it
    is also the vector that NumPy makes of the two, entry by entry.
    """

    axes: Axes
    table: tuple[int, ...]
    cells: Any

    def __array_finalize__(self, source: Any) -> None:
        same = self.ndim == 1 and isinstance(source, LabelledArray) and source.shape == self.shape
        self.axes = source.axes if same else (None,) * self.ndim
        self.table, self.cells = getattr(source, "table", ()), None

    def __getitem__(self, index: Any) -> Any:
        found, parts = self._paired()[index], index if isinstance(index, tuple) else (index,)
        if not all(part is None or (isinstance(part, slice) and part == slice(None)) for part in parts):
            return found
        rest = iter(self.axes)
        return with_axes(found, (*[None if part is None else next(rest) for part in parts], *rest), self.table)

    @property
    def T(self) -> Any:
        return with_axes(self._paired().T, self.axes[::-1], self.table)

    def transpose(self, *order: Any) -> Any:
        return self.T if order in ((), (None,)) else self._paired().transpose(*order)

    def copy(self, order: Any = "C") -> Any:
        return with_axes(np.asarray(self).copy(order), self.axes, self.table, self.cells)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc.signature is None and ufunc.nout == 1 and not options:
            return _entrywise(ufunc, inputs, self.table)
        options = {name: _unwrapped(value) for name, value in options.items()}
        result, axes = getattr(ufunc, method)(*_unwrapped(inputs), **options), _axes_of(inputs[0])
        if ufunc is np.matmul and np.ndim(result) in (1, 2):
            return with_axes(result, (*axes[:-1], *_axes_of(inputs[1])[1:]), self.table)
        if method == "reduce" and len(axes) == 2 and np.ndim(result) == 1:
            return with_axes(result, (axes[1] if options.get("axis", 0) in (0, -2, (0,)) else axes[0],), self.table)
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where and len(args) == 3:
            return _entrywise(np.where, args, self.table)
        return super().__array_function__(function, types, args, kwargs)

    def _paired(self) -> Any:
        """The plain array. A mix of both views has one only on a square table, where it is taken entry by entry."""
        if self.cells is not None and self.ndim == 2:
            raise TypeError(
                "it mixes a vector over X with a vector over Z. Give the mix to q.mean_square, q.risk, q.given_x or "
                f"q.given_z, or else {_SAY_WHICH}"
            )
        return np.asarray(self)

    # h -= … must not change the quantity that h started as.
    __iadd__, __isub__ = np.ndarray.__add__, np.ndarray.__sub__  # type: ignore[assignment]
    __imul__, __itruediv__ = np.ndarray.__mul__, np.ndarray.__truediv__  # type: ignore[assignment]


def with_axes(values: Any, axes: Axes, table: tuple[int, ...], cells: Any = None) -> LabelledArray:
    result = np.asarray(values).view(LabelledArray)
    result.axes, result.table, result.cells = axes, table, cells
    return result


def on_cells(h: Any, table: tuple[int, ...], plain_is_x: bool = False) -> Any:
    """A function of the views as a plain array that broadcasts against the table."""
    if isinstance(h, LabelledArray) and h.cells is not None:
        return h.cells
    values, axes = np.asarray(h), _axes_of(h)
    if values.ndim == 1:
        (view,) = axes
        if view is None and table[0] == table[1] > 1 and not plain_is_x:
            raise TypeError(f"on a square table a plain vector could be a function of either view: {_SAY_WHICH}")
        is_x = view == "x" or (view is None and (plain_is_x or len(values) == table[0]))
        values, axes = values[:, None] if is_x else values[None], _CELLS
    if values.ndim and not (
        values.ndim == 2
        and all(size in (1, full) for size, full in zip(values.shape, table, strict=True))
        and all(view in (None, wanted) for view, wanted in zip(axes, _CELLS, strict=True))
    ):
        raise TypeError(f"a function of the views needs a row for each X and a column for each Z: {_SAY_WHICH}")
    return values


def _entrywise(function: Any, inputs: Any, table: tuple[int, ...]) -> Any:
    axes = [_axes_of(each) for each in inputs]
    mixes = [getattr(each, "cells", None) is not None for each in inputs]
    matrices = [each for each, mix in zip(axes, mixes, strict=True) if len(each) > 1 and not mix]
    if any(mixes) or (("x",) in axes and ("z",) in axes):
        if not matrices and (None,) in [each for each, mix in zip(axes, mixes, strict=True) if not mix]:
            return function(*_unwrapped(inputs))
        cells = function(*(on_cells(each, table) for each in inputs))
        if matrices:
            return with_axes(cells, _CELLS, table)
        paired = function(*_unwrapped(inputs)) if table[0] == table[1] else cells
        return with_axes(paired, (None,) * paired.ndim, table, cells)
    arrays = list(_unwrapped(inputs))
    for index, each in enumerate(axes):
        if matrices and each in (("x",), ("z",)) and _is_column(each[0], inputs, table):
            arrays[index], axes[index] = arrays[index][:, None], (each[0], None)
    result = function(*arrays)
    named = [{each[-at] for each in axes if len(each) >= at} - {None} for at in range(np.ndim(result), 0, -1)]
    return with_axes(result, tuple(views.pop() if len(views) == 1 else None for views in named), table)


def _is_column(view: str | None, inputs: Any, table: tuple[int, ...]) -> bool:
    """Whether a vector over `view` belongs with the first axis of the matrix that it meets."""
    matrix = next(each for each in inputs if np.ndim(each) > 1)
    axes = _axes_of(matrix)
    if view == "x" and axes == (None, None) and np.shape(matrix) == table and table[1] > 1:
        if table[0] == table[1]:
            raise TypeError(f"on a square table a vector over X could meet either axis of a plain matrix: {_SAY_WHICH}")
        return True
    return len(axes) == 2 and axes[1] not in (view, None) and (axes[0] == view or np.shape(matrix)[0] == 1)


def _axes_of(value: Any) -> Axes:
    return value.axes if isinstance(value, LabelledArray) else (None,) * np.ndim(value)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_unwrapped, value))
    return value._paired() if isinstance(value, LabelledArray) else value
