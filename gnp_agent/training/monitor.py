"""Scores the best policy during a run: for the curve, for the first success, and for the target.

The schedule counts episodes and steps, never time, so that a seed settles the history.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from gnp_agent.algorithms.arena import Arena
from gnp_agent.algorithms.base import Algorithm
from gnp_agent.envs.description import FIRST_SCORING_SEED
from gnp_agent.policies.base import CompiledPolicy, digest_of, size_of
from gnp_agent.rollout.task import Task
from gnp_agent.training.checkpoints import Progress
from gnp_agent.training.result import FrontEntry, Score
from gnp_agent.training.scoring import EPISODES, RESET_STEPS, Scoring

# A run that stops at its first good score would flatter itself if it then reported that score.
FIRST_TARGET_SEED = FIRST_SCORING_SEED + 500_000_000
# A point on the curve gets this share of the search's work so far, and the front gets this share in all.
POINT_SHARE, FRONT_SHARE = 0.01, 0.05
# The search between two scorings is at least, and where the pace allows at best, this multiple of a scoring.
LEAST_WAIT, BEST_WAIT = 0.25, 10
# All scorings together may take FREE_WORK, which is a second or two, and this share of the search's work.
# Past that, the next one waits for the search to catch up, but only until it has grown by LONGEST_GAP.
SCORING_SHARE, FREE_WORK, LONGEST_GAP = 0.1, 20_000, 0.2
# A goal is within reach if it lies within this many margins of the fitness. That is some 1.5 standard errors.
REACH = 0.7


@dataclass(frozen=True)
class _Pace:
    """How often to score, and what work costs."""

    fewest_episodes: int
    fewest_front_episodes: int
    least_gap: float  # between two scorings, as a share of the search's work so far
    most_gap: float
    episode_cost: int
    step_cost: int

    def work(self, episodes: int, steps: int) -> int:
        return episodes * self.episode_cost + steps * self.step_cost


# Compiled rollouts skip the steps of a cycle, so there only episodes tell the cost.
_COMPILED = _Pace(100, 1000, least_gap=0.002, most_gap=0.02, episode_cost=1, step_cost=0)
_STEPWISE = _Pace(5, 20, least_gap=0.02, most_gap=0.1, episode_cost=RESET_STEPS, step_cost=1)


class Monitor:
    """Keeps `progress.score` and `progress.nodes` up to date. It never steers the search."""

    def __init__(self, task: Task, algorithm: Algorithm, progress: Progress) -> None:
        self._task, self._algorithm, self._progress = task, algorithm, progress
        self._arena: Arena = algorithm.arena
        self._target = self._arena.limits.target
        self._scoring: Scoring | None = None
        self.policy: Any = None  # the best, when it was last looked at

    @property
    def target_reached(self) -> bool:
        score = self._progress.score
        return self._target is not None and score is not None and _shortfall(score, self._target) <= 0

    def update(self) -> None:
        """Score the best policy, if that is due and there is something new to learn."""
        progress, earlier = self._progress, self.policy
        if earlier is None:
            self.policy = self._algorithm.best()
        if self._searched < progress.next_scoring:
            return
        if earlier is not None:
            self.policy = self._algorithm.best()
        scored = self._scoring is not None and self._scoring.policy is self.policy
        digest = progress.digest if scored else digest_of(self.policy)
        if (
            digest is None
            or digest != progress.digest
            or self._searched >= (progress.next_refining or math.inf)
        ):
            progress.digest = digest
            self._score_quickly()

    def finish(self) -> tuple[Score, list[FrontEntry]]:
        """Score in full the policy that the run returns, and the best of each other size more briefly."""
        self.policy, scoring = self._algorithm.best(), self._scoring
        if not (scoring and _is_final(scoring) and _same(scoring.policy, self.policy)):
            scoring = Scoring(self._task, self.policy)
        score = scoring.complete()
        self._record(score)
        return score, self._front(score)

    @property
    def _pace(self) -> _Pace:
        compiled = self._arena.deterministic and isinstance(self.policy, CompiledPolicy)
        return _COMPILED if compiled else _STEPWISE

    @property
    def _searched(self) -> int:
        return self._pace.work(self._arena.spent, self._arena.steps)

    def _cost(self, scoring: Scoring) -> int:
        return self._pace.work(scoring.episodes, scoring.steps)

    def _affordable(self, scoring: Scoring, work: float) -> int:
        """How many episodes, like those that a scoring has played, take this much work."""
        return int(work * scoring.episodes / self._cost(scoring))

    def _score_quickly(self) -> None:
        """Play a few episodes, and go on towards a full score only for as long as a goal is in doubt."""
        progress, pace, searched = self._progress, self._pace, self._searched
        first_seed = FIRST_SCORING_SEED if self._target is None else FIRST_TARGET_SEED
        self._scoring = scoring = Scoring(self._task, self.policy, first_seed)
        score = scoring.play_until(min(pace.fewest_episodes, scoring.full_episodes))
        affordable = self._affordable(scoring, POINT_SHARE * searched)
        while True:
            wanted = max(affordable, 2 * scoring.episodes if self._a_goal_is_in_doubt(score) else 0)
            if min(wanted, scoring.full_episodes) <= scoring.episodes:
                break
            score = scoring.play_until(min(wanted, scoring.full_episodes))
        self._record(score)
        cost = self._cost(scoring)
        progress.scoring_work += cost
        progress.next_scoring = searched + int(self._gap_after(cost))
        # A policy that stays the best is scored again once twice the episodes are affordable.
        partial = scoring.episodes < scoring.full_episodes
        progress.next_refining = int(2 * cost / POINT_SHARE) if partial else None

    def _gap_after(self, cost: int) -> float:
        """How much the search is to work between a scoring of this cost and the next."""
        pace, searched = self._pace, self._searched
        gap = max(
            min(BEST_WAIT * cost, pace.most_gap * searched), LEAST_WAIT * cost, pace.least_gap * searched
        )
        if self._target is not None:  # a target that is seen late wastes more search than scoring saves
            return gap
        behind = (self._progress.scoring_work - FREE_WORK) / SCORING_SHARE - searched
        return max(gap, min(behind, LONGEST_GAP * searched))

    def _a_goal_is_in_doubt(self, score: Score) -> bool:
        """Whether a goal is within reach, and not yet clearly passed on enough episodes."""
        threshold = None if self._progress.first_success else self._task.reward_threshold
        goals = [goal for goal in (threshold, self._target) if goal is not None]
        clear_pass = -score.margin if len(score.returns) >= EPISODES else -math.inf
        return any(clear_pass <= _shortfall(score, goal) <= REACH * score.margin for goal in goals)

    def _record(self, score: Score) -> None:
        progress, arena = self._progress, self._arena
        progress.score, progress.nodes = score, getattr(self.policy, "node_count", None)
        if score.success and not progress.first_success:
            progress.first_success, progress.first_success_steps = arena.evaluations, arena.steps
            progress.first_success_cpu_seconds = arena.cpu_seconds

    def _front(self, final_score: Score) -> list[FrontEntry]:
        policies = [policy for policy in self._algorithm.front() if size_of(policy)]
        if not (policies and size_of(self.policy)):
            return []
        others = [each for each in policies if each is not self.policy and not _same(each, self.policy)]
        front, most = [], len(final_score.returns)
        for policy in others:
            scoring = Scoring(self._task, policy)
            scoring.play_until(min(most, self._pace.fewest_front_episodes))
            affordable = self._affordable(scoring, FRONT_SHARE * self._searched / len(others))
            front.append(FrontEntry(policy.size, scoring.play_until(min(most, affordable)), policy))
        front.append(FrontEntry(self.policy.size, final_score, self.policy))
        return sorted(front, key=lambda entry: (sum(dataclasses.astuple(entry.size)), entry.size.rules))


def _same(first: Any, second: Any) -> bool:
    """Whether two policies are known to have learned the same. Those of a user's own kind never are."""
    digest = digest_of(first)
    return digest is not None and digest == digest_of(second)


def _is_final(scoring: Scoring) -> bool:
    """Whether it has played just the episodes of a reported score."""
    return (scoring.first_seed, scoring.episodes) == (FIRST_SCORING_SEED, scoring.full_episodes)


def _shortfall(score: Score, goal: float) -> float:
    return goal - score.fitness if score.higher_is_better else score.fitness - goal
