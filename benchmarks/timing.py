"""Timing side by side on a noisy machine."""

import time


def best_times(contenders, rounds=5):
    """Each one's least time and its result. They take turns, after a first call that is not timed."""
    results = {name: work() for name, work in contenders.items()}
    times = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            results[name] = None  # so that two large results are not held at once
            start = time.perf_counter()
            results[name] = work()
            times[name] = min(times[name], time.perf_counter() - start)
    return times, results


def against(ratio, target, at_most=False):
    met = ratio <= target if at_most else ratio >= target
    return f"target {'at most' if at_most else 'at least'} {target:g}×: {'met' if met else 'MISSED'}"
