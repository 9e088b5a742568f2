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
from topicsim.streams import stream
from verify.core.measurement import Measurement
from verify.diagnostics import baselines
from verify.diagnostics.baselines import as_stored
from verify.diagnostics.bounded import BAG_OF_WORDS
from verify.problems.critics import RandomMixture

STORE = Path(baselines.__file__).with_name(baselines.FILE)
SIZES, N_DOCUMENTS, RANK, SEED = (64, 128), 20_000, 32, 0
CONTROLS, CRITICS = ("g*", "untrained", BAG_OF_WORDS), ("auto", "mixture", "towers", "pair")
METHOD = (
    f"auto is OddsEstimator(random_state={SEED}), and the others add their name, rank={RANK} and resplit=True. Each is "
    f"trained once on {N_DOCUMENTS:,} documents. Risks are means over "
)
N_DRAWS, SAMPLED_DRAWS, PAIR_DRAWS = 256, 12, 4  # the pair critic runs a network for each view and landmark


def trained(problem, architecture):
    corpus = problem.model.sample(N_DOCUMENTS, problem.lengths, stream(SEED, "training documents"))
    settings = {} if architecture == "auto" else {"rank": RANK, "resplit": True}
    return OddsEstimator(architecture, random_state=SEED, **settings).fit(corpus.x, corpus.z)


def measured(problem, large, critic, costly=False):
    """As `verify.audit` measures it. Every critic meets the same landmarks and views."""
    n_draws = N_DRAWS if problem.has_table() else PAIR_DRAWS if costly else SAMPLED_DRAWS
    critic = problem.clipped(critic)
    q = Measurement(large, critic, SEED, n_draws=n_draws)
    risks = {size: as_stored(q.at(size).learned.best_linear_risk) for size in SIZES}
    return {"excess_cross_entropy": as_stored(problem.excess_cross_entropy(critic)), "best_linear_risk": risks}


def of_the_controls(problem, large):
    bag = dict.fromkeys(SIZES, as_stored(large.bag_of_words_risk()))
    draws = (
        f"{N_DRAWS} draws of landmarks"
        if problem.has_table()
        else f"up to {SAMPLED_DRAWS} draws of landmarks ({PAIR_DRAWS} for pair)"
    )
    return {name: as_stored(getattr(large, name)()) for name in baselines.QUANTITIES} | {
        "method": f"{METHOD}{draws}.",
        "features": {
            "g*": measured(problem, large, None),
            "untrained": measured(problem, large, RandomMixture(SEED)),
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
                update(task.name, {"features": {name: measured(problem, large, critics[key], name == "pair")}})
            print(f"{task.name}, {name}: {time.process_time() - began:.0f} CPU-seconds", flush=True)
        print(baselines.baselines(task.name), flush=True)
