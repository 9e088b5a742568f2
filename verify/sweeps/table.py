"""A sweep's table: writing and reading results.csv, and pooling its cells over their seeds."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from verify.claims import CLAIMS
from verify.output.spreadsheets import without_formula
from verify.output.store import Row
from verify.sweeps.cells import AXES, COLUMNS, FREE_TEXT, PARAMETER_PREFIX, axis_text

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
    text = dict.fromkeys((*FREE_TEXT, "verdict", "code"), str)
    return pd.read_csv(
        path, dtype=text, keep_default_na=False, na_values=[""], chunksize=n_rows, low_memory=False, **_EVERY_DIGIT
    )


def _unescaped(table: pd.DataFrame) -> pd.DataFrame:
    """Take off the apostrophes that `write_rows` put on."""
    marked = [
        name for name in _free_text(table) if name in FREE_TEXT or pd.api.types.infer_dtype(table[name]) == "string"
    ]
    return _with_every_column(table.assign(**{name: table[name].str.removeprefix("'") for name in marked}))


def _with_every_column(table: pd.DataFrame) -> pd.DataFrame:
    """A table of an earlier format gains the columns that it lacks, empty."""
    return table.reindex(columns=list(dict.fromkeys([*table, *COLUMNS])))


def _free_text(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in FREE_TEXT or name.startswith(PARAMETER_PREFIX)]


# A sweep's cells pooled over their seeds.

# For each claim that fills the columns `best_linear_risk` and `bound`, the statement that relates them.
PLOTTED = {name: claim.in_sweeps.plotted.wording for name, claim in CLAIMS.items() if claim.in_sweeps}
_Z_95 = 1.96
_NEEDED_TO_POOL = (
    "claim", "family", "eps", "n_landmarks", "verdict", "best_linear_risk", "best_linear_risk_stderr", "bound",
)  # fmt: skip
_TOTALS = {
    "n_seeds": "sum", "left": "sum", "right": "sum", "variance": "sum", "low": "min", "high": "max", "vacuous": "min",
    "independent": "min",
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


def sides(table: pd.DataFrame) -> pd.DataFrame:
    """The cells that have two sides: the statement that a claim has plotted, or else its deciding part.

    `statement` names the part, without its M, so that different parts are never averaged together.
    """
    if missing := [name for name in _NEEDED_TO_POOL if name not in table.columns]:
        raise ValueError(f"table is not a sweep's: it lacks the columns {', '.join(missing)}")
    full = _with_every_column(table)
    headline, risk, stderr = full["bound"].notna(), full["best_linear_risk"], full["best_linear_risk_stderr"]
    statement = full["part"].map(axis_text).astype(str).str.replace(r"^M=\d+: ", "", regex=True)
    # Without a table the risk has a bias, which only the verdict's own interval allows for.
    low = (risk - _Z_95 * stderr).mask(is_sampled(full), full["best_linear_risk_low"])
    high = (risk + _Z_95 * stderr).mask(is_sampled(full), full["best_linear_risk_high"])
    cells = full.assign(
        statement=statement.mask(headline, full["claim"].map(PLOTTED)),
        left=full["left"].mask(headline, risk),
        right=full["right"].mask(headline, full["bound"]),
        independent=headline & have_own_errors(full),
        variance=stderr**2,
        low=full["left_low"].mask(headline, low),
        high=full["left_high"].mask(headline, high),
    )
    return cells[cells["verdict"].notna() & cells["left"].notna()]


def pool(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """A row for each point of the grid, from a table that may come in several parts.

    `left` and `right` are means. With a `stderr`, `low` to `high` is the mean's 95% interval. Without, it
    spans the seeds' own intervals.
    """
    keys, totals = [*AXES, "statement"], None
    for part in parts:
        cells = sides(part)
        cells = cells.assign(n_seeds=1, vacuous=cells["verdict"] == "vacuous")[[*keys, *_TOTALS]]
        cells = cells.astype(dict.fromkeys(keys, object))
        totals = pd.concat([totals, cells]).groupby(keys, dropna=False, sort=False, as_index=False).agg(_TOTALS)
    assert totals is not None
    points = totals.infer_objects()
    points["left"], points["right"] = points["left"] / points["n_seeds"], points["right"] / points["n_seeds"]
    independent = points.pop("independent").astype(bool)
    points["stderr"] = (np.sqrt(points.pop("variance")) / points["n_seeds"]).where(independent)
    points["low"] = points["low"].mask(independent, points["left"] - _Z_95 * points["stderr"])
    points["high"] = points["high"].mask(independent, points["left"] + _Z_95 * points["stderr"])
    return points
