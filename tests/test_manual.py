"""What the manual shows must run, and the stored figures must match the code."""

import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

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
