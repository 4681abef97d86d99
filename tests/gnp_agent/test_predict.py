"""`predict` acts as `act` does, on one env or on many."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import gnp_agent
from gnp_agent.training.trial import Trial


def pendulum_in_parts():
    env = gym.make("Pendulum-v1", max_episode_steps=6)
    seen = gym.spaces.Dict(state=env.observation_space, count=gym.spaces.Discrete(2))
    env = gym.wrappers.TransformObservation(env, lambda state: {"state": state, "count": 1}, seen)
    acted = gym.spaces.Dict(push=env.action_space, more=gym.spaces.Tuple([gym.spaces.Discrete(2)]))
    return gym.wrappers.TransformAction(env, lambda action: action["push"] * action["more"][0], acted)


ENVS = {
    "a team": lambda: gym.make("gnp_gym:Tileworld-v0", max_episode_steps=6),
    "Box": lambda: gym.make("CartPole-v1", max_episode_steps=12),
    "Discrete": lambda: gym.make("FrozenLake-v1", max_episode_steps=6),
    "Tuple": lambda: gym.make("Blackjack-v1", max_episode_steps=6),
    "Dict": pendulum_in_parts,
}


def some_policy(make):
    algorithm = Trial(make, "gnp-uniform", settings={"crossovers": 4, "mutants": 5}).new_algorithm()
    algorithm.generation()
    return algorithm.best()


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("make", ENVS.values(), ids=ENVS)
def test_a_batch_gets_what_each_env_would_get_alone(make, count):
    policy, envs = some_policy(make), SyncVectorEnv([make] * count, autoreset_mode=AutoresetMode.SAME_STEP)
    alone, states = [policy.fresh() for _ in range(count)], [None] * count
    observations, state, starts = envs.reset(seed=0)[0], None, np.ones(count, bool)
    for _ in range(30):
        actions, state = policy.predict(observations, state, starts)
        assert actions in envs.action_space
        seen = gym.vector.utils.iterate(envs.observation_space, observations)
        taken = gym.vector.utils.iterate(envs.action_space, actions)
        for index, (observation, action) in enumerate(zip(seen, taken, strict=True)):
            if starts[index]:
                alone[index].reset()
            single, states[index] = alone[index].predict(observation, states[index], starts[index])
            np.testing.assert_equal(action, alone[index].act(observation))
            np.testing.assert_equal(action, single)
        observations, _, terminated, truncated, _ = envs.step(actions)
        starts = terminated | truncated


def test_a_batch_may_have_a_team_of_another_size():
    envs = gym.make_vec("gnp_gym:Tileworld-v0", 4, worlds="random", n_agents=5)
    assert some_policy(ENVS["a team"]).predict(envs.reset(seed=0)[0])[0] in envs.action_space


def test_a_state_of_another_policy_or_batch_is_refused():
    policy, observations = some_policy(ENVS["Box"]), np.zeros((2, 4))
    foreign = some_policy(ENVS["Discrete"]).predict(np.zeros(2, int))[1]
    for state in (foreign, policy.predict(observations[:1])[1], (np.full((2, 1), 999),)):
        with pytest.raises(ValueError, match="state must be None, or what this policy"):
            policy.predict(observations, state)


def test_stable_baselines_evaluates_a_policy_as_we_do():
    evaluation = pytest.importorskip("stable_baselines3.common.evaluation")

    class Seeded(gym.Wrapper):
        seeds = iter(range(10**9, 10**9 + 100))

        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=next(self.seeds))

    policy = some_policy(ENVS["Box"])
    env = Seeded(gym.make("CartPole-v1"))
    returns, _ = evaluation.evaluate_policy(policy, env, 8, return_episode_rewards=True, warn=False)
    assert returns == gnp_agent.evaluate(policy, "CartPole-v1", episodes=8).returns
