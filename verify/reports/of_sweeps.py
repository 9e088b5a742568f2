"""The report on a sweep."""

from collections import Counter
from pathlib import Path

import pandas as pd

from verify.core.intervals import FALSE_ALARM
from verify.output.files import checksum
from verify.reports.contents import Listing, Report, interval, number
from verify.reports.pictures import draw_slopes
from verify.reports.slopes import Slope, fit_slopes
from verify.sweeps.columns import AXES, SYMBOLS, setting_name, shown
from verify.sweeps.critic_axes import UNKNOWN_ESTIMATOR
from verify.sweeps.drawing import draw_points
from verify.sweeps.grid import UNKNOWN_MODULE
from verify.sweeps.pooling import is_sampled, pool, subject_axis, varied_axes
from verify.sweeps.problem_axes import UNKNOWN_PROBLEM
from verify.sweeps.publishing import RECORD, TABLE, SweepRecord
from verify.sweeps.tables import read_table


def describe(folder: Path) -> Report:
    record = SweepRecord.read(folder / RECORD)
    if not (folder / TABLE).is_file() or checksum(folder / TABLE) != record.table_sha256:
        raise ValueError(f"{folder / TABLE} is not as the sweep wrote it: repeat the sweep's command to rebuild it")
    table = read_table(folder / TABLE)
    varied = varied_axes(table)
    dialled = table["problem"].isna().all()
    naming = (*varied, subject_axis(table), "n_landmarks", *(["eps"] if dialled else []))
    axes = [axis for axis in AXES if axis in naming and table[axis].notna().any()]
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
        _faults(table, [*axes, "seed"], record.known_false),
        figures | draw_slopes(slopes),
        [_slopes(slopes), _verdicts(table, points, axes)],
        _remarks(record, table),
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


def _faults(table: pd.DataFrame, axes: list[str], known_false: list[str]) -> list[Listing]:
    def judged(cells: pd.DataFrame) -> list[list[str]]:
        return [
            [
                setting_name(row, axes),
                *(shown(row["part"]), number(row["left"])),
                interval(row["left_low"], row["left_high"]),
                number(row["right"]),
                shown(row["note"]),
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


def _slopes(slopes: list[Slope]) -> Listing:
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


def _verdicts(table: pd.DataFrame, points: pd.DataFrame, axes: list[str]) -> Listing:
    def key(row: dict[str, object]) -> tuple[str, ...]:
        return tuple(shown(row[axis]) for axis in axes)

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
