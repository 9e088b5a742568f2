import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import verify
from verify.core.result import Part, Result, Verdict
from verify.reports.formats import latex_text
from verify.reports.sweeps import _fit_slope, fit_slopes, sweep_report
from verify.suite import RunRecord
from verify.sweeps.grid import Grid
from verify.sweeps.sweep import CellStore
from verify.sweeps.table import COLUMNS, pool, read_table

HEADLINE = "E[best linear risk] ≤ 4ε + σ²/M"
FORMATS = Path(__file__).parents[2] / "formats"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    def command(self):
        return next(text for text in self.texts if text.startswith("topic-verify ") and "--out" in text).split(" ", 1)[
            1
        ]


def test_a_sweeps_page_has_its_slopes_and_the_command_that_reproduces_it(command, tmp_path, monkeypatch, thumbnails):
    monkeypatch.setattr("verify.sweeps.sweep._save_plot", lambda folder: None)
    axes = {"family": "lda", "lengths": (3, 4), "alpha": 0.2, "seeds": [2, 5], "n_draws": 64}
    table = verify.sweep(0.2, [4, 16, 64], **axes, jobs=1, out=tmp_path / "s")
    assert command("report s --latex")[0] == 0
    page = Page(tmp_path / "s/report.html")
    assert page.links
    assert all(link.startswith("data:image/png;base64,") for link in page.links)
    assert {f"{n} {verdict}" for verdict, n in table["verdict"].value_counts().items()} <= set(page.texts)
    assert not any("not current" in text for text in page.texts)
    means = table.groupby("n_landmarks")["plug_in_excess"].mean()
    slope = f"{np.polyfit(np.log(means.index), np.log(means), 1)[0]:.4g}"
    assert slope in page.texts
    assert float(slope) == pytest.approx(-1, abs=0.05)
    assert page.texts[page.texts.index(HEADLINE) + 1] == "2"  # the seeds behind the means
    assert f"& {latex_text(slope)} " in (tmp_path / "s/tables.tex").read_text("ascii")
    assert command(f"{page.command()} --jobs 1 --out again")[0] == 0
    assert (tmp_path / "again/results.csv").read_bytes() == (tmp_path / "s/results.csv").read_bytes()


def test_the_header_gives_the_alpha_that_the_dial_chose(command, tmp_path, no_plots):
    for eps, words in (([0.02], "α=0.0556."), ([0.02, 0.2], "α from 0.0556 to 0.3.")):
        verify.sweep(eps, 4, family="lda", n_draws=64, jobs=1, out=tmp_path / "s")
        header = sweep_report(tmp_path / "s").summary
        assert (words in header, "α=0.3" in header) == (True, False)
    assert [row[3] for row in sweep_report(tmp_path / "s").listings[-1].rows] == ["0.0556", "0.3"]


def test_a_runs_page(command, tmp_path):
    printed = json.loads(command("run information information-printed --seed 3 --json --out r")[1])
    assert json.loads((tmp_path / "r/run.json").read_bytes())["results"] == printed
    assert command("report r")[0] == 0
    page = Page(tmp_path / "r/report.html")
    assert all(result["claim"] in page.texts for result in printed)
    assert command(page.command())[0] == 0
    assert not (tmp_path / "r/earlier-1").exists()
    command("run information --out r")
    assert {path.name for path in (tmp_path / "r/earlier-1").iterdir()} == {"run.json", "report.html"}


def test_an_infinite_side_survives_a_runs_file(tmp_path):
    part = Part("p", "bound", Verdict.VACUOUS, 1.0, "≤", np.inf, (-np.inf, 2.0))
    RunRecord.of(["run"], own_model=True, results=[Result("c", "m", (part,))], errors=[]).publish(tmp_path)
    assert "Infinity," not in (tmp_path / "run.json").read_text("utf-8")
    assert RunRecord.read(tmp_path / "run.json").results[0].parts == (part,)


