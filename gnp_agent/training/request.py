"""A checked request to train, and the algorithm that it asks for."""

import copy
import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gnp_agent import algorithms
from gnp_agent.algorithms.arena import Arena, Limits
from gnp_agent.algorithms.base import Algorithm
from gnp_agent.envs.calibration import DEFAULT_BINS, MAX_BINS, reader_for
from gnp_agent.envs.factory import EnvSource
from gnp_agent.envs.interface import Interface, JudgmentFunctions
from gnp_agent.envs.labels import Names
from gnp_agent.envs.reader import Reader
from gnp_agent.envs.spaces import check_custom
from gnp_agent.policies.base import digest_of
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_agent.support.files import as_saved
from gnp_agent.training import guidance
from gnp_agent.training.config import differences
from gnp_agent.training.result import RunConfig
from gnp_gym.core.checks import whole_number

DEFAULT_EVALUATIONS = 5_000
MAX_COUNT, MAX_WORKERS = 10**12, 1024


class Request:
    """What to train, and how. It can be pickled. The arguments are those of `train`, and this one:

    Args:
        cpu_seconds: A limit on the CPU time of the search, without scoring.
    """

    def __init__(
        self,
        env: EnvSource,
        algorithm: str | type[Algorithm] = algorithms.DEFAULT,
        *,
        evaluations: int | None = None,
        steps: int | None = None,
        seconds: float | None = None,
        cpu_seconds: float | None = None,
        target: float | None = None,
        seed: int = 0,
        workers: int | None = 1,
        scheduler: Any = None,
        env_kwargs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        judgments: JudgmentFunctions | None = None,
        bins: int = DEFAULT_BINS,
        names: Names | None = None,
        init: Any = None,
        teacher: Any = None,
    ) -> None:
        check_custom(judgments)
        self.algorithm, self.judgments, self._names = algorithms.find(algorithm), judgments, names
        self.limits = Limits(
            _count("evaluations", evaluations),
            _count("steps", steps),
            _amount("seconds", seconds, above=0),
            _amount("cpu_seconds", cpu_seconds, above=0),
            _amount("target", target, above=-math.inf),
        )
        workers = None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        self.task = task = Task(env, env_kwargs, workers, scheduler)
        require(
            task.env_kwargs.get("render_mode") != "human",
            "render_mode='human' would draw every training episode: "
            "leave it out, and use --live or `gnp watch` to see the best policy",
        )
        self.settings = self.algorithm.settings_for(task.family, settings)
        self._changes = dict(settings or {})
        if self.limits == Limits():
            most_steps = self.algorithm.default_step_limit(task.family, self.settings)
            usual = dataclasses.replace(self.default_budget, steps=most_steps)
            self.limits = dataclasses.replace(self.algorithm.ceiling or usual, given=False)
        self.init = None if init is None else guidance.initial_policy(init, task, judgments)
        self.teacher = None if teacher is None else guidance.as_teacher(teacher, task, judgments)
        with task:
            self.config = RunConfig(
                env=task.name,
                env_kwargs=as_saved(task.env_kwargs),
                algorithm=self.algorithm.name,
                settings=as_saved(self.settings),
                budget=self.limits.evaluations,
                step_budget=self.limits.steps,
                seconds_budget=self.limits.seconds,
                cpu_budget=self.limits.cpu_seconds,
                target=self.limits.target,
                seed=whole_number("seed", seed, 0, 2**63 - 1),
                judgments=None if judgments is None else list(judgments),
                bins=whole_number("bins", bins, 2, MAX_BINS),
                worlds=task.game.fingerprint if task.game else None,
                behaviour=task.fingerprint(judgments),
                names=as_saved(names),
                init=None if init is None else digest_of(self.init) or "your own kind",
                teacher=None if teacher is None else guidance.teacher_fingerprint(self.teacher, task),
            )

    @property
    def default_budget(self) -> Limits:
        """The env's own, for a request with no limit."""
        game = self.task.team.game
        return Limits(game.default_evaluations if game else DEFAULT_EVALUATIONS, given=False)

    @property
    def notes(self) -> list[str]:
        """Sentences on what is left out of the env, or added to it."""
        return self.task.notes(self.judgments is not None)

    def as_in_version_1(self) -> Self:
        """What the same arguments asked for in the release that wrote format version 1."""
        old = copy.copy(self)
        changes = {**self.algorithm.version_1_settings.get(self.task.family, {}), **self._changes}
        old.settings = self.algorithm.settings_for(self.task.family, changes)
        old.limits = self.limits if self.limits.given else self.default_budget
        old.config = dataclasses.replace(
            self.config,
            settings=as_saved(old.settings),
            budget=old.limits.evaluations,
            step_budget=old.limits.steps,
            migrated=True,
        )
        return old

    def changes_to_newer_settings(self, saved: RunConfig) -> list[str]:
        """In words, what this request changes in settings that a run of version 1 did not have."""
        family = self.task.family
        defaults = as_saved(
            self.algorithm.settings_for(family, self.algorithm.version_1_settings.get(family))
        )
        asked = self.config.settings
        return [*differences(defaults | {name: asked.get(name) for name in saved.settings}, asked)]

    def new_algorithm(self, interface: Interface | None = None) -> Algorithm:
        """The algorithm before its first generation. Making it checks that it suits the env.

        A run that resumes gives the `interface` that it had, so that its state keeps its meaning.
        """
        calibration, search = np.random.SeedSequence(self.config.seed).spawn(2)
        if interface:
            reader, episodes, steps = Reader(interface, self.judgments), 0, 0
            self.task.check(reader)
        else:
            reader, episodes, steps = reader_for(
                self.task, self.judgments, self.config.bins, calibration, self._names
            )
            reader = reader if self.init is None else guidance.reader_to_continue(self.init, reader)
        arena = Arena(self.task, reader, self.limits)
        arena.charge(episodes, steps)
        algorithm = self.algorithm(arena, self.settings, np.random.Generator(np.random.PCG64(search)))
        try:
            if self.init is not None:
                algorithm.start_from(self.init)
            if self.teacher is not None:
                algorithm.learn_from(self.teacher)
        except BaseException:
            algorithm.close()
            raise
        return algorithm


def _count(name: str, value: Any) -> int | None:
    """A whole limit, which may be written as 5e5."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else whole_number(name, value, 1, MAX_COUNT)


def _amount(name: str, value: Any, above: float) -> float | None:
    if value is None:
        return None
    require(
        isinstance(value, numbers.Real) and not isinstance(value, bool) and above < float(value) < math.inf,
        f"{name} must be a finite number{' above 0' * (above == 0)}, not {value!r:.60}",
    )
    return float(value)
