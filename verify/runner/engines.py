"""Where tasks run: in this process, in loky's workers, or on a Dask cluster."""

import asyncio
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import loky

from topicsim.data import check_integer
from verify.runner.tasks import Failure
from verify.runner.threads import WORKER_ENVIRONMENT

Key = TypeVar("Key")
Task = Callable[[], Any]

_DIED = Failure("its worker died, perhaps for lack of memory")
_CONNECT_SECONDS = 10
# Without this, a new interpreter imports from the current folder, which may be a sweep that someone sent.
_SAFE_PATH = "PYTHONSAFEPATH"
_ENVIRONMENT_LOCK = threading.RLock()


@contextmanager
def _safe_path() -> Iterator[None]:
    """For loky's helper processes, which start with a pool or its first task and are not given its `env`."""
    with _ENVIRONMENT_LOCK:
        before = os.environ.get(_SAFE_PATH)
        os.environ[_SAFE_PATH] = "1"
        try:
            yield
        finally:
            if before is None:
                del os.environ[_SAFE_PATH]
            else:
                os.environ[_SAFE_PATH] = before


class InProcess:
    def outcomes(self, tasks: Iterable[tuple[Key, Task]]) -> Iterator[tuple[Key, Any]]:
        """Each task's result, as soon as it has one."""
        return ((key, task()) for key, task in tasks)

    def close(self) -> None:
        pass


class _Workers(ABC):
    def outcomes(self, tasks: Iterable[tuple[Key, Task]]) -> Iterator[tuple[Key, Any]]:
        """A death also fails the tasks that ran or waited beside its cause, so each of them runs again alone."""
        waiting = iter(tasks)
        while True:
            suspects: list[tuple[Key, Task]] = []
            for key, task, outcome in self._completed(waiting, paused=suspects.__len__):
                if outcome is _DIED:
                    suspects.append((key, task))
                else:
                    yield key, outcome
            if not suspects:
                return
            for suspect in suspects:
                yield from ((key, outcome) for key, _, outcome in self._completed(iter([suspect]), lambda: False))

    def _completed(
        self, tasks: Iterator[tuple[Key, Task]], paused: Callable[[], object]
    ) -> Iterator[tuple[Key, Task, Any]]:
        """Tasks are drawn only as there is room, so that memory does not grow with the grid."""
        running: dict[Future[Any], tuple[Key, Task]] = {}
        while True:
            room = self._room() - len(running)
            for key, task in islice(tasks, 0 if paused() else max(0, room)):
                running[self._submit(task)] = key, task
            if not running:
                return
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                yield *running.pop(future), self._outcome(future)

    @abstractmethod
    def _room(self) -> int:
        """How many tasks may be under way."""

    @abstractmethod
    def _submit(self, task: Task) -> Future[Any]: ...

    @abstractmethod
    def _outcome(self, future: Future[Any]) -> Any:
        """The task's result, or `_DIED`."""


class LocalWorkers(_Workers):
    def __init__(self, n_workers: int) -> None:
        self._n_workers, self._results = n_workers, tempfile.TemporaryDirectory()
        self._pool = self._new_pool()

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        self._results.cleanup()

    def _room(self) -> int:
        return 2 * self._n_workers

    @_safe_path()
    def _submit(self, task: Task) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(_result_in_file, task, self._results.name)
        except BrokenExecutor:  # one death takes the whole pool with it
            self._pool.shutdown(kill_workers=True)
            self._pool = self._new_pool()
            future = self._pool.submit(_result_in_file, task, self._results.name)
        return future

    def _outcome(self, future: Future[Any]) -> Any:
        if isinstance(future.exception(), BrokenExecutor):
            return _DIED
        pickled = (file := future.result()).read_bytes()
        file.unlink()
        return pickle.loads(pickled)

    @_safe_path()
    def _new_pool(self) -> Any:
        # loky starts fresh interpreters: a forked child would inherit the client's thread pools, which do not survive.
        environment, arguments = WORKER_ENVIRONMENT | {_SAFE_PATH: "1"}, (os.getpid(), self._results.name)
        return loky.ProcessPoolExecutor(
            self._n_workers, initializer=_follow_client, initargs=arguments, env=environment
        )


class DaskCluster(_Workers):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ValueError('scheduler needs the dask extra: run pip install ".[dask]" in a clone') from None
        self._dask: Any = distributed
        self._address, self._n_threads, self._counted_at = address, -1, -float("inf")
        self._most_workers, self._saw_death = 0, False
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"scheduler: no Dask scheduler answers at {address!r} ({error})") from error

    def outcomes(self, tasks: Iterable[tuple[Key, Task]]) -> Iterator[tuple[Key, Any]]:
        yield from super().outcomes(tasks)
        # The caller may close the cluster next, and Dask raises if a worker is being restarted at that moment.
        if self._saw_death:
            with suppress(OSError):  # a timeout: not every cluster restarts its workers
                self._client.wait_for_workers(max(1, self._most_workers), timeout=_CONNECT_SECONDS)

    def close(self) -> None:
        self._client.close()

    def _submit(self, task: Task) -> Future[Any]:
        # Pickled inside the task, or a worker that died doing so would be given the task again without end.
        remote = self._client.submit(lambda: cloudpickle.dumps(task()), pure=False)

        async def fetch() -> Any:
            return await self._client.gather(remote, asynchronous=True)

        # Not Dask's own executor, which never resolves a future that fails after its result was lost.
        return asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)

    def _outcome(self, future: Future[Any]) -> Any:
        try:
            return pickle.loads(future.result())
        except self._dask.KilledWorker:  # after Dask has tried it on several
            self._saw_death = True
            return _DIED
        except (CancelledError, OSError):
            raise self._lost() from None
        except (ImportError, RuntimeError) as error:
            raise ValueError(
                f"the cluster cannot load a task: install the same topic-verify there ({error})"
            ) from error

    def _room(self) -> int:
        """Enough to keep the cluster busy as it grows."""
        if self._client.status != "running":
            raise self._lost()
        if time.monotonic() - self._counted_at > 5:
            workers = self._client.nthreads()
            n_threads, self._most_workers = sum(workers.values()), max(self._most_workers, len(workers))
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


def _result_in_file(task: Task, folder: str) -> Path:
    """loky would wait for ever for the rest of a long message from a worker that died while sending it."""
    (file := Path(folder, uuid.uuid4().hex)).write_bytes(cloudpickle.dumps(task()))
    return file


def _follow_client(client: int, results: str) -> None:
    """Ctrl-C is the client's to handle, and a killed client leaves no worker behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        shutil.rmtree(results, ignore_errors=True)
        os._exit(1)

    # On Windows a launcher stands between the two, and the parent's id never changes.
    parent = client if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.pop(_SAFE_PATH, None)  # a script that the user's code starts may import from beside itself
    threading.Thread(target=watch, daemon=True).start()


def check_jobs(jobs: int, name: str) -> int:
    return jobs if jobs == -1 else check_integer(jobs, f"{name} (or -1 for every core)", minimum=1)


def check_engine(jobs: int, scheduler: str | None) -> None:
    check_jobs(jobs, "jobs")
    if scheduler is not None and (not isinstance(scheduler, str) or not scheduler.strip()):
        raise ValueError(f"scheduler must be an address such as tcp://127.0.0.1:8786, not {scheduler!r}")
    if scheduler is not None and jobs != -1:
        raise ValueError("give jobs or scheduler, not both: a cluster has its own workers")
