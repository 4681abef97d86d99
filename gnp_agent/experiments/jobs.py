"""What a worker does for one trial, and what is kept of it."""

import copy
import dataclasses
import functools
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gnp_gym
from gnp_agent.experiments.folders import holds_version_1
from gnp_agent.policies.base import from_json
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_agent.support.files import as_saved, read_document, reading, write_document
from gnp_agent.training.result import Result, Score
from gnp_agent.training.runs import RunFolder, allowing_own_kind, folder_name, locked
from gnp_agent.training.scoring import score
from gnp_agent.training.trial import Trial


@dataclass(frozen=True)
class _SavedScores:
    scores: dict[str, Score]  # by `key_of` the test env


def saved_scores(folder: Path) -> dict[str, Score]:
    """What a trial's final policy has scored on test envs."""
    path = folder / "test-scores.json"
    return read_document("test-scores", path, _SavedScores).scores if path.exists() else {}


def key_of(label: str, test: Task) -> str:
    """Names a test by all that settles its scores, since a label may be given to another env later."""
    game = test.game
    identity = [label, test.name, as_saved(test.env_kwargs), game.fingerprint if game else test.fingerprint()]
    return folder_name(label, distinct_by=identity).name


@dataclass
class Arm:
    """One algorithm with its settings on one env, to be trained once with each seed."""

    label: str
    request: Trial  # its own seed is ignored
    seeds: range
    folder: Path
    tests: Mapping[str, Task] = field(default_factory=dict)  # more envs to score the final policies on

    def __post_init__(self) -> None:
        # Trials that join those of the first release get the defaults of that release too.
        if holds_version_1(self.folder.glob("seed-*")):
            self.request = self.request.as_in_version_1()

    @functools.cached_property
    def test_keys(self) -> dict[str, str]:
        return {label: key_of(label, test) for label, test in self.tests.items()}

    def trial(self, seed: int) -> Trial:
        trial = copy.copy(self.request)
        trial.config = dataclasses.replace(trial.config, seed=seed)
        return trial

    def run_folder(self, seed: int) -> RunFolder:
        return RunFolder(self.folder / f"seed-{seed}")

    def lacks(self, seed: int) -> bool:
        """Whether this trial still needs work. A folder that holds another run is refused."""
        folder = self.run_folder(seed)
        folder.check(self.trial(seed).config)
        return not folder.finished or not {*self.test_keys.values()} <= {*saved_scores(folder.path)}


@dataclass
class Answer:
    """What a worker sends back."""

    result: Result | None = None  # if it is not on disk yet
    scores: dict[str, Score] = field(default_factory=dict)
    error: str = ""
    traceback: str = ""

    def fail(self, error: BaseException) -> "Answer":
        expected = isinstance(error, ValueError | RuntimeError)
        self.error = str(error) if expected else f"{type(error).__name__}: {error}"
        self.traceback = "".join(traceback.format_exception(error))
        return self

    def save(self, folder: RunFolder, trial: Trial) -> None:
        if self.result:
            with locked(folder.path):
                folder.claim(trial.config)
                if not folder.finished:
                    folder.finish(self.result)
        if self.scores:
            scores = _SavedScores(saved_scores(folder.path) | self.scores)
            write_document("test-scores", folder.path / "test-scores.json", scores)


class Job:
    """All that a worker needs for what one trial lacks. Only a worker on this machine is given the folder."""

    def __init__(self, arm: Arm, seed: int, local: bool) -> None:
        folder, self.trial = arm.run_folder(seed), arm.trial(seed)
        self.finished, self.version = folder.finished, gnp_gym.__version__
        self.out = folder.path.absolute() if local and not self.finished else None
        self.policy_path = folder.path / "policy.json"
        self.policy = self.policy_path.read_bytes() if self.finished and self.policy_path.exists() else b""
        scored = saved_scores(folder.path) if self.finished else {}
        self.tests = {key: arm.tests[label] for label, key in arm.test_keys.items() if key not in scored}

    def run(self) -> Answer:
        answer = Answer()
        try:
            require(
                gnp_gym.__version__ == self.version,
                f"a worker has gnp-gym {gnp_gym.__version__}, and this machine has {self.version}",
            )
            if self.finished:
                policy = self._saved_policy()
            else:
                result = self.trial.run(self.out)
                policy, answer.result = result.policy, None if self.out else result
            for key, test in self.tests.items():
                with test:
                    answer.scores[key] = dataclasses.replace(score(test, policy), returns=[])
        except Exception as error:
            answer.fail(error)
        return answer

    def _saved_policy(self) -> Any:
        with allowing_own_kind(self.trial.config.algorithm), reading("policy", self.policy_path):
            return from_json(self.policy.decode("utf-8-sig"), self.trial.judgments)
        return self.trial.run().policy  # a policy that cannot be loaded is trained again
