"""Sweep ε and M on both families: python examples/sweep_eps_m.py [FOLDER]"""

import sys

import verify

table = verify.sweep(
    eps=[0.001, 0.01, 0.1],
    n_landmarks=[4, 16, 64, 256],
    seeds=2,
    out=sys.argv[1] if len(sys.argv) > 1 else "sweeps/eps_m",  # a second run reuses what is stored there
)
table["risk_over_bound"] = table["best_linear_risk"] / table["bound"]
print(table.pivot_table("risk_over_bound", index=["family", "eps"], columns="n_landmarks").round(3))
print(table["verdict"].value_counts().to_string())
