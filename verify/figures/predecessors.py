"""The two older methods that use both views: CCA and co-training."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topicsim import Estimate
from topicsim.display import flat
from topicsim.streams import stream
from verify.checking import check
from verify.claims.related.co_training import Experiment
from verify.output.style import BLUE, GREEN, GREY, ORANGE, RED, Ax, panels, points
from verify.problems.toys import faint_marker, many_words

_REPLICATES = 64


def measure() -> pd.DataFrame:
    rows = []
    for marker in np.geomspace(0.002, 0.9, 24).tolist():
        details = check("cca", faint_marker("single", marker)).details
        measured = {"disagreement": details["x"]["disagreement"], "eps_linear": details["eps_linear"]}
        rows.append({"claim": "cca", "marker": marker, "eps": details["eps"]} | measured)
    for alpha in (0.0, 0.03, 0.1, 0.3, 1.0, 3.0):
        # The topics are alike up to their names, so each leads a third of the documents.
        experiment = Experiment(many_words(alpha), np.full(3, 1 / 3), n_labels=2, n_unlabelled=500, n_rounds=5)
        errors = experiment.errors(_REPLICATES, stream(0, "replicates", alpha))
        means = {arm: Estimate.mean_of(values) for arm, values in errors.items()}
        rows.append({"claim": "co-training", "alpha": alpha, "n_replicates": _REPLICATES} | flat(means))
    return pd.DataFrame(rows)


def draw(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.3, ax=ax) as (figure, grid):
        left, right = grid[0]
        rows = table[table["claim"] == "cca"]
        linear = r"\varepsilon_{\mathrm{lin}}$"
        for values, label, colour, style in (
            (4 * rows["eps_linear"], f"$4{linear}", GREY, "--"),
            (2 * rows["eps_linear"], f"$2{linear}", BLUE, "-"),
            (rows["disagreement"], r"$\sum_i (1 - \rho_i)\,b_i^2$", ORANGE, "o"),
            (4 * rows["eps"], r"$4\varepsilon$, which is no bound", RED, ":"),
        ):
            left.semilogx(rows["marker"], values, style, color=colour, label=label)
        left.set(title="CCA: a label that counts reveal by one word", xlabel="probability of that word in its topic")
        left.set(ylabel=r"in units of Var $Y$", ylim=(0, 0.98))
        left.legend(loc="upper center", ncols=2)

        rows = table[table["claim"] == "co-training"]
        places = np.arange(len(rows))
        for arm, label, colour, marker, dash in (
            ("labels_alone", "2 labels a topic", RED, "s", "-"),
            ("co_trained", "co-trained on 500 more documents", BLUE, "o", "-"),
            ("fully_labelled", "given their true labels", GREEN, "^", "--"),
        ):
            look = {"color": colour, "marker": marker, "linestyle": dash, "label": label}
            points(right, places, rows, arm, **look)
        right.set_xticks(places, [f"{alpha:g}" if alpha else "single-topic" for alpha in rows["alpha"]])
        title = f"Co-training: {rows['n_replicates'].iloc[0]:.0f} replicates, 95% intervals"
        right.set(title=title, xlabel=r"$\alpha$ of LDA", ylabel="test error on the largest topic", ylim=(0, 0.9))
        right.legend(loc="upper left")
    return figure
