"""Sweeps beside other processes: a forked child, and a Dask cluster."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pandas as pd
import pytest

import verify
from tests.verify.sweeps.test_own import ESTIMATOR
from tests.verify.sweeps.test_resuming import wait_until
from verify import provenance
from verify.runner import Runner

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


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

    # The workers have already loaded this class, and must not go on with its old globals or its old critics.
    for floor in (0.6, 0.5):
        namespace["FLOOR"] = floor
        there, here = (verify.sweep(None, 4, **axes, **engine) for engine in ({"scheduler": address}, {"jobs": 1}))
        pd.testing.assert_frame_equal(there, here, check_exact=True)

    with monkeypatch.context() as patch:
        other = provenance.versions().replace("numpy=", "numpy=0.")
        patch.setattr(provenance, "versions", lambda: other)
        status, _, err = command(f"{own.line} --scheduler {address} --out other")
    assert (status, "code is not a worker's: numpy 0." in err) == (2, True)
    assert {path.name for path in tmp_path.glob("other/store/*/*")} <= {"dial"}  # which the client itself found

    monkeypatch.setattr("verify.runner._CONNECT_SECONDS", 2)
    with pytest.raises(ConnectionError, match="lost the scheduler"):
        Runner(scheduler=address).run(([(n, os.getpid)] for n in range(1000)), 1000, lambda *_: scheduler.kill())


def test_no_scheduler_at_the_address(command, own, monkeypatch):
    monkeypatch.setattr("verify.runner._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, _, err = command(f"{own.line} --out s --scheduler 127.0.0.1:{unused.getsockname()[1]}")
    assert (status, len(err.splitlines()), "no Dask scheduler answers" in err) == (2, 1, True)


def test_a_missing_extra_names_its_install_command(command, own, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = command(f"{own.line} --out s --scheduler 127.0.0.1:1")
    assert (status, 'pip install ".[dask]"' in err) == (2, True)
