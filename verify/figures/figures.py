"""Redraw every figure, each from a table that is stored beside it."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from topicsim import Problem, task
from topicsim.parameters import check_choice
from verify.figures import (
    bound_map,
    critic_error,
    decomposition,
    direct,
    embedding_risk,
    embeddings,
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
from verify.output import style
from verify.output.files import prepare_folder, write_table
from verify.output.terminal import progress_steps

Draw = Callable[[pd.DataFrame], Figure]

_ON_ANY_MODEL: dict[str, tuple[Callable[[Problem], pd.DataFrame], Draw]] = {
    "embedding_risk": (embedding_risk.measure_both, embedding_risk.draw_risk),
    "critic_error": (critic_error.measure_trained, critic_error.draw_errors),
    "odds_features": (embedding_risk.measure_features, embedding_risk.draw_features),
    "error_perturbed": (critic_error.measure_perturbed, critic_error.draw_errors),
}
# On a given model, these toy figures are all or part of one above.
_COUNTERPARTS: dict[str, tuple[Callable[[Problem], pd.DataFrame], Draw]] = {
    "risk_vs_eps": (embedding_risk.measure_eps, embedding_risk.draw_risk),
    "risk_vs_landmarks": (embedding_risk.measure_landmarks, embedding_risk.draw_risk),
    "error_trained": _ON_ANY_MODEL["critic_error"],
}


def _on_task(name: str, task_name: str) -> tuple[Callable[[], pd.DataFrame], Draw]:
    measure, draw = _ON_ANY_MODEL[name]
    return lambda: measure(task(task_name)), draw


FIGURES: dict[str, tuple[Callable[[], pd.DataFrame], Draw]] = {
    "embedding_risk": _on_task("embedding_risk", "single-20"),
    "critic_error": _on_task("critic_error", "single-20"),
    "odds_features": _on_task("odds_features", "lda-20"),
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
            _store(*FIGURES[name], folder / name)
    return chosen


def redraw_on(problem: Problem, out: Path, names: Sequence[str] = ()) -> list[str]:
    """The same on this problem. With no names, a figure that the problem does not allow is skipped with a note."""
    possible, drawn = _ON_ANY_MODEL | _COUNTERPARTS, []
    for name in names:
        if check_choice(name, "a figure", FIGURES) not in possible:
            raise ValueError(f"{name} is about models of its own; on yours, choose from {', '.join(possible)}")
    embeddings.unit_of(problem)
    chosen, folder = list(dict.fromkeys(names or _ON_ANY_MODEL)), prepare_folder(out)
    with progress_steps(len(chosen)) as step:
        for name in chosen:
            step(name)
            measure, draw = possible[name]
            try:
                _store(partial(measure, problem), draw, folder / name)
                drawn.append(name)
            except ValueError as reason:
                if names or (name == chosen[-1] and not drawn):
                    raise ValueError(f"{name}: {reason}") from reason
                print(f"note: {name} is not drawn: {reason}", file=sys.stderr)
    return drawn


def _store(measure: Callable[[], pd.DataFrame], draw: Draw, stem: Path) -> None:
    write_table(measure(), data := stem.with_suffix(".csv"))
    style.save(draw(pd.read_csv(data)), stem)
