"""The plots that only reports have, each under its caption."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from verify.core.result import Result, Verdict
from verify.output.style import BLUE, EPS, GREY, LANDMARKS, ORANGE, RED, panels, shared_legend
from verify.reports.slopes import Slope

_MOST_LINES, _MOST_FIGURES = 8, 6
_AXIS_NAMES = {"eps": EPS, "n_landmarks": LANDMARKS, "n_train": "training documents"}
_LOOKS = {
    Verdict.HOLDS: (BLUE, "o"),
    Verdict.VACUOUS: (GREY, "s"),
    Verdict.INCONCLUSIVE: (ORANGE, "D"),
    Verdict.VIOLATED: (RED, "x"),
}


def draw_slopes(slopes: Sequence[Slope]) -> dict[str, Figure]:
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
            ticks = drawn[0].sizes[:: math.ceil(len(drawn[0].sizes) / 6)]
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.set_xticks([], minor=True)
            axes.set_xlabel(_AXIS_NAMES[axis])
            axes.set_ylabel(textwrap.fill(quantity, 40, max_lines=3), parse_math=False)
            shared_legend(figure, 1)
        some = f" {len(drawn)} of the {len(group)} fits are drawn." * (len(drawn) < len(group))
        figures[f"{quantity} against {axis}: means, and the fitted lines with their slopes.{some}"] = figure
    return figures


def draw_bounds(results: Sequence[Result]) -> dict[str, Figure]:
    sides = [
        (part.verdict, part.right, part.left) for result in results for part in result.parts if part.left is not None
    ]
    drawn = [each for each in sides if all(side is not None and 1e-12 < side < math.inf for side in each[1:])]
    if not drawn:
        return {}
    with panels(1, 1, height=4.2) as (figure, grid):
        axes = grid[0, 0]
        for verdict, (colour, marker) in _LOOKS.items():
            if points := [each[1:] for each in drawn if each[0] == verdict]:
                axes.loglog(*zip(*points, strict=True), marker, color=colour, alpha=0.6, label=verdict)
        span = np.sort(np.array([each[1:] for each in drawn], dtype=float), axis=None)[[0, -1]]
        axes.plot(span, span, color="black", linewidth=0.6)
        axes.set(xlabel="right side", ylabel="left side")
        shared_legend(figure, 4)
    caption = f"The {len(drawn)} of {len(sides)} parts whose sides are positive, finite and above round-off."
    return {f"{caption} An identity should lie on the line, and a bound under it.": figure}
