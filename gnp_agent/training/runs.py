"""A run's folder: one writer at a time, and a result that no other run overwrites."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from gnp_agent.algorithms import ALGORITHMS
from gnp_agent.envs.interface import Interface, JudgmentFunctions
from gnp_agent.policies.base import load
from gnp_agent.rollout.task import Task
from gnp_agent.support import ownership
from gnp_agent.support.checks import require
from gnp_agent.support.files import (
    PathLike,
    atomically,
    read_document,
    reading,
    write_document,
)
from gnp_agent.support.tables import dump_csv, read_numbers
from gnp_agent.training import checkpoints, limits
from gnp_agent.training.config import LIMITS, OTHER_BEHAVIOUR, mismatches, same_limits
from gnp_agent.training.result import FrontEntry, History, Outcome, Result, RunConfig, Summary, fields_of
from gnp_agent.training.scoring import score

VERSION_1_EPISODES = 100
# A run that goes on draws these again.
PICTURES = ("curve.png", "graph.svg", "sizes.png")


def folder_name(*parts: object, distinct_by: Any) -> Path:
    """A default folder under runs/: readable parts, then a hash of all that makes it distinct."""
    digest = hashlib.sha256(json.dumps(distinct_by, sort_keys=True).encode()).hexdigest()[:6]
    return Path("runs", "_".join(re.sub(r"[^\w-]+", "-", str(part))[:40] for part in (*parts, digest)))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only process that writes here. The system frees the lock however the process ends."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(
            f"another process is writing to {folder}; wait for it, or choose another folder"
        ) from None
    try:
        for stale in folder.glob(".*.partial*"):
            stale.unlink()
        yield
    finally:
        lock.release()


def allowing_own_kind(algorithm: str) -> contextlib.suppress:
    """Let loading fail if the algorithm is a user's: its policy may have another format, or no file."""
    return contextlib.suppress(*(() if algorithm in ALGORITHMS else (ValueError, FileNotFoundError)))


class UnloadablePolicy:
    """Stands in a saved result for a policy of the user's own kind."""

    def __init__(self, algorithm: str) -> None:
        self.algorithm = algorithm

    def reset(self) -> None:
        self.act(None)

    def act(self, observation: Any) -> Any:
        raise ValueError(
            f"the policies of {self.algorithm} are of your own kind, which a run's folder cannot give back: "
            "load the file that yours saved, or train again without `out`"
        )


