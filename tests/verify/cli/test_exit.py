import subprocess
import sys

CLAIM = """
import verify

log = open("log.txt", "w")
log.write("loaded")
claim = verify.inequality("risk(μ) ≤ 4ε", constant=4)(lambda q: (q.surrogate_risk, 4 * q.eps))
"""


def test_a_file_that_a_users_module_left_open_is_written_at_exit(tmp_path):
    (tmp_path / "mine.py").write_text(CLAIM, encoding="utf-8")
    subprocess.run([sys.executable, "-m", "verify", "prove", "mine:claim"], cwd=tmp_path, check=True)
    assert (tmp_path / "log.txt").read_text() == "loaded"
