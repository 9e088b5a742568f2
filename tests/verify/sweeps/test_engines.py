import json
import logging
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial
from types import SimpleNamespace

import numba
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import verify
from tests.verify.sweeps.test_own import ESTIMATOR
from tests.verify.sweeps.test_resuming import wait_until
from topicsim.limits import n_threads
from verify import provenance
from verify.runner import engines
from verify.runner.tasks import Failure, attempt

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def thread_counts():
    import torch

    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return {*blas, n_threads(), numba.get_num_threads(), torch.get_num_threads()}


@pytest.mark.slow
def test_a_worker_has_one_thread_of_each_kind(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with closing(engines.start_engine(2, None, n_tasks=1)) as engine:
        assert list(engine.outcomes([("counts", thread_counts)])) == [("counts", {1})]


@pytest.mark.slow
def test_a_cell_in_this_process_has_one_thread_and_gives_the_others_back(monkeypatch):
    import torch

    monkeypatch.setattr("topicsim.limits.os", SimpleNamespace(environ={"OMP_NUM_THREADS": "2"}))
    numba.get_num_threads()  # starts its pool, as a user's parallel kernel does
    before = torch.get_num_threads()
    with threadpool_limits(2):
        torch.set_num_threads(2)
        inside = attempt(provenance.versions(), True, thread_counts)
        after = (
            torch.get_num_threads(),
            {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"},
        )
    torch.set_num_threads(before)
    assert (inside, after, n_threads()) == ({1}, (2, {2}), 2)


def test_tasks_are_drawn_only_as_there_is_room_for_them():
    drawn = []
    tasks = ((drawn.append(n) or n, partial(abs, -n)) for n in range(200))
    with closing(engines.LocalWorkers(1)) as engine:
        ahead = [len(drawn) - done for done, _ in enumerate(engine.outcomes(tasks))]
    assert (len(ahead), max(ahead)) == (200, 2)


FORK = """
import multiprocessing, sys, numba, numpy as np, verify

@numba.njit(parallel=True)
def total(x):
    return x.sum()

verify.sweep(0.1, 4, family="single", jobs=1, progress=False)
try:
    sys.exit(f"the pool has started: {numba.threading_layer()}")
except ValueError:
    child = multiprocessing.get_context("fork").Process(target=total, args=(np.ones(9),))
    child.start()
    child.join()
    sys.exit(child.exitcode)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it forks")
def test_a_child_that_is_forked_after_a_sweep_can_run_a_parallel_kernel(own):
    done = subprocess.run([sys.executable, "-c", FORK], env=own.environment, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_workers_import_nothing_from_the_current_folder(tmp_path, monkeypatch):
    for name in ("loky", "cloudpickle", "pickle"):
        (tmp_path / f"{name}.py").write_text("open('mark', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    with closing(engines.LocalWorkers(1)) as engine:
        assert dict(engine.outcomes([(0, partial(abs, -1))])) == {0: 1}
    assert not (tmp_path / "mark").exists()


def deadly_tasks():
    """Made inside a function, so that a worker need not import this file."""

    class DiesWhenSent:
        def __reduce__(self):
            os._exit(9)

    yield "kills", partial(os._exit, 9)
    yield "waits", partial(abs, -1)
    yield "loses its result", DiesWhenSent
    yield "is large", partial(bytes, 2**20)


def check_that_only_the_deadly_fail(engine):
    found = {}
    thread = threading.Thread(target=lambda: found.update(engine.outcomes(deadly_tasks())), daemon=True)
    with closing(engine):
        thread.start()
        thread.join(300)
        assert not thread.is_alive(), "it waits for a result that will never come"
    assert {key for key, outcome in found.items() if isinstance(outcome, Failure)} == {"kills", "loses its result"}
    assert (found["waits"], found["is large"]) == (1, bytes(2**20))


@pytest.mark.slow
def test_local_workers_fail_only_the_tasks_that_kill_them():
    check_that_only_the_deadly_fail(engines.LocalWorkers(1))


@pytest.mark.slow
def test_dask_fails_only_the_tasks_that_kill_a_worker(tmp_path):
    from distributed import LocalCluster

    # With no failure allowed, Dask is certain to blame the tasks that waited on the same worker.
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL, local_directory=str(tmp_path),
        scheduler_kwargs={"allowed_failures": 0},
    ) as running:  # fmt: skip
        check_that_only_the_deadly_fail(engines.DaskCluster(running.scheduler_address))


@pytest.fixture
def cluster(own, tmp_path_factory):
    """A real scheduler and two workers, each in an empty folder. None can import the user's claim."""

    def start(*arguments):
        folder = tmp_path_factory.mktemp("dask")
        log = stack.enter_context((folder / "log").open("wb"))
        environment = own.environment | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
        line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = stack.enter_context(subprocess.Popen(line, cwd=folder, env=environment, stdout=log, stderr=log))
        stack.callback(process.kill)
        return process, folder

    def address():
        with suppress(OSError, ValueError):
            return json.loads((folder / "address").read_bytes())["address"]

    with ExitStack() as stack:
        scheduler, folder = start("scheduler", "--port", "0", "--scheduler-file", "address")
        wait_until(address)
        workers = [start("worker", address(), "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_until(lambda: all(b"Registered to" in (place / "log").read_bytes() for _, place in workers))
        yield address(), scheduler, [process for process, _ in workers]


@pytest.mark.slow
def test_a_dask_cluster(cluster, command, own, tmp_path, monkeypatch):
    """One test, since a cluster takes seconds to start."""
    address, scheduler, workers = cluster
    (own.traps / "die-once").touch()
    line = f"{own.line} --seeds 5"
    assert command(f"{line} --scheduler {address} --out there")[0] == 0
    assert own.visits()[1] == {worker.pid for worker in workers}
    assert sorted(str(worker.poll()) for worker in workers) == ["9", "None"]
    assert command(f"{line} --jobs 1 --out here")[0] == 0
    assert (tmp_path / "there/results.csv").read_bytes() == (tmp_path / "here/results.csv").read_bytes()

    axes = {"family": "lda", "critic": ["exact", "mixture"], "n_train": 200, "n_draws": 64, "progress": False}
    there, here = verify.sweep(0.1, [4, 8], scheduler=address, **axes), verify.sweep(0.1, [4, 8], jobs=1, **axes)
    assert there["verdict"].count() == 4
    pd.testing.assert_frame_equal(there, here, check_exact=True)

    namespace = {"__name__": "a_notebook"}
    exec(ESTIMATOR, namespace)
    axes = {"task": "single-toy", "critic": namespace["Matches"](), "critic_grid": {"slope": [0.1, 0.2]}, "n_train": 50}
    there, here = (verify.sweep(None, 4, **axes, **engine) for engine in ({"scheduler": address}, {"jobs": 1}))
    assert there["excess_cross_entropy"].nunique() == 2
    pd.testing.assert_frame_equal(there, here, check_exact=True)

    with monkeypatch.context() as patch:
        other = provenance.versions().replace("numpy=", "numpy=0.")
        patch.setattr(provenance, "versions", lambda: other)
        status, _, err = command(f"{own.line} --scheduler {address} --out other")
    assert (status, "code is not a worker's: numpy 0." in err) == (2, True)
    assert not list(tmp_path.glob("other/store/*/*"))

    monkeypatch.setattr(engines, "_CONNECT_SECONDS", 2)
    with closing(engines.DaskCluster(address)) as engine:
        outcomes = engine.outcomes((n, os.getpid) for n in range(1000))
        next(outcomes)
        scheduler.kill()
        with pytest.raises(ConnectionError, match="lost the scheduler"):
            list(outcomes)


def test_no_scheduler_at_the_address(command, own, monkeypatch):
    monkeypatch.setattr(engines, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, _, err = command(f"{own.line} --out s --scheduler 127.0.0.1:{unused.getsockname()[1]}")
    assert (status, len(err.splitlines()), "no Dask scheduler answers" in err) == (2, 1, True)


def test_a_missing_extra_names_its_install_command(command, own, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = command(f"{own.line} --out s --scheduler 127.0.0.1:1")
    assert (status, 'pip install ".[dask]"' in err) == (2, True)
