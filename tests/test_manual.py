"""What the manual shows must run, and the stored figures must match the code."""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import topicsim
from verify.figures import FIGURES
from verify.plots.style import save

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_in_the_manual_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), flags=re.DOTALL)), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("own_claim", "risk(μ) ≤ 1.9ε: refuted"),
        ("audit_critic", "normalisation error"),
        ("own_prior", "redundancy: holds"),
        pytest.param("compare_losses", "infonce", marks=pytest.mark.slow),
    ],
)
def test_an_example(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out


def test_the_sweep_example(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["sweep_eps_m.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "sweep_eps_m.py"))
    assert pd.read_csv(tmp_path / "results.csv")["verdict"].value_counts().to_dict() == {"holds": 48}


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_described_and_can_be_drawn_from_its_stored_data(name, tmp_path):
    assert f"{name}.png" in (ROOT / "figures" / "README.md").read_text("utf-8")
    assert all((ROOT / "figures" / f"{name}.{kind}").exists() for kind in ("png", "pdf"))
    figure = FIGURES[name][1](pd.read_csv(ROOT / "figures" / f"{name}.csv"))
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


@pytest.mark.parametrize("package", ["topicsim", "contrastive", "verify", "verify.corpora"])
def test_the_api_page_has_every_public_name(package):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert not [name for name in import_module(package).__all__ if not re.search(rf"`{name}\b", page)]
