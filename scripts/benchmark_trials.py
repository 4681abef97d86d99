"""How much sooner several workers finish `gnp compare` than one, from start to report.

python scripts/benchmark_trials.py [--trials 30] [--workers 2]

Run it on an idle machine: the figure is a ratio of wall times.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def compare(trials: int, evaluations: int, workers: int) -> tuple[float, float, list[str]]:
    """The command's seconds, the sum of its trials' own seconds, and their fitness."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "gnp_agent", "compare", "Tileworld-v0", f"--out={folder}"]
        command += ["--algorithms=gnp-uniform,gnp-simplified", f"--trials={trials}"]
        command += [f"--evaluations={evaluations}", f"--workers={workers}"]
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - started
        rows = list(csv.DictReader(Path(folder, "trials.csv").read_text().splitlines()))
    return seconds, sum(float(row["seconds"]) for row in rows), [row["fitness"] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--evaluations", type=int, default=300_000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    compare(1, 1000, 1)  # fills numba's cache
    times, results = [], []
    for workers in (1, options.workers):
        seconds, in_trials, fitness = compare(options.trials, options.evaluations, workers)
        print(f"workers={workers}: {seconds:.1f} s, of which {in_trials / workers / seconds:.0%} in trials")
        times.append(seconds)
        results.append(fitness)
    print(f"speed-up: {times[0] / times[1]:.2f}x")
    if results[0] != results[1]:
        sys.exit("the results differ")


if __name__ == "__main__":
    main()
