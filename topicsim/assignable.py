"""Objects whose parameters can be assigned to, without leaving results of the old ones behind."""

from typing import Any, ClassVar

import numpy as np


class Assignable:
    """Each of `_PARAMETERS` is checked whenever it is set, and its array is read-only.

    `revision` counts the assignments since construction, so that whoever caches results can tell that they are old.
    """

    revision: int = 0
    _PARAMETERS: ClassVar[tuple[str, ...]] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._PARAMETERS:
            super().__setattr__(name, value)
            return
        replaces = name in vars(self)
        super().__setattr__(name, self._check_parameter(name, value))
        if replaces:
            self._derive()
            self.revision += 1

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Pickling and deep copying make arrays writeable again.
        for name in self._PARAMETERS:
            if isinstance(value := state.get(name), np.ndarray):
                value.flags.writeable = False

    def _set(self, **parameters: Any) -> None:
        """For a constructor, whose arguments need not be of the type that is kept."""
        for name, value in parameters.items():
            replaces = name in vars(self)
            vars(self)[name] = self._check_parameter(name, value)
            if replaces:  # the constructor was called again
                self.revision += 1

    def _check_parameter(self, name: str, value: Any) -> Any:
        raise NotImplementedError

    def _derive(self) -> None:
        """Compute again whatever is kept that depends on the parameters."""
