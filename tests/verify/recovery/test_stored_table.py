"""The stored table, and what the manual says of it."""

from pathlib import Path

import pandas as pd

from verify.output.style import save
from verify.recovery.drawing import draw
from verify.recovery.published import PUBLISHED

ROOT = Path(__file__).parents[3]
TABLE = pd.read_csv(ROOT / "figures" / "recovery.csv")
MEANS = TABLE.groupby(["concentration", "alpha"]).mean(numeric_only=True)


def test_it_has_every_published_cell():
    assert {cell: (row.published_accuracy, row.published_l2) for cell, row in _one_of_each()} == PUBLISHED
    assert (TABLE["n_train"] + TABLE["n_test"] + TABLE["n_landmarks"]).max() <= 120_000


def test_the_manual_shows_its_means():
    manual = (ROOT / "docs" / "recovery.md").read_text("utf-8")
    for concentration, cells in MEANS.groupby("concentration"):
        for who in ("", "published_", "reference_"):
            pairs = zip(cells[f"{who}accuracy"], cells[f"{who}l2"], strict=True)
            assert " | ".join(f"{accuracy:.3f} / {l2:.3f}" for accuracy, l2 in pairs) in manual, (concentration, who)


def test_its_figure_can_be_drawn(tmp_path):
    figure = draw(TABLE)
    assert figure.axes[4].get_lines()[2].get_ydata().tolist() == MEANS.loc[0.2, "accuracy"].tolist()
    save(figure, tmp_path / "recovery")


def _one_of_each():
    return TABLE.groupby(["concentration", "alpha"]).first().iterrows()
