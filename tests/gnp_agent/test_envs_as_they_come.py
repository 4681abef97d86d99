"""Envs that train with no wrapper or setting: masks, teams, text, no step limit; and those that cannot."""

import functools
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import gnp_agent
import gnp_gym
from gnp_agent.algorithms import ALGORITHMS
from gnp_agent.envs import calibration, probing
from gnp_agent.envs.action_spaces import actions_of
from gnp_agent.envs.calibration import calibrated, reader_for
from gnp_agent.envs.interface import Judgment
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.rollout.replay import replay
from gnp_agent.rollout.task import Task
from gnp_agent.training.trial import Trial

TEN_STEPS = {"max_episode_steps": 10}
WITHOUT_TORCH = [name for name in ALGORITHMS if name not in ("ppo", "dqn")]


class Match(gym.Env):
    """Answering the cue pays 1. It ends after `length` steps, if that is given."""

    observation_space = action_space = spaces.Discrete(3)

    def __init__(self, length=None):
        self.length = length

    def draw(self):
        self.cue = int(self.np_random.integers(3))
        return self.cue

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.draw(), {}

    def step(self, action):
        reward, self.steps = float(action == self.cue), self.steps + 1
        return self.draw(), reward, self.steps == self.length, False, {}


class Strict(Match):
    """Forbids one wrong answer in each step, by a mask in the info or in the observation."""

    def __init__(self, place="info"):
        super().__init__()
        self.place = place
        if place == "observation":
            self.observation_space = spaces.Dict(cue=spaces.Discrete(3), action_mask=spaces.MultiBinary(3))

    def shown(self, cue):
        self.legal = np.ones(3, np.int8)
        self.legal[(cue + self.np_random.integers(1, 3)) % 3] = 0
        mask = {"action_mask": self.legal.copy()}
        return (cue, mask) if self.place == "info" else ({"cue": cue, **mask}, {})

    def reset(self, **arguments):
        return self.shown(super().reset(**arguments)[0])

    def step(self, action):
        assert self.legal[action], "illegal move"
        cue, *feedback, _ = super().step(action)
        observation, info = self.shown(cue)
        return observation, *feedback, info


def always(task, action=0):
    """A graph of one node."""
    reader = reader_for(task).reader
    return GraphPolicy(reader, Graph([len(reader.interface.judgments) + action], [[0]], 1))


@pytest.mark.parametrize("algorithm", WITHOUT_TORCH)
def test_every_algorithm_obeys_a_mask(algorithm):
    search = Trial(Strict, algorithm, evaluations=100, env_kwargs={"max_episode_steps": 3}).new_algorithm()
    search.generation()
    assert search.arena.steps > 0
    assert search.best().act(1, {"action_mask": [0, 0, 1]}) == 2


@pytest.mark.parametrize("place", ["info", "observation"])
def test_a_mask_is_saved_and_applied_but_not_judged(place, tmp_path):
    task = Task(Strict, TEN_STEPS | {"place": place})
    always(task).save(tmp_path / "policy.json")
    policy = gnp_agent.load(tmp_path)
    assert len(policy.interface.judgments) == 1
    mask = {"action_mask": np.int8([0, 1, 1])}
    assert (policy.act(2, mask) if place == "info" else policy.act({"cue": 2, **mask})) == 1
    assert 0 < replay(task, policy, np.arange(5)).overruled.sum() < 50


def test_a_saved_policy_of_the_second_format_keeps_its_digits_mask_and_action_parts():
    saved = Path(__file__).parents[1] / "data" / "v2"
    # It goes south in rows 0 to 2, and north below. State 399 lies in row 3.
    taxi = gnp_agent.load(saved / "taxi-policy.json")
    assert [taxi.act(299), taxi.act(399), taxi.act(399, {"action_mask": [0, 0, 0, 1, 1, 0]})] == [0, 1, 3]
    action = gnp_agent.load(saved / "dict-action-policy.json").act(0)
    assert (action["gear"], action["arm"][0].tolist(), action["arm"][0].dtype) == (5, [0.25], np.float32)


