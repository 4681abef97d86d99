"""Speed and memory of whole training runs, with the kernels compiled. Run it on a quiet machine.

python scripts/benchmark_training.py [--seeds N]
"""

import argparse
import resource
import sys
import time
from typing import Any

import gnp_agent

RUNS: list[tuple[str, str, dict[str, Any]]] = [
    ("Tileworld-v0", "gnp-simplified", {}),
    ("Tileworld-v0", "gnp-uniform", {}),
    ("Tileworld-v0", "gnp-plus", {}),
    ("Tileworld-v0", "gnp-simplified", {"worlds": "T2"}),
    ("Tileworld-v0", "gnp-plus", {"worlds": "T2"}),
    ("Maze-Maze5-v0", "gnp-simplified", {}),
    ("Maze-Maze5-v0", "gnp-plus", {}),
]


def timed(
    env: str, algorithm: str, kwargs: dict[str, Any], seeds: int, workers: int
) -> tuple[float, int, list[Any]]:
    """A trial's mean seconds on the clock, its evaluations, and each trial's graph."""
    started = time.perf_counter()
    results = [gnp_agent.train(env, algorithm, None, seed, workers, kwargs) for seed in range(1, seeds + 1)]
    seconds = (time.perf_counter() - started) / seeds
    return seconds, results[0].evaluations, [result.policy.parameters for result in results]


def main(seeds: int) -> None:
    print(
        "| Env | Algorithm | Seconds | FEs per second | Time against the first row | Speed with two workers |"
    )
    print("|---|---|---|---|---|---|")
    first = 0.0
    for env, algorithm, kwargs in RUNS:
        gnp_agent.train(env, algorithm, 600, env_kwargs=kwargs)  # compiles
        alone, evaluations, graphs = timed(env, algorithm, kwargs, seeds, 1)
        shared, _, same = timed(env, algorithm, kwargs, seeds, 2)
        assert graphs == same
        first, name = first or alone, ", ".join([env, *kwargs.values()])
        figures = f"{alone:.2f} | {evaluations / alone:,.0f} | {alone / first:.2f}x | {alone / shared:.2f}x"
        print(f"| {name} | `{algorithm}` | {figures} |", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\nPeak memory: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    main(parser.parse_args().seeds)
