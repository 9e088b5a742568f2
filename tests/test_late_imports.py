import subprocess
import sys

WORK = [
    "import topicsim, verify; [verify.check(claim, topicsim.with_redundancy(0.2)) for claim in verify.CLAIMS]",
    "verify.sweep(0.1, 8, jobs=1)",
    "problem = topicsim.with_redundancy(0.2, 'single', lengths=(2, 2))",
    "verify.audit(problem, problem.model, n_draws=2)",
    "verify.plot_decomposition(verify.decompose(problem, n_draws=2))",
    "import contrastive; contrastive.LandmarkEmbedding(topicsim.LDA([[1]], 1), [[1]]).transform([[2]])",
]


def test_work_without_a_learned_critic_does_not_import_torch():
    """One process does it all, since the other imports take seconds. A failure names the first step at fault."""
    script = "import sys\n" + "".join(f"{step}\nif 'torch' in sys.modules: sys.exit({step!r})\n" for step in WORK)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_help_imports_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "verify", "--help"]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"matplotlib", "numba", "pandas", "scipy", "sklearn", "sympy", "torch"}
