"""What the compiled code must not change: digits, threads, forks, and where it can run."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event
from scipy.special import logsumexp

import topicsim
from topicsim.kernels import compiling
from topicsim.kernels.lattice import best_splits
from topicsim.kernels.multinomial import invert
from topicsim.logspace import log_inner

ROOT = Path(__file__).parents[3]


@given(st.integers(0, 1000), st.sampled_from([1, 30, 300, 3000]), st.sampled_from([0, 0.3, 0.9]), st.integers(1, 70))
def test_log_inner_keeps_every_digit_and_every_true_zero(seed, spread, zeros, size):
    rng = np.random.default_rng(seed)
    left, right = (np.where(rng.random((n, 7)) < zeros, -np.inf, spread * rng.normal(size=(n, 7))) for n in (9, size))
    with np.errstate(divide="ignore", invalid="ignore"):
        wanted = logsumexp(left[:, None] + right, axis=2)
    np.testing.assert_allclose(log_inner(left, right), wanted, rtol=0, atol=4e-15 * max(spread, 10))


@pytest.mark.parametrize("n_tokens", [1, 50, 100_000])
def test_words_are_drawn_by_the_inverse_of_their_distribution(n_tokens):
    rng = np.random.default_rng(0)
    cumulative = np.cumsum(np.concatenate([[0], rng.dirichlet(np.full(300, 0.02)), [0]]))
    cumulative /= cumulative[-1]
    uniforms = np.concatenate([rng.random(n_tokens), [0, np.nextafter(1, 0)], cumulative[cumulative < 1]])
    invert(cumulative, uniforms, words := np.empty(len(uniforms), dtype=np.int64))
    assert (words == np.searchsorted(cumulative, uniforms, "right")).all()


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    def results(threads):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        found = []
        for n_topics, length in ((4, 20), (20, 4)):
            model = topicsim.LDA(topicsim.dirichlet_topics(n_topics, 9000, seed=0), 0.3)
            x = model.sample(20_000 // n_topics, (topicsim.Poisson(length), 0), seed=0).x
            assert x.has_canonical_format
            found += [x.indices, x.data, x.indptr, model.posterior_mean(x)]
        return found

    assert all(map(np.array_equal, results("1"), results("3")))


def run_python(code, folder, **environment):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def test_kernels_are_cached_and_also_work_where_nothing_can_be_written(tmp_path):
    shutil.copytree(ROOT / "topicsim", tmp_path / "topicsim", ignore=shutil.ignore_patterns("__pycache__"))
    code = """
import numba.core.event, numpy, topicsim
with numba.core.event.install_recorder("numba:compile") as compiled:
    print(round(topicsim.LDA(numpy.eye(3), 1).odds_bound((1, 1)), 6), int(not compiled.buffer))
"""
    # Files in the place of the folders stop even root from writing.
    for blocked in (tmp_path / "topicsim" / "kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"], str(tmp_path / "home" / "x"))
    assert run_python(code, tmp_path, **nowhere) == ["1.5", "0"]
    best_splits(np.zeros((2, 2)), np.zeros((2, 2)))  # so that it is in the cache
    assert run_python(code, ROOT) == ["1.5", "1"]


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Runs a kernel that calls one in another file, as a new process would: its value, and whether it was cached."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    head = "from topicsim.kernels.compiling import kernel\n"
    (tmp_path / "inner.py").write_text(head + "value = kernel(lambda: 1)")
    (tmp_path / "outer.py").write_text(head + "from inner import value\ntimes = kernel(lambda n: n * value())")

    def run(factor=2):
        compiling._digest.cache_clear()
        for name in ("inner", "outer"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        with event.install_recorder("numba:compile") as compiled:
            return importlib.import_module("outer").times(factor), int(not compiled.buffer)

    yield run
    monkeypatch.undo()
    numba.config.reload_config()


def test_a_change_to_a_kernel_in_another_file_is_noticed(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == [(2, 0), (2, 1)]
    old = {file: file.read_bytes() for file in tmp_path.rglob("*.nbc")}
    (tmp_path / "inner.py").write_text((tmp_path / "inner.py").read_text().replace("1", "5"))
    assert run_kernel() == (10, 0)
    # This is what is left on the disk if the new index was written, and the new code was not.
    for file in tmp_path.rglob("*.nbc"):
        file.unlink()
    for file, content in old.items():
        file.write_bytes(content)
    assert [run_kernel(), run_kernel()] == [(10, 0), (10, 1)]


def test_the_code_for_one_type_never_takes_the_place_of_that_for_another(run_kernel, tmp_path):
    """Two processes that find no index each write one, and numba then gives their code the same number."""
    assert run_kernel(2) == (2, 0)
    indices = {file: file.read_bytes() for file in tmp_path.rglob("*.nbi")}
    for file in indices:
        file.unlink()
    assert run_kernel(2.5) == (2.5, 0)
    for file, content in indices.items():
        file.write_bytes(content)
    assert [run_kernel(2**53 + 1), run_kernel(2.5)] == [(2**53 + 1, 1), (2.5, 1)]


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_replaced(run_kernel, tmp_path, pattern, share):
    run_kernel()
    for file in tmp_path.rglob(pattern):
        os.truncate(file, int(share * file.stat().st_size))
    assert [run_kernel(), run_kernel()] == [(2, 0), (2, 1)]


def test_cache_files_that_cannot_be_read_or_replaced_stop_nothing(run_kernel, tmp_path):
    run_kernel()
    for file in tmp_path.rglob("*.nb?"):
        file.unlink()
        file.mkdir()
    assert run_kernel() == (2, 0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_can_run_the_kernels():
    code = """
import os, topicsim
model = topicsim.LDA(topicsim.dirichlet_topics(4, 50, seed=0), 0.3)
x = model.sample(2000, (20, 0), seed=0).x
before = model.log_prob(x)
if not (child := os.fork()):
    os._exit(7 if (model.log_prob(x) == before).all() else 1)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run_python(code, ROOT, NUMBA_NUM_THREADS="2") == ["7"]
