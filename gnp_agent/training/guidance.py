"""What a user can give a run to begin with: a policy to start from, or a teacher to imitate."""

import dataclasses
import hashlib
import inspect
import os
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from gnp_agent.envs.interface import Interface, JudgmentFunctions
from gnp_agent.envs.reader import Reader
from gnp_agent.policies.base import Policy, load
from gnp_agent.rollout.replay import replay
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_agent.training.result import Result

PROBED_EPISODES = 2


def initial_policy(init: Any, task: Task, judgments: JudgmentFunctions | None) -> Policy:
    """The policy that `init` is, holds or names."""
    if isinstance(init, str | os.PathLike):
        require(Path(init).exists(), f"init must be a run's folder or a policy file, and there is no {init}")
        init = load(init, judgments)
    policy = init.policy if isinstance(init, Result) else init
    require(isinstance(policy, Policy), f"init must be a policy, a result or a path, not {init!r:.60}")
    return task.fit(policy)


def reader_to_continue(policy: Policy, reader: Reader) -> Reader:
    """The run's reader with this policy's thresholds, so that what the policy learned keeps its meaning."""
    ours, its = reader.interface, policy.interface
    names = [[judgment.name for judgment in each.judgments] if each.custom else None for each in (ours, its)]
    require(
        names[0] == names[1],
        "the policy given as init has other judgments than this run: give it as teacher instead",
    )
    if _layout(ours) != _layout(its):  # an earlier release read this env, or listed its actions, differently
        return Reader(its, reader.functions)
    judgments = tuple(
        dataclasses.replace(new, thresholds=old.thresholds, outcomes=old.outcomes) if old.thresholds else new
        for new, old in zip(ours.judgments, its.judgments, strict=True)
    )
    return Reader(dataclasses.replace(ours, judgments=judgments), reader.functions)


def _layout(interface: Interface) -> Any:
    """What the indices in a policy's parameters refer to."""
    outcomes = [None if each.thresholds else (each.first, len(each.outcomes)) for each in interface.judgments]
    return outcomes, interface.actions.values, interface.actions.adjustable


class _Predicting:
    """A model that follows the `predict` protocol of Stable-Baselines3."""

    def __init__(self, model: Any) -> None:
        self._model, self._state = model, None
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters

    def reset(self) -> None:
        self._state = None

    def act(self, observation: Any, info: Any = None) -> Any:
        masks = {"action_masks": (info or {}).get("action_mask")} if self._takes_masks else {}
        action, self._state = self._model.predict(observation, self._state, deterministic=True, **masks)
        return action[()] if isinstance(action, np.ndarray) else action


class _Calling:
    """A function of the observation, or an object with such an `act`. Either may take the info as well."""

    def __init__(self, teacher: Any) -> None:
        self._teacher, self._act = teacher, getattr(teacher, "act", teacher)
        parameters = [*inspect.signature(self._act).parameters.values()]
        self._takes_info = len(parameters) > 1 and (
            parameters[1].name == "info"
            or (parameters[1].kind, parameters[1].default)
            == (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty)
        )

    def reset(self) -> None:
        if hasattr(self._teacher, "reset"):
            self._teacher.reset()

    def act(self, observation: Any, info: Any = None) -> Any:
        return self._act(observation, info) if self._takes_info else self._act(observation)


def as_teacher(teacher: Any, task: Task, judgments: JudgmentFunctions | None) -> Any:
    """Any kind of teacher, as an object with `reset()` and `act(observation, info)`."""
    if isinstance(teacher, str | os.PathLike):
        teacher = _named_teacher(os.fspath(teacher), judgments)
    if isinstance(teacher, Result):
        teacher = teacher.policy
    if isinstance(teacher, Policy):
        teacher.reader.require_functions()
        return task.fit(teacher)
    if hasattr(teacher, "predict"):
        return _Predicting(teacher)
    require(
        callable(getattr(teacher, "act", teacher)) and not isinstance(teacher, type),
        "teacher must be a Stable-Baselines3 model, a policy, a run's path or a function of the observation, "
        f"not {teacher!r:.60}",
    )
    return _Calling(teacher)


def _named_teacher(name: str, judgments: JudgmentFunctions | None) -> Any:
    require(
        not name.endswith(".zip"),
        f"loading {name} could run code from it: load the model in a module of yours, and give module:name",
    )
    if Path(name).exists():
        return load(name, judgments)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"the teacher {name} is no run, policy file or module:name ({error})") from error


class _Recording:
    """Plays as a teacher does, and hashes its actions."""

    def __init__(self, teacher: Any) -> None:
        self._teacher, self.actions = teacher, hashlib.sha256()

    def reset(self) -> None:
        self._teacher.reset()

    def act(self, observation: Any, info: Any = None) -> Any:
        action = self._teacher.act(observation, info)
        with np.printoptions(precision=4):
            self.actions.update(repr(action).encode())
        return action


def teacher_fingerprint(teacher: Any, task: Task) -> str:
    """Tells teachers apart by what they do. Playing also shows early whether one can act in this env."""
    keys = task.draw(PROBED_EPISODES, np.random.default_rng(0))
    first, second = _Recording(teacher), _Recording(teacher)
    for recording in (first, second):
        try:
            replay(task, recording, keys)
        except RuntimeError as error:
            raise ValueError(f"the teacher cannot play this env: {error}") from error
    repeats = first.actions.digest() == second.actions.digest()
    return first.actions.hexdigest()[:16] if repeats else "random"
