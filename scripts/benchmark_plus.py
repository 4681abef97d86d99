"""The tables of docs/gnp-plus.md. It takes about an hour of one core, and keeps each trial's figures.

python scripts/benchmark_plus.py [mazes] [tileworld] [rivals] [ablation] [others] [--out DIR]

The last part needs the package mpe2. Seeds start at 0; gnp-plus was tuned on seeds from 1000.
"""

import argparse
import contextlib
import hashlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import gnp_agent
from gnp_agent.algorithms.plus.settings import PlusSettings
from gnp_gym.maze.classics import CLASSICS

TILEWORLD = "Tileworld-v0"
RICH_SARSA = {"judgments": None, "trace_decay": 0.8}
PPO_SECONDS = 30
Figures = dict[str, np.ndarray]


class SolvedError(Exception):
    pass


def trial(env: str, seed: int, until_solved: bool = False, **options: Any) -> dict[str, float]:
    reports, figures = [], {}

    def observe(report: Any) -> None:
        reports[:] = [report]
        if report.score.success and "rfes" not in figures:
            figures["rfes"] = report.evaluations
            if until_solved:
                raise SolvedError

    started = time.process_time()
    with contextlib.suppress(SolvedError):
        gnp_agent.train(env, seed=seed, observers=[observe], **options)
    last = reports[0]
    figures = {"rfes": last.budget, **figures, "seconds": time.process_time() - started}
    figures |= {"fitness": last.score.fitness, "solved": bool(last.score.success), "used": last.evaluations}
    figures["branches"] = last.history[-1].get("transited_branches", 0)
    if env == TILEWORLD:
        for worlds in ("standard", "T1", "T2"):
            kwargs = options.get("env_kwargs", {}) | {"worlds": worlds}
            figures[worlds] = gnp_agent.evaluate(last.policy, env, kwargs).tiles
    return figures


def kept_trial(env: str, seed: int, **options: Any) -> dict[str, float]:
    path = (
        OUT / f"{hashlib.sha256(repr((env, seed, sorted(options.items()))).encode()).hexdigest()[:16]}.json"
    )
    if not path.exists():
        path.write_text(json.dumps(trial(env, seed, **options)))
    return json.loads(path.read_text())


def stacked(rows: list[dict[str, float]]) -> Figures:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def trials(env: str, count: int, **options: Any) -> Figures:
    return stacked([kept_trial(env, seed, **options) for seed in range(count)])


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def solved(figures: Figures) -> str:
    return f"{figures['solved'].sum()} of {len(figures['solved'])}"


def spread(values: np.ndarray, digits: int = 1) -> str:
    return f"{values.mean():,.{digits}f} ± {values.std(ddof=1):,.{digits}f}"


def random_mazes(aliased: bool) -> Iterator[tuple[str, float]]:
    """Mazes of 6 x 6 cells and their shortest mean paths. In an aliased one, some cells look alike."""
    rng = np.random.default_rng(0)
    while True:
        cells = rng.choice([*".#"], (6, 6), p=[0.6, 0.4])
        cells[tuple(rng.integers(6, size=2))] = "G"
        text = "\n".join(map("".join, cells))
        with contextlib.suppress(ValueError):  # the goal cannot be reached
            env: Any = gym.make("Maze-v0", maze=text)
            game = env.unwrapped.game
            views = {env.reset(options={"start": start})[0].tobytes() for start in game.starts}
            if aliased == (len(views) < len(game.starts)):
                yield text, game.shortest_mean_path


def mazes() -> None:
    head("Maze", "Optimal", "RFEs", "Most RFEs")
    for name in CLASSICS:
        figures = trials(f"Maze-{name}-v0", 30, until_solved=True)
        row(name, solved(figures), spread(figures["rfes"], 0), f"{figures['rfes'].max():,}")
    head("30 random mazes", "Algorithm", "On the shortest path from every start", "Median steps beyond it")
    for aliased in (False, True):
        drawn = [maze for _, maze in zip(range(30), random_mazes(aliased), strict=False)]
        for algorithm in ("gnp-plus", "sarsa"):
            options = {"algorithm": algorithm, "until_solved": True}
            figures = stacked(
                [kept_trial("Maze-v0", 0, env_kwargs={"maze": text}, **options) for text, _ in drawn]
            )
            excess = np.median(figures["fitness"] / [shortest for _, shortest in drawn]) - 1
            row("Aliased" if aliased else "No cells alike", algorithm, solved(figures), f"{excess:.1%}")