def test_a_mask_of_several_components_has_an_entry_for_each_value():
    actions = actions_of(spaces.MultiDiscrete([2, 3], start=[0, 5]), masked=True)
    for mask in ([0, 1, 1, 0, 1], (np.int8([0, 1]), np.int8([1, 0, 1]))):
        assert actions.table[actions.allowed_by(mask)].tolist() == [[1, 5], [1, 7]]


def test_a_mask_of_the_wrong_length_is_refused():
    class Short(Match):
        def reset(self, **arguments):
            return super().reset(**arguments)[0], {"action_mask": [1, 1]}

    with pytest.raises(ValueError, match="mask has 2 entries, and the actions need 3"):
        reader_for(Task(Short, TEN_STEPS))


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (spaces.Box(-2, 3, (1,), int), 6),
        (spaces.Box(0, 3, (2,), np.uint8), 16),
        (spaces.MultiDiscrete([5] * 3), 125),
    ],
)
def test_a_small_integer_action_space_offers_every_value(space, count):
    actions = actions_of(space)
    assert len(set(actions.values)) == count and not actions.adjustable
    assert all(action in space for action in actions.table)


def test_clipped_actions_keep_the_bounds_that_the_wrapper_hides():
    actions = Task(lambda: wrappers.ClipAction(gym.make("Pendulum-v1"))).team.actions
    assert (actions.low, actions.high, actions.components) == ((-2,), (2,), ("torque",))


def test_a_reward_may_be_an_array_of_one_number_but_not_of_two():
    def paying(size):
        return Task(lambda: wrappers.TransformReward(Match(), lambda _: np.full(size, 0.5)), TEN_STEPS)

    assert replay(paying(1), always(paying(1)), np.arange(1)).returns == [5]
    with pytest.raises(ValueError, match=r"vector of 2 numbers.*TransformReward"):
        reader_for(paying(2))


def test_an_env_that_ends_by_itself_is_played_to_its_end_and_an_endless_one_is_cut_off(monkeypatch):
    monkeypatch.setattr(probing, "ENDLESS_AFTER", 2_000)
    for length, steps, cut_short in ((1_500, 1_500, 0), (None, 1_000, 1)):
        task = Task(Match, {"length": length})
        results = replay(task, always(task), np.arange(1))
        assert (results.steps, task.cut_short(results.steps, results.terminated)) == ([steps], cut_short)
    assert "cut off after 1,000 steps" in task.notes()[0]


def test_blackjack_needs_no_step_limit():
    assert gnp_agent.train("Blackjack-v1", "sarsa", 200).fitness > -0.3


def test_taxi_is_read_as_the_four_numbers_that_it_packs():
    name = next(name for name in gym.registry if name.startswith("Taxi-"))
    reader, taxi = reader_for(Task(name)).reader, gym.make(name).unwrapped
    assert [each.name for each in reader.interface.judgments] == ["row", "column", "passenger", "destination"]
    assert [each.ordered for each in reader.interface.judgments] == [True, True, False, False]
    assert reader.read(range(500))[:, 0].tolist() == [list(taxi.decode(state)) for state in range(500)]
    for outside in (-1, 500, 2.5):
        with pytest.raises(ValueError, match="the observation"):
            always(Task(name)).act(outside)


def test_a_lake_of_any_shape_is_read_as_rows_and_columns_unless_a_wrapper_changes_it():
    lake = functools.partial(gym.make, "FrozenLake-v1", desc=["SFF", "HFG"])
    assert reader_for(Task(lake)).reader.read([5]).tolist() == [[[1, 2]]]
    mirrored = Task(lambda: wrappers.TransformObservation(lake(), lambda cell: 5 - cell, None))
    assert [each.name for each in mirrored.team.judgments] == ["obs"]


