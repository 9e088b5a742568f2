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
from verify.output.files import checksum
from verify.output.style import DELTA, EPS, LANDMARKS, panels, shared_legend
from verify.reports.formats import Listing, Report, interval, number, with_error
from verify.sweeps.cells import AXES, MEASURED, SYMBOLS, axis_text, setting_name
from verify.sweeps.grid import UNKNOWN_ESTIMATOR, UNKNOWN_MODULE, UNKNOWN_PROBLEM
from verify.sweeps.plot import draw_points
from verify.sweeps.sweep import TABLE_FILE, SweepRecord
from verify.sweeps.table import (
    PLOTTED,
    have_own_errors,
    is_sampled,
    pool,
    problem_name,
    read_table,
    sides,
    subject_axis,
    varied_axes,
)

# A quantity's column, its name, and the axes that it is fitted along.
_FITTED_QUANTITIES = (
    ("plug_in_excess", "E[plug-in risk] − its value at M = ∞", ["n_landmarks"]),
    ("best_linear_risk", "E[best linear risk]", ["eps", "n_train"]),
    ("excess_cross_entropy", "Δ", ["n_train"]),
)
# These are fitted against Δ, over all the trained critics.
_FITTED_TO_DELTA = {"excess_risk": "E[best linear risk] − ε_X", "surrogate_error": "E[(μ̂ − μ)²]"}
_CRITIC_AXES = ("critic", "critic_settings", "loss", "n_train")
_CHECK_AXES = ("claim", "landmark_length", "features", "n_landmarks")
_ROUNDOFF = 1e-11
_MOST_LINES, _MOST_FIGURES, _COLUMNS_ON_A_PAGE = 8, 6, 4
_MARKS = {"vacuous": "†", "inconclusive": "?", "violated": "!", "failed": "*"}
_AXIS_NAMES = {"eps": EPS, "n_landmarks": LANDMARKS, "n_train": "training documents", "Δ": DELTA}


@dataclass(frozen=True)
class Slope:
    """`means` are the quantity's at each of `sizes`. Where there is no slope or no interval, `method` says why."""

    quantity: str
    axis: str
    setting: str
    sizes: Floats
    means: Floats
    method: str
    value: float = np.nan
    half_width: float = np.nan

    def local_range(self) -> tuple[float, float]:
        """The slopes between neighbouring points. If they differ much, the quantity is no power law."""
        if np.isnan(self.value) or len(self.sizes) < 3 or self.axis == "Δ":
            return np.nan, np.nan
        local = np.diff(np.log(self.means)) / np.diff(np.log(self.sizes))
        return float(local.min()), float(local.max())


def sweep_report(folder: Path) -> Report:
    record = SweepRecord.read(folder / SweepRecord.FILE)
    if not (folder / TABLE_FILE).is_file() or checksum(folder / TABLE_FILE) != record.table_sha256:
        raise ValueError(
            f"{folder / TABLE_FILE} is not as the sweep wrote it: repeat the sweep's command to rebuild it"
        )
    table = read_table(folder / TABLE_FILE)
    varied = varied_axes(table)
    dialled = table["problem"].isna().all()
    labels = (*varied, subject_axis(table), "n_landmarks", *(["eps"] if dialled else []))
    axes = [axis for axis in AXES if axis in labels and table[axis].notna().any()]
    # The dial may have changed the α and the lengths that were asked for.
    constant = [
        axis for axis in AXES if axis not in (*axes, "asked_alpha", "asked_lengths") and table[axis].nunique() == 1
    ]
    fixed = setting_name(table.bfill().iloc[0], constant)
    points, slopes = pool([table]), fit_slopes(table)
    figures = {} if points.empty else {"Both sides, as means over the seeds.": draw_points(points)}
    summary = (
        f"{len(table):,} cells, with {table['seed'].nunique():,} seed(s) at each point. Fixed: {fixed}. "
        f"{_as_run(table)}"
        f"The verdicts share one false-alarm budget of {FALSE_ALARM:.0%}."
    )
    return Report(
        "Sweep",
        record,
        Counter(table["verdict"].fillna("failed")),
        summary,
        _fault_listings(table, [*axes, "seed"], record.known_false),
        figures | draw_slopes(slopes),
        [_slope_listing(slopes), _verdict_listing(table, points, axes)],
        _remarks(record, table),
        [*_grid_listings(table, points), _brief_slope_listing(slopes)],
    )


