"""A sweep's speed and memory against their targets. Outside `scale`, a time is a whole command's, with its start-up.

python benchmarks/sweep_speed.py [scale] [release] [workers] [grid] [memory] [--seeds N] [--release FOLDER]

FOLDER holds the source of an earlier release, such as `git worktree add FOLDER ddb19ba` makes. The targets of `scale`
are against ddb19ba, and that of `release` against 1a507d2.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from verify.runner import WORKER_ENVIRONMENT
from verify.sweeps.cells import PROBLEM_QUANTITIES

EPS = ",".join(f"{eps:.3g}" for eps in np.geomspace(0.005, 0.4, 20))
SIZES = ",".join(str(2**power) for power in range(10))
SPEED_UPS = {"single-20": {"redundancy": 3}, "lda-20": {"redundancy": 1.5, "short-landmarks": 6}}
EXACT = [*PROBLEM_QUANTITIES, "bound", "alpha", "separation", "odds_bound"]
# The client's own peak, without its workers'. Linux would carry ru_maxrss over from the process that started it.
NOTE_PEAK = """
import atexit, pathlib, resource, sys

def note_peak(path=pathlib.Path(sys.argv.pop(1)), status=pathlib.Path("/proc/self/status")):
    linux = status.exists() and int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    path.write_text(str(linux or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))

atexit.register(note_peak)
"""
MEASURED_COMMAND = NOTE_PEAK + "from verify.cli import main; main()"
TIMED_CALL = """
import json, time
from verify import sweep

start = time.process_time()
table = sweep(**json.loads(sys.argv[1]), jobs=1, progress=False)
table.assign(seconds=time.process_time() - start).to_csv(sys.argv[2])
"""


def timed(*arguments: object, root: Path | None = None) -> float:
    start = time.perf_counter()
    line, environment = [sys.executable, *map(str, arguments)], os.environ | WORKER_ENVIRONMENT
    environment |= {"PYTHONPATH": str(root)} if root else {}
    done = subprocess.run(line, cwd=root, env=environment, capture_output=True)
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


def workers(folder: Path, _: argparse.Namespace) -> None:
    n_cells, flags = 60, "--eps 0.1 --n-landmarks 64 --family lda --n-draws 500000"
    one, two = (sweep(f"{flags} --seeds {n_cells} --jobs {jobs}", folder / f"jobs-{jobs}")[0] for jobs in (1, 2))
    if (folder / "jobs-1/results.csv").read_bytes() != (folder / "jobs-2/results.csv").read_bytes():
        sys.exit("one worker and two gave different tables")
    print(f"{n_cells} cells of {one / n_cells:.2f} s: {one:.1f} s on one worker, {two:.1f} s on two")
    print(f"  {one / two:.2f}× {judged(one / two >= 1.7, 'at least 1.7×')}")


def grid(folder: Path, options: argparse.Namespace) -> None:
    flags = f"--eps {EPS} --n-landmarks {SIZES} --family lda --seeds {options.seeds} --jobs 1"
    first, resumed = (sweep(flags, folder / "grid")[0] for _ in range(2))
    table = pd.read_csv(folder / "grid/results.csv")
    print(f"{len(table):,} cells on one core: {first:.1f} s; {table['verdict'].value_counts().to_dict()}")
    print(f"  resumed: {resumed:.1f} s, {resumed / first:.3f} of that {judged(resumed <= first / 10, 'at most 0.1')}")


def release(folder: Path, options: argparse.Namespace) -> None:
    """The same sweep with this code and with an earlier release's, in turns, by CPU seconds."""
    if options.release is None:
        print("release: skipped, since no --release folder was given")
        return
    flags = "sweep --eps 0.003,0.02,0.11 --n-landmarks 4,16,128 --seeds 20 --jobs 1"
    roots, seconds = {"then": options.release.resolve(), "now": Path(__file__).resolve().parents[1]}, {}
    for turn, (name, root) in product(range(3), roots.items()):
        before, small = cpu_seconds(), ["--seeds", 1] * (turn == 0)  # the first turn compiles the kernels
        timed("-m", "verify", *flags.split(), *small, "--out", folder / f"{name}-{turn}", root=root)
        seconds[name, turn] = cpu_seconds() - before
    then, now = (min(seconds[name, turn] for turn in (1, 2)) for name in roots)
    print(f"360 cells on one worker: {then:.1f} CPU-seconds then, {now:.1f} now")
    print(f"  {then / now:.2f}× (the target against 1a507d2 is at least 4×)")
    tables = {name: pd.read_csv(folder / f"{name}-1/results.csv") for name in roots}
    gap = (tables["now"][EXACT] / tables["then"][EXACT] - 1).abs().max(axis=None)
    same = (tables["now"]["verdict"] == tables["then"]["verdict"]).all()
    print(
        f"  exact values differ by at most {gap:.1e} of their size; the verdicts are {'' if same else 'NOT '}the same"
    )
    for name, table in tables.items():
        miss = (table["plug_in_excess"] - table["landmark_variance"] / table["n_landmarks"]).abs()
        covered = (miss <= 1.96 * table["plug_in_excess_stderr"]).mean()
        print(f"  {name}: the plug-in excess's 95% interval covers σ²/M in {covered:.1%} of the cells")