class RunFolder:
    """result.json marks a finished run. Until then, settings.json says what the run is."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.checkpoint, self._front = self.path / "checkpoint.npz", self.path / "front"
        self._result, self._settings = self.path / "result.json", self.path / "settings.json"
        self._policy, self._history = self.path / "policy.json", self.path / "history.csv"
        # Windows cannot replace history.csv while a spreadsheet has it open. The history then goes here.
        self._spare_history = self.path / "history-latest.csv"

    @classmethod
    def around(cls, path: PathLike) -> Self:
        """This folder, or that of the run which this policy file belongs to."""
        if Path(path).is_dir():
            return cls(path)
        parent = Path(path).parent
        return cls(parent.parent if parent.name == "front" and not cls(parent).started else parent)

    def front_file(self, index: int) -> Path:
        """The file of `result.front[index].policy`."""
        return self._front / f"{index}.json"

    @property
    def finished(self) -> bool:
        return self._result.exists()

    @property
    def started(self) -> bool:
        return self.finished or self._settings.exists()

    def config(self) -> RunConfig:
        if self.finished:
            return RunConfig(**fields_of(RunConfig, self.summary()))
        require(self._settings.exists(), f"{self.path} is not a run's folder: it has no result.json")
        return read_document("settings", self._settings, RunConfig)

    def summary(self) -> Summary:
        return read_document("result", self._result, Summary)

    def history(self) -> History:
        path = self._spare_history if self._spare_history.exists() else self._history
        with reading("history", path):
            history = read_numbers(path, ("evaluations", "fitness"))
            require(
                not self.finished
                or (history and history[-1].get("evaluations") == self.summary().evaluations),
                "it is cut short, or of another run",
            )
            return history

    def result(self, judgments: JudgmentFunctions | None = None) -> Result:
        require(self.finished, f"{self.path} holds no finished run")
        summary = self.summary()

        def policy_in(path: Path) -> Any:
            with allowing_own_kind(summary.algorithm):
                return load(path, judgments)
            return UnloadablePolicy(summary.algorithm)

        front = [
            FrontEntry(entry.size, entry.score, policy_in(self.front_file(index)))
            for index, entry in enumerate(summary.front_scores)
            if self.front_file(index).exists()
        ]
        return Result(
            **fields_of(Outcome, summary), policy=policy_in(self._policy), history=self.history(), front=front
        )

    def interface(self) -> Interface | None:
        """How the checkpoint's policies read the env, if there is a checkpoint."""
        if not self.checkpoint.exists():
            return None
        with checkpoints.loading(self.checkpoint):
            interface = checkpoints.read(self.checkpoint)[0].interface
        if interface is None and self._policy.exists():
            with allowing_own_kind(self.config().algorithm):
                return load(self._policy).interface
        return interface

    def answers(self, config: RunConfig) -> bool:
        """Whether a folder that has passed `check` holds the finished result of this very request."""
        return self.finished and same_limits(self.config(), config)

    def check(self, config: RunConfig, *, continuing: bool = False) -> None:
        """Refuse a folder that holds anything but this run. With `continuing`, its limits may grow."""
        if not self.started:
            ours = (self._policy, self._history, self._spare_history, self.checkpoint, self._front)
            taken = " and a ".join(path.name for path in ours if path.exists())
            require(not taken, f"{self.path} has a {taken} of no known run. Choose another folder")
            return
        saved = self.config()
        changes = mismatches(saved, config, ignoring=LIMITS if continuing else ())
        if not changes and not same_limits(saved, config):
            changes = self._obstacles_to_continuing(saved, config)
        self.refuse(changes)

    def _obstacles_to_continuing(self, saved: RunConfig, asked: RunConfig) -> list[str]:
        if not self.checkpoint.exists():
            lacking = (
                "it has other limits, and no checkpoint to go on from, though init can start from its policy"
            )
            return [lacking] if self.finished else []
        with checkpoints.loading(self.checkpoint):
            progress = checkpoints.read(self.checkpoint)[0].progress
        if asked.step_budget and progress.steps is None:
            return ["it began in a release that did not count steps"]
        used = {
            "budget": progress.history[-1]["evaluations"],
            "step_budget": progress.steps,
            "seconds_budget": progress.seconds,
            "cpu_budget": progress.cpu_seconds,
        }
        return limits.overrun(saved, asked, used)

    def check_by_scoring(self, task: Task, judgments: JudgmentFunctions | None) -> None:
        """Refuse a run of format version 1, which has no fingerprint, if its policy now scores otherwise."""
        if task.game or not self._policy.exists() or not self._history.exists():
            return
        if self.config().algorithm not in ALGORITHMS and not ownership.is_document("policy", self._policy):
            return
        policy, recorded = load(self._policy, judgments), [row["fitness"] for row in self.history()]
        now = score(task, policy, VERSION_1_EPISODES)
        # A kill can come between the writing of the policy and of the history.
        miss = min(abs(now.fitness - fitness) for fitness in (recorded[-1:] if self.finished else recorded))
        if miss > 1e-6 * abs(now.fitness):
            ignores_seeds = score(task, policy, VERSION_1_EPISODES).returns != now.returns
            self.refuse([] if ignores_seeds and miss <= 2 * now.margin else [OTHER_BEHAVIOUR])

    def refuse(self, changes: list[str]) -> None:
        """Raise ValueError if there are any such differences from the run that this folder holds."""
        require(
            not changes, f"{self.path} holds another run: {'; '.join(changes[:3])}. Choose another folder"
        )

    def claim(self, config: RunConfig) -> None:
        """Make ready, under the lock, to `finish` this run, unless it has finished here already."""
        self.check(config)
        if not self.finished:
            self.begin(config)

    def begin(self, config: RunConfig) -> None:
        """Mark a checked folder as holding this run, unfinished, and clear away what its last end left."""
        write_document("settings", self._settings, config)
        self._result.unlink(missing_ok=True)
        for path in self._front.glob("*.json"):
            if path.stem.isdecimal() and ownership.is_document("policy", path):
                path.unlink()
        for name in PICTURES:
            if ownership.is_ours(self.path / name):
                (self.path / name).unlink()

    def save_progress(self, policy: Any, history: History) -> None:
        _save_policy(policy, self._policy)
        try:
            self._save_history(self._history, history)
        except PermissionError:
            self._save_history(self._spare_history, history)
        else:
            self._spare_history.unlink(missing_ok=True)

    @staticmethod
    def _save_history(path: Path, history: History) -> None:
        with atomically(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            dump_csv(file, history)

    def finish(self, result: Result) -> None:
        """Save a result in a claimed folder. The checkpoint stays, so that a larger budget can go on."""
        self.save_progress(result.policy, result.history)
        for index, entry in enumerate(result.front):
            _save_policy(entry.policy, self.front_file(index))
        write_document("result", self._result, Summary(**fields_of(Summary, result)))
        self._settings.unlink(missing_ok=True)


def _save_policy(policy: Any, path: Path) -> None:
    """A policy of the user's own kind may have no way to be saved."""
    if hasattr(policy, "save"):
        path.parent.mkdir(exist_ok=True)
        policy.save(path)


def load_result(folder: PathLike, judgments: JudgmentFunctions | None = None) -> Result:
    """The result that `train` saved in a folder. A run with your own `judgments` needs them again to act."""
    return RunFolder(folder).result(judgments)
