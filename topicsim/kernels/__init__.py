"""The compiled inner loops. numba is slow to import, so each module here is imported where it is first needed."""

# What LDA's kernels can be asked for. The first three are also the degree of the moments that they need.
LOG_PROB, MEANS, QUADRATIC, DRAW = range(4)
