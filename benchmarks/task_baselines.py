"""Measure the figures that `verify.baselines` gives, and store them in the package.

python benchmarks/task_baselines.py [TASK ...] [--critics NAME ...]

What is not named keeps its stored figures. Tasks that differ only in their label share their trained critics.
"""

import argparse
import json
import time
from pathlib import Path

import topicsim
from contrastive import OddsEstimator
from topicsim import Estimate
from topicsim.streams import stream
from verify.diagnostics import baselines
from verify.diagnostics.baselines import as_stored
from verify.diagnostics.bounded import BAG_OF_WORDS
from verify.problems.critics import RandomMixture, clipped_if_unbounded

STORE = Path(baselines.__file__).with_name(baselines.FILE)
SIZES, N_DOCUMENTS, RANK, SEED = (64, 128), 20_000, 32, 0
CONTROLS, CRITICS = ("g*", "untrained", BAG_OF_WORDS), ("mixture", "towers", "pair")
N_DRAWS, SAMPLED_DRAWS, PAIR_DRAWS = 256, 12, 4  # the pair critic runs a network for each view and landmark
METHOD = (
    f"Each critic is OddsEstimator(name, rank={RANK}, resplit=True, random_state={SEED}), trained once on "
    f"{N_DOCUMENTS:,} documents. Risks are means over "
)


class Remembered:
    """A critic that scores no views twice, since a task and its twin with another label ask about the same ones."""

    def __init__(self, critic):
        self._critic, self._scores = critic, {}
        self.odds_bound, self.odds_precision = critic.odds_bound, critic.odds_precision

    def log_odds(self, x, z):
        if (
            key := tuple(part.tobytes() for docs in (x, z) for part in (docs.indptr, docs.indices, docs.data))
        ) not in self._scores:
            self._scores[key] = self._critic.log_odds(x, z)
        return self._scores[key]


def trained(problem, architecture):
    corpus = problem.model.sample(N_DOCUMENTS, problem.lengths, stream(SEED, "training documents"))
    return Remembered(OddsEstimator(architecture, RANK, resplit=True, random_state=SEED).fit(corpus.x, corpus.z))


def measured(problem, eps_x, critic, costly=False):
    """By the route that `verify.audit` takes. Every critic meets the same landmarks and views."""
    risks, n_draws = {}, N_DRAWS if problem.has_table() else PAIR_DRAWS if costly else SAMPLED_DRAWS
    critic = clipped_if_unbounded(problem, critic)
    for size in SIZES:
        trials = Trials(problem, {"it": critic}, size)
        excesses = readouts.measure(trials, [], 0.0, None, n_draws, SEED)
        risks[size] = as_stored(excesses.best_linear_risk(trials, "it", eps_x))
    excess = Estimate(0) if critic is None else problem.excess_cross_entropy(critic)
    return {"excess_cross_entropy": as_stored(excess), "best_linear_risk": risks}


def of_the_controls(problem, large):
    bag = dict.fromkeys(SIZES, as_stored(large.bag_of_words_risk()))
    draws = (
        f"{N_DRAWS} draws of landmarks"
        if problem.has_table()
        else f"{SAMPLED_DRAWS} draws of landmarks ({PAIR_DRAWS} for pair)"
    )
    return {name: as_stored(getattr(large, name)()) for name in baselines.QUANTITIES} | {
        "method": f"{METHOD}{draws}.",
        "features": {
            "g*": measured(problem, large.eps_x(), None),
            "untrained": measured(problem, large.eps_x(), RandomMixture(SEED)),
            BAG_OF_WORDS: {"excess_cross_entropy": None, "best_linear_risk": bag},
        },
    }


def update(task, found):
    """After each critic, so that an interruption costs little."""
    stored = json.loads(STORE.read_bytes()) if STORE.exists() else {}
    features = stored.get(task, {}).get("features", {}) | found["features"]
    ordered = {name: features[name] for name in (*CONTROLS, *CRITICS) if name in features}
    stored[task] = stored.get(task, {}) | found | {"features": ordered}
    lines = (f'"{name}": {json.dumps(stored[name])}' for name in topicsim.TASKS if name in stored)
    STORE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: all")
    parser.add_argument("--critics", nargs="+", choices=["controls", *CRITICS], default=["controls", *CRITICS])
    options, critics = parser.parse_args(), {}
    for task in map(topicsim.task, options.tasks or topicsim.TASKS):
        # 200,000 documents for the truth. A critic's Δ scores 64 pairs for each view, and needs far fewer.
        large, problem = (task.resampled(factor, stream(SEED, "sample", factor)) for factor in (10, 0.2))
        for name in options.critics:
            began = time.process_time()
            if name == "controls":
                update(task.name, of_the_controls(problem, large))
            else:
                if (key := (task.name.removesuffix("-purity"), name)) not in critics:
                    critics[key] = trained(task, name)
                update(task.name, {"features": {name: measured(problem, large.eps_x(), critics[key], name == "pair")}})
            print(f"{task.name}, {name}: {time.process_time() - began:.0f} CPU-seconds", flush=True)
        print(baselines.baselines(task.name), flush=True)
