"""The sweeps behind the baselines' defaults, on seeds that no reported figure uses.

python scripts/tune_baselines.py [WORD ...]    # only the sweeps whose algorithm and env hold every WORD
"""

import itertools
import sys
import time
from typing import Any, NamedTuple

import numpy as np

import gnp_agent

FIRST_SEED = 1000


class Sweep(NamedTuple):
    algorithm: str
    env: str
    evaluations: int
    seeds: int
    grid: dict[str, list[Any]]


SARSA_IN_MAZES = {"step_size": [0.01, 0.03, 0.1], "discount": [0.7, 0.9, 0.99]}
SARSA_ELSEWHERE = {"step_size": [0.03, 0.2], "discount": [0.9, 0.99]}
SARSA_BOLDER = {"step_size": [0.2, 0.5], "trace_decay": [0.0, 0.8]}
XCS_PAYOFFS = {
    "wildcard_rate": [0.5],
    "ga_threshold": [25],
    "exploration": [0.3, 1.0],
    "discount": [0.7, 0.95],
}
XCS_BREEDING = {"wildcard_rate": [0.1], "gradient": [False, True], "ga_threshold": [25, 1000]}
PPO = {"learning_rate": [0.0003, 0.001, 0.003]}
SWEEPS = [
    Sweep("sarsa", "Maze-Woods1-v0", 2000, 3, SARSA_IN_MAZES),
    Sweep("sarsa", "Maze-Maze5-v0", 5000, 4, SARSA_IN_MAZES),
    Sweep("sarsa", "Maze-Maze5-v0", 5000, 4, {"step_size": [0.2, 0.4], "discount": [0.9]}),
    Sweep("sarsa", "Tileworld-v0", 20_000, 3, {"step_size": [0.01, 0.1, 0.4], "discount": [0.5, 0.9, 0.99]}),
    Sweep("sarsa", "Tileworld-v0", 20_000, 3, {"step_size": [0.001, 0.003], "discount": [0.9, 0.99]}),
    Sweep("sarsa", "CartPole-v1", 200, 2, SARSA_ELSEWHERE),
    Sweep("sarsa", "FrozenLake-v1", 500, 2, SARSA_ELSEWHERE),
    Sweep("sarsa", "CartPole-v1", 200, 2, SARSA_BOLDER),
    Sweep("sarsa", "FrozenLake-v1", 500, 2, SARSA_BOLDER),
    Sweep("sarsa", "Tileworld-v0", 20_000, 3, {"judgments": [(0, 1, 2, 3), None], "trace_decay": [0.0, 0.8]}),
    Sweep("xcs", "Maze-Maze5-v0", 1500, 3, {"gradient": [False, True], "keep_best": [False, True]}),
    Sweep("xcs", "CartPole-v1", 200, 2, XCS_PAYOFFS),
    Sweep("xcs", "FrozenLake-v1", 500, 2, XCS_PAYOFFS),
    Sweep("xcs", "CartPole-v1", 200, 2, XCS_BREEDING),
    Sweep("xcs", "FrozenLake-v1", 400, 2, XCS_BREEDING),
    Sweep("gp", "FrozenLake-v1", 1000, 6, {"mutation_rate": [0.02, 0.1, 0.3, 0.6]}),
    Sweep("gp", "CartPole-v1", 500, 6, {"mutation_rate": [0.02, 0.1, 0.3, 0.6]}),
    Sweep("ppo", "Tileworld-v0", 200, 1, PPO),
    Sweep("ppo", "Maze-Maze5-v0", 100, 1, PPO),
    Sweep("ppo", "CartPole-v1", 30, 1, PPO),
]


def run(sweep: Sweep) -> None:
    print(f"\n{sweep.algorithm} on {sweep.env}: {sweep.evaluations:,} FEs, {sweep.seeds} seeds\n")
    columns = [*sweep.grid, "final fitness", "mean over the second half", "RFEs", "CPU s"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for values in itertools.product(*sweep.grid.values()):
        started, figures = time.process_time(), []
        for seed in range(FIRST_SEED, FIRST_SEED + sweep.seeds):
            settings = dict(zip(sweep.grid, values, strict=True))
            result = gnp_agent.train(sweep.env, sweep.algorithm, sweep.evaluations, seed, settings=settings)
            late = [row["fitness"] for row in result.history[len(result.history) // 2 :]]
            figures.append([result.fitness, np.mean(late), result.required_evaluations])
        cells = [*values, *(f"{mean:.5g}" for mean in np.mean(figures, axis=0))]
        print("|", " | ".join(map(str, cells)), f"| {time.process_time() - started:.1f} |", flush=True)


if __name__ == "__main__":
    for sweep in SWEEPS:
        if all(word in f"{sweep.algorithm} {sweep.env}" for word in sys.argv[1:]):
            run(sweep)
