"""A sweep's table: its columns, writing and reading results.csv, and pooling its cells over their seeds."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from verify.claims import CLAIMS
from verify.output.files import Row
from verify.output.spreadsheets import without_formula
from verify.problems.toys import FAMILY_NAMES
from verify.sweeps.cells import MEASURED, PROBLEM_QUANTITIES

TABLE_VERSION = 4
# Each parameter of a critic's grid has a column with this prefix, after all the others.
PARAMETER_PREFIX = "param_"

# Together with the seed, these tell one cell from another.
AXES = (
    "claim", "problem", "family", "label", "dial", "n_topics", "vocab_size", "asked_lengths", "asked_alpha", "eps",
    "critic", "critic_settings", "loss", "n_train", "landmark_length", "features", "n_landmarks",
)  # fmt: skip
SYMBOLS = {
    "eps": "ε", "n_landmarks": "M", "n_topics": "K", "vocab_size": "V", "asked_alpha": "asked α",
    "asked_lengths": "lengths", "critic_settings": "settings", "landmark_length": "landmark length",
    "alpha": "α", "x_length": "x's length", "z_length": "z's length",
}  # fmt: skip
_DRAW_QUANTITIES = ("plug_in_risk", "plug_in_excess", "best_linear_risk")
_ESTIMATES = (*PROBLEM_QUANTITIES, "bag_of_words_risk", "excess_cross_entropy", *_DRAW_QUANTITIES)
_LEADING = ("claim", "family", "eps", "n_landmarks", "seed", "verdict")
# New columns go at the end, so that a spreadsheet that refers to the others by position keeps working.
COLUMNS = (
    *_LEADING, "label", "dial", "n_topics", "vocab_size", "asked_lengths", "asked_alpha", "critic", "loss", "n_train",
    *(name + suffix for name in _ESTIMATES for suffix in ("", "_stderr")),
    "best_linear_risk_low", "best_linear_risk_high", "bound", "best_linear_risk_samples", "plug_in_excess_samples",
    "part", "left", "left_low", "left_high", "right", "exact", "note", "more_samples", "false_alarm", "n_draws",
    "alpha", "separation", "x_length", "z_length", "odds_bound",
    "error", "cell_seed", "code", "versions", "format_version", "problem", "critic_settings",
    "learned_surrogate_risk", "learned_surrogate_risk_stderr", "learned_landmark_variance",
    "learned_landmark_variance_stderr", "clipped_at", "landmark_length", "features",
    "surrogate_error", "surrogate_error_stderr", "excess_risk", "excess_risk_stderr",
)  # fmt: skip
# The columns that can hold text which a user wrote.
_FREE_TEXT = ("claim", "part", "note", "error", "problem", "critic", "critic_settings", "loss")
# The axes whose values need no name in front of them.
_SELF_EVIDENT = ("claim", "problem", "family", "critic_settings")


def axis_text(value: Any) -> str:
    """An axis's value as text, which is empty where the axis does not apply."""
    if value is None or value != value:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def short_names(values: Iterable[float]) -> dict[float, str]:
    """The values in rising order, with as few digits from three on as tell them apart. Round-off is no difference.

    >>> short_names([0.1001, 0.1]), short_names([0.25, 1 / 3])
    ({0.1: '0.1', 0.1001: '0.1001'}, {0.25: '0.25', 0.3333333333333333: '0.333'})
    """
    ordered = sorted(set(values))
    choices = ({value: f"{value:.{digits}g}" for value in ordered} for digits in range(3, 11))
    return max(choices, key=lambda names: len(set(names.values())))


def setting_name(row: Row, axes: list[str]) -> str:
    """Name a row to the user by its values on these axes.

    >>> setting_name({"family": "lda", "eps": 0.1, "loss": None}, ["family", "eps", "loss"])
    'lda ε=0.1'
    """
    values = {axis: text for axis in axes if (text := axis_text(row[axis]))}
    return " ".join(
        text if axis in _SELF_EVIDENT else f"{SYMBOLS.get(axis, axis)}={text}" for axis, text in values.items()
    )


# Writing and reading results.csv.

