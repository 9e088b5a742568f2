"""Asking: check a claim, state your own, or search for its worst case."""
