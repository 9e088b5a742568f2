"""What the manual shows must run, and the stored figures must match the code."""

import re
import runpy
import sys
import textwrap
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import topicsim
import verify
from verify.figures.catalogue import FIGURES
from verify.output.style import save

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]


# Patterns in what each page prints: exact values to the digits shown, and trained ones to their order of magnitude.
PRINTED = {
    "README.md": [
        r"^holds holds: M=64: E\[best linear risk\] ≤ 4ε \+ σ²/M: 0\.050\d* .* ≤ 0\.2381 ",
        "^holds$",
        "^proved 2$",
    ],
    "auditing.md": [r"excess cross-entropy Δ +0\.1133", r"critic +0\.1199 .* 0\.2946", r"g\* +0\.05 .* 0\.08165"],
    "claims.md": [r"holds: risk\(μ\) ≤ ε_X \+ ε_Z: 0\.8564 ≤ 0\.9 ", r"^violated$"],
    "text.md": [r"^\(1, 8\) \[1\] \('sport', 'business'\)", r"^\(1, 4\)$"],
    "exact.md": [
        r"^\[-59\.9922\d* -71\.2264\d*\]",
        "20 topics and 100 words is out of reach",
        r"^True \[-642\.4989",
        r"^from 0\.0[34]\d .* to 0\.0[34]\d ",
        r"^\[-54[01]\.",
    ],
    "learning.md": [
        r"^mixture 16 Δ: (0\.00[01]|\d\.\d+e-05)",
        *(rf"^{loss} 0\.[0-4]" for loss in ("logistic", "spectral", "infonce")),
        r"^\(200, 50\)$",
    ],
    "models.md": [
        r"0\.27915093 0\.52449469 0\.19635439",
        r"^0\.0460582 0\.0460582 0\.0496311$",
        r"^0\.01\d\d ± 0\.001\d .* True ",
        r"^0\.01 0\.2$",
        r"^0\.\d+ 0\.(19|20)\d* ± ",
    ],
    "own-claims.md": [r"holds: risk\(μ\) ≤ 1\.9ε: 0\.1358 ≤ 0\.19 ", r"refuted\. .* at least 1\.99"],
    # The bounds are exact. The risks are means of 1,024 draws, 0.0187 ± 0.0013 and 0.373 ± 0.006, and each may be
    # four standard errors off.
    "sweeps.md": [
        r"0\.01 +16 +0 +0\.0(1[3-9]|2[0-3])\d* +0\.194457 +holds",
        r"0\.10 +4 +1 +0\.3[4-9]\d* +0\.931071 +holds",
    ],
    "tutorial.md": [
        r"0\.76864641 0\.23135359",
        r"^16 0\.05\nbag of words 0\.119888$",
        r"^ +critic +0\.05",
        r"^ +untrained +0\.1(1[5-9]|2[0-4])",
        r"violated: .* 0\.8564 ≤ 0\.675 ",
        r"^ε 0\.01\d .*; g\* 0\.0[12]\d .*; bag of words 0\.3[34]\d ",
    ],
}


@pytest.fixture
def no_workers(monkeypatch):
    """Workers take seconds to start, and the sweeps of the manual's pages already use them."""
    monkeypatch.setattr(verify, "sweep", partial(verify.sweep, jobs=1))


def missing(patterns, printed):
    return [pattern for pattern in patterns if not re.search(pattern, printed, flags=re.MULTILINE)]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_in_the_manual_runs(page, tmp_path, monkeypatch, capsys, thumbnails):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), flags=re.DOTALL)), {})
    assert not missing(PRINTED[page.name], capsys.readouterr().out)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("own_claim", [r"single +0\.45 +0\.856415 +0\.855 +violated", r"1\.9ε: refuted\. .* at least 1\.99"]),
        ("audit_critic", [r"excess cross-entropy Δ +0\.1133", r"critic +0\.06989 .* 14\.59, vacuous"]),
        ("later_results", [r"log N\): 0\.1806 ≤ 0\.2609", r"N\): no violation", r"ε_Z: no violation .* 0\.99"]),
        ("own_prior", [r"^g\*\(x, z\): 2\.0431$", "^redundancy: holds$"]),
        pytest.param(
            "compare_losses",
            [r"^logistic +0\.0", r"^spectral +0\.0", r"^infonce +0\.0", r"^untrained 1\."],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_an_example(name, printed, tmp_path, monkeypatch, capsys, thumbnails, no_workers):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert not missing(printed, capsys.readouterr().out)


def test_the_example_from_own_topics_to_a_figure_and_a_table(tmp_path, monkeypatch, thumbnails, no_workers):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    runpy.run_path(str(ROOT / "examples" / "own_topics.py"))
    assert pd.read_csv("my_topics/results.csv")["verdict"].value_counts().to_dict() == {"holds": 36}
    assert "M = 256" in Path("my_topics/tables.tex").read_text("ascii")
    assert Path("my_topics/plug_in_excess.pdf").exists()


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_described_and_can_be_drawn_from_its_stored_data(name, tmp_path, thumbnails):
    page, data = (ROOT / "figures" / "README.md").read_text("utf-8"), ROOT / "figures" / f"{name}.csv"
    assert f"{name}.png" in page
    assert all((ROOT / "figures" / f"{name}.{kind}").exists() for kind in ("png", "pdf"))
    figure = FIGURES[name][1](pd.read_csv(data))
    assert figure.axes[0].get_ylabel()
    assert any(axes.get_xlabel() for axes in figure.axes)
    save(figure, tmp_path / name)


def test_the_example_on_fitted_topics(tmp_path, monkeypatch, capsys):
    pytest.importorskip("tomotopy")
    docs = topicsim.LDA(topicsim.block_topics(4, 40), 0.3).sample(100, (30, 0), seed=0).x
    lines = (" ".join([str(row.nnz), *map("{}:{}".format, row.indices, row.data)]) for row in docs)
    (tmp_path / "corpus.dat").write_text("\n".join(lines))
    monkeypatch.setattr(sys, "argv", ["fitted_topics.py", str(tmp_path / "corpus.dat")])
    runpy.run_path(str(ROOT / "examples" / "fitted_topics.py"))
    out = capsys.readouterr().out
    assert [float(error) < 0.1 for error in re.findall(r"off by (\S+)", out)] == [True] * 3
    assert out.count(": holds:") >= 2
    assert "violated" not in out


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "figures" / "README.md", *sorted(ROOT.glob("docs/*.md"))],
    ids=lambda page: page.name,
)
def test_every_link_leads_somewhere(page):
    for target, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target


def test_make_runs_every_benchmark_that_the_manual_quotes():
    manual = " ".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    quoted = {path.name for path in ROOT.glob("benchmarks/*.py")} & set(re.findall(r"\w+\.py", manual))
    assert quoted
    assert quoted <= set(re.findall(r"benchmarks/(\w+\.py)", (ROOT / "Makefile").read_text("utf-8")))


@pytest.mark.parametrize("package", ["topicsim", "contrastive", "verify", "verify.corpora"])
def test_the_api_page_has_every_public_name(package):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert not [name for name in import_module(package).__all__ if not re.search(rf"`{name}\b", page)]


def test_the_claim_on_the_architecture_page_is_whole():
    (code,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text("utf-8"), flags=re.DOTALL)
    exec(textwrap.dedent(code), names := {})
    claim = names["CLAIM"]
    verdicts = [verify.check(claim, case.problem(), twin=case.twin).verdict for case in claim.cases]
    assert verdicts == ["holds", "violated"]
    assert not verify.tighten(claim, starts=2).refuted