_ROWS_AT_A_TIME = 2000
# Before 3.1, pandas may misread a number's last digit unless told otherwise.
_EVERY_DIGIT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def write_rows(rows: Iterable[Row], path: Path) -> None:
    """Write a row at a time, with text on one line and safe for a spreadsheet. The rows all have the same keys."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for index, row in enumerate(rows):
            if index == 0:
                writer.writerow(row)
                free = _free_text(row)
            writer.writerow((row | {name: _as_text(row[name]) for name in free if isinstance(row[name], str)}).values())


def _as_text(text: str) -> str:
    return without_formula(" ".join(text.replace("\0", " ").split()), keep_as_text=True)


def read_table(path: Path) -> pd.DataFrame:
    return _unescaped(_read(path, None))


def read_in_parts(path: Path) -> Iterator[pd.DataFrame]:
    with _read(path, _ROWS_AT_A_TIME) as parts:
        yield from map(_unescaped, parts)


def _read(path: Path, n_rows: int | None) -> pd.DataFrame:
    text = dict.fromkeys((*_FREE_TEXT, "verdict", "code"), str)
    return pd.read_csv(
        path, dtype=text, keep_default_na=False, na_values=[""], chunksize=n_rows, low_memory=False, **_EVERY_DIGIT
    )


def _unescaped(table: pd.DataFrame) -> pd.DataFrame:
    """Take off the apostrophes that `write_rows` put on."""
    marked = [name for name in _free_text(table) if pd.api.types.infer_dtype(table[name]) == "string"]
    return _with_every_column(table.assign(**{name: table[name].str.removeprefix("'") for name in marked}))


def _with_every_column(table: pd.DataFrame) -> pd.DataFrame:
    """A table of an earlier format gains the columns that it lacks, empty."""
    return table.reindex(columns=list(dict.fromkeys([*table, *COLUMNS])))


def _free_text(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in _FREE_TEXT or name.startswith(PARAMETER_PREFIX)]


# A sweep's cells pooled over their seeds.

# For each claim that fills the columns `best_linear_risk` and `bound`, the statement that relates them.
PLOTTED = {name: claim.in_sweeps.plotted.wording for name, claim in CLAIMS.items() if claim.in_sweeps}
# The statements whose left side is the best linear risk, which has a standard error.
RISKS = (*PLOTTED.values(), MEASURED)
_Z_95 = 1.96
_NEEDED_TO_POOL = (
    "claim", "family", "eps", "n_landmarks", "verdict", "best_linear_risk", "best_linear_risk_stderr", "bound",
)  # fmt: skip
_MEANS = ("left", "right", "square", "own_stderr", "eps_x", "bag_of_words_risk")
_TOTALS = {
    **dict.fromkeys(("n_seeds", "variance", *_MEANS), "sum"), "low": "min", "high": "max", "independent": "min",
    "x_length": "first", "z_length": "first",
}  # fmt: skip


def varied_axes(table: pd.DataFrame) -> list[str]:
    """An axis that applies to only some of the cells counts if it varies among those.

    What differs only from one of the user's problems to the next, such as its K or its ε, is no axis of its own.
    """
    if subject_axis(table) == "family":
        return [axis for axis in AXES if table[axis].nunique() > 1]
    within = table[list(AXES)].groupby("problem").nunique().max()
    return [axis for axis in AXES if (table[axis].nunique() if axis == "problem" else within[axis]) > 1]


def subject_axis(table: pd.DataFrame) -> str:
    """The column that says which problem a row is about."""
    return "problem" if table["problem"].notna().any() else "family"


def is_sampled(table: pd.DataFrame) -> pd.Series:
    """Whether each cell's problem has no table. All the seeds of such a problem share one sample of its documents."""
    return table["eps_x_stderr"] > 0


def have_own_errors(table: pd.DataFrame) -> pd.Series:
    """Whether each cell's standard error is the whole of its error, and is independent of the other seeds'.

    A standard error leaves out how trained critics vary, and the error of a shared sample does not average out.
    """
    return table["n_train"].isna() & ~is_sampled(table)


