from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

import topicsim
import verify
from verify.recovery import draw_recovery
from verify.text.study_plots import DRAWINGS

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def table():
    return verify.sweep([0.2, 0.45], [16, 64], n_draws=32, jobs=1, progress=False)


def test_a_plot_keeps_to_the_axes_that_it_is_given(table):
    figure = Figure(figsize=(9, 3))
    other, ax = figure.subplots(1, 2)
    other.plot([0, 1], label="mine")
    assert verify.plot_sweep(table.query("family == 'lda'"), ax=ax) is figure
    assert (figure.axes, figure.legends, tuple(figure.get_size_inches())) == ([other, ax], [], (9, 3))
    assert (len(other.lines), other.get_xscale(), other.get_legend()) == (1, "linear", None)
    assert len(ax.get_legend().texts) == 5


def test_axes_in_a_subfigure_give_the_whole_figure():
    result = verify.decompose(topicsim.with_redundancy(0.1, "single", lengths=(2, 2)), n_draws=2)
    figure = Figure()
    pair = figure.subfigures(2)[0].subplots(1, 2)
    assert verify.plot_decomposition(result, ax=list(pair)) is figure
    assert all(axes.has_data() for axes in pair)


@pytest.mark.parametrize(("name", "draw"), [*DRAWINGS.items(), ("recovery", draw_recovery)])
def test_the_experiments_drawings_take_axes(name, draw):
    data = pd.read_csv(ROOT / "figures" / f"{name}.csv")
    grid = Figure().subplots(1, len(draw(data).axes), squeeze=False)
    assert draw(data, ax=grid) is grid[0, 0].figure
    assert all(axes.has_data() for axes in grid.flat)


def test_wrong_axes_are_refused_before_any_drawing(table):
    ax = Figure().subplots()
    with pytest.raises(ValueError, match="has 2 panels, and 1 axes were given"):
        verify.plot_sweep(table, ax=ax)
    with pytest.raises(ValueError, match="not Figure"):
        verify.plot_sweep(table, ax=ax.figure)
    assert not ax.has_data()


def test_the_users_settings_win_and_are_left_as_they_were(table):
    with matplotlib.rc_context({"font.size": 15, "figure.figsize": (11, 5), "lines.markersize": 9}):
        before = matplotlib.rcParams.find_all("font|lines|figure|axes")
        figure = verify.plot_sweep(table)
        assert matplotlib.rcParams.find_all("font|lines|figure|axes") == before
    assert (figure.axes[0].xaxis.label.get_size(), tuple(figure.get_size_inches())) == (15, (11, 5))
    assert figure.legends[0].texts[0].get_size() > 12
    assert figure.axes[0].lines[0].get_markersize() == 9


def test_a_notebook_can_show_a_figure_without_pyplot(table):
    assert verify.plot_sweep(table)._repr_png_().startswith(b"\x89PNG")
