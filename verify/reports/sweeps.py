"""The report on a sweep, with the log-log slopes that are fitted along its axes."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri, stdtrit

from topicsim.data import Floats
from verify.core.intervals import FALSE_ALARM
from verify.diagnostics.scaling import can_take_logs, log_slope
from verify.output.files import Row, checksum
from verify.output.style import DELTA, EPS, LANDMARKS, literal, panels, plain_ticks, shared_legend, ticks_at
from verify.reports.formats import Listing, Report, interval, number, with_error
from verify.sweeps import table
from verify.sweeps.cells import MEASURED
from verify.sweeps.grid import UNKNOWN_ESTIMATOR, UNKNOWN_MODULE, UNKNOWN_PROBLEM
from verify.sweeps.plot import draw_points
from verify.sweeps.sweep import TABLE_FILE, SweepRecord
from verify.sweeps.table import AXES, SYMBOLS, axis_text, setting_name

# A quantity's column, its name, and the axes that it is fitted along.
_FITTED_QUANTITIES = (
    ("plug_in_excess", "E[plug-in risk] − its value at M = ∞", ["n_landmarks"]),
    ("best_linear_risk", "E[best linear risk]", ["eps", "n_train"]),
    ("excess_cross_entropy", "Δ", ["n_train"]),
)
_CRITIC_AXES = ("critic", "critic_settings", "loss", "n_train")
_CHECK_AXES = ("claim", "landmark_length", "features", "n_landmarks")
# The dial may have changed the α and the lengths that were asked for. These columns have what it chose.
_AS_RUN = ("x_length", "z_length", "alpha")
_ROUNDOFF = 1e-11
_MOST_LINES, _MOST_FIGURES, _COLUMNS_ON_A_PAGE = 8, 6, 4
_MARKS = {"vacuous": "†", "inconclusive": "?", "violated": "!", "failed": "*"}
_AXIS_NAMES = {"eps": EPS, "n_landmarks": LANDMARKS, "n_train": "training documents", "Δ": DELTA}
# A point of the grid: its values on the axes that a report shows, as text.
Point = tuple[str, ...]


@dataclass(frozen=True)
class Slope:
    """`means` are the quantity's at each of `sizes`. Where there is no slope or no interval, `method` says why."""

    quantity: str
    axis: str
    setting: str
    sizes: Floats
    means: Floats
    method: str
    value: float
    half_width: float

    def local_range(self) -> tuple[float, float]:
        """The slopes between neighbouring points. If they differ much, the quantity is no power law."""
        if np.isnan(self.value) or len(self.sizes) < 3 or self.axis == "Δ":
            return np.nan, np.nan
        local = np.diff(np.log(self.means)) / np.diff(np.log(self.sizes))
        return float(local.min()), float(local.max())


def sweep_report(folder: Path) -> Report:
    record, path = SweepRecord.read(folder / SweepRecord.FILE), folder / TABLE_FILE
    if not path.is_file() or checksum(path) != record.table_sha256:
        raise ValueError(f"{path} is not as the sweep wrote it: repeat the sweep's command to rebuild it")
    cells = table.read_table(path)
    subject, points, slopes = table.subject_axis(cells), table.pool([cells]), fit_slopes(cells)
    labels = (*table.varied_axes(cells), subject, "n_landmarks", *["eps"] * (subject == "family"))
    axes = [axis for axis in AXES if axis in labels and cells[axis].notna().any()]
    figures = {} if points.empty else {"Both sides, as means over the seeds.": draw_points(points)}
    cells["verdict"] = cells["verdict"].fillna("failed")
    by_point = _by_point(cells[[*axes, "verdict", *_AS_RUN]], axes)
    dialled = [column for column in _AS_RUN if cells[column].nunique() > 1]
    in_full, in_brief = _slope_listings(slopes)
    return Report(
        "Sweep",
        record,
        Counter(cells["verdict"]),
        _summary(cells, axes),
        _fault_listings(cells, [*axes, "seed"], record.known_false),
        figures | draw_slopes(slopes),
        [in_full, _verdict_listing(by_point, points, axes, dialled)],
        _remarks(record, cells),
        [*_grid_listings(by_point, points, axes), in_brief],
    )


def _by_point(rows: pd.DataFrame, axes: list[str]) -> dict[Point, list[Row]]:
    groups: dict[Point, list[Row]] = {}
    for row in rows.to_dict("records"):
        groups.setdefault(tuple(axis_text(row[axis]) for axis in axes), []).append(row)
    return groups


