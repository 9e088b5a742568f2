"""Redraw every figure, each from a table that is stored beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from topicsim.parameters import check_choice
from verify.output import style
from verify.output.files import prepare_folder, write_table
from verify.output.progress import progress_steps
from verify.plots import (
    bound_map,
    decomposition,
    direct,
    error_transform,
    examples,
    factorisation,
    labels,
    losses,
    overlap,
    predecessors,
    reach,
    redundancy,
)

FIGURES: dict[str, tuple[Callable[[], pd.DataFrame], Callable[[pd.DataFrame], Figure]]] = {
    "factorisation": (factorisation.measure_sides, factorisation.draw_sides),
    "spectrum": (factorisation.measure_spectrum, factorisation.draw_spectrum),
    "risk_vs_eps": (redundancy.measure_eps, redundancy.draw_eps),
    "risk_vs_landmarks": (redundancy.measure_landmarks, redundancy.draw_landmarks),
    "quadratic_label": (redundancy.measure_quadratic, redundancy.draw_quadratic),
    "bound_map": (bound_map.measure_map, bound_map.draw_map),
    "error_perturbed": (error_transform.measure_perturbed, error_transform.draw),
    "error_kinds": (error_transform.measure_kinds, error_transform.draw_kinds),
    "error_trained": (error_transform.measure_trained, error_transform.draw),
    "decomposition": (decomposition.measure_decomposition, decomposition.draw_decomposition),
    "risk_vs_labels": (labels.measure_labels, labels.draw_labels),
    "shared_words": (overlap.measure_shared_words, overlap.draw_shared_words),
    "direct": (direct.measure_direct, direct.draw_direct),
    "examples": (examples.measure_examples, examples.draw_examples),
    "spectral": (losses.measure_spectral, losses.draw_spectral),
    "normalisation": (losses.measure_normalisation, losses.draw_normalisation),
    "predecessors": (predecessors.measure, predecessors.draw),
    "reach": (reach.measure, reach.draw),
}


def redraw(out: Path, names: Sequence[str] = ()) -> list[str]:
    """Write NAME.csv, NAME.png and NAME.pdf for these figures, or for all."""
    chosen = [check_choice(name, "a figure", FIGURES) for name in names or FIGURES]
    folder = prepare_folder(out)
    with progress_steps(len(chosen)) as step:
        for name in chosen:
            step(name)
            measure, draw = FIGURES[name]
            write_table(measure(), folder / f"{name}.csv")
            style.save(draw(pd.read_csv(folder / f"{name}.csv")), folder / name)
    return chosen
