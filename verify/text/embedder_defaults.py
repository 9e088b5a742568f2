"""Shared by the transformer and the command, whose --help must not wait for scikit-learn."""

N_LANDMARKS = 1000
MIN_COUNT = 2
MAX_WORDS = 20_000