def test_minigrid_is_read_as_named_cells_without_its_mission():
    pytest.importorskip("minigrid")
    task = Task("MiniGrid-Empty-5x5-v0")
    reader = reader_for(task).reader
    readings = reader.read([task.make().reset(seed=0)[0]])[0, 0].astype(int)
    seen = {
        each.name: each.outcomes[at] for each, at in zip(reader.interface.judgments, readings, strict=True)
    }
    # The agent starts in the north-west corner, and the goal is in the south-east one.
    assert (seen["facing"], seen["1 left: object"], seen["1 right: object"]) == ("east", "wall", "empty")
    assert (seen["2 ahead, 2 right: object"], seen["2 ahead, 2 right: colour"]) == ("goal", "green")
    assert "'mission' is left out" in task.notes()[0]


def test_own_names_replace_the_derived_ones():
    task = Task(Match, TEN_STEPS)
    names = {"observation": [("lamp", ["red", "amber", "green"])], "actions": ["stop", "wait", "go"]}
    interface = reader_for(task, names=names).reader.interface
    assert interface.judgments == (Judgment("lamp", ("red", "amber", "green")),)
    assert interface.actions.names == ("stop", "wait", "go")
    for wrong, cause in (
        (["lamp"], "must be a dict"),
        ({"actions": "abc"}, "lists of texts"),
        ({"actions": ["stop", "go"]}, "needs 3 names, not 2"),
        ({"actions": ["go", "go", "stop"]}, "same name twice"),
        ({"observation": [("lamp", ["on", "off"])]}, "names for 3 values"),
    ):
        with pytest.raises(ValueError, match=cause):
            reader_for(task, names=wrong)


@pytest.mark.parametrize("name", ["lbforaging:Foraging-5x5-2p-1f-v3", "rware:rware-tiny-2ag-v2"])
def test_agents_in_a_tuple_with_a_list_of_rewards_are_a_team(name):
    pytest.importorskip(name.partition(":")[0])
    task = Task(name, {"max_episode_steps": 4})
    policy, env = always(task, action=1), task.make()
    assert (policy.interface.team, policy.interface.agents) == ("listed", 2)
    observation = env.reset(seed=0)[0]
    assert policy.act(observation) == (1, 1) and policy.act(observation * 2) == (1, 1, 1, 1)
    assert replay(task, policy, np.arange(2)).steps.tolist() == [4, 4]


class Pair(gym.Env):
    """Two agents, who are paid `rewards` in each step."""

    observation_space = action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def __init__(self, rewards):
        self.rewards = rewards

    def reset(self, *, seed=None, options=None):
        return (0, 1), {}

    def step(self, action):
        return (0, 1), self.rewards, False, False, {}


def test_rewards_tell_a_team_from_one_agent_and_from_a_zero_sum_game():
    team, alone, rivals = (Task(Pair, TEN_STEPS | {"rewards": each}) for each in ([1, 2], 3.0, [1, -1]))
    assert (team.team.agents, alone.team.agents) == (2, 1)
    assert [replay(task, always(task), np.arange(1)).returns for task in (team, alone)] == [30, 30]
    with pytest.raises(ValueError, match=r"zero-sum.*fixed opponent"):
        reader_for(rivals)


def test_pursuit_has_a_step_limit_of_its_own():
    pursuit = pytest.importorskip("pettingzoo.sisl.pursuit.pursuit")
    assert Task(pursuit.parallel_env, {"max_cycles": 40}).step_limit == 40


@pytest.mark.parametrize(
    ("name", "advice"),
    [("ALE/Pong-v5", "give it as ale_py:ALE/Pong-v5"), ("Mine-v0", "give it as module:Mine-v0")],
)
def test_an_id_that_is_not_registered_asks_for_its_module(name, advice):
    with pytest.raises(ValueError, match=advice):
        Task(name)


