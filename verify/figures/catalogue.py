"""The figures by name, and how to redraw them. Each is drawn from the table that is stored beside it."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from topicsim import Problem, task
from topicsim.parameters import check_choice
from verify.figures import decomposition, error_transform, factorisation, reach, redundancy, related
from verify.figures.conventions import risk_unit
from verify.output import style
from verify.output.files import prepare_folder, write_table
from verify.output.terminal import progress_steps


class FigureRecipe(NamedTuple):
    """`measure` gives a figure's table; its keywords are sizes, with the stored figure's as their defaults."""

    measure: Callable[..., pd.DataFrame]
    draw: Callable[..., Figure]

    def store(self, stem: Path, *problem: Problem) -> None:
        write_table(self.measure(*problem), data := stem.with_suffix(".csv"))
        style.save(self.draw(pd.read_csv(data)), stem)

    def on_task(self, name: str) -> "FigureRecipe":
        return FigureRecipe(lambda **sizes: self.measure(task(name), **sizes), self.draw)


# These measure whichever problem they are given.
ON_ANY_MODEL = {
    "embedding_risk": FigureRecipe(redundancy.measure_embedding_risk, redundancy.draw_embedding_risk),
    "critic_error": FigureRecipe(error_transform.measure_trained_errors, error_transform.draw_errors),
    "odds_features": FigureRecipe(redundancy.measure_odds_features, redundancy.draw_odds_features),
    "error_perturbed": FigureRecipe(error_transform.measure_perturbed_errors, error_transform.draw_errors),
}
FIGURES = {
    "embedding_risk": ON_ANY_MODEL["embedding_risk"].on_task("single-20"),
    "critic_error": ON_ANY_MODEL["critic_error"].on_task("single-20"),
    "odds_features": ON_ANY_MODEL["odds_features"].on_task("lda-20"),
    "factorisation": FigureRecipe(factorisation.measure_factorisation, factorisation.draw_factorisation),
    "spectrum": FigureRecipe(factorisation.measure_spectrum, factorisation.draw_spectrum),
    "quadratic_label": FigureRecipe(redundancy.measure_quadratic_label, redundancy.draw_quadratic_label),
    "bound_map": FigureRecipe(redundancy.measure_bound_map, redundancy.draw_bound_map),
    "error_perturbed": FigureRecipe(error_transform.measure_perturbed_costs, error_transform.draw_perturbed_costs),
    "error_kinds": FigureRecipe(error_transform.measure_kinds, error_transform.draw_kinds),
    "decomposition": FigureRecipe(decomposition.measure_decomposition, decomposition.draw_decomposition),
    "risk_vs_labels": FigureRecipe(decomposition.measure_risk_vs_labels, decomposition.draw_risk_vs_labels),
    "shared_words": FigureRecipe(redundancy.measure_shared_words, redundancy.draw_shared_words),
    "direct": FigureRecipe(related.measure_direct, related.draw_direct),
    "examples": FigureRecipe(related.measure_examples, related.draw_examples),
    "spectral": FigureRecipe(related.measure_spectral, related.draw_spectral),
    "normalisation": FigureRecipe(related.measure_normalisation, related.draw_normalisation),
    "predecessors": FigureRecipe(related.measure_predecessors, related.draw_predecessors),
    "reach": FigureRecipe(reach.measure_reach, reach.draw_reach),
}


def redraw(out: Path, names: Sequence[str] = ()) -> list[str]:
    """Write NAME.csv, NAME.png and NAME.pdf for these figures, or for all, and return their names."""
    chosen = [check_choice(name, "a figure", FIGURES) for name in names or FIGURES]
    folder = prepare_folder(out)
    with progress_steps(len(chosen)) as step:
        for name in chosen:
            step(name)
            FIGURES[name].store(folder / name)
    return chosen


def redraw_on(problem: Problem, out: Path, names: Sequence[str] = ()) -> list[str]:
    """The same on this problem. With no names, a figure that the problem does not allow is skipped with a note."""
    for name in names:
        if check_choice(name, "a figure", FIGURES) not in ON_ANY_MODEL:
            raise ValueError(f"{name} is about models of its own; on yours, choose from {', '.join(ON_ANY_MODEL)}")
    risk_unit(problem)  # a constant label is refused before any folder is made
    chosen, folder, drawn = list(dict.fromkeys(names or ON_ANY_MODEL)), prepare_folder(out), []
    with progress_steps(len(chosen)) as step:
        for name in chosen:
            step(name)
            try:
                ON_ANY_MODEL[name].store(folder / name, problem)
                drawn.append(name)
            except ValueError as reason:
                if names or (name == chosen[-1] and not drawn):
                    raise ValueError(f"{name}: {reason}") from reason
                print(f"note: {name} is not drawn: {reason}", file=sys.stderr)
    return drawn