def scale(folder: Path, options: argparse.Namespace) -> None:
    """`verify.sweep` at 20 topics, with this code and with an earlier release's, by the CPU seconds of the call."""
    if options.release is None:
        print("scale: skipped, since no --release folder was given")
        return
    roots = {"then": options.release.resolve(), "now": Path(__file__).resolve().parents[1]}

    def run(when: str, **axes: object) -> tuple[float, float, pd.DataFrame]:
        peak, result = folder / "peak", folder / "result.csv"
        timed("-c", NOTE_PEAK + TIMED_CALL, peak, json.dumps(axes), result, root=roots[when])
        table = pd.read_csv(result).eval("width = best_linear_risk_high - best_linear_risk_low")
        return table["seconds"][0], int(peak.read_text()) / 1e6, table

    for task, targets in SPEED_UPS.items():
        axes = {"task": task, "eps": [0.05, 0.1, 0.2], "n_landmarks": [4, 16, 64, 256]}
        for when, claims in (("then", "redundancy"), ("now", list(targets))):  # compiles the kernels
            run(when, task=task, eps=0.2, n_landmarks=4, claim=claims)
        then, _, old = run("then", **axes)
        print(f"{task}, then: {then:.1f} CPU-seconds; {old['verdict'].value_counts().to_dict()}")
        for claim, target in targets.items():
            now, peak, new = run("now", **axes, claim=claim)
            ratios = new["width"] / old["width"]
            print(f"  now, {claim}: {now:.1f} CPU-seconds; {new['verdict'].value_counts().to_dict()}")
            print(f"    {then / now:.2f}× {judged(then >= target * now, f'at least {target:g}×')}")
            print(f"    peak memory {peak:.0f} MB {judged(peak < 2**31 / 1e6, 'under 2 GiB')}")
            widest = f"{ratios.median():.2f}× as wide in the median cell, {ratios.max():.2f}× at most"
            print(f"    the risk's interval is {widest} {judged(ratios.max() <= 1, 'no wider')}")
            cells = new[["eps", "n_landmarks", "best_linear_risk", "width"]].assign(width_then=old["width"])
            print(textwrap.indent(cells.to_string(index=False, float_format="{:.3g}".format), "      "))


def cpu_seconds() -> float:
    return sum(os.times()[2:4])


def memory(folder: Path, options: argparse.Namespace) -> None:
    seeds = options.seeds
    # A claim with no sampling, so that cells are cheap. The client does the same work for any claim.
    flags = f"--claim information --eps {EPS} --n-landmarks 1 --family lda --jobs 2"
    small, large = (sweep(f"{flags} --seeds {n}", folder / f"memory-{n}")[1] for n in (10 * seeds, 100 * seeds))
    print(f"client's peak memory: {small:.0f} MB at {200 * seeds:,} cells, {large:.0f} MB at {2000 * seeds:,}")
    print(f"  {large / small:.2f}× {judged(large <= 1.1 * small, 'flat, within 10%')}")


PARTS = {"scale": scale, "release": release, "workers": workers, "grid": grid, "memory": memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--seeds", type=int, default=50, help="scales grid and memory; the targets are for 50")
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="the release to compare with")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    sys.stdout.reconfigure(line_buffering=True)
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), options)
