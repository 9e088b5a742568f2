import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports_of(package):
    found = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                found.add(node.module)
    return found


def test_the_truth_imports_neither_torch_nor_the_other_packages():
    assert not {name.split(".")[0] for name in imports_of("topicsim")} & {"torch", "contrastive", "verify"}


def test_the_learner_cannot_see_the_truth():
    ours = {name for name in imports_of("contrastive") if name.split(".")[0] in ("topicsim", "verify")}
    assert ours == {"topicsim.data"}


@pytest.mark.parametrize(
    "code",
    [
        "from verify.cli import app; app(['--help'], standalone_mode=False)",
        "import topicsim, verify; [verify.check(claim, topicsim.with_redundancy(0.2)) for claim in verify.CLAIMS]",
        "import verify; verify.sweep(0.1, 8, jobs=1)",
        "import contrastive, topicsim; contrastive.LandmarkEmbedding(topicsim.LDA([[1]], 1), [[1]]).transform([[2]])",
    ],
)
def test_work_without_a_learned_critic_does_not_import_torch(code):
    script = f"{code}\nimport sys; sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
