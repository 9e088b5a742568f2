import logging
import os
import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

import numba
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from topicsim.limits import n_threads
from verify.runner import Failure, Runner, on_one_thread


def thread_counts():
    import torch

    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return {*blas, n_threads(), numba.get_num_threads(), torch.get_num_threads()}


@pytest.mark.slow
def test_a_cell_in_this_process_has_one_thread_and_gives_the_others_back(monkeypatch, request):
    import torch

    monkeypatch.setattr("topicsim.limits.os", SimpleNamespace(environ={"OMP_NUM_THREADS": "2"}))
    # Starting numba's pool raises the number of OpenMP threads, which torch shares. Later tests must not inherit that.
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    with threadpool_limits(2):
        numba.get_num_threads()  # starts its pool, as a user's parallel kernel does
        torch.set_num_threads(2)
        inside = on_one_thread(thread_counts, uses_torch=True)
        after = (
            torch.get_num_threads(),
            {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"},
        )
    assert (inside, after, n_threads()) == ({1}, (2, {2}), 2)


@pytest.mark.slow
def test_a_local_worker(tmp_path, monkeypatch):
    """It has one thread of each kind, imports nothing from the current folder, and is given tasks as it has room."""

    def batches():
        for n in range(200):
            drawn.append(n)
            yield [(n, partial(abs, -n) if n else thread_counts)]

    def record(n, outcome):
        ahead.append(len(drawn) - len(found))
        found[n] = outcome

    drawn, ahead, found = [], [], {}
    for name in ("loky", "cloudpickle", "pickle"):
        (tmp_path / f"{name}.py").write_text("open('mark', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    Runner(jobs=2).run(batches(), 1, record)
    assert found == {n: n or {1} for n in range(200)}
    assert (len(ahead), max(ahead)) == (200, 2)
    assert not (tmp_path / "mark").exists()


KEPT = []


def keep(n_bytes, seconds=0):
    KEPT.append(b"x" * n_bytes)
    time.sleep(seconds)
    return len(KEPT)


@pytest.mark.slow
def test_a_worker_that_keeps_a_large_sample_is_not_restarted():
    # loky looks at a worker's memory at most once a second.
    found, works = {}, [partial(keep, 0), partial(keep, 400_000_000, 1.1), partial(keep, 0)]
    Runner(jobs=2).run([[task] for task in enumerate(works)], 1, found.__setitem__)
    assert found == {0: 1, 1: 2, 2: 3}


def test_a_failure_says_what_was_raised():
    found = {}
    tasks = [("bad", partial(int, "x")), ("exits", partial(sys.exit, 3)), ("sound", partial(abs, -1))]
    Runner(jobs=1).run([tasks], 1, found.__setitem__)
    assert (found["bad"].is_bad_input, found["exits"].is_bad_input) == (True, False)
    assert (str(found["exits"]), found["sound"]) == ("SystemExit: 3", 1)


def deadly_tasks():
    """Made inside a function, so that a worker need not import this file."""

    class DiesWhenSent:
        def __reduce__(self):
            os._exit(9)

    yield "kills", partial(os._exit, 9)
    yield "waits", partial(abs, -1)
    yield "loses its result", DiesWhenSent
    yield "is large", partial(bytes, 2**20)


def check_that_only_the_deadly_fail(runner):
    found, batches = {}, ([task] for task in deadly_tasks())
    thread = threading.Thread(target=runner.run, args=(batches, 1, found.__setitem__), daemon=True)
    thread.start()
    thread.join(300)
    assert not thread.is_alive(), "it waits for a result that will never come"
    assert {key for key, outcome in found.items() if isinstance(outcome, Failure)} == {"kills", "loses its result"}
    assert (found["waits"], found["is large"]) == (1, bytes(2**20))


@pytest.mark.slow
def test_local_workers_fail_only_the_tasks_that_kill_them():
    check_that_only_the_deadly_fail(Runner(jobs=2))


@pytest.mark.slow
def test_dask_fails_only_the_tasks_that_kill_a_worker(tmp_path):
    from distributed import LocalCluster

    # With no failure allowed, Dask is certain to blame the tasks that waited on the same worker.
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL, local_directory=str(tmp_path),
        scheduler_kwargs={"allowed_failures": 0},
    ) as running:  # fmt: skip
        check_that_only_the_deadly_fail(Runner(scheduler=running.scheduler_address))