def test_users_text_stays_text(command, tmp_path, thumbnails):
    name, statement, error = '=HYPERLINK("x")', r"@<script>alert(1)</script> $\bad{$ 5% & _", "</td><img src=x>\r=1"

    def sides(q):
        if q.n_landmarks == 16:
            raise ValueError(error)
        return 1 / q.n_landmarks, 0.2

    claim = verify.inequality(statement, name=name)(sides)
    table = verify.sweep(0.1, [4, 8, 16], family="single", claim=claim, jobs=1, out=tmp_path / "s")
    assert (table["claim"][0], table["part"][0]) == (name, statement)
    with (tmp_path / "s/results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["claim"], rows[0]["part"]) == (3, f"'{name}", f"'{statement}")
    assert command("report s --latex")[0] == 0
    page = Page(tmp_path / "s/report.html")
    assert {statement, "ValueError: </td><img src=x> =1", "Failed cells", "Violated cells"} <= set(page.texts)
    assert "script" not in page.tags
    assert "x" not in page.links
    assert r"\${\textbackslash}bad\{\$ 5\% \& \_" in (tmp_path / "s/tables.tex").read_text("ascii")


def test_a_sweep_whose_cells_all_failed_has_a_page(command, tmp_path):
    verify.sweep(0.1, 4, claim=verify.inequality("")(lambda q: {}["absent"]), jobs=1, out=tmp_path / "s")
    assert command("report s")[0] == 0
    assert {"2 failed", "KeyError: 'absent'"} <= set(Page(tmp_path / "s/report.html").texts)


def test_latex_has_every_symbol_of_the_catalogue():
    for claim in verify.CLAIMS.values():
        texts = [claim.statement, *claim.twins.values(), *(bound.statement for bound in claim.bounds)]
        assert "U+" not in latex_text(" ".join(texts)), claim.name


@pytest.mark.parametrize("shared_critic", [False, True])
def test_a_slopes_interval_covers_the_truth_as_often_as_it_says(shared_critic):
    rng, sizes, n_trials, n_seeds = np.random.default_rng(0), [4, 16, 64], 400, 3
    cells = pd.MultiIndex.from_product([range(n_seeds), sizes], names=["seed", "n_landmarks"]).to_frame(index=False)
    truth, covered = 2 / cells["n_landmarks"], 0
    for _ in range(n_trials):
        value = truth * (1 + 0.02 * rng.standard_normal(len(cells)))
        if shared_critic:  # an error of each seed's own, which no cell's standard error shows
            value *= cells["n_landmarks"] ** np.repeat(0.05 * rng.standard_normal(n_seeds), len(sizes))
        group = cells.assign(value=value, eps_x_stderr=0, stderr=0.02 * truth, n_train=100 if shared_critic else np.nan)
        _, slope, half_width = _fit_slope(group, "n_landmarks")
        covered += abs(slope + 1) <= half_width
    assert abs(covered - 0.95 * n_trials) <= 3.3 * np.sqrt(n_trials * 0.95 * 0.05)


@pytest.mark.parametrize(
    ("values", "reason"), [([1, 2, 1, 2], "no spread"), ([0, 2, 0, 2], "no fit"), ([1, 2, 1.1, np.nan], "every point")]
)
def test_no_interval_is_made_up(values, reason):
    group = pd.DataFrame({"seed": [0, 0, 1, 1], "eps": [0.1, 0.2] * 2, "value": values, "stderr": 0, "n_train": np.nan})
    method, _, half_width = _fit_slope(group.assign(eps_x_stderr=0), "eps")
    assert (reason in method, np.isnan(half_width)) == (True, True)


def test_pooling_in_parts_gives_the_means_and_their_errors():
    table = read_table(FORMATS / "sweep-2/results.csv")
    points = pool([table[:1], table[1:]])
    seeds = table.groupby("n_landmarks")
    assert points["left"].tolist() == pytest.approx(seeds["best_linear_risk"].mean().tolist())
    assert points["stderr"].tolist() == pytest.approx(
        (seeds["best_linear_risk_stderr"].agg(np.linalg.norm) / 2).tolist()
    )


def test_the_error_of_a_sample_that_the_seeds_share_is_not_averaged_away():
    table = read_table(FORMATS / "sweep-2/results.csv").assign(eps_x_stderr=0.01)
    points, seeds = pool([table]), table.groupby("n_landmarks")
    assert (points["stderr"].to_numpy() > seeds["best_linear_risk_stderr"].mean()).all()
    assert points["high"].tolist() == seeds["best_linear_risk_high"].max().tolist()
    assert {slope.method for slope in fit_slopes(table)} == {"spread of 2 seeds"}


@pytest.mark.parametrize("sample", ["sweep-2", "sweep-3", "sweep-4", "run-1"])
def test_a_stored_sample_is_reported_but_not_as_current(sample, command, tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr("verify.provenance.versions", lambda: "source=edited")
    shutil.copytree(FORMATS / sample, tmp_path / "s")
    status, _, err = command("report s")
    assert (status, "not current" in err) == (0, True)
    texts = Page(tmp_path / "s/report.html").texts
    assert any("not current" in text for text in texts)
    assert "Verdicts" in texts


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("sweep-2/results.csv", "holds", "vacuous", "is not as the sweep wrote it"),
        ("sweep-2/sweep.json", '"format_version": 2', '"format_version": 5', "reads versions 2 to 4"),
        ("run-1/run.json", "}", "", "is damaged"),
        ("run-1/run.json", '"violated"', '"fine"', "is damaged at results.0.parts.0.verdict"),
    ],
)
def test_a_changed_file_is_refused(name, old, new, message, command, tmp_path):
    shutil.copytree(FORMATS / Path(name).parent, tmp_path / "s")
    path = tmp_path / "s" / Path(name).name
    path.write_text(path.read_text("utf-8").replace(old, new), encoding="utf-8")
    status, _, err = command("report s")
    assert (status, len(err.splitlines()), message in err) == (2, 1, True)