def _summary(cells: pd.DataFrame, axes: list[str]) -> str:
    fixed = [axis for axis in AXES if axis not in axes and not axis.startswith("asked_") and cells[axis].nunique() == 1]
    spans = []
    for column, values in cells[list(_AS_RUN)].dropna(axis="columns", how="all").items():
        low, high = number(values.min(), 3), number(values.max(), 3)
        spans.append(f"{SYMBOLS[column]}={low}" if low == high else f"{SYMBOLS[column]} from {low} to {high}")
    as_run = f"As run: {', '.join(spans)}. " if spans else ""
    return (
        f"{len(cells):,} cells, with {cells['seed'].nunique():,} seed(s) at each point. "
        f"Fixed: {setting_name(cells.bfill().iloc[0], fixed)}. {as_run}"
        f"The verdicts share one false-alarm budget of {FALSE_ALARM:.0%}."
    )


def _remarks(record: SweepRecord, cells: pd.DataFrame) -> list[str]:
    remarks = [f"{name} is known to be false, so a violation is no surprise." for name in record.known_false]
    if cells["n_train"].notna().any():
        remarks += ["A claim about g* can be violated by a trained critic: that faults the training, not the theorem."]
    if table.is_sampled(cells).any():
        remarks += ["A problem with no table is sampled once, for all its seeds."]
        remarks += ["The verdicts allow for that sample's error, and the slopes' intervals do not."]
    if own := ", ".join(record.own_claims):
        remarks += [f"Your own code ({own}) may have changed since: a report does not import it."]
        remarks += ["Repeat the sweep to be sure."]
    if UNKNOWN_MODULE in record.command:
        remarks += ["The claim came from a script."]
        remarks += [f"Rerun that, or put a module with it in the place of {UNKNOWN_MODULE}."]
    if UNKNOWN_PROBLEM in record.command or UNKNOWN_ESTIMATOR in record.command:
        remarks += ["No flag can give this sweep's problems or estimators: rerun the script or the file that did."]
    return remarks


def _fault_listings(cells: pd.DataFrame, axes: list[str], known_false: list[str]) -> list[Listing]:
    def line(row: Row) -> list[str]:
        sides = number(row["left"]), interval(row["left_low"], row["left_high"]), number(row["right"])
        return [setting_name(row, axes), axis_text(row["part"]), *sides, axis_text(row["note"])]

    failed, violated, inconclusive = (
        cells[cells["verdict"] == verdict].to_dict("records") for verdict in ("failed", "violated", "inconclusive")
    )
    errors = [[setting_name(row, axes), row["error"]] for row in failed]
    headers = ["cell", "part", "left", "interval", "right", "note"]
    return [
        Listing("Failed cells", "The same command tries them again.", ["cell", "error"], errors),
        Listing("Violated cells", "", headers, [line(row) for row in violated if row["claim"] not in known_false]),
        Listing("Inconclusive cells", "", headers, [line(row) for row in inconclusive]),
    ]


def _slope_listings(slopes: list[Slope]) -> tuple[Listing, Listing]:
    """In full, and narrow enough for print."""
    note = (
        "Least squares on the logs of the means. The interval covers sampling error alone: where the slopes between "
        "neighbouring points differ by more, the quantity is no power law. Unlike a verdict's interval, it does "
        "not allow for draws too rare to have been seen."
    )
    rows, brief = [], []
    for s in slopes:
        intervals = interval(s.value - s.half_width, s.value + s.half_width), interval(*s.local_range())
        rows.append([s.quantity, axis := SYMBOLS.get(s.axis, s.axis), s.setting, number(s.value), *intervals, s.method])
        brief.append([f"{s.quantity} against {axis}", s.setting, with_error(s.value, s.half_width) or "no fit"])
    headers = ["quantity", "against", "at", "slope", "95% interval", "local slopes", "interval from"]
    for_print = Listing("Log-log slopes", "± is the half-width of a 95% interval.", ["quantity", "at", "slope"], brief)
    return Listing("Fitted slopes", note, headers, rows), for_print