def _as_run(table: pd.DataFrame) -> str:
    """The lengths and the α that the cells really had."""
    spans = []
    for name, column in (("x's length", "x_length"), ("z's length", "z_length"), ("α", "alpha")):
        if table[column].notna().any():
            low, high = number(table[column].min(), 3), number(table[column].max(), 3)
            spans.append(f"{name}={low}" if low == high else f"{name} from {low} to {high}")
    return f"As run: {', '.join(spans)}. " if spans else ""


def _remarks(record: SweepRecord, table: pd.DataFrame) -> list[str]:
    remarks = [f"{name} is known to be false, so a violation is no surprise." for name in record.known_false]
    if table["n_train"].notna().any():
        remarks.append(
            "A claim about g* can be violated by a trained critic: that faults the training, not the theorem."
        )
    if is_sampled(table).any():
        remarks.append(
            "A problem with no table is sampled once, for all its seeds. The verdicts allow for that sample's error, "
            "and the slopes' intervals do not."
        )
    if record.own_claims:
        remarks.append(
            f"Your own code ({', '.join(record.own_claims)}) may have changed since: a report does not import it. "
            "Repeat the sweep to be sure."
        )
    if UNKNOWN_MODULE in record.command:
        remarks.append(
            f"The claim came from a script. Rerun that, or put a module with it in the place of {UNKNOWN_MODULE}."
        )
    if UNKNOWN_PROBLEM in record.command or UNKNOWN_ESTIMATOR in record.command:
        remarks.append("No flag can give this sweep's problems or estimators: rerun the script or the file that did.")
    return remarks


def _fault_listings(table: pd.DataFrame, axes: list[str], known_false: list[str]) -> list[Listing]:
    def judged(cells: pd.DataFrame) -> list[list[str]]:
        return [
            [
                setting_name(row, axes),
                *(axis_text(row["part"]), number(row["left"])),
                interval(row["left_low"], row["left_high"]),
                number(row["right"]),
                axis_text(row["note"]),
            ]
            for row in cells.to_dict("records")
        ]

    failed = [[setting_name(row, axes), row["error"]] for row in table[table["verdict"].isna()].to_dict("records")]
    violated = table[(table["verdict"] == "violated") & ~table["claim"].isin(known_false)]
    headers = ["cell", "part", "left", "interval", "right", "note"]
    return [
        Listing("Failed cells", "The same command tries them again.", ["cell", "error"], failed),
        Listing("Violated cells", "", headers, judged(violated)),
        Listing("Inconclusive cells", "", headers, judged(table[table["verdict"] == "inconclusive"])),
    ]


def _slope_listing(slopes: list[Slope]) -> Listing:
    note = (
        "Least squares on the logs of the means. The interval covers sampling error alone: where the slopes between "
        "neighbouring points differ by more, the quantity is no power law. Unlike a verdict's interval, it does "
        "not allow for draws too rare to have been seen."
    )
    rows = [
        [
            s.quantity,
            SYMBOLS.get(s.axis, s.axis),
            s.setting,
            number(s.value),
            interval(s.value - s.half_width, s.value + s.half_width),
            interval(*s.local_range()),
            s.method,
        ]
        for s in slopes
    ]
    headers = ["quantity", "against", "at", "slope", "95% interval", "local slopes", "interval from"]
    return Listing("Fitted slopes", note, headers, rows)


def _brief_slope_listing(slopes: list[Slope]) -> Listing:
    rows = [
        [f"{s.quantity} against {SYMBOLS.get(s.axis, s.axis)}", s.setting, with_error(s.value, s.half_width)]
        for s in slopes
    ]
    return Listing("Log-log slopes", "± is the half-width of a 95% interval.", ["quantity", "at", "slope"], rows)


