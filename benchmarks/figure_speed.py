"""The time that the three main figures take on two cores: python benchmarks/figure_speed.py [FOLDER]"""

import os
import subprocess
import sys
import tempfile
import time

from verify.figures.catalogue import ON_ANY_MODEL

with tempfile.TemporaryDirectory() as scratch:
    out, start = sys.argv[1] if len(sys.argv) > 1 else scratch, time.perf_counter()
    subprocess.run([sys.executable, "-m", "verify", "figures", *ON_ANY_MODEL, "--jobs", "2", "--out", out], check=True)
seconds = time.perf_counter() - start
verdict = "met" if seconds < 300 else "MISSED"
print(f"{seconds:.0f} s with two workers, {sum(os.times()[2:4]):.0f} CPU-seconds (target under 300 s: {verdict})")
