"""A sweep's cells pooled over their seeds."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from verify.claims import CLAIMS
from verify.sweeps.columns import AXES, shown
from verify.sweeps.grid import DEFAULTS

# The claims that fill the columns of the best linear risk and its bound, and what those then state.
PLOTTED = {name: claim.in_sweeps.plotted.wording for name, claim in CLAIMS.items() if claim.in_sweeps}
_Z_95 = 1.96
_TOTALS = {
    "n_seeds": "sum", "left": "sum", "right": "sum", "variance": "sum", "low": "min", "high": "max", "vacuous": "min",
    "independent": "min",
}  # fmt: skip


def varied_axes(table: pd.DataFrame) -> list[str]:
    """An axis that applies to only some of the cells counts if it varies among those.

    What differs only from one of the user's problems to the next, such as its K or its ε, is no axis of its own.
    """
    present = [axis for axis in AXES if axis in table]
    if "problem" not in table or table["problem"].isna().all():
        return [axis for axis in present if table[axis].nunique() > 1]
    within = table[present].groupby("problem").nunique().max()
    return [axis for axis in present if (table[axis].nunique() if axis == "problem" else within[axis]) > 1]


def subject_axis(table: pd.DataFrame) -> str:
    """The column that says which problem a row is about."""
    return "problem" if "problem" in table and table["problem"].notna().any() else "family"


def is_sampled(table: pd.DataFrame) -> pd.Series:
    """Whether each cell's problem has no table. All the seeds of such a problem share one sample of its documents."""
    return table.reindex(columns=["eps_x_stderr"])["eps_x_stderr"] > 0


def have_own_errors(table: pd.DataFrame) -> pd.Series:
    """Whether each cell's standard error is the whole of its error, and is independent of the other seeds'.

    It says nothing of how trained critics vary, and a shared sample's error does not average out.
    """
    return table["n_train"].isna() & ~is_sampled(table)


def sides(table: pd.DataFrame) -> pd.DataFrame:
    """The cells that have two sides: the statement that a claim has plotted, or else its deciding part.

    `statement` names the part, without its M, so that different parts are never averaged together.
    """
    needed = ["family", "eps", "n_landmarks", "verdict", "best_linear_risk", "best_linear_risk_stderr", "bound"]
    if missing := [name for name in needed if name not in table.columns]:
        raise ValueError(f"table is not a sweep's: it lacks the columns {', '.join(missing)}")
    full = table.reindex(columns=list(dict.fromkeys([*AXES, *table, "part", "left", "left_low", "left_high", "right"])))
    headline, risk, stderr = full["bound"].notna(), full["best_linear_risk"], full["best_linear_risk_stderr"]
    statement = full["part"].map(shown).astype(str).str.replace(r"^M=\d+: ", "", regex=True)
    # Without a table the risk has a bias, which only the verdict's own interval allows for.
    sampled, limits = is_sampled(full), full.reindex(columns=["best_linear_risk_low", "best_linear_risk_high"])
    cells = full.assign(
        statement=statement.mask(headline, full["claim"].astype(object).fillna(DEFAULTS["claim"]).map(PLOTTED)),
        left=full["left"].mask(headline, risk),
        right=full["right"].mask(headline, full["bound"]),
        independent=headline & have_own_errors(full),
        variance=stderr**2,
        low=full["left_low"].mask(headline, (risk - _Z_95 * stderr).mask(sampled, limits["best_linear_risk_low"])),
        high=full["left_high"].mask(headline, (risk + _Z_95 * stderr).mask(sampled, limits["best_linear_risk_high"])),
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
