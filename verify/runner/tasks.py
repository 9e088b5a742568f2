"""One piece of work in a worker, whose failure costs that piece alone."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from verify import provenance
from verify.runner.threads import one_thread


class Failure(NamedTuple):
    error: str


def attempt(versions: str, uses_torch: bool, work: Callable[..., Any], *arguments: Any) -> Any:
    """The work's result, or its Failure. It raises only if this worker's code is not the client's."""
    if versions != provenance.versions():
        raise ValueError(f"the client's code is not a worker's: {provenance.differences(versions)}")
    try:
        if uses_torch:
            import_module("contrastive.estimator")  # before the threads are limited
        with one_thread():
            return work(*arguments)
    except (Exception, SystemExit) as error:  # one bad cell must not cost the others
        return Failure(f"{type(error).__name__}: {error}")
