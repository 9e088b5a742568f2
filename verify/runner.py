"""The runner that shares long work among processes.

Sweeps, the recovery experiment and `topic-verify run` hand their tasks to a `Runner`, which runs them in this process,
in loky's workers or on a Dask cluster. A task that raises, or that kills its worker, fails alone.
"""

import asyncio
import io
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import loky
from threadpoolctl import ThreadpoolController

from topicsim.data import check_integer
from topicsim.display import waiting
from topicsim.limits import single_threaded
from verify import provenance

T = TypeVar("T")
Work = Callable[[], Any]
# A task is a key and its work. The tasks of one batch run in one process, and so can share what they build.
Batch = Sequence[tuple[Any, Work]]
# Called in the client with a task's key, and with its result or its Failure.
OnOutcome = Callable[[Any, Any], object]


class Failure(NamedTuple):
    """Why a task gave no result. `is_bad_input` means a ValueError, which is what bad input raises."""

    message: str
    error_type: str = ""
    is_bad_input: bool = False

    def __str__(self) -> str:
        return f"{self.error_type}: {self.message}" if self.error_type else self.message


@dataclass(frozen=True)
class Runner:
    """Where tasks run: in `jobs` local processes (-1 for every core), or on the Dask cluster at `scheduler`."""

    jobs: int = -1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "jobs", check_jobs(self.jobs, "jobs"))
        if self.scheduler is None:
            return
        if not isinstance(self.scheduler, str) or not self.scheduler.strip():
            raise ValueError(f"scheduler must be an address such as tcp://127.0.0.1:8786, not {self.scheduler!r}")
        if self.jobs != -1:
            raise ValueError("give jobs or scheduler, not both: a cluster has its own workers")

    @property
    def uses_workers(self) -> bool:
        """With one job, tasks run in this process and nothing is pickled."""
        return self.jobs != 1

    def run(self, batches: Iterable[Batch], n_batches: int, on_outcome: OnOutcome) -> None:
        """Run every task, and hand each outcome to `on_outcome` as soon as it arrives.

        A batch is drawn only when there is room for it, so memory does not grow with their number. An iterator that
        has run dry is asked again after each outcome. No more than `n_batches` local workers are started.
        """
        batches = iter(batches)
        if not self.uses_workers:
            for key, work in chain.from_iterable(batches):
                on_outcome(key, _attempt(work))
        elif n_batches:
            n_workers = min(loky.cpu_count() if self.jobs == -1 else self.jobs, n_batches)
            with _DaskCluster(self.scheduler) if self.scheduler else _LocalWorkers(n_workers) as workers:
                # A worker's death also fails the tasks that ran or waited beside its cause, so each runs again alone.
                while suspects := _run_until_a_death(workers, batches, on_outcome):
                    for key, work in suspects:
                        if _run_until_a_death(workers, iter([[(key, work)]]), on_outcome):
                            on_outcome(key, _DIED)


def check_jobs(jobs: int, name: str) -> int:
    return jobs if jobs == -1 else check_integer(jobs, f"{name} (or -1 for every core)", minimum=1)


def _attempt(work: Work) -> Any:
    try:
        with waiting("", enabled=False):  # progress is the client's to show
            return work()
    except (Exception, SystemExit) as error:
        return Failure(str(error), type(error).__name__, isinstance(error, ValueError))


def _attempt_in_worker(client_versions: str, works: Sequence[Work]) -> bytes:
    """The outcomes are pickled inside the task. Dask would retry for ever a worker that died in pickling them."""
    if client_versions != provenance.versions():
        raise ValueError(f"the client's code is not a worker's: {provenance.differences(client_versions)}")
    return bytes(cloudpickle.dumps([_attempt(work) for work in works]))


# One thread for a task whose result is stored, since the last digits of a sum vary with the threads that share it.

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
WORKER_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES} | {"VECLIB_MAXIMUM_THREADS": "1"}
# The limits apply to the whole process, so the threads of one Dask worker must take turns.
_THREAD_LIMIT_LOCK = threading.RLock()


def on_one_thread(function: Callable[..., T], *arguments: Any, uses_torch: bool = False) -> T:
    """Call the function with our kernels, BLAS, torch and numba's pool limited to one thread each."""
    if uses_torch:
        import_module("contrastive.estimator")  # only a library that has been loaded can be limited
    with _THREAD_LIMIT_LOCK, single_threaded(), ExitStack() as stack:
        for pool in _pools_in_use():
            stack.callback(pool.set_num_threads, pool.get_num_threads())
            pool.set_num_threads(1)
        stack.enter_context(_blas().limit(limits=1))
        return function(*arguments)


def _pools_in_use() -> Iterator[Any]:
    """Only a user's kernels use numba's pool. Limiting it would start it, and a forked child would then die."""
    if numba := sys.modules.get("numba"):
        with suppress(ValueError):  # raised until the pool has started
            numba.threading_layer()
            yield numba
    if torch := sys.modules.get("torch"):
        yield torch


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


# Sending a user's objects to workers that cannot import the user's modules.


@dataclass(frozen=True)
class SharedInput:
    """An object that many tasks need, pickled once for all of them if they run in workers.

    Copies of it are equal and hashable, so a worker can cache what it computes from one. No other input is equal to
    it, so those caches never serve another sweep.
    """

    contents: Any = field(compare=False)
    is_pickled: bool = False
    identity: uuid.UUID = field(default_factory=uuid.uuid4)

    @classmethod
    def of(cls, value: object, name: str, for_workers: bool) -> "SharedInput":
        """The pickle holds all of the user's code that `value` refers to. `name` is for the error if that fails."""
        if not for_workers:
            return cls(value)
        try:
            return cls(_pickle_with_own_code(value), is_pickled=True)
        except Exception as error:  # whatever the user's objects raise
            raise ValueError(f"{name} cannot be sent to a worker, and needs jobs=1 ({error})") from error

    def open(self) -> Any:
        return pickle.loads(self.contents) if self.is_pickled else self.contents


