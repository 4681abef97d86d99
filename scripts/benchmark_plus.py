"""Measures gnp-plus with its defaults, and writes the tables and pictures of docs/benchmarks.md.

python scripts/benchmark_plus.py [ROW ...] [--trials N] [--teacher RUN]

ROW is a regular expression for labels. A row that is not measured keeps its published figures. All rows take
about four CPU hours, and need the extras `benchmarks` and `ppo`. Seeds start at 0; tuning used 1000 and up.
"""

import argparse
import functools
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
import tables
import zoo_ppo

import gnp_agent
from gnp_agent import Result
from gnp_agent.algorithms.plus.algorithm import Plus
from gnp_gym.maze.classics import CLASSICS

PAGE = "benchmarks.md"
ROOMS = tables.DOCS.parent / "tests" / "data" / "rooms20.txt"
PPO_TRIALS, PPO_PATIENCE = 2, 4  # PPO is stopped at this multiple of our time, or after 20 s if that is more


@dataclass(frozen=True)
class Benchmark:
    env: str
    passing: float
    best_known: str
    episodes: int = 1000  # of the final return
    passing_episodes: int = 100
    trials: int = 5
    limits: dict[str, Any] = field(default_factory=dict)  # where the default stop takes too long

    @property
    def label(self) -> str:
        return self.env.rpartition(":")[2]

    def passes(self, policy: Any) -> bool:
        """Plays more episodes for as long as the answer is in doubt."""
        episodes = max(8, self.passing_episodes // 16)
        while True:
            score = gnp_agent.evaluate(policy, self.env, episodes=episodes)
            shortfall, error = self.passing - score.fitness, np.std(score.returns) / np.sqrt(episodes)
            if shortfall > 2.5 * error or episodes >= self.passing_episodes:
                return shortfall <= 0
            episodes = min(4 * episodes, self.passing_episodes)


STANDARD = [
    Benchmark("CartPole-v1", 475, "500", trials=9),
    Benchmark("MountainCar-v0", -110, "DQN -100.8", limits={"steps": 1_200_000}),
    Benchmark("Pendulum-v1", -200, "A formula -145.5; SAC -157", limits={"steps": 1_200_000}),
    Benchmark("LunarLander-v3", 200, "An oblique tree 272; PPO 242"),
    Benchmark(
        "InvertedDoublePendulum-v5", 9100, "MAPLE 9,360", 100, 32, limits={"steps": 1_000_000, "target": 9300}
    ),
    Benchmark(
        "Hopper-v5", 2500, "ARS 3,344 in 7 million steps", 100, 32, 3, {"steps": 3_000_000, "target": 2550}
    ),
    Benchmark("CliffWalking-v1", -13, "-13, exact", passing_episodes=8),
    Benchmark("Taxi-v4", 7.6, "7.93, exact", passing_episodes=1000),
    Benchmark("FrozenLake8x8-v1", 0.85, "0.913, exact", passing_episodes=1000, limits={"steps": 300_000}),
    Benchmark("Blackjack-v1", -0.055, "About -0.043", 100_000, 30_000),
    Benchmark("minigrid:MiniGrid-Empty-8x8-v0", 0.95, "0.96", passing_episodes=8),
    Benchmark("minigrid:MiniGrid-DoorKey-5x5-v0", 0.95, "PPO 0.964", limits={"steps": 80_000}),
    Benchmark("popgym:popgym-RepeatFirstEasy-v0", 0.99, "1"),
    Benchmark("popgym:popgym-PositionOnlyCartPoleEasy-v0", 0.99, "1"),
]


@dataclass(frozen=True)
class Trial:
    result: Result
    fitness: float
    steps: float  # until it passed; infinite if it never did
    seconds: float


def trial(benchmark: Benchmark, seed: int) -> Trial:
    champions: list[tuple[Any, float, float]] = []  # each with the steps and the CPU seconds until it

    class Logged(Plus):
        """A run scores only some of its champions, which would date a pass late."""

        name, seconds = Plus.name, 0.0

        def generation(self) -> dict[str, float]:
            began, figures = time.process_time(), super().generation()
            self.seconds += time.process_time() - began
            if not champions or champions[-1][0] is not self.best():
                champions.append((self.best(), self.arena.steps, self.seconds))
            return figures

    result = gnp_agent.train(benchmark.env, Logged, seed=seed, workers=1, **benchmark.limits)
    passed = next((spent for policy, *spent in champions if benchmark.passes(policy)), (np.inf, np.inf))
    fitness = gnp_agent.evaluate(result.policy, benchmark.env, episodes=benchmark.episodes).fitness
    done = Trial(result, fitness, *passed)
    print(benchmark.label, seed, fitness, result.policy.size, done.steps, result.steps, flush=True)
    return done


def median_range(values: list[Any], form: str = ",.0f") -> str:
    low, middle, high = (
        "never" if value == np.inf else f"{value:{form}}"
        for value in (min(values), statistics.median(values), max(values))
    )
    return middle if low == high else f"{middle} ({low} to {high})"


def standard(benchmark: Benchmark, count: int | None) -> None:
    gnp_agent.train(benchmark.env, steps=3000, workers=1)  # so that no trial's time includes compiling
    trials = [trial(benchmark, seed) for seed in range(count or benchmark.trials)]
    sizes = [each.result.policy.size for each in trials]
    head = [
        "Env",
        "Trials",
        "To pass",
        "Steps to pass",
        "Final return",
        "Best known",
        "Rules",
        "Numbers",
        "Steps in all",
    ]
    cells = [
        benchmark.label,
        str(len(trials)),
        f"{benchmark.passing:,g}",
        median_range([each.steps for each in trials]),
        median_range([each.fitness for each in trials], ",.0f" if abs(benchmark.passing) > 999 else ".4g"),
        benchmark.best_known,
        median_range([size.rules for size in sizes]),
        median_range([size.numbers for size in sizes]),
        f"{statistics.median(each.result.steps or 0 for each in trials):,.0f}" + "†" * bool(benchmark.limits),
    ]
    tables.publish_row(PAGE, "standard", head, [each.label for each in STANDARD], cells)
    show_graph(benchmark, sorted(trials, key=lambda each: each.fitness)[len(trials) // 2])
    if benchmark.env in zoo_ppo.SETTINGS:
        against_ppo(benchmark, [each.seconds for each in trials])


def show_graph(benchmark: Benchmark, shown: Trial) -> None:
    picture = f"images/benchmarks/{benchmark.label}.svg"
    explanation = gnp_agent.explain(shown.result.policy, benchmark.env)
    explanation.save(tables.DOCS / picture, overwrite=True)
    caption = f"Seed {shown.result.seed}: return {shown.fitness:.4g}, {shown.result.policy.size}."
    if benchmark.env == "LunarLander-v3":
        tables.publish("../README.md", "lander", f"```\n{explanation.text().strip()}\n```\n\n{caption}")
    tables.publish(PAGE, benchmark.label, f"{caption}\n\n![The graph for {benchmark.label}]({picture})")


def against_ppo(benchmark: Benchmark, seconds: list[float]) -> None:
    ours = statistics.median(seconds)
    most = max(20.0, PPO_PATIENCE * min(ours, 50.0))
    runs = [zoo_ppo.time_to_pass(benchmark.env, seed, benchmark.passes, most) for seed in range(PPO_TRIALS)]
    theirs = "; ".join(
        f"{'' if passed else 'not in '}{used:.1f} s, {steps:,} steps" for used, steps, passed in runs
    )
    bound = "" if all(passed for _, _, passed in runs) else "under "
    share = f"{bound}{ours / statistics.median(used for used, _, _ in runs):.2f}"
    cells = [benchmark.label, median_range(seconds, ".2f"), theirs, share]
    head = ["Env", "gnp-plus, CPU s to pass", "Tuned PPO, each seed", "Our share of its time"]
    tables.publish_row(PAGE, "time", head, list(zoo_ppo.SETTINGS), cells)


def maze(name: str, count: int | None) -> None:
    env = f"Maze-{name}-v0"
    optimum = gym.make(env).unwrapped.game.optimum
    results = [
        gnp_agent.train(env, seed=seed, workers=1, target=optimum + 1e-9, evaluations=20_000)
        for seed in range(count or 10)
    ]
    solved = f"{sum(bool(each.success) for each in results)} of {len(results)}"
    cells = [name, solved, median_range([each.required_evaluations for each in results])]
    tables.publish_row(PAGE, "mazes", ["Maze", "Optimal", "RFEs"], list(CLASSICS), cells)


OTHERS: dict[str, dict[str, Any]] = {
    "A 20 x 20 maze: mean steps (the shortest paths take 6.0)": {
        "env": "Maze-v0",
        "env_kwargs": {"maze": ROOMS},
        "target": 15,
    },
    "T2 with a PPO teacher: tiles of 30": {"env": "Tileworld-Random-v0", "teacher": None},
    "Foraging-5x5-2p-1f-v3": {"env": "lbforaging:Foraging-5x5-2p-1f-v3", "steps": 3_000_000, "target": 0.93},
    "simple_spread": {"env": "mpe2.simple_spread_v4:parallel_env", "steps": 200_000},
}


class Untrained:
    """Takes random actions, or always the idle one."""

    def __init__(self, interface: Any, idle: bool) -> None:
        self.interface, self.idle, self.rng = interface, idle, np.random.default_rng(0)

    def reset(self) -> None:
        pass

    def act(self, observation: Any) -> Any:
        actions = self.interface.actions
        choices = actions.table[[actions.idle]] if self.idle else actions.table
        return self.interface.join(self.rng.choice(choices, self.interface.agents), observation)


def untrained(like: Any, options: dict[str, Any], idle: bool) -> float:
    policy = Untrained(like.interface, idle)
    score = gnp_agent.evaluate(policy, options["env"], options.get("env_kwargs"))
    return score.fitness if score.tiles is None else score.tiles


def other(label: str, teacher: str | None, count: int | None) -> None:
    options = dict(OTHERS[label])
    if "teacher" in options:
        options["teacher"] = teacher or gnp_agent.train(options["env"], "ppo", seconds=120, seed=1000).policy
    results = []
    for seed in range(count or 5):
        results.append(result := gnp_agent.train(seed=seed, workers=1, **options))
        print(label, seed, result.fitness, result.policy.size, result.steps, flush=True)
    limits = [f"{name}={options[name]:,}" for name in ("steps", "target") if name in options]
    cells = [
        label,
        str(len(results)),
        ", ".join(limits) or "None",
        median_range([each.fitness if each.tiles is None else each.tiles for each in results], ".3g"),
        "; ".join(f"{untrained(results[0].policy, options, idle):.3g}" for idle in (False, True)),
        median_range([each.policy.size.rules for each in results]),
        median_range([each.cpu_seconds for each in results]),
    ]
    tables.publish_row(
        PAGE,
        "others",
        ["Task", "Trials", "Limit", "Result", "Random; idle", "Rules", "CPU s"],
        list(OTHERS),
        cells,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--trials", type=int)
    parser.add_argument(
        "--teacher", metavar="RUN", help="a PPO run on T2; otherwise one is trained for 120 s"
    )
    arguments = parser.parse_args()
    rows = {each.label: functools.partial(standard, each) for each in STANDARD}
    rows |= {f"Maze-{name}-v0": functools.partial(maze, name) for name in CLASSICS}
    rows |= {label: functools.partial(other, label, arguments.teacher) for label in OTHERS}
    for label in tables.matching(rows, arguments.rows):
        rows[label](arguments.trials)
