from pathlib import Path

import pandas as pd
import pytest

import topicsim
import verify
from verify import sweeps


def quiet(*arguments, **settings):
    return verify.sweep(*arguments, progress=False, n_draws=64, **settings)


def test_a_row_for_each_cell_with_the_problems_own_numbers(tmp_path):
    table = quiet([0.01, 0.45], [4, 16], seeds=2, out=tmp_path)
    assert len(table.drop_duplicates(["family", "eps", "n_landmarks", "seed"])) == len(table) == 16
    assert (table["verdict"] == table["eps"].map({0.01: "holds", 0.45: "vacuous"})).all()
    row = table.query("family == 'lda' and eps == 0.01 and n_landmarks == 16").iloc[0]
    problem = topicsim.with_redundancy(0.01, "lda")
    assert row["bound"] == pytest.approx(0.04 + problem.landmark_variance().value / 16)
    assert (row["alpha"], row["odds_bound"]) == pytest.approx((problem.model.alpha[0], problem.odds_bound()))
    assert row["eps_x_stderr"] == 0 < row["plug_in_risk_stderr"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), table, check_dtype=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results.csv", "sweep.pdf", "sweep.png"]


def test_a_row_depends_on_its_cell_alone():
    alone, together = quiet(0.1, 4, family="lda", seeds=4), quiet([0.2, 0.1], [2, 4], family="lda", seeds=4, jobs=2)
    assert alone["plug_in_risk"].nunique() == 4
    pd.testing.assert_frame_equal(alone, together.tail(4).reset_index(drop=True))


def test_another_sweeps_results_are_kept(tmp_path):
    quiet(0.1, 4, out=tmp_path)
    first = (tmp_path / "results.csv").read_bytes()
    quiet(0.1, 4, out=tmp_path)
    assert not (tmp_path / "earlier-1").exists()
    quiet(0.2, 4, out=tmp_path)
    assert (tmp_path / "earlier-1" / "results.csv").read_bytes() == first
    assert (tmp_path / "earlier-1" / "sweep.png").exists()


def test_format_1_keeps_its_columns_and_still_plots():
    table = pd.read_csv(Path(__file__).parents[1] / "formats" / "sweep-1" / "results.csv")
    assert set(table["format_version"]) == {1}
    assert set(table.columns) <= set(sweeps.COLUMNS)
    assert [axes.get_title() for axes in verify.plot_sweep(table).axes] == ["Single-topic", "LDA"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eps": [0.1, 0.9]}, "reachable range"),
        ({"eps": []}, "eps is empty"),
        ({"n_landmarks": [4, 0]}, "n_landmarks"),
        ({"family": "other"}, "family"),
        ({"seeds": 0}, "seeds"),
        ({"jobs": 0}, "jobs"),
        ({"out": Path(__file__) / "inside-a-file"}, "cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_cell_runs(settings, message, monkeypatch):
    monkeypatch.setattr(sweeps, "_cell", lambda *arguments: pytest.fail("a cell ran"))
    with pytest.raises(ValueError, match=message):
        quiet(**{"eps": 0.1, "n_landmarks": 4} | settings)
