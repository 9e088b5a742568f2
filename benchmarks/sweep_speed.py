"""A sweep's speed and memory against their targets. Every time is a whole command's, start-up included.

python benchmarks/sweep_speed.py [workers] [grid] [memory] [--seeds N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from verify.jobs.threads import WORKER_ENVIRONMENT

EPS = ",".join(f"{eps:.3g}" for eps in np.geomspace(0.005, 0.4, 20))
SIZES = ",".join(str(2**power) for power in range(10))
# The client's own peak, without its workers'. Linux would carry ru_maxrss over from the process that started it.
MEASURED_COMMAND = """
import atexit, pathlib, resource, sys
from verify.cli import main

def note_peak(path=pathlib.Path(sys.argv.pop(1)), status=pathlib.Path("/proc/self/status")):
    linux = status.exists() and int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    path.write_text(str(linux or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))

atexit.register(note_peak)
main()
"""


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=os.environ | WORKER_ENVIRONMENT, capture_output=True
    )
    if done.returncode:
        sys.exit(done.stderr.decode()[-2000:])
    return time.perf_counter() - start


def sweep(flags: str, out: Path) -> tuple[float, float]:
    """Seconds, and the client's peak memory in MB."""
    peak = out.with_suffix(".peak")
    seconds = timed("-c", MEASURED_COMMAND, peak, "sweep", *flags.split(), "--out", out)
    return seconds, int(peak.read_text()) / 1e6


def judged(met: bool, target: str) -> str:
    return f"(target {target}: {'met' if met else 'MISSED'})"


def workers(folder: Path, _: int) -> None:
    n_cells, flags = 60, "--eps 0.1 --n-landmarks 64 --family lda --n-draws 500000"
    one, two = (sweep(f"{flags} --seeds {n_cells} --jobs {jobs}", folder / f"jobs-{jobs}")[0] for jobs in (1, 2))
    if (folder / "jobs-1/results.csv").read_bytes() != (folder / "jobs-2/results.csv").read_bytes():
        sys.exit("one worker and two gave different tables")
    print(f"{n_cells} cells of {one / n_cells:.2f} s: {one:.1f} s on one worker, {two:.1f} s on two")
    print(f"  {one / two:.2f}× {judged(one / two >= 1.7, 'at least 1.7×')}")


def grid(folder: Path, seeds: int) -> None:
    flags = f"--eps {EPS} --n-landmarks {SIZES} --family lda --seeds {seeds} --jobs 1"
    first, resumed = (sweep(flags, folder / "grid")[0] for _ in range(2))
    table = pd.read_csv(folder / "grid/results.csv")
    print(f"{len(table):,} cells on one core: {first:.1f} s; {table['verdict'].value_counts().to_dict()}")
    print(f"  resumed: {resumed:.1f} s, {resumed / first:.3f} of that {judged(resumed <= first / 10, 'at most 0.1')}")
    bare = timed(Path(__file__).with_name("sweep_baseline.py"), folder / "grid/results.csv", folder / "bare.csv")
    check_same_sums(table, pd.read_csv(folder / "bare.csv"))
    print(f"  bare numpy: {bare:.1f} s; the sweep takes {first / bare:.2f}× {judged(first <= 2 * bare, 'at most 2×')}")


def check_same_sums(table: pd.DataFrame, bare: pd.DataFrame) -> None:
    """The two draw different landmarks, so their means over the grid agree only within sampling error."""
    for name in ("best_linear_risk", "plug_in_excess"):
        scale = table.groupby(["eps", "n_landmarks"])[name].transform("mean")
        gaps = (table[name] - bare[name]) / scale
        if abs(gaps.mean()) > 5 * gaps.sem():
            sys.exit(f"the bare loop's {name} is not the sweep's: they differ by {gaps.mean():.2%}")


def memory(folder: Path, seeds: int) -> None:
    # A claim with no sampling, so that cells are cheap. The client does the same work for any claim.
    flags = f"--claim information --eps {EPS} --n-landmarks 1 --family lda --jobs 2"
    small, large = (sweep(f"{flags} --seeds {n}", folder / f"memory-{n}")[1] for n in (10 * seeds, 100 * seeds))
    print(f"client's peak memory: {small:.0f} MB at {200 * seeds:,} cells, {large:.0f} MB at {2000 * seeds:,}")
    print(f"  {large / small:.2f}× {judged(large <= 1.1 * small, 'flat, within 10%')}")


PARTS = {"workers": workers, "grid": grid, "memory": memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--seeds", type=int, default=50, help="scales grid and memory; the targets are for 50")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    sys.stdout.reconfigure(line_buffering=True)
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), options.seeds)
