"""Tuning weights: the shape of its steps, the length of its episodes, and leaps."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.algorithms.plus.weights.tuning import USUAL_HORIZON, run_generation
from gnp_agent.policies.graph.kinds import ComputedAction, Sum
from gnp_agent.policies.graph.policy import GraphPolicy
from gnp_agent.training.trial import Trial


class Noise(gym.Env):
    """Two random readings, and the reward that `pay` gives."""

    observation_space, action_space = Box(-1, 1, (2,), np.float64), Box(-10, 10, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen, self.steps = self.draw(), 0
        return self.seen, {}

    def step(self, action):
        reward = self.pay(action)
        self.seen, self.steps = self.draw(), self.steps + 1
        return self.seen, reward, False, False, {}

    def draw(self):
        return self.np_random.uniform(-1, 1, 2)


class Twins(Noise):
    """The readings are nearly equal, and the best action is a large multiple of their difference."""

    def draw(self):
        return self.np_random.uniform(-0.9, 0.9) + self.np_random.uniform(-0.01, 0.01, 2)

    def pay(self, action):
        return -((float(action[0]) - 100 * (self.seen[0] - self.seen[1])) ** 2)


class Rest(Noise):
    """Pays for the third action where the first reading is high."""

    action_space = Discrete(3)

    def pay(self, action):
        return float((action == 2) == (self.seen[0] > 0))


@contextlib.contextmanager
def search(env, steps):
    trial = Trial(env, env_kwargs={"max_episode_steps": steps}, workers=1)
    with trial.task:
        yield trial.new_algorithm()


def tune(plus, tuning, generations):
    coordinates = Coordinates(GraphPolicy(plus.arena.reader, tuning.graph), tuning.free)
    for _ in range(generations):
        run_generation(tuning, coordinates, plus.arena, plus.rng)
    return coordinates.sums(tuning.average, tuning.scale)


def test_refining_finds_large_weights_that_cancel():
    with search(Twins, 8) as plus:
        tuning = plus.explorer.attempt()
        tuning.refines = True
        assert tune(plus, tuning, 150)[0, :2] == pytest.approx([100, -100], rel=0.01)


@pytest.mark.parametrize(("wage", "grows"), [(1, True), (-1, False)])
def test_episodes_outgrow_the_usual_length_only_where_they_earn_to_the_end(wage, grows):
    class Late(Noise):
        def pay(self, action):
            return wage + 0.01 * float(action[0]) * (self.steps > 0.9 * USUAL_HORIZON)

    with search(Late, 1000) as plus:
        tuning = plus.explorer.attempt()
        tuning.horizon = USUAL_HORIZON
        tune(plus, tuning, 1)
        assert (tuning.horizon > USUAL_HORIZON) == grows


def test_a_leap_revives_an_action_that_is_never_taken():
    sums = (Sum((0.0, 1.0), 0.0), Sum((0.0, -1.0), 0.0), Sum((0.0, 0.0), -0.1))
    with search(Rest, 50) as plus:
        stuck = plus.archive.offer(plus.archive.entry(Blueprint([ComputedAction(sums)], [[0]]), "test"))
        tuning = plus.pruner.attempt()
        assert stuck.returns.mean() < 30
        assert tune(plus, tuning, 0)[2, 0] > 1
