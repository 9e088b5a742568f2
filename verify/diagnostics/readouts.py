"""The risks of the best readout and of a fitted one, over trials."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topicsim import Estimate, Problem, Table
from topicsim.data import Floats
from topicsim.estimate import between
from topicsim.readout import require_room_for_fit
from topicsim.streams import stream
from verify.diagnostics import ridge
from verify.diagnostics.trials import Trials
from verify.measures.sampled_draws import as_best_linear_risk
from verify.problems import topic_problem
from verify.problems.critics import clipping_note

# Precisions above this are those of 16-bit numbers.
_COARSE = 1e-3


@dataclass(frozen=True)
class Fitted:
    """Ridge regression at one penalty, and its risk over ε_X in each trial."""

    penalty: float
    excess: Floats


@dataclass(frozen=True)
class Readouts:
    """Risks over ε_X, a value a trial: `best[name]`, and `fitted[name, n_labels]`. `grids` are the penalties tried.

    Without a table `best` is on average too high, and `least` too low.
    """

    best: dict[str, Floats]
    fitted: dict[tuple[str, int], Fitted]
    grids: dict[str, Floats]
    least: dict[str, Floats]

    def best_linear_risk(self, trials: Trials, name: str, eps_x: Estimate) -> Estimate:
        lower, upper = Estimate.mean_of(self.least[name]), Estimate.mean_of(self.best[name])
        if trials.table is not None:
            return eps_x + upper
        return as_best_linear_risk(eps_x + between(lower, upper), topic_problem(trials.problem), trials.critics[name])


def measure(
    trials: Trials, sizes: Sequence[int], noise: float, penalty: float | None, n_draws: int, seed: int
) -> Readouts:
    """Unless `penalty` is given, each set of features gets the one that did best in separate trials.

    Choosing it on the trials that are reported would flatter the readout.
    """
    names, most = trials.names, max(sizes, default=0)
    require_room_for_fit(most, trials.n_landmarks, "n_labels")
    cases = [(name, size) for name in names for size in sizes]
    grids = {} if penalty is None else {name: np.array([penalty]) for name in names}
    totals = {case: np.zeros(1) for case in cases}
    for trial in trials.draw(n_draws if cases and penalty is None else 0, seed, "tuning", most, noise):
        grids = grids or {name: ridge.grid(trial.mean_square(name), trial.precision.get(name, 0.0)) for name in names}
        for name, size in cases:
            totals[name, size] = totals[name, size] + trial.fitted_excess(name, grids[name], size)
    fitted = {case: Fitted(float(grids[case[0]][totals[case].argmin()]), np.empty(n_draws)) for case in cases}
    least, best = ({name: np.empty(n_draws) for name in trials.critics} for _ in range(2))
    for index, trial in enumerate(trials.draw(n_draws, seed, "scoring", most, noise)):
        for name in best:
            least[name][index], best[name][index] = trial.best_excess(name)
        for (name, size), fit in fitted.items():
            fit.excess[index] = trial.fitted_excess(name, np.array([fit.penalty]), size)[0]
    return Readouts(best, fitted, grids, least)


def labels_bound(trials: Trials, readouts: Readouts, name: str, n_labels: int, noise: float, seed: int) -> Estimate:
    """The least over the penalties tried of the bound on E[risk of ridge − best linear risk]. It needs a table."""
    assert trials.table is not None
    grid, best, possible = readouts.grids[name], readouts.best[name], trials.table.p_x > 0
    # What no function of X predicts: the readout sees all of it as noise.
    floor = trials.table.eps_x() + _label_noise(trials.problem, noise, seed)
    factors, bounds = np.empty((2, len(best), len(grid)))
    for index, trial in enumerate(trials.draw(len(best), seed, "scoring")):
        features = trial.features[name]
        factors[index] = ridge.inflation(features[possible], n_labels, grid)
        objective = floor.value + ridge.least_objective(features, trial.f_x, trial.mass, grid)
        bounds[index] = factors[index] * objective - floor.value - best[index]
    least = int(bounds.mean(axis=0).argmin())
    return Estimate.mean_of(bounds[:, least]) + Estimate(0, floor.stderr * (factors[:, least].mean() - 1))


def caveats(trials: Trials, name: str) -> list[str]:
    """What a reader must know about the best linear risks of these trials."""
    notes = []
    if trials.table is None:
        notes.append("There is no table, so a best linear risk is that of a held-out fit, and on average too high.")
        notes.append("Intervals are approximate: they take the documents not drawn to be no worse than those drawn.")
    if clipped := clipping_note(trials.critics[name]):
        notes.append(f"{clipped[0].upper()}{clipped[1:]}. Every figure is that of the clipped critic.")
    if trials.precision[name] > _COARSE:
        notes.append(
            "The critic's scores are 16-bit numbers, so its best readout drops as round-off the directions "
            f"under {trials.precision[name]:.2g} of the features' size."
        )
    return notes


def _label_noise(problem: Problem | Table, noise: float, seed: int) -> Estimate:
    """E[(Y − f)²]."""
    if isinstance(problem, Table):
        return Estimate(noise**2)
    corpus = problem.sample(problem.n_samples, seed=stream(seed, "label noise"))
    return Estimate(noise**2) + Estimate.mean_of((np.asarray(corpus.y) - problem.f(corpus.x, corpus.z)) ** 2)
