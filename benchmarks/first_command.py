"""Time `topic-verify run` and `--help` as a user starts them, in seconds and in CPU-seconds with the workers'.

    python benchmarks/first_command.py [CHECKOUT]

With CHECKOUT, a folder that holds another version, that is timed too. It needs Linux or macOS.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path


def timed(checkout: Path, *arguments: str) -> tuple[float, float, str]:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command, environment = [sys.executable, "-m", "verify", *arguments], os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, encoding="utf-8", check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def main() -> None:
    costs = []
    for checkout in (Path(__file__).parents[1], *map(Path, sys.argv[1:])):
        checkout = checkout.resolve()
        timed(checkout, "run", "--quick")  # numba compiles its kernels once, and keeps them
        wall, cpu, printed = timed(checkout, "run")
        lines, helps = printed.splitlines(), [timed(checkout, "--help")[0] for _ in range(5)]
        print(f"{checkout.name}: run {wall:.1f} s, {cpu:.1f} CPU-seconds; --help {sorted(helps)[2]:.2f} s")
        print(f"  {len(lines)} lines of up to {max(map(len, lines))} columns, ending: {lines[-1]}", flush=True)
        costs.append(cpu)
    if len(costs) > 1:
        print(f"{costs[1] / costs[0]:.2f} times as fast, in CPU-seconds")


if __name__ == "__main__":
    main()