def _grid_listings(cells: dict[Point, list[Row]], points: pd.DataFrame, axes: list[str]) -> Iterator[Listing]:
    """Tables of ε against M, for each setting of the other axes. None is wider than a page. The last has the gaps."""
    for problem, setting, group in table.plotted_groups(points):
        entries, used = {}, set()
        for point, (row, *_) in _by_point(group, axes).items():
            used |= (marked := {cell["verdict"] for cell in cells[point]} & _MARKS.keys())
            marks = "".join(_MARKS[verdict] for verdict in sorted(marked))
            entries[row["eps"], axis_text(row["n_landmarks"])] = with_error(row["left"], row["stderr"]) + marks
        quantity = MEASURED if row["statement"] == MEASURED else f"The left side of {row['statement']}"
        title = ". ".join(filter(None, [quantity, problem, setting]))
        fewest, most = group["n_seeds"].min(), group["n_seeds"].max()
        note = f"Mean ± standard error, with {'up to ' * int(fewest < most)}{most} seed{'s' * int(most > 1)}."
        if row["statement"] not in table.RISKS:
            note += " The error is the spread of the seeds alone: results.csv has the interval of each cell."
        elif any("±" not in entry for entry in entries.values()):
            note += " A mean with no error is exact, or its sample showed no spread."
        note += "".join(f" {_MARKS[verdict]} A cell is {verdict}." for verdict in sorted(used))
        sizes = [axis_text(size) for size in np.sort(group["n_landmarks"].unique())]
        for start in range(0, len(sizes), _COLUMNS_ON_A_PAGE):
            some, targets = sizes[start : start + _COLUMNS_ON_A_PAGE], table.short_names(group["eps"])
            rows = [[name, *(entries.get((eps, size), "") for size in some)] for eps, name in targets.items()]
            yield Listing(title, note, ["ε", *(size and f"M = {size}" for size in some)], rows)
    shown = _by_point(points, axes)
    rows = [[setting_name(seeds[0], axes), _tally(seeds)] for point, seeds in cells.items() if point not in shown]
    yield Listing("Points with no mean", "", ["point", "cells"], rows)


def _tally(cells: list[Row]) -> str:
    return ", ".join(f"{n} {verdict}" for verdict, n in Counter(cell["verdict"] for cell in cells).most_common())


def _verdict_listing(cells: dict[Point, list[Row]], points: pd.DataFrame, axes: list[str], more: list[str]) -> Listing:
    """A line for each statement at each point. `more` are columns that the point's cells share, unless they failed."""
    statements, rows = _by_point(points, axes), []
    for point, seeds in cells.items():
        shared = [max(number(cell[column], 3) for cell in seeds) for column in more]
        lines = [
            [row["statement"], str(row["n_seeds"]), number(row["left"]), number(row["stderr"], 2), number(row["right"])]
            for row in statements.get(point, [])
        ]
        rows += [
            [*point, *shared, _tally(seeds) * (index == 0), *line] for index, line in enumerate(lines or [[""] * 5])
        ]
    headers = [SYMBOLS.get(axis, axis) for axis in (*axes, *more)]
    headers += ["verdicts", "statement", "seeds", "left", "s.e.", "right"]
    note = (
        "The sides are means over the seeds counted beside them: for a claim of several parts, those that this part "
        "decided. A verdict covers every part of its claim, and not only the one shown."
    )
    return Listing("Verdicts", note, headers, rows)


# Log-log slopes along one axis of a sweep, with 95% intervals.


def fit_slopes(cells: pd.DataFrame) -> list[Slope]:
    finished, varied = cells[cells["verdict"].notna()], table.varied_axes(cells)
    named = list(dict.fromkeys([table.subject_axis(cells), *varied]))
    # Δ and the error in μ are the critic's: every claim and every embedding repeats them.
    of_critics = [axis for axis in named if axis not in _CHECK_AXES]
    slopes: list[Slope] = []
    for column, name, axes in _FITTED_QUANTITIES:
        measured = finished.assign(value=finished[column], stderr=finished[f"{column}_stderr"]).dropna(subset="value")
        slopes += _slopes_along(measured, name, axes, of_critics if column == "excess_cross_entropy" else named)
    for statement, sides in table.sides(finished).groupby("statement", sort=False):
        if statement not in table.RISKS:
            measured = sides.assign(value=sides["left"], stderr=np.nan)
            slopes += _slopes_along(measured, f"the left side of {statement}", ["n_landmarks", "eps", "n_train"], named)
    trained = finished[finished["n_train"].notna()]
    slopes += _slopes_against_delta(trained, "excess_risk", "E[best linear risk] − ε_X", named)
    return [*slopes, *_slopes_against_delta(trained, "surrogate_error", "E[(μ̂ − μ)²]", of_critics)]


def _slopes_against_delta(trained: pd.DataFrame, column: str, quantity: str, named: list[str]) -> Iterator[Slope]:
    """Each trained critic is a point of its own, with its own training documents."""
    others = [axis for axis in named if axis not in _CRITIC_AXES]
    cells = trained[can_take_logs(trained["excess_cross_entropy"], trained[column])].drop_duplicates([*named, "seed"])
    for _, group in cells.groupby(others, dropna=False, sort=False):
        deltas, values = group.sort_values("excess_cross_entropy")[["excess_cross_entropy", column]].to_numpy(float).T
        if (slope := log_slope(deltas, values)) is not None:
            fit = f"scatter of {len(deltas)} critics", slope.value, slope.interval()[1] - slope.value
            if len(deltas) == 2:
                fit = "no interval: it needs 3 or more critics", slope.value, np.nan
            yield Slope(quantity, "Δ", setting_name(group.iloc[0], others), deltas, values, *fit)