def tileworld_head(first: str) -> None:
    head(first, "Solved", "RFEs", "Ten worlds", "T1", "T2", "Seconds")


def tileworld_row(name: str, count: int, worlds: str = "standard", limit: int = 60, **options: Any) -> None:
    figures = trials(TILEWORLD, count, env_kwargs={"worlds": worlds, "max_episode_steps": limit}, **options)
    success = (
        [solved(figures), f"{figures['rfes'].mean():,.0f}"]
        if worlds == "standard"
        else [f"({count} trials)", ""]
    )
    tiles = [spread(figures[each]) for each in ("standard", "T1", "T2")]
    row(name, *success, *tiles, f"{np.median(figures['seconds']):.1f}")


def tileworld() -> None:
    tileworld_head("gnp-plus, trained on")
    tileworld_row("The ten worlds, ST = 60", 30)
    tileworld_row("The same, with `restarts=false`", 30, settings={"restarts": False})
    tileworld_row("The ten worlds, ST = 40", 30, limit=40)
    tileworld_row("Fresh T2 worlds", 30, "T2")
    tileworld_row("Fresh T1 worlds", 10, "T1")


def rivals() -> None:
    for worlds in ("standard", "T2"):
        tileworld_head(f"Trained on {worlds}")
        tileworld_row("`gnp-plus`", 30, worlds)
        tileworld_row("`gnp-simplified`", 10, worlds, algorithm="gnp-simplified")
        tileworld_row("`sarsa`, as in the paper", 5, worlds, algorithm="sarsa")
        tileworld_row(
            "`sarsa`, eight judgments and traces", 5, worlds, algorithm="sarsa", settings=RICH_SARSA
        )
        tileworld_row("`ppo`", 3, worlds, algorithm="ppo", settings={"seconds": PPO_SECONDS})


def ablation() -> None:
    parts = [name for name, value in vars(PlusSettings()).items() if value is True]
    head("Setting", "Maze10 optimal", "Ten worlds solved", "RFEs", "Branches", "Then T2", "Trained on T2")
    for settings in ({}, *({part: False} for part in parts), {"branch_price": 0}):
        maze = trials("Maze-Maze10-v0", 20, until_solved=True, settings=settings)
        ten = trials(TILEWORLD, 10, evaluations=40_000, settings=settings)
        fresh = trials(TILEWORLD, 10, evaluations=40_000, settings=settings, env_kwargs={"worlds": "T2"})
        name = "".join(f"`{key}={str(value).lower()}`" for key, value in settings.items()) or "Defaults"
        sizes = f"{ten['rfes'].mean():,.0f}", f"{ten['branches'].mean():.0f}"
        row(name, solved(maze), solved(ten), *sizes, spread(ten["T2"]), spread(fresh["T2"]))


def others() -> None:
    head("Env", "Budget in FEs", "Solved", "Median episodes to solve", "Mean return")
    for env, count, budget, until_solved in (
        ("CartPole-v1", 30, 5000, True),
        ("MountainCar-v0", 10, 1000, True),
        ("FrozenLake-v1", 10, 5000, True),
        ("Pendulum-v1", 3, 2000, False),
        ("mpe2.simple_spread_v4:parallel_env", 3, 300, False),
    ):
        figures = trials(env, count, evaluations=budget, until_solved=until_solved)
        success = (
            [solved(figures), f"{10 * np.median(figures['rfes']):,.0f}"]
            if until_solved
            else [f"({count} trials)", ""]
        )
        row(env, f"{budget:,}", *success, spread(figures["fitness"], 2))


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (mazes, tileworld, rivals, ablation, others)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-plus"))
    arguments = parser.parse_args()
    OUT = arguments.out
    OUT.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or PARTS:
        PARTS[name]()