def _pickle_with_own_code(value: object) -> bytes:
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for module in provenance.own_modules():
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        _ModulePickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _ModulePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A module is made first and filled afterwards, since a package and its modules may hold each other."""
        if type(value) is ModuleType and value.__name__ in cloudpickle.list_registry_pickle_by_value():
            loading = ("__builtins__", "__loader__", "__spec__", "__path__")
            return ModuleType, (value.__name__,), {k: v for k, v in vars(value).items() if k not in loading}
        return super().reducer_override(value)


# Workers: local processes, or a Dask cluster.

_DIED = Failure("its worker died, perhaps for lack of memory")
_CONNECT_SECONDS = 10
# Without this, a new interpreter imports from the current folder, which may be a sweep that someone sent.
_SAFE_PATH = "PYTHONSAFEPATH"
# A worker keeps a problem's sample for its next cells. Past 300 MB loky would call that a leak, and restart it.
_KEPT_MEMORY = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1.5e9"}
_ENVIRONMENT_LOCK = threading.RLock()


def _run_until_a_death(
    workers: "_LocalWorkers | _DaskCluster", batches: Iterator[Batch], on_outcome: OnOutcome
) -> Batch:
    """After a death, no further batch starts. Returns the tasks that were lost."""
    running: dict[Future[Any], Batch] = {}
    lost: list[tuple[Any, Work]] = []
    while True:
        room = max(0, workers.capacity() - len(running))
        for batch in islice(batches, 0 if lost else room):
            works = [work for _, work in batch]
            running[workers.submit(partial(_attempt_in_worker, provenance.versions(), works))] = batch
        if not running:
            return lost
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            batch = running.pop(future)
            if (pickled := workers.result(future)) is None:
                lost += batch
                continue
            for (key, _), outcome in zip(batch, pickle.loads(pickled), strict=True):
                on_outcome(key, outcome)


@contextmanager
def _safe_path() -> Iterator[None]:
    """Set the variable for loky's helper processes, which are not given the pool's `env`."""
    with _ENVIRONMENT_LOCK, ExitStack() as stack:
        if not os.environ.get(_SAFE_PATH):
            os.environ[_SAFE_PATH] = "1"
            stack.callback(os.environ.pop, _SAFE_PATH)
        yield


class _LocalWorkers(AbstractContextManager["_LocalWorkers"]):
    def __init__(self, n_workers: int) -> None:
        self._n_workers, self._results = n_workers, tempfile.TemporaryDirectory()
        self._pool = self._new_pool()

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(kill_workers=True)
        self._results.cleanup()

    def capacity(self) -> int:
        """How many batches may be under way."""
        return 2 * self._n_workers

    @_safe_path()
    def submit(self, work: Work) -> Any:
        try:
            return self._pool.submit(_result_in_file, work, self._results.name)
        except BrokenExecutor:  # one death takes the whole pool with it
            self._pool.shutdown(kill_workers=True)
            self._pool = self._new_pool()
            return self._pool.submit(_result_in_file, work, self._results.name)

    def result(self, future: Future[Path]) -> bytes | None:
        """None if the batch's worker died."""
        if isinstance(future.exception(), BrokenExecutor):
            return None
        pickled = (file := future.result()).read_bytes()
        file.unlink()
        return pickled

    @_safe_path()
    def _new_pool(self) -> Any:
        # loky starts fresh interpreters: a forked child would inherit the client's thread pools, which do not survive.
        environment = WORKER_ENVIRONMENT | _KEPT_MEMORY | {_SAFE_PATH: "1"}
        arguments = os.getpid(), self._results.name
        return loky.ProcessPoolExecutor(self._n_workers, initializer=_start_worker, initargs=arguments, env=environment)


def _result_in_file(work: Work, folder: str) -> Path:
    """loky would wait for ever for the rest of a long message from a worker that died while sending it."""
    (file := Path(folder, uuid.uuid4().hex)).write_bytes(work())
    return file


def _start_worker(client: int, results: str) -> None:
    """Leave Ctrl-C to the client, and exit if the client is killed."""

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


class _DaskCluster(AbstractContextManager["_DaskCluster"]):
    """It has the methods of `_LocalWorkers`."""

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

    def __exit__(self, error: object, *_: object) -> None:
        # The caller may close the cluster next, and Dask raises if a worker is being restarted at that moment.
        with closing(self._client), suppress(OSError):  # a timeout: not every cluster restarts its workers
            if self._saw_death and error is None:
                self._client.wait_for_workers(max(1, self._most_workers), timeout=_CONNECT_SECONDS)

    def submit(self, work: Work) -> Future[Any]:
        remote = self._client.submit(lambda: work(), pure=False)  # only cloudpickle can send a lambda, so Dask uses it

        async def fetch() -> Any:
            return await self._client.gather(remote, asynchronous=True)

        # Not Dask's own executor, which never resolves a future that fails after its result was lost.
        return asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)

    def result(self, future: Future[bytes]) -> bytes | None:
        try:
            return future.result()
        except self._dask.KilledWorker:  # after Dask has tried it on several
            self._saw_death = True
            return None
        except (CancelledError, OSError):
            raise self._lost() from None
        except (ImportError, RuntimeError) as error:
            raise ValueError(f"the cluster cannot load a task: install this topic-verify there ({error})") from error

    def capacity(self) -> int:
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
