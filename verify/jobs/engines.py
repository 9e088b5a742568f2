"""Where tasks run: in this process, in loky's workers, or on a Dask cluster."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

import loky

from topicsim.data import check_integer
from verify.jobs.tasks import Failure
from verify.jobs.threads import WORKER_ENVIRONMENT

Key = TypeVar("Key")
Task = Callable[[], Any]

_DIED = Failure("its worker died, perhaps for lack of memory")
_CONNECT_SECONDS = 10


class InProcess:
    def outcomes(self, tasks: Iterable[tuple[Key, Task]]) -> Iterator[tuple[Key, Any]]:
        """Each task's result, as soon as it has one."""
        return ((key, task()) for key, task in tasks)

    def close(self) -> None:
        pass


class LocalWorkers:
    def __init__(self, n_workers: int) -> None:
        self._n_workers = n_workers
        self._pool = self._new_pool()

    def outcomes(self, tasks: Iterable[tuple[Key, Task]]) -> Iterator[tuple[Key, Any]]:
        waiting = iter(tasks)
        while True:
            # One death takes the whole pool with it. Each task that was in it runs again alone, to find the cause.
            lost: list[tuple[Key, Task]] = []
            for key, task, future in _completed(self._submit, waiting, lambda: 0 if lost else 2 * self._n_workers):  # noqa: B023
                if isinstance(future.exception(), BrokenExecutor):
                    lost.append((key, task))
                else:
                    yield key, future.result()
            if not lost:
                return
            self._restart()
            for key, task in lost:
                yield key, self._alone(task)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _submit(self, task: Task) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future = self._pool.submit(task)
        except BrokenExecutor as error:
            future.set_exception(error)
        return future

    def _alone(self, task: Task) -> Any:
        with suppress(BrokenExecutor):
            return self._submit(task).result()
        self._restart()
        return _DIED

    def _restart(self) -> None:
        self.close()
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        # loky starts fresh interpreters: a forked child dies in numba's kernels.
        return loky.ProcessPoolExecutor(
            self._n_workers, initializer=_follow_client, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
        )


class DaskCluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ValueError('scheduler needs the dask extra: run pip install ".[dask]" in a clone') from None
        self._dask: Any = distributed
        self._address, self._n_threads, self._counted_at = address, -1, -float("inf")
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"scheduler: no Dask scheduler answers at {address!r} ({error})") from error

    def outcomes(self, tasks: Iterable[tuple[Key, Task]]) -> Iterator[tuple[Key, Any]]:
        for key, _, future in _completed(self._client.get_executor(pure=False).submit, iter(tasks), self._room):
            try:
                outcome = future.result()
            except self._dask.KilledWorker:  # after Dask has tried it on several
                outcome = _DIED
            except CancelledError:
                raise self._lost() from None
            except (ImportError, RuntimeError) as error:
                raise ValueError(
                    f"the cluster cannot load a task: install the same topic-verify there ({error})"
                ) from error
            yield key, outcome

    def close(self) -> None:
        self._client.close()

    def _room(self) -> int:
        """Enough to keep the cluster busy as it grows."""
        if self._client.status != "running":
            raise self._lost()
        if time.monotonic() - self._counted_at > 5:
            n_threads = sum(self._client.nthreads().values())
            if n_threads == 0 != self._n_threads:
                print(f"waiting for a worker to join {self._address}", file=sys.stderr)
            self._n_threads, self._counted_at = n_threads, time.monotonic()
        return max(64, 2 * self._n_threads)

    def _lost(self) -> ConnectionError:
        return ConnectionError(f"lost the scheduler at {self._address}: repeat the command to do what is missing")


Engine = InProcess | LocalWorkers | DaskCluster


def start_engine(jobs: int, scheduler: str | None, n_tasks: int) -> Engine:
    if scheduler is not None:
        return DaskCluster(scheduler)
    n_workers = min(loky.cpu_count() if jobs == -1 else jobs, n_tasks)
    return LocalWorkers(n_workers) if n_workers > 1 or (n_workers == 1 and jobs != 1) else InProcess()


def _completed(
    submit: Callable[[Task], Future[Any]], tasks: Iterator[tuple[Key, Task]], room: Callable[[], int]
) -> Iterator[tuple[Key, Task, Future[Any]]]:
    """Only `room()` tasks are submitted at a time, so that memory does not grow with the grid."""
    running: dict[Future[Any], tuple[Key, Task]] = {}
    while True:
        for key, task in islice(tasks, max(0, room() - len(running))):
            running[submit(task)] = key, task
        if not running:
            return
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield *running.pop(future), future


def _follow_client(client: int) -> None:
    """Ctrl-C is the client's to handle, and a killed client leaves no worker behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # On Windows a launcher stands between the two, and the parent's id never changes.
    parent = client if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def check_jobs(jobs: int, name: str) -> int:
    return jobs if jobs == -1 else check_integer(jobs, f"{name} (or -1 for every core)", minimum=1)


def check_engine(jobs: int, scheduler: str | None) -> None:
    check_jobs(jobs, "jobs")
    if scheduler is not None and (not isinstance(scheduler, str) or not scheduler.strip()):
        raise ValueError(f"scheduler must be an address such as tcp://127.0.0.1:8786, not {scheduler!r}")
    if scheduler is not None and jobs != -1:
        raise ValueError("give jobs or scheduler, not both: a cluster has its own workers")
