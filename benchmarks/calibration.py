"""Sampling against the table, on random small problems where both are possible.

python benchmarks/calibration.py [PROBLEMS_PER_FAMILY]

It counts how often a 95% interval covers the exact value, and how often a sampled verdict contradicts the exact one.
It exits with 1 if a family's coverage is under 90%, or a verdict is contradicted.
"""

import sys
from collections import Counter, defaultdict

import numpy as np

import verify
from topicsim import LDA, Label, PointPrior, Problem, SingleTopic, block_topics, dirichlet_topics

FAMILIES = ("single", "single, rare topics", "lda", "lda, small α", "points, rare ones")
OF_THE_PROBLEM = (
    *("label_mean", "label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance"),
    *("bayes_cross_entropy", "bag_of_words_risk"),
)
OF_THE_CRITIC = ("excess_cross_entropy", "odds_error", "surrogate_error", "surrogate_risk", "landmark_variance")


def random_case(family, number):
    """A problem with a table, its twin that has to sample, and a critic: the model with its topics blurred."""
    rng = np.random.default_rng([FAMILIES.index(family), number])
    n_topics, n_words = int(rng.integers(2, 5)), int(rng.integers(4, 7))
    sparse = dirichlet_topics(n_topics, n_words, 10 ** rng.uniform(-1.5, 0.3), rng)
    topics = block_topics(n_topics, n_words) if rng.random() < 1 / 3 else sparse
    sizes = 10 ** rng.uniform(-5 if "," in family else -1, 0, n_topics)
    if "rare" in family:
        sizes[0] = 1
    points = rng.dirichlet(np.full(n_topics, 0.3), n_topics)
    alpha = sizes[0] if rng.random() < 0.5 else sizes

    def model(topics):
        if family.startswith("lda"):
            return LDA(topics, alpha)
        prior = sizes / sizes.sum()
        return SingleTopic(topics, prior) if family.startswith("single") else PointPrior(topics, points, prior)

    quadratic = rng.uniform(-1, 1, (n_topics, n_topics)) if rng.random() < 1 / 3 else None
    private = (rng.uniform(-1, 1, n_words), *rng.uniform(-0.5, 0.5, 2)) if rng.random() < 1 / 3 else ()
    given = (
        model(topics),
        tuple(rng.integers(1, 4, 2).tolist()),
        Label(rng.uniform(-1, 1, n_topics), quadratic, *private),
    )
    blur = 10 ** rng.uniform(-2, -0.5)
    return Problem(*given), Problem(*given, max_cells=0, seed=number), model((1 - blur) * topics + blur / n_words)


def coverage(exact, sampled, critic):
    """For each quantity, whether its 95% interval holds the table's value."""
    questions = [(name, ()) for name in OF_THE_PROBLEM] + [(name, (critic,)) for name in OF_THE_CRITIC]
    for name, arguments in questions:
        truth, (low, high) = getattr(exact, name)(*arguments).value, getattr(sampled, name)(*arguments).interval()
        yield name + " of a critic" * bool(arguments), low - 1e-12 <= truth <= high + 1e-12


def verdicts(exact, sampled, critic):
    """The table's verdict and the sampled part, for the claims' bounds and for statements that are 20% off."""
    checks = [("redundancy", None, {"n_landmarks": 16, "rate": False, "n_draws": 32, "twin": "1.5-eps"})]
    checks.append(("error-transform", critic, {"n_draws": 2}))
    for name in ("eps_x", "landmark_variance"):
        for limit in np.array([0.8, 1.2]) * getattr(exact, name)().value + 1e-9:
            checks.append(
                (verify.inequality(name)(lambda q, name=name, limit=limit: (getattr(q, name), limit)), None, {})
            )
    for claim, scorer, settings in checks:
        truth, found = (verify.check(claim, each, scorer, progress=False, **settings) for each in (exact, sampled))
        by_name = {part.name: part.verdict for part in truth.parts}
        yield from ((claim, by_name[part.name], part) for part in found.parts if part.name in by_name)


def outcome(claim, truth, part):
    if {truth, part.verdict} & {"inconclusive", "not-applicable"}:
        return "undecided"
    if (truth == "violated") != (part.verdict == "violated"):
        return "contradicted"
    # Without a table G is larger, and so a bound on the error may be vacuous where the table's is not.
    warned = "may be vacuous" in part.note or claim == "error-transform"
    return "agreed" if truth == part.verdict or warned else "contradicted"


def main(n_problems=40):
    failed, by_quantity = False, defaultdict(list)
    print("| family | problems | intervals that cover | verdicts: agreed | undecided | contradicted |")
    for family in FAMILIES:
        covered, outcomes = [], Counter()
        for number in range(n_problems):
            case = random_case(family, number)
            for name, covers in coverage(*case):
                covered.append(covers)
                by_quantity[name, family].append(covers)
            for compared in verdicts(*case):
                outcomes[outcome(*compared)] += 1
                if outcome(*compared) == "contradicted":
                    print(f"{family}, problem {number}: {compared[1]} by the table, but {compared[2]}", file=sys.stderr)
        tallies = " | ".join(str(outcomes[name]) for name in ("agreed", "undecided", "contradicted"))
        print(f"| {family} | {n_problems} | {np.mean(covered):.1%} | {tallies} |", flush=True)
        failed |= np.mean(covered) < 0.9 or outcomes["contradicted"] > 0
    for name, family in sorted(by_quantity, key=lambda key: np.mean(by_quantity[key]))[:5]:
        print(f"lowest coverage: {name} under {family}: {np.mean(by_quantity[name, family]):.1%}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