def test_a_shared_graph_plays_with_any_team():
    pytest.importorskip("pettingzoo")
    # It steps north if that cell is free, and otherwise east. The second role always steps west.
    graph = Graph([0, 8, 10, 14], [[1, 2, 1], [0], [0], [3]], 2, roles=[0, 3])
    policy = GraphPolicy(reader_for(Task("Maze-Woods1-v0", {"n_agents": 2})).reader, graph)
    three = TEN_STEPS | {"n_agents": 3}
    joint, parallel = gym.make("Maze-Woods1-v0", **three), gnp_gym.parallel_env("Maze-Woods1-v0", **three)
    actions = policy.act(joint.reset(seed=1)[0]).tolist()
    assert len(actions) == 3 and actions[1] == 6
    policy.reset()
    assert policy.act(parallel.reset(seed=1)[0]) == dict(zip(parallel.agents, actions, strict=True))

    class Acting:
        reset, act = policy.reset, policy.act

    assert gnp_agent.evaluate(policy, "Maze-Woods1-v0", three) == gnp_agent.evaluate(
        Acting, "Maze-Woods1-v0", three
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("middle", "reach"), [(101325.3, 0.1), (1.5, 1e-5), (0.0, 1e-12)])
def test_thresholds_split_small_changes_in_any_reading(middle, reach, dtype):
    sample = np.random.default_rng(0).uniform(middle - reach, middle + reach, 900).astype(dtype).astype(float)
    thresholds = calibrated(Judgment("x", ("a", "b"), thresholds=(0.0,)), sample, 3).thresholds
    assert np.bincount(np.searchsorted(thresholds, sample), minlength=3).min() > 250


def test_agents_that_have_left_place_no_thresholds():
    pettingzoo = pytest.importorskip("pettingzoo")

    class Leaving(pettingzoo.ParallelEnv):
        metadata, max_cycles, possible_agents = {}, 3, ("stays", "leaves")

        def observation_space(self, agent):
            return spaces.Box(0, 200, (1,))

        def action_space(self, agent):
            return spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            self.agents = list(self.possible_agents)
            return {"stays": [100.0], "leaves": [101.0]}, {}

        def step(self, actions):
            self.agents = ["stays"]
            return {"stays": [100.0]}, {"stays": 1.0}, {}, {}, {}

    [judgment] = reader_for(Task(Leaving)).reader.interface.judgments
    assert judgment.thresholds == (100.333, 100.667) and judgment.spread < 1


def test_calibration_samples_a_long_episode_in_bounded_memory(monkeypatch):
    class Clock(Match):
        observation_space = spaces.Box(0, np.inf, (256,))

        def draw(self):
            self.cue = 0
            return np.full(256, self.steps, np.float32)

    monkeypatch.setattr(calibration, "MAX_KEPT_READINGS", 256 * 200)
    monkeypatch.setattr(calibration, "SAMPLED_STEPS", 1_000)
    task = Task(Clock, {"max_episode_steps": 3_000})
    tracemalloc.start()
    reader, episodes, steps = reader_for(task)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (episodes, steps) == (1, 3_000) and peak < 3_000 * 256 * 8 / 3
    assert reader.interface.judgments[0].thresholds == pytest.approx((1_000, 2_000), abs=300)


@pytest.mark.parametrize(
    ("env", "options", "threshold"),
    [
        ("CartPole-v1", {"render_mode": "rgb_array", "max_episode_steps": 500}, 475),
        (
            lambda: wrappers.FlattenObservation(wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))),
            {},
            475,
        ),
        ("CartPole-v1", {"sutton_barto_reward": True}, None),
        ("CartPole-v1", {"max_episode_steps": 2_000}, None),
        (lambda: gym.make("FrozenLake-v1", map_name="8x8"), {}, None),
        (lambda: wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 100 * reward), {}, None),
        (lambda: wrappers.NormalizeReward(gym.make("CartPole-v1")), {}, None),
    ],
)
def test_the_registered_threshold_holds_only_for_the_registered_task(env, options, threshold):
    assert Task(env, options).reward_threshold == threshold
