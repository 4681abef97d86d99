"""Time the envs beside their peers, in CPU seconds and with resets included.

    python scripts/benchmark_envs.py [single] [vector] [frames] [growth]

It needs minigrid, lbforaging and rware, and writes its tables into docs/integrations.md. The envs take
turns in short rounds, and each keeps its best, so a busy machine spoils no ratio.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import tables

import gnp_gym

ROUNDS = 9
BATCHES = (1024, 4096)
PAGE = "integrations.md"
TILEWORLDS = [env_id for env_id in gnp_gym.ENV_IDS if env_id.startswith("Tileworld")]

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


def vector(env_id: str, num_envs: int, agents: int = 1, **options: Any) -> Job:
    """Agent steps of a native vector env, over whole episodes of a Tileworld and their resets."""
    envs = gym.make_vec(env_id, num_envs, vectorization_mode="vector_entry_point", **options)
    envs.reset(seed=0)
    episode = gym.spec(env_id).max_episode_steps + 1 if env_id in TILEWORLDS else 61
    actions = random_actions(envs.action_space, episode * max(1, 122 // episode))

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


def publish(name: str, head: list[str], found: dict[str, float], *peers: str) -> None:
    rows = [
        [label, f"{float(f'{rate:.3g}'):,.0f}", *(f"{rate / found[peer]:.3g}" for peer in peers)]
        for label, rate in found.items()
    ]
    tables.publish(PAGE, name, tables.markdown(head, rows))


def time_single_envs() -> None:
    peers = {"FrozenLake-v1": 6000, "lbforaging:Foraging-8x8-2p-2f-v3": 600, "rware:rware-tiny-2ag-v2": 600}
    jobs = {peer.rpartition(":")[2]: single(peer, steps) for peer, steps in peers.items()}
    names = list(jobs)
    jobs |= {env_id: single(env_id) for env_id in TILEWORLDS}
    for observation in ("one-hot", "grid", "window"):
        jobs[f"Tileworld-v0, {observation}"] = single("Tileworld-v0", observation=observation)
    jobs["Tileworld-v0 through PettingZoo"] = parallel("Tileworld-v0")
    jobs |= {env_id: single(env_id) for env_id in ("Maze-Woods1-v0", "Maze-Maze5-v0")}
    head = ["one env", "steps a CPU second", "times FrozenLake", "times lbforaging", "times RWARE"]
    publish("single", head, rates(jobs), *names)


def time_vector_envs() -> None:
    head, rows = ["a vector env"], {}
    for size in BATCHES:
        jobs = {"CartPole-v1": vector("CartPole-v1", size)}
        jobs |= {
            env_id: vector(env_id, size, gym.make(env_id).unwrapped.game.agents) for env_id in TILEWORLDS
        }
        for observation in ("one-hot", "grid", "window"):
            jobs[f"Tileworld-v0, {observation}"] = vector("Tileworld-v0", size, 3, observation=observation)
        jobs |= {env_id: vector(env_id, size) for env_id in ("Maze-Woods1-v0", "Maze-Maze5-v0")}
        found = rates(jobs)
        head += [f"{size:,} envs: million agent steps a CPU second", "times CartPole"]
        for label, rate in found.items():
            rows.setdefault(label, [label]).extend(
                [f"{rate / 1e6:.1f}", f"{rate / found['CartPole-v1']:.2f}"]
            )
    tables.publish(PAGE, "vector", tables.markdown(head, rows.values()))


def time_frames() -> None:
    peer = "MiniGrid-Empty-8x8-v0"
    jobs = {peer: single(f"minigrid:{peer}", 60, render_mode="rgb_array", tile_size=544 // 8)}
    for env_id in ("Tileworld-v0", "Tileworld-Dynamic-v0", "Maze-Maze5-v0"):
        jobs[env_id] = single(env_id, 240, render_mode="rgb_array")
    head = ["frames 544 pixels wide, each with its step", "frames a CPU second", "times MiniGrid"]
    publish("frames", head, rates(jobs), peer)


def time_growth() -> None:
    changes = {
        "": {},
        "cells": {"size": 101},
        "agents": {"n_agents": 100},
        "tiles and holes": {"n_tiles": 100},
    }
    jobs = {}
    for name, change in changes.items():
        room = {"worlds": "random", "size": 32, "n_agents": 10, "n_tiles": 10} | change
        maze = np.zeros((room["size"],) * 2, int)
        maze[0, 0] = 9
        jobs[f"one Tileworld {name}"] = single("Tileworld-v0", 1200, **room)
        jobs[f"256 Tileworlds {name}"] = vector("Tileworld-v0", num_envs=256, **room)
        jobs[f"256 mazes {name}"] = vector("Maze-v0", num_envs=256, maze=maze, n_agents=room["n_agents"])
    found, kinds = rates(jobs), ["one Tileworld", "256 Tileworlds", "256 mazes"]
    rows = [
        [name, *(f"{found[f'{kind} '] / found[f'{kind} {name}']:.1f}" for kind in kinds)]
        for name in list(changes)[1:]
    ]
    rows[-1][-1] = ""  # a maze has no tiles
    tables.publish(PAGE, "growth", tables.markdown(["ten times the", *kinds], rows))


def main() -> None:
    parts = {
        "single": time_single_envs,
        "vector": time_vector_envs,
        "frames": time_frames,
        "growth": time_growth,
    }
    for name in tables.matching(parts, sys.argv[1:]):
        parts[name]()


if __name__ == "__main__":
    main()
