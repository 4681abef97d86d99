"""The share of a run on other people's envs that is spent outside their `reset` and `step`.

python scripts/benchmark_own_envs.py [--algorithm NAME]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv

import gnp_agent
from gnp_agent.algorithms import DEFAULT

BUDGETS = {"CartPole-v1": 1000, "FrozenLake-v1": 1000, "MountainCar-v0": 300, "Pendulum-v1": 200}


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0

    def around(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            answer = method(*arguments, **options)
            self.seconds += time.perf_counter() - started
            return answer

        return timed


def main(algorithm: str) -> None:
    in_envs = Stopwatch()
    for outermost in (gym.wrappers.TimeLimit, CartPoleVectorEnv):
        for name in ("reset", "step"):
            setattr(outermost, name, in_envs.around(getattr(outermost, name)))
    print(f"| env | FEs of {algorithm} | seconds | share outside the env |\n|---|---|---|---|")
    for env, budget in BUDGETS.items():
        gnp_agent.train(env, algorithm, 150, env_kwargs={"max_episode_steps": 2})  # compiles
        in_envs.seconds, started = 0.0, time.perf_counter()
        gnp_agent.train(env, algorithm, budget)
        seconds = time.perf_counter() - started
        print(f"| {env} | {budget:,} | {seconds:.1f} | {1 - in_envs.seconds / seconds:.0%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", default=DEFAULT)
    main(parser.parse_args().algorithm)