def test_cells_keep_the_seeds_and_the_places_that_they_have_in_the_sample_store(monkeypatch):
    table = read_table(FORMATS / "sweep-2/results.csv")
    monkeypatch.setattr("verify.provenance.versions", lambda: table["versions"][0])
    grid = Grid({"eps": 0.1, "n_landmarks": [4, 16], "family": "lda", "seeds": 2})
    store = CellStore(FORMATS / "sweep-2", grid.claims)
    rows = [json.loads((FORMATS / f"sweep-2/store/{store.name(cell)}.json").read_bytes()) for cell in grid]
    assert tuple(table.columns) == COLUMNS
    assert [row["best_linear_risk"] for row in rows] == table["best_linear_risk"].tolist()
    assert [cell.own_seed() for cell in grid] == table["cell_seed"].tolist()


def test_a_critics_cell_shows_the_critics_own_risk_beside_that_of_g_star():
    settings = {"critic": "mixture", "n_train": 200, "critic_grid": {"rank": [2], "max_epochs": [1]}}
    (row,) = verify.sweep(0.05, 16, family="single", jobs=1, progress=False, **settings).to_dict("records")
    assert row["learned_surrogate_risk"] > 2 * row["surrogate_risk"]
    assert row["plug_in_risk"] - row["plug_in_excess"] == pytest.approx(row["learned_surrogate_risk"])
    assert row["plug_in_excess"] == pytest.approx(row["learned_landmark_variance"] / 16, rel=0.05)


def test_the_oldest_format_keeps_its_columns_and_still_plots():
    table = pd.read_csv(FORMATS / "sweep-2/results.csv")
    assert tuple(table.columns) == COLUMNS[: len(table.columns)]
    assert verify.plot_sweep(table).axes[0].get_title() == "LDA: K = 3, V = 6, 4 + 4 words, linear label"


def test_latex_has_a_table_of_eps_against_m_that_is_cut_to_the_page(command, tmp_path, no_plots):
    table = verify.sweep([0.01, 0.45], [1, 2, 3, 4, 16], family="single", seeds=2, n_draws=64, jobs=1, out=tmp_path)
    first, second, _, _ = sweep_report(tmp_path).for_print
    assert (first.headers, second.headers) == (["ε", "M = 1", "M = 2", "M = 3", "M = 4"], ["ε", "M = 16"])
    cells = table.query("eps == 0.01 and n_landmarks == 2")
    mean, stderr = map(float, first.rows[0][2].rstrip("†").split(" ± "))
    assert stderr == pytest.approx(np.linalg.norm(cells["best_linear_risk_stderr"]) / 2, rel=0.05)
    assert mean == pytest.approx(cells["best_linear_risk"].mean(), abs=stderr / 10)
    assert [row[1].endswith("†") for row in second.rows] == [False, True]
    assert "† A cell is vacuous" in second.note
    assert command("report . --latex")[0] == 0
    assert (tmp_path / "tables.tex").read_text("ascii").count(r"\begin{longtable}") == 3


def test_any_column_is_plotted_beside_its_references():
    table = read_table(FORMATS / "sweep-2/results.csv")
    means = table.groupby("n_landmarks").mean(numeric_only=True)
    expected = {
        None: ["best_linear_risk", "bound", "eps_x", "bag_of_words_risk"],
        "plug_in_risk": ["plug_in_risk", "eps_x", "bag_of_words_risk"],
        "plug_in_excess": ["plug_in_excess", "truth"],
        "odds_bound": ["odds_bound"],
    }
    for y, columns in expected.items():
        drawn = [line.get_ydata() for line in verify.plot_sweep(table, y=y).axes[0].lines]
        np.testing.assert_allclose(drawn, means.assign(truth=means["landmark_variance"] / means.index)[columns].T)
    for y, message in (
        ("verdict", "column of numbers"),
        ("risk", "column of numbers"),
        ("n_train", "no finished cell"),
    ):
        with pytest.raises(ValueError, match=message):
            verify.plot_sweep(table, y=y)


