"""Rollouts on any env, through its own `reset` and `step`."""

import functools
import math
import pickle
import threading
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gnp_agent.interface import require
from gnp_agent.processes import new_pool
from gnp_agent.rollout.lanes import Jobs, Outcomes, Players, new_outcomes
from gnp_agent.rollout.turns import REWARD, TERMINATED, TRUNCATED, BadValueError, Turns

if TYPE_CHECKING:
    from gnp_agent.task import Task

# Copies of an env that step side by side, to share the cost of each turn; and the same for a vector env.
POOL, VECTOR = 32, 1024


class EnvError(RuntimeError):
    """A user's env, or one of their judgment functions, failed in an episode."""

    @classmethod
    def of(cls, task: "Task", reset: Any, cause: Exception, form: str = "") -> "EnvError":
        what = str(cause) if isinstance(cause, BadValueError) else f"{type(cause).__name__}: {cause}"
        arguments = ", ".join(f"{name}={value}" for name, value in reset.items())
        return cls(f"{task.name}{form} failed in the episode of reset({arguments}): {what}")


def play_episode(task: "Task", env: Any, key: int, act: Callable[[Any], Any]) -> tuple[float, int, bool]:
    """The return and the length of one episode, and whether it terminated."""
    reset, total, steps = task.reset_arguments(key), 0.0, 0
    try:
        observation, terminated, truncated = env.reset(**reset)[0], False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            require(math.isfinite(reward), f"the reward is {reward}")
            total, steps = total + float(reward), steps + 1
    except Exception as error:
        raise EnvError.of(task, reset, error) from error
    return total, steps, bool(terminated)


class StepwiseRollout:
    """Plays jobs on copies of a task's env, or on its native vector form."""

    def __init__(self, task: "Task") -> None:
        self.task, self._token = task, uuid.uuid4().hex
        self._envs: list[Any] = []
        self._vector_envs: dict[int, Any] = {}

    @functools.cached_property
    def _pool(self) -> Any:
        return new_pool(self.task.workers, max_nbytes=None, idle_worker_timeout=60)

    def close(self) -> None:
        for env in (*self._envs, *self._vector_envs.values()):
            env.close()
        self._envs, self._vector_envs = [], {}

    def play(self, players: Players, keys: np.ndarray, jobs: Jobs, step_limit: int) -> Outcomes:
        total = len(jobs.player)
        width = min(total, players.lanes or POOL)
        self._envs += [self.task.make() for _ in range(width - len(self._envs))]
        outcomes = new_outcomes(total, players.marks, players.notes)
        turns = Turns(players, width, outcomes)
        for first in range(0, total, width):
            resets = [
                self.task.reset_arguments(key) for key in keys[jobs.episode[first : first + width]].tolist()
            ]
            turns.begin(jobs, first, len(resets), step_limit)
            self._play_pool(turns, resets)
            if self.task.game:
                outcomes.tally[first : first + width] = [
                    self.task.tally(env) for env in self._envs[: len(resets)]
                ]
        return outcomes

    def _play_pool(self, turns: Turns, resets: list[dict[str, Any]]) -> None:
        reader, interface = turns.players.reader, turns.players.reader.interface
        simple = interface.team == "alone" and interface.actions.shape is None
        steps = [env.step for env in self._envs]
        # Memory views, since they take single numbers faster than arrays do.
        rewards, terminated, truncated = (turns.feedback[row].data for row in (REWARD, TERMINATED, TRUNCATED))
        readings = np.zeros((turns.feedback.shape[1], interface.agents, len(interface.judgments)))
        observations, live, slot = [], list(range(len(resets))), 0
        try:
            for slot, reset in enumerate(resets):
                observations.append(self._envs[slot].reset(**reset)[0])
            while True:
                seen = [observations[each] for each in live]
                try:
                    readings[live] = reader.read(seen)
                except Exception:
                    for slot in live:  # again, one by one, to name the episode
                        reader.read([observations[slot]])
                    raise
                actions = turns.take(readings)
                if turns.count < len(live):
                    live = turns.live_slots()
                if not live:
                    return
                plain = actions[:, 0].tolist() if simple else None
                for slot in live:
                    action = plain[slot] if plain else interface.join(actions[slot], observations[slot])
                    observations[slot], reward, ended, cut, _ = steps[slot](action)
                    rewards[slot], terminated[slot], truncated[slot] = float(reward), bool(ended), bool(cut)
                turns.steps += 1
        except Exception as error:
            slot = error.slot if isinstance(error, BadValueError) else slot
            raise EnvError.of(self.task, resets[slot], error) from error

    def play_vectorised(self, players: Players, keys: np.ndarray, jobs: Jobs, step_limit: int) -> Outcomes:
        """A native vector env takes one seed for all its episodes, so each job gets an episode of its own."""
        total = len(jobs.player)
        width = min(VECTOR, 1 << (total - 1).bit_length())
        if width not in self._vector_envs:
            self._vector_envs[width] = self.task.make_vector(width)
        envs, outcomes = self._vector_envs[width], new_outcomes(total, players.marks, players.notes)
        turns = Turns(players, width, outcomes)
        read, feedback = players.reader.read_batched, turns.feedback
        for first in range(0, total, width):
            seed = self.task.training_seed(int(keys[jobs.episode[first]]) + first)
            turns.begin(jobs, first, min(width, total - first), step_limit)
            try:
                actions = turns.take(read(envs.reset(seed=seed)[0], width))
                while turns.count:
                    observations, feedback[0], feedback[1], feedback[2], _ = envs.step(actions[:, 0])
                    turns.steps += 1
                    actions = turns.take(read(observations, width))
            except Exception as error:
                which = f"env {error.slot} of " if isinstance(error, BadValueError) else ""
                form = f" ({which}its vector form with num_envs={width})"
                raise EnvError.of(self.task, {"seed": seed}, error, form) from error
        return outcomes

    def play_in_processes(self, players: Players, keys: np.ndarray, jobs: Jobs, step_limit: int) -> Outcomes:
        import joblib

        shares = np.array_split(np.arange(len(jobs.player)), min(self.task.workers, len(jobs.player)))
        try:
            parts = self._pool(
                joblib.delayed(_play_apart)(
                    self.task, self._token, players, keys, Jobs(jobs.player[at], jobs.episode[at]), step_limit
                )
                for at in shares
            )
        except pickle.PicklingError as error:
            raise ValueError(
                f"{self.task.name}, its arguments or your judgments cannot be sent to another process: "
                "use one worker"
            ) from error
        return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


# In a worker: the envs of the rollout that it last served, since some envs take long to make.
_kept = threading.local()


def _play_apart(task: "Task", token: str, *request: Any) -> Outcomes:
    if getattr(_kept, "token", None) != token:
        if hasattr(_kept, "rollout"):
            _kept.rollout.close()
        _kept.token, _kept.rollout = token, StepwiseRollout(task)
    return _kept.rollout.play(*request)
