"""The figures by name, and how to redraw them. Each is drawn from the table that is stored beside it."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from topicsim import Problem, task
from topicsim.parameters import check_choice
from verify.figures import conventions, decomposition, error_transform, factorisation, reach, redundancy, related
from verify.output import style
from verify.output.files import prepare_folder, write_table
from verify.output.terminal import progress_steps
from verify.runner import Failure, Runner, Work, on_one_thread


class FigureRecipe(NamedTuple):
    """`measure` gives a figure's table; its keywords are sizes, with the stored figure's as their defaults."""

    measure: Callable[..., pd.DataFrame]
    draw: Callable[..., Figure]


_TASKS, _TRAINING = ("single-20", "lda-20"), "training"
# These take a problem and the checkpoints of one critic, which they share. The stored ones have a column for each task.
ON_ANY_MODEL = {
    "embedding_risk": FigureRecipe(redundancy.measure_embedding_risk, redundancy.draw_embedding_risk),
    "critic_error": FigureRecipe(error_transform.measure_critic_error, error_transform.draw_critic_error),
    "factorisation": FigureRecipe(factorisation.measure_factorisation, factorisation.draw_factorisation),
}
FIGURES = ON_ANY_MODEL | {
    "spectrum": FigureRecipe(factorisation.measure_spectrum, factorisation.draw_spectrum),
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


def redraw(out: Path, names: Sequence[str] = (), problem: Problem | None = None, jobs: int = -1) -> list[str]:
    """Write NAME.csv, NAME.png and NAME.pdf for these figures, or for all, and return the names of those drawn.

    With a `problem` and no names, a figure that the problem does not allow is skipped with a note.
    """
    known, may_skip = FIGURES if problem is None else ON_ANY_MODEL, problem is not None and not names
    for name in names:
        if check_choice(name, "a figure", FIGURES) not in known:
            raise ValueError(f"{name} is about models of its own; on yours, choose from {', '.join(known)}")
    if problem is not None:
        conventions.risk_unit(problem)  # a constant label is refused before any folder is made
    names, runner, folder = list(dict.fromkeys(names or known)), Runner(jobs), prepare_folder(out)
    problems = {each: task(each) for each in _TASKS} if problem is None else {"": problem}
    to_train = problems if ON_ANY_MODEL.keys() & names else {}
    pieces = {name: list(problems) if name in ON_ANY_MODEL else [""] for name in names}
    found: dict[str, dict[str, Any]] = {name: {} for name in (_TRAINING, *names)}
    failures: dict[str, Failure] = {}

    def work(name: str, title: str) -> Work:
        if name == _TRAINING:
            return partial(on_one_thread, conventions.checkpoints, problems[title], uses_torch=True)
        given = (problems[title], found[_TRAINING][title]) if name in ON_ANY_MODEL else ()
        return partial(on_one_thread, FIGURES[name].measure, *given, uses_torch=bool(given))

    def record(key: tuple[str, str], outcome: Any) -> None:
        name, title = key
        if not isinstance(outcome, Failure):
            found[name][title] = outcome
        elif name == _TRAINING:
            raise _error(name, outcome)
        else:
            failures[name] = outcome
        if name in pieces and len(found[name]) == len(pieces[name]):
            write_table(pd.concat(found[name][title] for title in pieces[name]), data := folder / f"{name}.csv")
            style.save(FIGURES[name].draw(pd.read_csv(data)), folder / name)
        step(" ".join(key))

    stages = [(_TRAINING, title) for title in to_train], [(name, title) for name in names for title in pieces[name]]
    with progress_steps(sum(map(len, stages))) as step:
        for keys in stages:
            (runner if len(keys) > 1 else Runner(1)).run([[(key, work(*key))] for key in keys], len(keys), record)
    for name, failure in failures.items():
        if not (may_skip and failure.is_bad_input) or len(failures) == len(names):
            raise _error(name, failure)
        print(f"note: {name} is not drawn: {failure.message}", file=sys.stderr)
    return [name for name in names if name not in failures]


def _error(name: str, failure: Failure) -> ValueError:
    return ValueError(f"{name}: {failure.message if failure.is_bad_input else failure}")