def test_the_lengths_that_the_dial_chose_are_shown(command, tmp_path, no_plots):
    out = command("sweep --eps 0.06,0.2 --n-landmarks 4 --family lda --dial length --n-draws 32 --jobs 1 --out s")[1]
    table, report = read_table(tmp_path / "s/results.csv"), sweep_report(tmp_path / "s")
    longest = f"{table['x_length'][0]:g}"
    assert table["x_length"].tolist() == table["z_length"].tolist() == [int(longest), 4] != [4, 4]
    assert [line.split()[4:6] for line in out.splitlines()[2:4]] == [[longest] * 2, ["4"] * 2]
    verdicts = pd.DataFrame(report.listings[-1].rows, columns=report.listings[-1].headers)
    assert verdicts["x's length"].tolist() == verdicts["z's length"].tolist() == [longest, "4"]
    assert f"4–{longest} + 4–{longest} words" in report.for_print[0].title


def test_a_papers_table_marks_a_failed_seed_and_calls_no_sampled_side_exact(tmp_path, no_plots):
    def sides(q):
        if not failed:
            failed.append(True)
            raise MemoryError
        return q.best_linear_risk, q.label_variance

    failed, claim = [], verify.inequality("risk ≤ Var f")(sides)
    table = verify.sweep(None, 4, task="single-toy", claim=claim, seeds=2, jobs=1, out=tmp_path)
    listing = sweep_report(tmp_path).for_print[0]
    assert (listing.rows[0][1], table["exact"][1]) == (f"{table['left'][1]:.4g}*", False)
    assert ("exact" in listing.note, "* A cell is failed" in listing.note) == (False, True)


def test_a_papers_table_names_the_points_that_have_no_mean(tmp_path, no_plots):
    claim = verify.inequality("ε_X ≤ 1")(lambda q: (q.eps_x, {4: 1, 16: 1}[q.n_landmarks]))
    verify.sweep([0.1, 0.1001], [4, 8, 16], family="single", lengths=(2, 2), claim=claim, jobs=1, out=tmp_path)
    grid, gaps, slopes = sweep_report(tmp_path).for_print
    assert [row[0] for row in grid.rows] == ["0.1", "0.1001"]
    assert gaps.rows == [["single ε=0.1 M=8", "1 failed"], ["single ε=0.1001 M=8", "1 failed"]]
    assert [row[2] for row in slopes.rows if row[0].endswith("against M")] == ["0", "0"]


def test_latex_has_subscripts_for_symbols_and_not_for_names():
    assert latex_text("2ε_X f_Z set_X") == r"2\ensuremath{\varepsilon}\ensuremath{_{X}} f\ensuremath{_{Z}} set\_X"


def test_a_title_names_the_only_critic_and_the_only_features():
    table = read_table(FORMATS / "sweep-2/results.csv").assign(critic="towers", n_train=100, features="log")
    assert verify.plot_sweep(table).axes[0].get_title().endswith("\ncritic=towers n_train=100 features=log")


def labels(axis):
    low, high = axis.get_view_interval()
    return [
        label.get_text()
        for label in axis.get_ticklabels()
        if low <= label.get_position()[axis.axis_name == "y"] <= high
    ]


@pytest.mark.parametrize("gap", [0, 2e-16, 1e-9, 1e-3, 0.3, 2])
def test_a_narrow_axis_can_be_read(gap):
    table = read_table(FORMATS / "sweep-2/results.csv")
    table = table.assign(n_landmarks=table["n_landmarks"].map({4: 5, 16: 6}))
    axes = verify.plot_sweep(table.assign(mine=1 + gap * (table["n_landmarks"] - 5)), y="mine").axes[0]
    assert labels(axes.xaxis) == ["5", "6"]
    assert len(set(labels(axes.yaxis))) == len(labels(axes.yaxis)) > 1


@pytest.mark.parametrize("zero", [0, 1e-32])
def test_a_risk_of_0_is_shown_whichever_panel_has_it(zero):
    table = read_table(FORMATS / "sweep-2/results.csv")
    table = pd.concat([table.assign(family="single", best_linear_risk=zero), table], ignore_index=True)
    assert [axes.get_yscale() for axes in verify.plot_sweep(table).axes] == ["linear"] * 2


def test_a_risk_beside_a_huge_bound_is_not_taken_for_roundoff():
    table = read_table(FORMATS / "sweep-2/results.csv").assign(bound=1e40, best_linear_risk=0.5)
    assert verify.plot_sweep(table).axes[0].lines[0].get_ydata().tolist() == [0.5, 0.5]


def test_latex_never_parts_a_number_from_its_sign():
    assert latex_text("[-1, 2e-3] lda-5") == r"[\ensuremath{-}1, 2e\ensuremath{-}3] lda-5"
