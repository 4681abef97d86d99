"""Where an algorithm has its candidates played. It hides the env, and it counts the budget."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gnp_agent.envs.episode import EnvError
from gnp_agent.envs.reader import Reader
from gnp_agent.policies.base import CompiledPolicy
from gnp_agent.policies.batch import EpisodeRequests, EpisodeResults, PolicyBatch
from gnp_agent.rollout.replay import replay
from gnp_agent.rollout.task import Task

# Stands for a count that has no limit. Sums and small multiples of it still fit in an int64.
UNLIMITED = 10**15


@dataclass(frozen=True)
class Limits:
    """What ends a run. The first to be reached does, and None is no limit."""

    evaluations: int | None = None
    steps: int | None = None  # of the env
    seconds: float | None = None  # on the wall clock
    cpu_seconds: float | None = None  # of the search, without scoring
    target: float | None = None  # a fitness
    given: bool = True  # by the user. Otherwise these are the defaults


NO_LIMITS = Limits()


class Arena:
    """Plays episodes for an algorithm, and counts them. `train` makes it.

    Args:
        task: The env, and the ways to play it.
        reader: Turns the env's observations into what policies judge.
        limits: What ends the run.
    """

    def __init__(self, task: Task, reader: Reader, limits: Limits = NO_LIMITS) -> None:
        self._task, self.reader, self.interface, self.limits = task, reader, reader.interface, limits
        self.episodes_per_evaluation = task.episodes_per_evaluation
        self.step_limit, self.team = task.step_limit, task.team
        self.budget = limits.evaluations * self.episodes_per_evaluation if limits.evaluations else UNLIMITED
        self.spent = self.steps = 0  # the episodes that were charged, and the env steps that were played
        self.seconds = self.cpu_seconds = 0.0  # the training loop sets these between generations
        # Keys 0 to n - 1 are all the episodes that there are; None where they are too many to list.
        self.listed_episodes = task.listed_episodes
        self.fixed_episodes = task.fixed_worlds  # every fitness evaluation plays all of those
        self.paired = task.paired  # requests with the same key begin alike
        self.deterministic = task.compiles(reader)  # and the same actions give the same episode

    @property
    def evaluations(self) -> int:
        """The fitness evaluations spent, rounded up."""
        return -(-self.spent // self.episodes_per_evaluation)

    @property
    def left(self) -> int:
        """The episodes that the budget still has."""
        return max(0, self.budget - self.spent)

    @property
    def steps_left(self) -> int:
        """The env steps that the budget still has."""
        return max(0, (self.limits.steps or UNLIMITED) - self.steps)

    @property
    def progress(self) -> float:
        """How much of the nearest limit is used, from 0 to 1. A target alone leaves it at 0."""
        limits = self.limits
        used = [
            (self.spent, limits.evaluations and self.budget),
            (self.steps, limits.steps),
            (self.seconds, limits.seconds),
            (self.cpu_seconds, limits.cpu_seconds),
        ]
        return min(1.0, max((amount / limit for amount, limit in used if limit), default=0.0))

    @property
    def limited(self) -> bool:
        """Whether the user gave a limit or a target. If not, an algorithm may stop when it gains no more."""
        return self.limits.given

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The keys of `count` random episodes."""
        return self._task.draw(count, rng)

    def draw_evaluations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The keys of `count` fitness evaluations: rounds of a fixed set of worlds, or random episodes."""
        episodes = count * self.episodes_per_evaluation
        if self._task.fixed_worlds:
            return np.arange(episodes, dtype=np.uint64) % self.episodes_per_evaluation
        return self.draw(episodes, rng)

    def play(
        self,
        policies: PolicyBatch,
        keys: np.ndarray,
        requests: EpisodeRequests,
        step_limit: int | None = None,
    ) -> EpisodeResults:
        """Play each request, at the cost of one episode. `step_limit` can cut episodes short."""
        return self._charged(self._task.play(policies, keys, requests, step_limit))

    def play_policy(self, policy: Any, keys: np.ndarray) -> EpisodeResults:
        """Play one policy in each of these episodes. It needs only `reset()` and `act(observation)`."""
        if not isinstance(policy, CompiledPolicy):
            return self._charged(replay(self._task, policy, keys))
        results = self.play(self._task.fit(policy).policy_batch, keys, all_requests(1, len(keys)))
        policy.add_transited(results.transited)
        return results

    def returns(self, policy: Any, keys: np.ndarray) -> np.ndarray:
        """The returns that `play_policy` gives."""
        return self.play_policy(policy, keys).returns

    def charge(self, episodes: int, steps: int = 0) -> None:
        """Count episodes that were used but not played here: inherited, or played in `make_env`'s envs."""
        self.spent += int(episodes)
        self.steps += int(steps)

    def _charged(self, results: EpisodeResults) -> EpisodeResults:
        self.charge(len(results.steps), results.steps.sum())
        return results

    def make_env(self) -> Any:
        """An env for an algorithm that must step it itself, and that then charges its episodes."""
        return self._task.make()

    def reset_arguments(self, key: int) -> dict[str, Any]:
        """What makes `reset` of such an env begin this episode."""
        return self._task.reset_arguments(key)

    def env_error(self, key: int, cause: Exception) -> EnvError:
        """The error to raise when such an env fails in this episode."""
        return EnvError.of(self._task, self.reset_arguments(key), cause)


def all_requests(policies: int, episodes: int) -> EpisodeRequests:
    """Each policy in each episode, so that outcomes reshape to [policy, episode]."""
    return EpisodeRequests(*np.divmod(np.arange(policies * episodes), episodes))
