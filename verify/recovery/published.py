"""Figure 2 of Tosh, Krishnamurthy and Hsu, JMLR 22(281), 2021: means of 5 runs."""

from itertools import chain, product

CONCENTRATIONS = (0.0, 0.05, 0.1, 0.15, 0.2)
ALPHAS = (0.0, 0.025, 0.05, 0.075, 0.1)
N_RUNS = 5

# A row for each concentration and a column for each α: the accuracy, then the l2 error.
_TABLE = (
    ((1.0, 0.007), (0.960, 0.071), (0.933, 0.079), (0.915, 0.084), (0.897, 0.087)),
    ((1.0, 0.034), (0.957, 0.113), (0.924, 0.100), (0.901, 0.113), (0.724, 0.200)),
    ((1.0, 0.046), (0.954, 0.105), (0.923, 0.122), (0.391, 0.411), (0.225, 0.465)),
    ((1.0, 0.051), (0.776, 0.240), (0.399, 0.458), (0.060, 0.602), (0.051, 0.549)),
    ((1.0, 0.068), (0.237, 0.646), (0.058, 0.672), (0.051, 0.602), (0.053, 0.549)),
)
PUBLISHED = dict(zip(product(CONCENTRATIONS, ALPHAS), chain(*_TABLE), strict=True))
