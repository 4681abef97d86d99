"""Which of two graphs the race keeps."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.policies.graph.kinds import FixedAction, WeightedJudgment
from gnp_agent.training.trial import Trial

SAFE, SAME, RISKY, BETTER = range(4)


class Bets(gym.Env):
    """One step, with much luck. The risky action pays a little more, but loses all at a high reading."""

    observation_space, action_space = Box(0, 1, (100,), np.float64), Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.random(100)
        return self.seen, {}

    def step(self, action):
        noise = 0.01 * (self.seen[1 + action] - 0.5)
        extra = (0, 0, 0.1 if self.seen[0] < 0.97 else -100, 2)[action]
        return self.seen, 100 + 20 * self.seen[-1] + noise + extra, True, False, {}


@contextlib.contextmanager
def archive_after(steps):
    trial = Trial(Bets, workers=1)
    with trial.task:
        archive = trial.new_algorithm().archive
        archive.arena.charge(steps, steps)
        yield archive


def graph(archive, action, weights=0):
    """It always takes this action, after a judgment with this many weights."""
    judgment = WeightedJudgment(tuple(float(index < weights) for index in range(100)), -1.0)
    nodes = [judgment, FixedAction((action + 1) % 4), FixedAction(action)]
    return archive.entry(Blueprint(nodes, [[1, 2], [0], [0]]), "test")


@pytest.mark.parametrize("revises", [False, True])
def test_of_equal_graphs_the_newer_wins_only_as_a_revision(revises):
    with archive_after(100) as archive:
        old = archive.offer(graph(archive, SAFE, 2))
        new = archive.offer(graph(archive, SAME, 2), revises=revises)
        assert archive.state.champion is (new if revises else old)


@pytest.mark.parametrize(("steps", "shrinks"), [(100, False), (5000, True)])
def test_a_smaller_graph_must_be_equal_in_enough_episodes(steps, shrinks):
    with archive_after(steps) as archive:
        large = archive.offer(graph(archive, SAFE, 20))
        archive.offer(graph(archive, SAME, 20))
        small = archive.offer(graph(archive, SAFE))
        assert archive.state.champion is (small if shrinks else large)


def test_size_does_not_outweigh_a_clear_gain():
    with archive_after(5000) as archive:
        archive.offer(graph(archive, SAFE))
        archive.offer(graph(archive, SAME))
        large = archive.offer(graph(archive, BETTER, 100))
        assert archive.state.champion is large


def test_a_champion_that_won_by_luck_is_found_out():
    with archive_after(100) as archive:
        archive.offer(graph(archive, SAFE, 2))
        lucky = archive.offer(graph(archive, RISKY, 2), revises=True)
        assert archive.state.champion is lucky
        archive.arena.charge(25_000, 25_000)
        for _ in range(3):
            safe = archive.offer(graph(archive, SAME, 2))
        assert archive.state.champion is safe
