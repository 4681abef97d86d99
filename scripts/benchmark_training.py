"""Times whole training runs, with the kernels compiled, and writes tables into docs/performance.md.

    python scripts/benchmark_training.py cpu [PATTERN ...]
    python scripts/benchmark_training.py workers [PATTERN ...]
    python scripts/benchmark_training.py reference PROGRAM

`cpu` times trials on one core. `workers` times them on the wall clock with one worker and with two, so it
needs a quiet machine. Patterns choose rows of the table, such as gnp-plus, and the other rows are kept.

`reference` compares the paper's algorithms with another compiled program of the same experiment. That is
run as `PROGRAM WORLDS_FILE simplified|uniform STEP_LIMIT EVALUATIONS SEED`, on Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from importlib.resources import files
from typing import Any, NamedTuple

import gymnasium as gym
import tables
from timing import time_in

import gnp_agent
from gnp_agent.rollout.compiled import CompiledRollout
from gnp_gym.tileworld.game import Tileworld

PAGE, PAPER_ENV = "performance.md", "Tileworld-v0"
HEAD = ["Run", "CPU seconds", "FEs a CPU second", "Outside episodes", "Speed with two workers"]


class Trial(NamedTuple):
    seconds: float  # on the wall clock
    cpu_seconds: float
    evaluations: int
    graph: Any


class Run(NamedTuple):
    algorithm: str
    env: str
    worlds: str | None = None

    @property
    def label(self) -> str:
        return f"`{self.algorithm}` on {self.env}" + (f", {self.worlds}" if self.worlds else "")

    def trial(self, seed: int, workers: int = 1, evaluations: int | None = None) -> Trial:
        options = {"worlds": self.worlds} if self.worlds else {}
        started, cpu_started = time.perf_counter(), time.process_time()
        result = gnp_agent.train(self.env, self.algorithm, evaluations, seed, workers, options)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        return Trial(seconds, cpu_seconds, result.evaluations, result.policy.parameters)

    def compile(self) -> None:
        self.trial(0, evaluations=3000)


RUNS = {
    run.label: run
    for run in (
        Run("gnp-simplified", PAPER_ENV),
        Run("gnp-uniform", PAPER_ENV),
        Run("gnp-plus", PAPER_ENV),
        Run("gnp-simplified", PAPER_ENV, "T2"),
        Run("gnp-plus", PAPER_ENV, "T2"),
        Run("gnp-simplified", "Maze-Maze5-v0"),
        Run("gnp-plus", "Maze-Maze5-v0"),
    )
}


def time_cpu(run: Run, seeds: range) -> list[str | None]:
    with time_in(CompiledRollout, "play") as playing:
        trials = [run.trial(seed) for seed in seeds]
    seconds, evaluations = sum(each.cpu_seconds for each in trials), sum(each.evaluations for each in trials)
    rate, outside = (
        float(f"{evaluations / seconds:.2g}"),
        1 - playing[0] / sum(each.seconds for each in trials),
    )
    return [f"{seconds / len(seeds):.2f}", f"{rate:,.0f}", f"{outside:.0%}", None]


def time_workers(run: Run, seeds: range) -> list[str | None]:
    pairs = [(run.trial(seed), run.trial(seed, workers=2)) for seed in seeds]
    if any(alone.graph != shared.graph for alone, shared in pairs):
        sys.exit(f"{run.label} gives other graphs with two workers")
    speed = sum(alone.seconds for alone, _ in pairs) / sum(shared.seconds for _, shared in pairs)
    return [None, None, None, f"{speed:.1f}x"]


def reference_seconds(program: str, operators: str, seed: int) -> float:
    """The CPU time of one trial of the reference program."""
    worlds = files("gnp_gym.tileworld") / "data" / "standard.txt"
    limits = gym.spec(PAPER_ENV).max_episode_steps, Tileworld.default_evaluations
    before = os.times()
    subprocess.run([program, str(worlds), operators, *map(str, (*limits, seed))], check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def compare_with(program: str, seeds: range) -> None:
    rows = []
    for operators in ("simplified", "uniform"):
        run, ours, theirs = Run(f"gnp-{operators}", PAPER_ENV), 0.0, 0.0
        run.compile()
        for seed in seeds:  # in turns, so that a busy machine slows both alike
            ours += run.trial(seed).cpu_seconds
            theirs += reference_seconds(program, operators, seed)
        rows.append([f"`{run.algorithm}`", f"{theirs / len(seeds):.1f}", f"{theirs / ours:.1f}x"])
    head = ["Algorithm", "The reference's CPU seconds", "Our speed against it"]
    tables.publish(PAGE, "reference", tables.markdown(head, rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["cpu", "workers", "reference"])
    parser.add_argument("words", nargs="*", metavar="PATTERN or PROGRAM")
    parser.add_argument("--seeds", type=int, default=2, help="trials of each run, from seed 0")
    arguments = parser.parse_args()
    if not (seeds := range(arguments.seeds)):
        parser.error("--seeds must be at least 1")
    if arguments.part == "reference":
        if len(arguments.words) != 1 or not shutil.which(arguments.words[0]):
            parser.error("reference needs the path of one compiled program, such as ./program")
        compare_with(arguments.words[0], seeds)
        return
    measure = time_cpu if arguments.part == "cpu" else time_workers
    for label in tables.matching(RUNS, arguments.words):
        RUNS[label].compile()
        tables.publish_row(PAGE, "training", HEAD, list(RUNS), [label, *measure(RUNS[label], seeds)])


if __name__ == "__main__":
    main()
