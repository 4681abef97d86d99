"""Time the envs beside their peers, in CPU seconds and with resets included.

    pip install --no-deps minigrid    # its own requirements would bring a second pygame
    python scripts/benchmark_envs.py

Contestants take turns in short rounds, and each keeps its best, so a busy machine spoils no ratio.
"""

import importlib.util
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import gnp_gym

ROUNDS = 9
BATCH = 4096

Job = Callable[[], int]  # does some work, and returns how much


def rates(jobs: dict[str, Job]) -> dict[str, float]:
    best = dict.fromkeys(jobs, 0.0)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            began = time.process_time()
            work = job()
            best[name] = max(best[name], work / (time.process_time() - began))
    return best


def random_actions(space: gym.Space, count: int) -> list[Any]:
    space.seed(0)
    return [space.sample() for _ in range(count)]


def single(env_id: str, steps: int = 6000, **options: Any) -> Job:
    """Steps of one env, or frames if it has a render mode."""
    env = gym.make(env_id, **options)
    env.reset(seed=0)
    actions, rendering = random_actions(env.action_space, steps), env.render_mode is not None

    def job() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if rendering:
                env.render()
            if terminated or truncated:
                env.reset()
        return steps

    return job


def vector(env_id: str, agents: int = 1, num_envs: int = BATCH, **options: Any) -> Job:
    """Agent steps of a native vector env, over two whole Tileworld episodes and their resets."""
    envs = gym.make_vec(env_id, num_envs, vectorization_mode="vector_entry_point", **options)
    envs.reset(seed=0)
    actions = random_actions(envs.action_space, 122)

    def job() -> int:
        for action in actions:
            envs.step(action)
        return len(actions) * num_envs * agents

    return job


def parallel(env_id: str) -> Job:
    env = gnp_gym.parallel_env(env_id)
    env.reset(seed=0)
    teams = random_actions(gym.spaces.Dict(env.action_spaces), 3000)

    def job() -> int:
        for actions in teams:
            env.step(actions)
            if not env.agents:
                env.reset()
        return len(teams)

    return job


def compare(title: str, jobs: dict[str, Job]) -> None:
    """The first job is the peer."""
    found = rates(jobs)
    print(f"\n{title}")
    for name, rate in found.items():
        print(f"  {name:44} {rate:13,.0f} {rate / next(iter(found.values())):7.2f}x")


def compare_frames() -> None:
    if importlib.util.find_spec("minigrid") is None:
        print("\nFrames: skipped, since minigrid is not installed")
        return
    jobs = {}
    for side in (8, 16):
        name = f"MiniGrid-Empty-{side}x{side}-v0"
        jobs[f"{name}, 544 px"] = single(
            f"minigrid:{name}", 60, render_mode="rgb_array", tile_size=544 // side
        )
    for env_id in ("Tileworld-v0", "Maze-Maze5-v0"):
        jobs[f"{env_id}, 544 px"] = single(env_id, 240, render_mode="rgb_array")
    compare("Frames per second, each with its step", jobs)


def compare_growth() -> None:
    base = {"worlds": "random", "size": 32, "n_agents": 10, "n_tiles": 10}
    cases = {
        "32 x 32, 10 agents, 10 tiles": base,
        "10x the cells": base | {"size": 101},
        "10x the agents": base | {"n_agents": 100},
        "10x the tiles and holes": base | {"n_tiles": 100},
    }
    jobs = {}
    for name, options in cases.items():
        jobs[f"one env: {name}"] = single("Tileworld-v0", 1200, **options)
    for name, options in cases.items():
        jobs[f"256 envs: {name}"] = vector("Tileworld-v0", num_envs=256, **options)
    for name, side, agents in (
        ("32 x 32, 10 agents", 32, 10),
        ("10x the cells", 101, 10),
        ("10x the agents", 32, 100),
    ):
        cells = np.full((side, side), ".")
        cells[0, 0] = "G"
        maze = "\n".join(map("".join, cells))
        jobs[f"256 mazes: {name}"] = vector("Maze-v0", num_envs=256, maze=maze, n_agents=agents)
    print("\nMicroseconds per step of one team, and the growth from each group's first line")
    for name, rate in rates(jobs).items():
        if "32 x 32" in name:
            base_rate = rate
        print(f"  {name:44} {1e6 / rate:13.2f} {base_rate / rate:7.2f}x")


def main() -> None:
    compare(
        "Steps per second of one env",
        {"FrozenLake-v1": single("FrozenLake-v1")}
        | {env_id: single(env_id) for env_id in gnp_gym.ENV_IDS}
        | {
            "Tileworld-v0, T2": single("Tileworld-v0", worlds="T2"),
            "Maze-Maze5-v0, 3 agents": single("Maze-Maze5-v0", n_agents=3),
            "Tileworld-v0, grid": single("Tileworld-v0", 1200, observation="grid"),
            "Tileworld-v0, PettingZoo": parallel("Tileworld-v0"),
        },
    )
    compare(
        f"Agent steps per second of {BATCH:,} envs",
        {
            "CartPole-v1": vector("CartPole-v1"),
            "Tileworld-v0": vector("Tileworld-v0", 3),
            "Tileworld-v0, T2": vector("Tileworld-v0", 3, worlds="T2"),
            "Tileworld-v0, same-step autoreset": vector("Tileworld-v0", 3, autoreset_mode="SameStep"),
            "Tileworld-v0, grid": vector("Tileworld-v0", 3, observation="grid"),
            "Maze-Woods1-v0": vector("Maze-Woods1-v0"),
            "Maze-Maze5-v0": vector("Maze-Maze5-v0"),
        },
    )
    compare_frames()
    compare_growth()


if __name__ == "__main__":
    main()
