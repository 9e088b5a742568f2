"""From your own topics to a figure and a table for a paper: python examples/own_topics.py"""

import subprocess
import sys

import topicsim
import verify

topics = [  # a row for each topic, and a column for each word
    [0.80, 0.16, 0.01, 0.01, 0.01, 0.01],
    [0.01, 0.01, 0.60, 0.36, 0.01, 0.01],
    [0.01, 0.01, 0.01, 0.07, 0.45, 0.45],
]
# Each view has 4 words, and the label a value for each topic. For mixed topics, use topicsim.LDA(topics, alpha=0.5).
problem = topicsim.Problem(topicsim.SingleTopic(topics), lengths=(4, 4), label=topicsim.Label([-1, 0, 1]))

# For each ε the topics are blended, and the label is rescaled to Var f = 1. Blending can only raise ε: to lower it, add
# dial="length", or pass None for the values of ε to keep the problem as it is. A second run reuses what `out` holds.
table = verify.sweep([0.02, 0.05, 0.1], [4, 16, 64, 256], problems={"my topics": problem}, seeds=3, out="my_topics")
print(table.pivot_table("best_linear_risk", index="eps", columns="n_landmarks").round(3))
print(table["verdict"].value_counts())  # `vacuous` means that even a constant prediction meets the bound

verify.plot_sweep(table).savefig("my_topics/risk.pdf")
verify.plot_sweep(table, y="plug_in_excess").savefig("my_topics/plug_in_excess.pdf")
# The command `topic-verify report my_topics --latex`, which writes my_topics/tables.tex.
subprocess.run([sys.executable, "-m", "verify", "report", "my_topics", "--latex"], check=True)