def sides(table: pd.DataFrame, column: str | None = None) -> pd.DataFrame:
    """The cells that have a left side: a risk that is plotted or measured, or else the deciding part.

    `statement` names the part, without its M, so that different parts are never averaged together. With a `column`,
    that is the left side, and the right side is its true value, if that is known.
    """
    if missing := [name for name in _NEEDED_TO_POOL if name not in table.columns]:
        raise ValueError(f"table is not a sweep's: it lacks the columns {', '.join(missing)}")
    full = _with_every_column(table)
    if column is not None and (column not in full or not pd.api.types.is_numeric_dtype(full[column])):
        raise ValueError(f"y must name a column of numbers, such as 'plug_in_excess', and {column!r} does not")
    name = column or "best_linear_risk"
    value, stderr = full[name], full.get(f"{name}_stderr", full[name] * np.nan)
    low, high = value - _Z_95 * stderr, value + _Z_95 * stderr
    if f"{name}_low" in full:
        # Without a table the risk has a bias, which only its own interval allows for.
        is_biased = is_sampled(full) | stderr.isna()
        low, high = low.mask(is_biased, full[f"{name}_low"]), high.mask(is_biased, full[f"{name}_high"])
    is_own = have_own_errors(full) & stderr.notna()
    cells = full.assign(left=value, low=low, high=high, own_stderr=stderr, independent=is_own)
    if column is not None:
        variance = full["learned_landmark_variance"].fillna(full["landmark_variance"])
        truth = (variance / full["n_landmarks"]).where(full["landmark_length"].isna() & (column == "plug_in_excess"))
        cells = cells.assign(statement=column, right=truth.where(full["claim"] != "short-landmarks"))
    else:
        statement = full["part"].map(axis_text).astype(str).str.replace(r"^M=\d+: ", "", regex=True)
        of_parts = full.assign(statement=statement, low=full["left_low"], high=full["left_high"], independent=False)
        is_judged, is_measured = full["bound"].notna(), statement == MEASURED
        cells = cells.assign(statement=full["claim"].map(PLOTTED).mask(is_measured, MEASURED), right=full["bound"])
        cells = pd.concat([cells[is_judged | is_measured], of_parts[~is_judged & ~is_measured]]).sort_index()
    return cells[cells["verdict"].notna() & cells["left"].notna()]


def pool(parts: Iterable[pd.DataFrame], column: str | None = None) -> pd.DataFrame:
    """A row for each point of the grid, from a table that may come in several parts.

    `left` and `right` are means. Where the cells' errors are `independent`, `low` to `high` is the mean's 95% interval.
    Elsewhere it spans the seeds' own intervals, and `stderr` joins the spread of the seeds to a whole cell's error,
    which they may share.
    """
    keys, totals = [*AXES, "statement"], None
    for part in parts:
        cells = sides(part, column)
        cells = cells.assign(n_seeds=1, variance=cells["own_stderr"] ** 2, square=cells["left"] ** 2)
        cells = cells[[*keys, *_TOTALS]].astype(dict.fromkeys(keys, object))
        groups = pd.concat([totals, cells]).groupby(keys, dropna=False, sort=False)
        totals = groups.agg(_TOTALS).where(groups.count() > 0).reset_index()
    assert totals is not None
    points = totals.infer_objects()
    n_seeds, independent = points["n_seeds"], points["independent"].astype(bool)
    points[list(_MEANS)] = points[list(_MEANS)].div(n_seeds, axis=0)
    # The mean of squares loses half of the digits, so a smaller spread is round-off.
    spread = points["square"] - points["left"] ** 2
    of_seeds = (spread.mask(spread < 1e-14 * points["square"], 0) / (n_seeds - 1)).where(n_seeds > 1)
    joined = of_seeds.add(points["own_stderr"] ** 2, fill_value=0)
    points["stderr"] = np.sqrt(joined.mask(independent, points["variance"] / n_seeds**2).astype(float))
    points["low"] = points["low"].mask(independent, points["left"] - _Z_95 * points["stderr"])
    points["high"] = points["high"].mask(independent, points["left"] + _Z_95 * points["stderr"])
    return points.assign(independent=independent).drop(columns=["square", "variance", "own_stderr"])


def plotted_groups(points: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The points that differ only in ε and M: their problem in words, what else sets them apart, and their rows."""
    subject = subject_axis(points)
    others = [axis for axis in varied_axes(points) if axis not in (subject, "eps", "n_landmarks")]
    for _, rows in points.groupby(["statement", *others, subject], dropna=False, sort=False):
        first, facts = rows.iloc[0], []
        if first[["n_topics", "vocab_size"]].notna().all():  # a table has no topics and no lengths
            facts += ["K = {n_topics:.0f}, V = {vocab_size:,.0f}".format_map(first)]
        if first[["x_length", "z_length"]].notna().all():
            facts += [f"{_span(rows['x_length'])} + {_span(rows['z_length'])} words"]
        facts += [f"{first['label']} label"] * pd.notna(first["label"])
        name = first["problem"] if subject == "problem" else FAMILY_NAMES[first["family"]]
        # These are named even if all the points share them, since a reader would assume the odds of g*.
        unusual = {"landmark_length": True, "features": first["features"] == "log"}
        unusual |= dict.fromkeys(("critic", "n_train"), pd.notna(first["n_train"]))
        setting = setting_name(first, [axis for axis in AXES if axis in others or unusual.get(axis)])
        yield f"{name}: {', '.join(facts)}" if facts else str(name), setting, rows


def _span(values: pd.Series) -> str:
    """The one value, or the range. The dial may lengthen the views for each ε."""
    return "–".join(f"{end:g}" for end in sorted({values.min(), values.max()}))
