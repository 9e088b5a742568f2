import shutil
import sys
from pathlib import Path

import pytest

from verify import provenance
from verify.sweeping.fingerprint import code_of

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
    for name in ("verify/plots/style.py", "topicsim/lda.py", "contrastive/loss.py", "verify/claims/cca.py"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"x = 1\n")
        digests.append(provenance.source_digest())
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4