def _grid_listings(table: pd.DataFrame, points: pd.DataFrame) -> Iterator[Listing]:
    """Tables of ε against M, for each setting of the other axes. None is wider than a page."""
    verdicts: dict[str, set[str]] = {}
    for row in table.fillna({"verdict": "failed"}).to_dict("records"):
        verdicts.setdefault(setting_name(row, list(AXES)), set()).add(row["verdict"])
    subject = subject_axis(points)
    others = [axis for axis in varied_axes(points) if axis not in (subject, "eps", "n_landmarks")]
    for (statement, *_), group in points.groupby(["statement", *others, subject], dropna=False, sort=False):
        entries, used = {}, set()
        for row in group.to_dict("records"):
            used |= (marked := verdicts[setting_name(row, list(AXES))] & _MARKS.keys())
            marks = "".join(_MARKS[verdict] for verdict in sorted(marked))
            entries[row["eps"], axis_text(row["n_landmarks"])] = with_error(row["left"], row["stderr"]) + marks
        quantity = statement if statement == MEASURED else f"The left side of {statement}"
        title = ". ".join(filter(None, [quantity, problem_name(group), setting_name(group.iloc[0], others)]))
        fewest, most = group["n_seeds"].min(), group["n_seeds"].max()
        note = f"Mean ± standard error, with {'up to ' * int(fewest < most)}{most} seed{'s' * int(most > 1)}."
        note += " A mean with no error is exact, or its sample showed no spread." * any(
            "±" not in e for e in entries.values()
        )
        note += "".join(f" {_MARKS[verdict]} A cell is {verdict}." for verdict in sorted(used))
        sizes = [axis_text(size) for size in np.sort(group["n_landmarks"].unique())]
        for start in range(0, len(sizes), _COLUMNS_ON_A_PAGE):
            some, targets = sizes[start : start + _COLUMNS_ON_A_PAGE], sorted(group["eps"].unique())
            rows = [[number(eps, 3), *(entries.get((eps, size), "") for size in some)] for eps in targets]
            yield Listing(title, note, ["ε", *(size and f"M = {size}" for size in some)], rows)


def _verdict_listing(table: pd.DataFrame, points: pd.DataFrame, axes: list[str]) -> Listing:
    def key(row: dict[str, object]) -> tuple[str, ...]:
        return tuple(axis_text(row[axis]) for axis in axes)

    alphas = {key(row): number(row["alpha"], 3) for row in table.dropna(subset="alpha").to_dict("records")}
    chosen = ["α"] * (table["alpha"].nunique() > 1)
    tallies: dict[tuple[str, ...], Counter[str]] = {}
    for row in table[[*axes, "verdict"]].fillna({"verdict": "failed"}).to_dict("records"):
        tallies.setdefault(key(row), Counter())[row["verdict"]] += 1
    measured: dict[tuple[str, ...], list[list[str]]] = {}
    for row in points.to_dict("records"):
        sides = [number(row["left"]), number(row["stderr"], 2), number(row["right"])]
        measured.setdefault(key(row), []).append([row["statement"], str(row["n_seeds"]), *sides])
    rows = [
        [
            *point,
            *(alphas.get(point, "") for _ in chosen),
            ", ".join(f"{n} {verdict}" for verdict, n in tally.most_common()) * (index == 0),
            *sides,
        ]
        for point, tally in tallies.items()
        for index, sides in enumerate(measured.get(point, [[""] * 5]))
    ]
    headers = [*(SYMBOLS.get(axis, axis) for axis in axes), *chosen]
    headers += ["verdicts", "statement", "seeds", "left", "s.e.", "right"]
    note = (
        "The sides are means over the seeds counted beside them: for a claim of several parts, those that this part "
        "decided. A verdict covers every part of its claim, and not only the one shown."
    )
    return Listing("Verdicts", note, headers, rows)


# Log-log slopes along one axis of a sweep, with 95% intervals.


