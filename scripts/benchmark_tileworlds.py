"""The tiles that each kind of team drops on the five Tileworld ids.

    python scripts/benchmark_tileworlds.py [CELL ...] [--seconds 20] [--trials 3]

CELL is a regular expression for labels such as "sarsa Tileworld-Crew-v0", so "sarsa", "Crew" and
"sarsa.*Crew" all work. A cell of the table in docs/tileworld.md that is not measured keeps its figures.
"""

import argparse
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import tables
from planner import Planner

import gnp_agent
import gnp_gym

IDS = [env_id for env_id in gnp_gym.ENV_IDS if env_id.startswith("Tileworld")]
LEARNERS = ("sarsa", "ppo", "gnp-plus")
TEAMS = ("random", *LEARNERS, "planner")
PAGE, TABLE = "tileworld.md", "teams"
RANDOM_EPISODES = 1000
PLANNER_STEPS = 12_000  # its episodes are as many as take this many steps at most


def random_team(env: Any, seed: int) -> Callable[[], Any]:
    env.action_space.seed(seed)
    return env.action_space.sample


def planned_team(env: Any, seed: int) -> Callable[[], Any]:
    return Planner(env.unwrapped, seed).act


def scripted(env_id: str, team: str) -> str:
    """The mean over episodes, and the half-width of its 95% interval."""
    env = gym.make(env_id)
    game, limit = env.unwrapped.game, env.spec.max_episode_steps
    dropped = []
    for seed in range(RANDOM_EPISODES if team == "random" else PLANNER_STEPS // limit):
        env.reset(
            seed=seed, options={"world": seed % game.distinct_episodes} if game.fixed_episodes else None
        )
        act, ended = (random_team if team == "random" else planned_team)(env, seed), False
        while not ended:
            _, _, terminated, truncated, info = env.step(act())
            ended = terminated or truncated
        dropped.append(info["dropped"])
    tiles = np.array(dropped) * (1 if game.dynamic else 10)
    return f"{tiles.mean():.1f} ± {1.96 * tiles.std(ddof=1) / len(tiles) ** 0.5:.1f}"


def trained(env_id: str, algorithm: str, seconds: float, trials: int) -> str:
    """The mean over trials, their range, and the budget."""
    comparison = gnp_agent.compare(env_id, [algorithm], trials, workers=1, seconds=seconds)
    tiles = [trial["tiles"] for trial in comparison.trials]
    return f"{np.mean(tiles):.1f} ({min(tiles):.1f} to {max(tiles):.1f}), {trials} x {seconds:g} s"


def measure(team: str, env_id: str, seconds: float, trials: int) -> None:
    cell = trained(env_id, team, seconds, trials) if team in LEARNERS else scripted(env_id, team)
    head = ["team", *(f"`{each}`" for each in IDS)]
    cells = [f"`{team}`", *(cell if each == env_id else None for each in IDS)]
    tables.publish_row(PAGE, TABLE, head, [f"`{each}`" for each in TEAMS], cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cells", nargs="*", metavar="CELL")
    parser.add_argument("--seconds", type=float, default=20, help="CPU seconds of each trial")
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    labelled = {f"{team} {env_id}": (team, env_id) for team in TEAMS for env_id in IDS}
    for label in tables.matching(labelled, arguments.cells):
        measure(*labelled[label], arguments.seconds, arguments.trials)
