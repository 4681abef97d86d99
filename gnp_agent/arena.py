"""Where an algorithm has its candidates played. It hides the env, and it counts the budget."""

from typing import Any

import numpy as np

from gnp_agent.interface import Reader
from gnp_agent.policy import CompiledPolicy
from gnp_agent.rollout.lanes import Jobs, Outcomes, Players
from gnp_agent.rollout.stepwise import EnvError
from gnp_agent.scoring import replay
from gnp_agent.task import Task


class Arena:
    def __init__(self, task: Task, reader: Reader, evaluations: int, spent: int = 0) -> None:
        self._task, self.reader, self.interface = task, reader, reader.interface
        self.episodes_per_evaluation = task.episodes_per_evaluation
        self.step_limit, self.team = task.step_limit, task.team
        self.budget, self.spent = evaluations * self.episodes_per_evaluation, spent  # in episodes
        # Keys 0 to n - 1 are all the episodes that there are; None where they are too many to list.
        self.listed_episodes = task.listed_episodes
        self.paired = task.pairs_episodes(reader)  # jobs with the same key begin alike
        self.deterministic = task.compiles(reader)  # and the same actions give the same episode

    @property
    def evaluations(self) -> int:
        """The fitness evaluations spent, rounded up."""
        return -(-self.spent // self.episodes_per_evaluation)

    @property
    def left(self) -> int:
        """The episodes that the budget still has."""
        return max(0, self.budget - self.spent)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The keys of `count` random episodes."""
        return self._task.draw(count, rng)

    def draw_evaluations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The keys of `count` fitness evaluations: rounds of a fixed set of worlds, or random episodes."""
        episodes = count * self.episodes_per_evaluation
        if self._task.fixed_worlds:
            return np.arange(episodes, dtype=np.uint64) % self.episodes_per_evaluation
        return self.draw(episodes, rng)

    def play(self, players: Players, keys: np.ndarray, jobs: Jobs, step_limit: int | None = None) -> Outcomes:
        """Play each job, at the cost of one episode. `step_limit` can cut episodes short."""
        self.spent += len(jobs.player)
        return self._task.play(players, keys, jobs, step_limit)

    def returns(self, policy: Any, keys: np.ndarray) -> np.ndarray:
        """One policy's return in each of these episodes. It needs only `reset()` and `act(observation)`."""
        if isinstance(policy, CompiledPolicy):
            self._task.check(policy)
            return self.play(policy.players, keys, all_jobs(1, len(keys))).returns
        self.spent += len(keys)
        return replay(self._task, policy, keys).returns

    def charge(self, episodes: int) -> None:
        """Count episodes that were used but not played here: inherited, or played in `make_env`'s envs."""
        self.spent += episodes

    def make_env(self) -> Any:
        """An env for an algorithm that must step it itself, and that then charges its episodes."""
        return self._task.make()

    def reset_arguments(self, key: int) -> dict[str, Any]:
        """What makes `reset` of such an env begin this episode."""
        return self._task.reset_arguments(key)

    def env_error(self, key: int, cause: Exception) -> EnvError:
        """The error to raise when such an env fails in this episode."""
        return EnvError.of(self._task, self.reset_arguments(key), cause)


def all_jobs(players: int, episodes: int) -> Jobs:
    """Each player in each episode, so that outcomes reshape to [player, episode]."""
    return Jobs(*np.divmod(np.arange(players * episodes), episodes))
