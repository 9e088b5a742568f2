import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
# A user's claim, with a helper in a second module. Files in the folder $TRAPS make its third cell go wrong.
CLAIMS = """
import verify
import sweep_helpers


@verify.inequality("E[plug-in risk] ≤ 4ε + 9/M")
def mine(q):
    sweep_helpers.visit(q.n_landmarks)
    return q.plug_in_risk, sweep_helpers.FACTOR * q.eps + 9 / q.n_landmarks
"""
HELPERS = """
import os
import time
from pathlib import Path

FACTOR = 4


def visit(size):
    traps = Path(os.environ["TRAPS"])
    (traps / f"visit-{size}-{os.getpid()}").touch()
    if size != 16:
        return
    if (traps / "raise").exists():
        raise RuntimeError("no room")
    if (traps / "die-once").exists():
        (traps / "die-once").unlink()
        os._exit(9)
    if (traps / "die").exists():
        os._exit(9)
    while (traps / "hang").exists():
        time.sleep(0.05)
"""


class OwnClaim:
    line = "sweep --claim sweep_claims:mine --eps 0.1 --n-landmarks 4,8,16,32 --family single"

    def __init__(self, folder):
        self.traps = folder / "traps"
        self.traps.mkdir()
        self.environment = os.environ | {"PYTHONPATH": str(ROOT), "TRAPS": str(self.traps)}
        (folder / "sweep_claims.py").write_text(CLAIMS, encoding="utf-8")
        (folder / "sweep_helpers.py").write_text(HELPERS, encoding="utf-8")

    def visits(self):
        """The values of M that were computed since the last call, and the processes that did it."""
        found = [(path, *map(int, path.name.split("-")[1:])) for path in self.traps.glob("visit-*")]
        for path, _, _ in found:
            path.unlink()
        return sorted({size for _, size, _ in found}), {pid for _, _, pid in found}

    def forget(self):
        for name in ("sweep_claims", "sweep_helpers"):
            sys.modules.pop(name, None)


@pytest.fixture
def own(tmp_path, monkeypatch, no_plots):
    claim = OwnClaim(tmp_path)
    monkeypatch.setenv("TRAPS", str(claim.traps))
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield claim
    claim.forget()
