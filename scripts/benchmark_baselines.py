"""The baselines' speed, how often the learners solve the mazes, and what Sarsa's options do in Tileworld.

python scripts/benchmark_baselines.py speed [--trials 3]
python scripts/benchmark_baselines.py mazes [--trials 30]
python scripts/benchmark_baselines.py sarsa [--trials 10]
"""

import argparse
import time
from typing import Any

import gymnasium as gym
import numpy as np

import gnp_agent

MAZES = ("Maze-Woods1-v0", "Maze-Maze5-v0")
IN_TILEWORLD: list[tuple[str, dict[str, Any]]] = [
    ("gnp-simplified", {}),
    ("gp", {}),
    ("sarsa", {}),
    ("sarsa", {"judgments": None}),
]
SARSA_OPTIONS: list[dict[str, Any]] = [{}, {"judgments": None}, {"judgments": None, "trace_decay": 0.8}]
SARSA_BUDGET = 30_000


def timed(env: str, algorithm: str, trials: int, **settings: Any) -> tuple[list[gnp_agent.Result], float]:
    """Whole trials on seeds from 0, and the mean CPU seconds of one, without compiling."""
    gnp_agent.train(env, algorithm, evaluations=1, settings=settings)
    started = time.process_time()
    results = [gnp_agent.train(env, algorithm, seed=seed, settings=settings) for seed in range(trials)]
    return results, (time.process_time() - started) / trials


def speed(trials: int) -> None:
    gnp_seconds = 0.0
    for algorithm, settings in IN_TILEWORLD:
        results, seconds = timed("Tileworld-v0", algorithm, trials, **settings)
        gnp_seconds = gnp_seconds or seconds
        tiles = [result.tiles for result in results]
        ratio = seconds / gnp_seconds
        print(f"Tileworld-v0, {algorithm} {settings or ''}: {seconds:.2f} s, {ratio:.2f}x GNP, tiles {tiles}")
    for env in MAZES:
        (result,), seconds = timed(env, "xcs", 1)
        print(f"{env}, xcs: {sum(row['steps'] for row in result.history) / seconds:,.0f} steps per second")


def mazes(trials: int) -> None:
    for algorithm in ("sarsa", "xcs"):
        for env in MAZES:
            optimum = gym.make(f"gnp_gym:{env}").unwrapped.game.optimum  # type: ignore[attr-defined]
            results, seconds = timed(env, algorithm, trials)
            close = sum(result.fitness <= 1.02 * optimum for result in results)
            required = np.mean([result.required_evaluations for result in results])
            print(
                f"{env}, {algorithm}: {close} of {trials} within 2% of {optimum:.3f}, "
                f"{required:.0f} RFEs, {seconds:.2f} s a trial",
                flush=True,
            )


def sarsa(trials: int) -> None:
    for settings in SARSA_OPTIONS:
        results = [
            gnp_agent.train("Tileworld-v0", "sarsa", SARSA_BUDGET, seed, settings=settings)
            for seed in range(trials)
        ]
        tiles = {
            worlds: np.mean(
                [gnp_agent.evaluate(each.policy, each.env, {"worlds": worlds}).tiles for each in results]
            )
            for worlds in ("standard", "T1", "T2")
        }
        print(
            f"sarsa {settings or ''}: {sum(each.success for each in results)} of {trials} solved, "
            f"{np.mean([each.required_evaluations for each in results]):,.0f} RFEs; tiles:",
            ", ".join(f"{mean:.1f} on {worlds}" for worlds, mean in tiles.items()),
            flush=True,
        )


BENCHMARKS = {"speed": (speed, 3), "mazes": (mazes, 30), "sarsa": (sarsa, 10)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=BENCHMARKS)
    parser.add_argument("--trials", type=int)
    options = parser.parse_args()
    benchmark, usual_trials = BENCHMARKS[options.what]
    benchmark(options.trials or usual_trials)
