import importlib
import pickle
import shutil
import sys
from pathlib import Path

import pytest

import verify
from topicsim import with_redundancy
from verify import provenance
from verify.runner.fingerprint import code_of
from verify.runner.own_code import packed

SCRIPT = """
import dataclasses, functools, threading
import numpy as np
import verify

WEIGHTS, LOCK, UNUSED = np.array([1.0, 2.0]), threading.Lock(), 3

@dataclasses.dataclass
class Scale:
    factor: float = 4.0
    @property
    def twice(self):
        return 5 * self.factor

@functools.cache
def helper(n, base=6):
    return base if n in {"a", "b", 0} else helper(0) + 7

def make(offset):
    @verify.inequality("words")
    def mine(q):
        import late_helper
        with LOCK:
            return q.eps * 8, sum(helper(1) for _ in WEIGHTS) + Scale().twice + offset + late_helper.VALUE
    return mine

claim = make(9)
"""


def code(source):
    exec(compile(source, f"<cell {len(source)}>", "exec"), names := {"__name__": "__main__"})
    return code_of(names["claim"])


@pytest.mark.parametrize("old", ["2.0", "4.0", "5", "6", "7", "8", "9", "words"])
def test_all_that_a_claim_refers_to_counts(old):
    assert SCRIPT.count(old) == 1
    assert code(SCRIPT.replace(old, f"{old}1")) != code(SCRIPT)


def test_comments_and_unused_names_do_not():
    assert code("# a remark\n\n" + SCRIPT.replace(", 3\n", ", 30\n")) == code(SCRIPT)


def test_a_librarys_random_state_does_not(monkeypatch):
    source = SCRIPT.replace("q.eps * 8", "norm.cdf(q.eps)") + "from scipy.stats import norm"
    before = code(source)
    monkeypatch.setattr("scipy.stats.norm.random_state", 1)
    assert code(source) == before != code(source.replace("import norm", "import expon as norm"))


def test_a_module_that_is_imported_inside_the_claim_counts(tmp_path, monkeypatch):
    (tmp_path / "late_helper.py").write_text("VALUE = 1")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    before = code(SCRIPT)
    (tmp_path / "late_helper.py").write_text("VALUE = 2")
    assert code(SCRIPT) != before


def test_our_source_counts_wherever_it_lies_except_what_only_shows_results(tmp_path, monkeypatch):
    for package in provenance.PACKAGES:
        source = Path(provenance.__file__).parents[1] / package
        shutil.copytree(source, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(provenance, "__file__", str(tmp_path / "verify/provenance.py"))
    digests = [provenance.LOADED_SOURCE]
    for name in ("verify/output/style.py", "topicsim/lda/model.py", "contrastive/losses.py", "verify/claims/cca.py"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"x = 1\n")
        digests.append(provenance.source_digest())
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


HELD = """
import collections, functools, verify

class Scaled:
    def __init__(self, function, factor):
        functools.update_wrapper(self, function)
        self.factor = factor

class Table(dict):
    pass

def plain(): pass
plain.factor, table = 1, Table()
table.factor = 2
decorated, defaults = Scaled(plain, 3), collections.defaultdict(lambda: 4)

@verify.inequality("words")
def claim(q):
    return q.eps, plain.factor + table.factor + decorated.factor + defaults[q]
"""


@pytest.mark.parametrize("old", "1234")
def test_values_count_wherever_they_are_held(old):
    assert code(HELD.replace(old, "9")) != code(HELD)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Loads a user's claim afresh, with the helper study_tools/factors.py in a folder that has no __init__.py."""

    def forget():
        for name in [name for name in sys.modules if name.startswith("study_")]:
            del sys.modules[name]

    def load(top, inside, factor):
        (tmp_path / "study_tools/factors.py").write_text(f"FACTOR = {factor}\ndef get(): return FACTOR")
        (tmp_path / "study_tools/claims.py").write_text(
            f"import verify\n{top}\n@verify.inequality('words')\ndef claim(q):\n    {inside}"
        )
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("study_tools.claims").claim

    (tmp_path / "study_tools").mkdir()
    (tmp_path / "study_between.py").write_text("from study_tools.factors import FACTOR")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    load.forget = forget
    yield load
    forget()


@pytest.mark.parametrize(
    ("top", "inside"),
    [
        ("import study_tools.factors", "return q.eps, study_tools.factors.FACTOR"),
        ("", "from study_tools.factors import FACTOR; return q.eps, FACTOR"),
        ("", "from . import factors; return q.eps, factors.FACTOR"),
        ("", "import study_between; return q.eps, study_between.FACTOR"),
    ],
)
def test_a_helper_counts_however_it_is_imported(project, top, inside):
    first, second, again = (code_of(project(top, inside, factor)) for factor in (4, 5, 4))
    assert first == again != second


@pytest.mark.parametrize("marker", ["__init__.py", "notes.txt"])
def test_a_folder_of_helpers_travels_with_the_claim(project, tmp_path, marker):
    (tmp_path / "study_tools" / marker).touch()
    sent = packed(project("import study_tools.factors", "return q.eps, study_tools.factors.get()", 4), "the claim")
    project.forget()
    del sys.path[0]
    problem = with_redundancy(0.1, "single", lengths=(1, 1))
    assert verify.check(pickle.loads(sent), problem).deciding_part.right == 4
