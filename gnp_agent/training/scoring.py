"""The one evaluator: the reported fitness of any policy, on episodes that lie outside the budget."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gnp_agent.envs.description import FIRST_SCORING_SEED
from gnp_agent.envs.factory import EnvSource
from gnp_agent.rollout.replay import replay
from gnp_agent.rollout.task import Task
from gnp_agent.support.checks import require
from gnp_agent.support.text import counted
from gnp_agent.training.result import Score
from gnp_gym.core.checks import whole_number
from gnp_gym.core.game import Assessment

# A score takes the first number of episodes, or the largest of the others that costs at most CHEAP_STEPS.
EPISODES, MORE_EPISODES, CHEAP_STEPS = 100, (1_000, 10_000), 100_000
# A seeded reset takes about as long as this many steps.
RESET_STEPS = 5
# A score whose margin is within this share of its fitness needs no more episodes.
PRECISE = 0.01
MAX_EPISODES = 1_000_000


def _least_episodes(task: Task) -> int:
    return task.listed_episodes or (task.game.scoring_episodes if task.game else EPISODES)


def _keys(task: Task, first_seed: int, start: int, stop: int) -> np.ndarray:
    numbers = np.arange(start, stop, dtype=np.uint64)
    return numbers % task.listed_episodes if task.listed_episodes else first_seed + numbers


class Scoring:
    """One policy's score, which can be made more precise by playing further episodes.

    Args:
        task: The env.
        policy: Anything with `reset()` and `act(observation)`.
        first_seed: Episodes take the seeds from this one on, unless the task lists its episodes.
    """

    def __init__(self, task: Task, policy: Any, first_seed: int = FIRST_SCORING_SEED) -> None:
        self.task, self.policy, self.first_seed = task, policy, first_seed
        self._returns, self._steps = np.zeros(0), np.zeros(0, int)
        self._terminated, self._tallies = np.zeros(0, bool), np.zeros(0, int)

    @property
    def episodes(self) -> int:
        return len(self._returns)

    @property
    def steps(self) -> int:
        return int(self._steps.sum())

    @property
    def full_episodes(self) -> int:
        """How many episodes a reported score takes. The first EPISODES of them can raise this."""
        if self.task.game or self.episodes < EPISODES:
            return _least_episodes(self.task)
        first = self._returns[:EPISODES]
        if _margin(first) <= PRECISE * abs(first.mean()):
            return EPISODES
        cost = self._steps[:EPISODES].mean() + RESET_STEPS
        return max((count for count in MORE_EPISODES if count * cost <= CHEAP_STEPS), default=EPISODES)

    def play_until(self, episodes: int) -> Score:
        """The score on at least this many episodes. Those that a task lists are played in whole rounds."""
        if listed := self.task.listed_episodes:
            episodes = math.ceil(episodes / listed) * listed
        if episodes > self.episodes:
            played = replay(
                self.task, self.policy, _keys(self.task, self.first_seed, self.episodes, episodes)
            )
            self._returns = np.append(self._returns, played.returns)
            self._steps = np.append(self._steps, played.steps)
            self._terminated = np.append(self._terminated, played.terminated)
            self._tallies = np.append(self._tallies, played.tally)
        return self._listed_score(listed) if listed else self._sampled_score()

    def complete(self) -> Score:
        """The reported score."""
        self.play_until(self.full_episodes)  # these episodes may raise `full_episodes`
        return self.play_until(self.full_episodes)

    def _sampled_score(self) -> Score:
        whole = self._assess(slice(None))
        return self._score(whole, _margin(whole.episode_fitness) if self.episodes > 1 else None)

    def _listed_score(self, listed: int) -> Score:
        """Each round is exact, and rounds differ only for a policy that acts at random."""
        rounds = [self._assess(slice(first, first + listed)) for first in range(0, self.episodes, listed)]
        fitness = np.array([each.fitness for each in rounds])
        if not np.ptp(fitness):
            return self._score(rounds[0], 0.0)
        worst = rounds[fitness.argmin() if rounds[0].higher_is_better else fitness.argmax()]
        tiles = None if worst.tiles is None else sum(each.tiles or 0 for each in rounds) / len(rounds)
        return self._score(worst._replace(fitness=float(fitness.mean()), tiles=tiles), _margin(fitness))

    def _assess(self, part: slice) -> Assessment:
        task, returns = self.task, self._returns[part]
        if task.game:
            played = (returns, self._steps[part], self._terminated[part], self._tallies[part])
            return task.game.assess(*played, task.step_limit)
        fitness, threshold = float(returns.mean()), task.reward_threshold
        success = None if threshold is None else bool(fitness >= threshold)
        measure = f"mean return over {counted(len(returns), 'unseen seed')}"
        return Assessment(fitness, measure, True, success, None, returns)

    def _score(self, assessment: Assessment, margin: float | None) -> Score:
        fitness, measure, higher_is_better, success, tiles, _ = assessment
        interval = None if margin is None else (fitness - margin, fitness + margin)
        returns, cut_off = self._returns.tolist(), self.task.cut_short(self._steps, self._terminated)
        return Score(fitness, measure, higher_is_better, success, tiles, interval, returns, cut_off)


def _margin(values: np.ndarray) -> float:
    """Half the width of Student's 95% interval for the mean."""
    if not np.ptp(values):
        return 0.0
    from scipy.special import stdtrit  # slow to import, and exact scores never need it

    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values)))


def score(task: Task, policy: Any, episodes: int | None = None) -> Score:
    """`evaluate`, on a task that is open already."""
    scoring = Scoring(task, policy)
    if episodes is None:
        return scoring.complete()
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    whole = scoring.play_until(episodes)
    return dataclasses.replace(whole, returns=whole.returns[:episodes])


def evaluate(
    policy: Any, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None, *, episodes: int | None = None
) -> Score:
    """The reported fitness of a policy, with its interval and each episode's return.

    Args:
        policy: One of ours, or anything with `reset()` and `act(observation)`.
        env: An id or a factory, as in `train`.
        env_kwargs: Arguments for the env.
        episodes: How many to play. By default, as many as `train` scores its result on. Where an env lists
            its worlds or starts, they are played in turn, and the fitness always covers all of them.
    """
    require(
        hasattr(policy, "reset") and hasattr(policy, "act"),
        f"a policy has reset() and act(observation), and a {type(policy).__name__} does not: "
        "give `result.policy`, or `gnp_agent.load(path)`",
    )
    with Task(env, env_kwargs) as task:
        return score(task, policy, episodes)