def _slopes_along(cells: pd.DataFrame, quantity: str, axes: list[str], named: list[str]) -> Iterator[Slope]:
    """The slopes of the column `value` along each of `axes`, for each setting of the other `named` axes."""
    cells = cells.drop_duplicates([*named, "seed"])
    for axis in axes:
        others = [name for name in named if name != axis]
        for _, group in cells.dropna(subset=axis).groupby(others, dropna=False, sort=False):
            if len(means := group.groupby(axis)["value"].mean()) > 1:
                sizes, setting = means.index.to_numpy(float), setting_name(group.iloc[0], others)
                yield Slope(quantity, axis, setting, sizes, means.to_numpy(float), *_fit_slope(group, axis))


def _fit_slope(group: pd.DataFrame, axis: str) -> tuple[str, float, float]:
    """How the interval was found, the least-squares slope of the means' logs, and its interval's half-width.

    The slope's error is propagated from that of the means, to first order.
    """
    values = group.pivot(index="seed", columns=axis, values="value")
    means = values.mean().to_numpy(float)
    if not (np.isfinite(means) & (means > _ROUNDOFF)).all():
        return "no fit: a mean is 0, negative or infinite", np.nan, np.nan
    centred = np.log(values.columns.to_numpy(float))
    centred -= centred.mean()
    weights = centred / (centred @ centred)
    slope = round(float(weights @ np.log(means)), 12) + 0.0  # so a constant has the slope 0, and not −2e-16
    if table.have_own_errors(group).all() and (group["stderr"] > 0).any():
        variances = group.groupby(axis)["stderr"].agg(lambda errors: (errors @ errors) / len(errors) ** 2)
        method, half_width = "cells' standard errors", ndtri(0.975) * np.sqrt((weights / means) ** 2 @ variances)
    elif len(values) < 2 or values.isna().any(axis=None):
        return "no interval: it needs 2 or more seeds, each at every point", slope, np.nan
    else:  # cells of one seed may share a critic, so only whole seeds are independent
        by_seed, n_seeds = values.to_numpy(float) @ (weights / means), len(values)
        method = f"spread of {n_seeds} seeds"
        half_width = stdtrit(n_seeds - 1, 0.975) * by_seed.std(ddof=1) / np.sqrt(n_seeds)
    if half_width < _ROUNDOFF:  # equal samples say nothing about what was not drawn
        return "no interval: the values have no spread", slope, np.nan
    return method, slope, float(half_width)


def draw_slopes(slopes: Sequence[Slope]) -> dict[str, Figure]:
    """A figure for each quantity and axis, by its caption."""
    groups: dict[tuple[str, str], list[Slope]] = {}
    for slope in slopes:
        if math.isfinite(slope.value):
            groups.setdefault((slope.quantity, slope.axis), []).append(slope)
    figures = {}
    for (quantity, axis), group in list(groups.items())[:_MOST_FIGURES]:
        drawn = group[:: math.ceil(len(group) / _MOST_LINES)]
        with panels(1, 1, height=3 + len(drawn) / 6) as (figure, grid):
            axes = grid[0, 0]
            for slope, marker in zip(drawn, "os^Dv<>P", strict=False):
                label = textwrap.fill(literal(f"{slope.setting}: {slope.value:.3f}"), 70)
                (dots,) = axes.loglog(slope.sizes, slope.means, marker, label=label)
                centred = np.log(slope.sizes) - np.log(slope.sizes).mean()
                line = np.exp(np.log(slope.means).mean() + slope.value * centred)
                axes.plot(slope.sizes, line, color=dots.get_color(), linewidth=0.8)
            plain_ticks(axes.yaxis)
            plain_ticks(axes.xaxis)
            if axis != "Δ":
                ticks_at(axes, drawn[0].sizes)
            axes.set_xlabel(_AXIS_NAMES[axis])
            axes.set_ylabel(textwrap.fill(quantity, 40, max_lines=3), parse_math=False)
            shared_legend(figure, 1)
        some = f" {len(drawn)} of the {len(group)} fits are drawn." * (len(drawn) < len(group))
        figures[f"{quantity} against {axis}: means, and the fitted lines with their slopes.{some}"] = figure
    return figures