def fit_slopes(table: pd.DataFrame) -> list[Slope]:
    finished, varied = table[table["verdict"].notna()], varied_axes(table)
    slopes: list[Slope] = []
    for column, name, axes in _FITTED_QUANTITIES:
        cells = finished.assign(value=finished[column], stderr=finished[f"{column}_stderr"])
        # Δ is the critic's: every claim and every M repeats it.
        others = [a for a in varied if column != "excess_cross_entropy" or a not in _CHECK_AXES]
        cells = cells.dropna(subset="value").drop_duplicates([*others, "seed"])
        slopes += [slope for axis in axes for slope in _slopes_along(cells, name, axis, others)]
    for statement, cells in sides(finished).groupby("statement", sort=False):
        if statement not in (*PLOTTED.values(), MEASURED):
            cells = cells.assign(value=cells["left"], stderr=np.nan)
            for axis in ("n_landmarks", "eps", "n_train"):
                slopes += _slopes_along(cells, f"the left side of {statement}", axis, varied)
    return [*slopes, *_slopes_against_delta(finished[finished["n_train"].notna()], varied)]


def _slopes_against_delta(trained: pd.DataFrame, varied: list[str]) -> Iterator[Slope]:
    """Each trained critic is a point of its own, with its own training documents."""
    for column, name in _FITTED_TO_DELTA.items():
        # The error in μ is the critic's: every claim and every embedding repeats it.
        left_out = (*_CRITIC_AXES, *(_CHECK_AXES if column == "surrogate_error" else ()))
        others = [axis for axis in dict.fromkeys([subject_axis(trained), *varied]) if axis not in left_out]
        cells = trained[can_take_logs(trained["excess_cross_entropy"], trained[column])]
        for _, group in cells.drop_duplicates([*others, *_CRITIC_AXES, "seed"]).groupby(
            others, dropna=False, sort=False
        ):
            deltas, values = (
                group.sort_values("excess_cross_entropy")[["excess_cross_entropy", column]].to_numpy(float).T
            )
            if (slope := log_slope(deltas, values)) is not None:
                method, half_width = f"scatter of {len(deltas)} critics", slope.interval()[1] - slope.value
                if len(deltas) == 2:
                    method, half_width = "no interval: it needs 3 or more critics", np.nan
                yield Slope(
                    name, "Δ", setting_name(group.iloc[0], others), deltas, values, method, slope.value, half_width
                )


def _slopes_along(cells: pd.DataFrame, quantity: str, axis: str, varied: list[str]) -> Iterator[Slope]:
    others = [name for name in dict.fromkeys([subject_axis(cells), *varied]) if name != axis]
    for _, group in cells.dropna(subset=axis).groupby(others, dropna=False, sort=False):
        if group[axis].nunique() > 1:
            means = group.groupby(axis)["value"].mean()
            setting = setting_name(group.iloc[0], others)
            yield Slope(
                quantity, axis, setting, means.index.to_numpy(float), means.to_numpy(float), *_fit_slope(group, axis)
            )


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
    slope = float(weights @ np.log(means))
    if have_own_errors(group).all() and (group["stderr"] > 0).any():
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
                label = textwrap.fill(f"{slope.setting}: {slope.value:.3f}".replace("$", r"\$"), 70)
                (dots,) = axes.loglog(slope.sizes, slope.means, marker, label=label)
                centred = np.log(slope.sizes) - np.log(slope.sizes).mean()
                line = np.exp(np.log(slope.means).mean() + slope.value * centred)
                axes.plot(slope.sizes, line, color=dots.get_color(), linewidth=0.8)
            if axis != "Δ":
                ticks = drawn[0].sizes[:: math.ceil(len(drawn[0].sizes) / 6)]
                axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
                axes.set_xticks([], minor=True)
            axes.set_xlabel(_AXIS_NAMES[axis])
            axes.set_ylabel(textwrap.fill(quantity, 40, max_lines=3), parse_math=False)
            shared_legend(figure, 1)
        some = f" {len(drawn)} of the {len(group)} fits are drawn." * (len(drawn) < len(group))
        figures[f"{quantity} against {axis}: means, and the fitted lines with their slopes.{some}"] = figure
    return figures
