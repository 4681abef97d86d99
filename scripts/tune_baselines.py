"""The sweeps behind the baselines' defaults, on seeds that no reported figure uses.

python scripts/tune_baselines.py [SWEEP ...] [--scale 0.1] [--seeds N]

SWEEP is a regular expression for labels such as "sarsa Maze-Maze5-v0".
"""

import argparse
import itertools
from typing import Any, NamedTuple

import numpy as np
import tables

import gnp_agent

FIRST_SEED = 1000


class Sweep(NamedTuple):
    algorithm: str
    envs: list[str]
    budget: dict[str, Any]  # arguments of `train`
    seeds: int
    variants: list[dict[str, Any]]  # changes to the defaults


def grid(**choices: list[Any]) -> list[dict[str, Any]]:
    """Every combination of these settings' values."""
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


MAZES, TEN_WORLDS, T2 = ["Maze-Woods1-v0", "Maze-Maze5-v0"], ["Tileworld-v0"], ["Tileworld-Random-v0"]
OTHERS = ["CartPole-v1", "FrozenLake-v1"]
SARSA_AS_IN_THE_PAPER = grid(paper=[True], step_size=[0.003, 0.01, 0.1, 0.4], discount=[0.7, 0.9, 0.99])
SARSA_IN_MAZES = grid(step_size=[0.1, 0.3, 0.5], trace_decay=[0.0, 0.8])
SARSA_IN_TILEWORLD = grid(step_size=[0.003, 0.01, 0.03, 0.1], trace_decay=[0.6, 0.8, 0.9])
SARSA_ELSEWHERE = grid(step_size=[0.1, 0.2], trace_decay=[0.0, 0.8])
XCS_PAYOFFS = grid(wildcard_rate=[0.5], ga_threshold=[25], exploration=[0.3, 1.0], discount=[0.7, 0.95])
XCS_BREEDING = grid(gradient=[False, True], ga_threshold=[25, 1000])
PPO_ELSEWHERE = [
    {},
    {"minibatches": 4},
    {"minibatches": 4, "first_discount": 0.9, "gae_lambda": 0.8},
    *grid(discount_steps=[0], discount=[0.99], activation=["relu", "tanh"], memory=[0, 1]),
]
PPO_ON_T2 = [{}, {"envs": 64, "epochs": 1}, *grid(envs=[128], minibatches=[4], learning_rate=[0.002, 0.004])]
DQN_ON_T2 = [{}, {"learning_rate": 0.001, "steps_per_update": 64, "epsilon_steps": 200_000, "discount": 0.95}]
SWEEPS = [
    Sweep("sarsa", MAZES, {"evaluations": 5000}, 3, SARSA_AS_IN_THE_PAPER),
    Sweep("sarsa", TEN_WORLDS, {"evaluations": 20_000}, 3, SARSA_AS_IN_THE_PAPER),
    Sweep("sarsa", MAZES, {"evaluations": 300}, 5, SARSA_IN_MAZES),
    Sweep("sarsa", TEN_WORLDS, {"evaluations": 6000}, 3, SARSA_IN_TILEWORLD),
    Sweep("sarsa", T2, {"evaluations": 20_000}, 1, grid(anneal=[False, True], trace_decay=[0.7, 0.9])),
    Sweep("sarsa", OTHERS, {"evaluations": 300}, 2, SARSA_ELSEWHERE),
    Sweep("xcs", OTHERS, {"evaluations": 300}, 2, XCS_PAYOFFS + XCS_BREEDING),
    Sweep("gp", OTHERS, {"evaluations": 1000}, 6, grid(mutation_rate=[0.02, 0.1, 0.3, 0.6])),
    Sweep("ppo", ["CartPole-v1", "Pendulum-v1"], {"steps": 50_000}, 2, PPO_ELSEWHERE),
    Sweep("ppo", T2, {"steps": 700_000}, 1, PPO_ON_T2),
    Sweep("dqn", T2, {"steps": 300_000}, 1, DQN_ON_T2),
]


def run(sweep: Sweep, env: str) -> None:
    rows = []
    for settings in sweep.variants:
        results = [
            gnp_agent.train(env, sweep.algorithm, seed=seed, workers=1, settings=settings, **sweep.budget)
            for seed in range(FIRST_SEED, FIRST_SEED + sweep.seeds)
        ]
        figures = [[each.fitness, each.required_evaluations, each.cpu_seconds or 0] for each in results]
        changes = ", ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"
        rows.append([changes, *(f"{mean:.5g}" for mean in np.mean(figures, axis=0))])
    print(f"\n{sweep.algorithm} on {env}: {sweep.budget}, {sweep.seeds} seeds\n")
    print(tables.markdown(["Settings", "Final fitness", "RFEs", "CPU s"], rows), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sweeps", nargs="*", metavar="SWEEP")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each budget")
    parser.add_argument("--seeds", type=int, help="in place of each sweep's own number")
    arguments = parser.parse_args()
    labelled = [(f"{sweep.algorithm} {env}", sweep, env) for sweep in SWEEPS for env in sweep.envs]
    chosen = tables.matching(dict.fromkeys(label for label, _, _ in labelled), arguments.sweeps)
    for label, sweep, env in labelled:
        if label in chosen:
            budget = {unit: max(1, round(arguments.scale * most)) for unit, most in sweep.budget.items()}
            run(sweep._replace(budget=budget, seeds=arguments.seeds or sweep.seeds), env)
