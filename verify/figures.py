"""Redraw every figure, each from a table that is stored beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from verify.outputs import prepare_folder, write_table
from verify.plots import (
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
    style,
    sweep,
)
from verify.progress import progress_steps

FIGURES: dict[str, tuple[Callable[[], pd.DataFrame], Callable[[pd.DataFrame], Figure]]] = {
    "factorisation": (factorisation.measure_sides, factorisation.draw_sides),
    "spectrum": (factorisation.measure_spectrum, factorisation.draw_spectrum),
    "risk_vs_eps": (redundancy.measure_eps, redundancy.draw_eps),
    "risk_vs_landmarks": (redundancy.measure_landmarks, redundancy.draw_landmarks),
    "quadratic_label": (redundancy.measure_quadratic, redundancy.draw_quadratic),
    "bound_map": (sweep.measure_map, sweep.draw_map),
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
    chosen = list(names or FIGURES)
    for name in chosen:
        if name not in FIGURES:
            raise ValueError(f"there is no figure {name!r}; the figures are {', '.join(FIGURES)}")
    folder = prepare_folder(out)
    with progress_steps(len(chosen)) as step:
        for name in chosen:
            step(name)
            measure, draw = FIGURES[name]
            write_table(measure(), folder / f"{name}.csv")
            style.save(draw(pd.read_csv(folder / f"{name}.csv")), folder / name)
    return chosen
