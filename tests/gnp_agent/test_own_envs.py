"""Training on envs that are not ours: their spaces, their teams and their failures."""

import functools
import re
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import gnp_agent
import gnp_gym
from gnp_agent.algorithms import ALGORITHMS
from gnp_agent.cli import main
from gnp_agent.envs.description import FIRST_SCORING_SEED
from gnp_agent.envs.episode import EnvError
from gnp_agent.training.trial import Trial

COMPILED = [name for name in ALGORITHMS if name not in ("ppo", "dqn")]
SHORT = {"max_episode_steps": 5}
TWO = spaces.Discrete(2)


class Quiz(gym.Env):
    """One step. It shows one of two observations, and pays 1 for an action that answers it."""

    def __init__(self, shown=(0, 1), observed=TWO, acted=TWO, answer=int, log=None):
        self.shown, self.observation_space, self.action_space = shown, observed, acted
        self.answer, self.log = answer, [] if log is None else log

    def reset(self, *, seed=None, options=None):
        self.log.append(seed)
        self.side = seed % 2
        return self.shown[self.side], {}

    def step(self, action):
        return self.shown[self.side], float(self.answer(action) == self.side), True, False, {}


def train(env, algorithm="gnp-simplified", evaluations=300, **options):
    return gnp_agent.train(env, algorithm, evaluations, **{"env_kwargs": SHORT, **options})


def floats(*values):
    return np.array(values, np.float32)


OBSERVATIONS = {
    "Discrete": (spaces.Discrete(3, start=-1), (-1, np.int64(1))),
    "MultiDiscrete": (spaces.MultiDiscrete([[2], [3]], start=[[5], [0]]), ([[5], [2]], [[6], [2]])),
    "MultiBinary": (spaces.MultiBinary((1, 2)), (np.int8([[0, 0]]), np.int8([[0, 1]]))),
    "Box": (spaces.Box(0, 1, (2,)), (floats(0.5, 0.1), floats(0.5, 0.2))),
    "scalar Box": (spaces.Box(0, 9, (), np.uint8), (np.uint8(3), np.uint8(4))),
    "unbounded Box": (spaces.Box(-np.inf, np.inf, (2,)), (floats(np.inf, 1e30), floats(-np.inf, 2e30))),
    "Tuple": (spaces.Tuple([TWO, spaces.Box(-1, 1, (1,))]), ((0, floats(-1)), (0, floats(1)))),
    "Dict": (
        spaces.Dict(z=TWO, a=spaces.Dict(deep=spaces.Tuple([spaces.Discrete(4)]))),
        ({"z": 0, "a": {"deep": (3,)}}, {"a": {"deep": (3,)}, "z": 1}),
    ),
}
ACTIONS = {
    "Discrete": (spaces.Discrete(2, start=7), lambda action: action == 8),
    "MultiDiscrete": (spaces.MultiDiscrete([2, 2], np.int32, start=[0, 4]), lambda action: action[1] == 5),
    "large MultiDiscrete": (spaces.MultiDiscrete([[4, 4], [4, 2]]), lambda action: action[1, 1]),
    "MultiBinary": (spaces.MultiBinary(2), lambda action: action[0]),
    "Box": (spaces.Box(floats(-1, 10), floats(1, 20)), lambda action: action[1] > 15),
    "Box of bytes": (spaces.Box(0, 5, (1, 1), np.uint8), lambda action: action[0, 0] > 2),
    "Box of doubles": (spaces.Box(0.1, 0.3, (1,), np.float64), lambda action: action[0] > 0.2),
    "half-bounded Box": (spaces.Box(3, np.inf, (1,)), lambda action: action[0] > 3.5),
    "Tuple": (spaces.Tuple([TWO, spaces.Box(0, 1, (1,))]), lambda action: action[0] and action[1][0] > 0.7),
    "Dict": (
        spaces.Dict(gear=spaces.Discrete(2, start=4), arm=spaces.Tuple([spaces.MultiBinary(1)])),
        lambda action: action["gear"] == 5 and action["arm"][0][0],
    ),
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_judgments_come_from_each_kind_of_observation(name, tmp_path):
    space, shown = OBSERVATIONS[name]
    result = train(lambda: Quiz(shown, space), evaluations=600)
    result.policy.save(tmp_path / "policy.json")
    assert result.fitness == 1
    for side, observation in enumerate(shown):
        assert gnp_agent.load(tmp_path).act(observation) == side


@pytest.mark.parametrize("name", ACTIONS)
def test_each_kind_of_action_is_learned_and_lies_in_its_space(name, tmp_path):
    space, answer = ACTIONS[name]

    def checked(action):
        assert action in space
        return answer(action)

    def quiz():
        return Quiz(acted=space, answer=checked)

    train(quiz, evaluations=200).policy.save(tmp_path / "policy.json")
    assert gnp_agent.evaluate(gnp_agent.load(tmp_path), quiz, SHORT).fitness == 1


class Dial(Quiz):
    """Pays for the action 0.37 when the reading is above 0.9, and for -1 below."""

    def __init__(self):
        super().__init__(observed=spaces.Box(0, 1, (1,)), acted=spaces.Box(-1, 1, (1,)))

    def reset(self, *, seed=None, options=None):
        self.seen = floats(seed % 100 / 100 + 0.005)
        return self.seen, {}

    def step(self, action):
        miss = 5 * abs(action[0] - 0.37) if self.seen[0] > 0.9 else abs(action[0] + 1)
        return self.seen, -float(miss), True, False, {}


def test_thresholds_and_action_values_evolve():
    evolved, fixed = (train(Dial, algorithm, 4000) for algorithm in ("gnp-simplified", "gp"))
    # With the first thresholds and the actions -1, 0 and 1, the best return is about -0.4.
    assert evolved.fitness > -0.25 > fixed.fitness


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"observed": spaces.Text(5)}, "cannot judge a Text observation: .*judgments="),
        ({"observed": spaces.Dict(path=spaces.Sequence(TWO))}, "cannot judge a Sequence"),
        ({"observed": spaces.Box(0, 255, (84, 84, 3), np.uint8)}, "too many to judge.*judgments="),
        ({"observed": spaces.Discrete(10**9)}, "past the limit of 10000: pass judgments="),
        ({"acted": spaces.Tuple([TWO, spaces.Text(5)])}, "cannot act in a Text space: wrap the env"),
        ({"acted": spaces.Discrete(10**9)}, "too many actions: wrap the env"),
        ({"acted": spaces.Discrete(5000)}, "too many actions: wrap the env"),
        ({"acted": spaces.Box(0, 1, (100_000,))}, "too many actions: wrap the env"),
    ],
)
def test_an_unsupported_space_is_refused_with_advice(options, cause):
    with pytest.raises(ValueError, match=cause):
        train(lambda: Quiz(**options))


def test_a_factory_must_make_a_new_env_each_time():
    only = Quiz()
    with pytest.raises(ValueError, match="gave the same env twice"):
        train(lambda: gym.wrappers.TimeLimit(only, 3))


def words():
    return Quiz(("left", "right"), spaces.Text(5))


@pytest.mark.parametrize(
    ("given", "outcomes"),
    [
        (lambda word: word == "left", ("no", "yes")),
        (len, ("low", "middle", "high")),
        ((lambda word: len(word) - 4, np.int64(2)), ("0", "1")),
        ((lambda word: len(word) - 4, ["short", "long"]), ("short", "long")),
    ],
)
def test_own_judgments_read_any_observation_and_are_given_again_on_loading(given, outcomes, tmp_path):
    policy = train(words, judgments={"the word": given}).policy
    assert [(each.name, each.outcomes) for each in policy.interface.judgments] == [("the word", outcomes)]
    policy.save(tmp_path / "policy.json")
    assert gnp_agent.evaluate(gnp_agent.load(tmp_path, {"the word": given}), words, SHORT).fitness == 1
    with pytest.raises(ValueError, match="give them again with judgments="):
        gnp_agent.evaluate(gnp_agent.load(tmp_path), words, SHORT)
    with pytest.raises(ValueError, match=r"also needs the judgment functions \['the word'\]"):
        gnp_agent.load(tmp_path, {"another": given})


@pytest.mark.parametrize(
    ("judgments", "cause"),
    [
        ([len], "must be a dict"),
        ({}, "must be a dict"),
        ({"size": 3}, "'size' must have a text name, and be a function"),
        ({"size": (len, "ab")}, "'size' must have a text name, and be a function"),
        ({"size": (len, 0)}, "'size' has 0 outcomes"),
        ({"side": (str, ["left", "right"])}, "'side' gave 'left', not a bool, a number or the index"),
        ({"side": lambda word: word == "left" or [1, 2]}, r"seed=\d+.*'side' gave \[1, 2\]"),
        ({"side": lambda word: word == "left" or None}, r"seed=\d+.*'side'"),
        ({"size": (len, 5)}, r"seed=\d+.*gives 5 for 'size', not a whole number from 0 to 4"),
        ({"size": lambda word: word[4] == "t"}, r"seed=0\): IndexError"),
        ({"size": lambda word: 1 / (len(word) - 5)}, r"seed=\d+\): ZeroDivisionError"),
    ],
)
def test_a_bad_judgment_is_named(judgments, cause):
    with pytest.raises((ValueError, EnvError), match=cause):
        train(words, judgments=judgments)


class Faulty(Quiz):
    """Goes wrong in one of seven episodes."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        self.now = self.fault if seed % 7 == 3 else None
        if self.now == "reset":
            raise OSError("the simulator is gone")
        return np.nan if self.now == "observation" else seed % 2, {}

    def step(self, action):
        if self.now == "step":
            raise KeyError("the lever")
        return 0, {"nan": np.nan, "inf": -np.inf}.get(self.now, 0.0), True, False, {}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("reset", "OSError: the simulator is gone"),
        ("step", "KeyError: 'the lever'"),
        ("nan", "the reward is nan"),
        ("inf", "the reward is -inf"),
        ("observation", "the observation gives nan for 'obs'"),
    ],
)
@pytest.mark.parametrize("algorithm", COMPILED)
def test_a_failing_env_is_reported_with_a_seed_that_repeats_the_failure(algorithm, fault, cause):
    with pytest.raises(EnvError, match=cause) as caught:
        train(lambda: Faulty(fault), algorithm)
    assert int(re.search(r"reset\(seed=(\d+)\)", str(caught.value))[1]) % 7 == 3


@pytest.mark.parametrize("algorithm", COMPILED)
def test_every_counted_episode_of_a_foreign_env_is_played(algorithm):
    log = []
    options = {"shown": (floats(0), floats(1)), "observed": spaces.Box(0, 1, (1,)), "log": log}
    result = train(lambda: Quiz(**options), algorithm, 200)
    played = sum(seed < FIRST_SCORING_SEED for seed in log)
    assert result.evaluations == -(-played // 10) <= 200


def test_a_wrapped_env_of_ours_is_played_through_its_wrapper_and_never_inherited():
    seeds = []

    class Generous(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return self.env.reset(seed=seed, options=options)

        def step(self, action):
            observation, _, *rest = self.env.step(action)
            return observation, 1.0, *rest

    settings = {"crossovers": 0, "mutants": 4, "mutation_rate": 0}
    trial = Trial(lambda: Generous(gym.make("Tileworld-v0", **SHORT)), "gnp-simplified", settings=settings)
    gnp = trial.new_algorithm()
    assert [gnp.generation()["mean_return"] for _ in range(3)] == [5, 5, 5]
    assert sum(seed < FIRST_SCORING_SEED for seed in seeds) == gnp.arena.spent == 150


def register(monkeypatch, name, **spec):
    monkeypatch.setitem(gym.registry, name, EnvSpec(name, **{"max_episode_steps": 5, **spec}))


def test_a_folder_tells_partial_factories_apart(tmp_path):
    Trial(functools.partial(gym.make, "FrozenLake-v1", is_slippery=False), "gp", evaluations=1).run(tmp_path)
    with pytest.raises(ValueError, match="holds another run"):
        Trial(functools.partial(gym.make, "FrozenLake-v1", is_slippery=True), "gp", evaluations=1).run(
            tmp_path
        )


def test_arguments_that_json_cannot_hold_still_train_and_are_asked_for_again(tmp_path, monkeypatch):
    register(monkeypatch, "Quiz-v0", entry_point=lambda **_: Quiz())
    options = {"walls": {(0, 1): "brick"}, "colours": {"red", "blue"}, "map": np.eye(2), "shaping": abs}
    result = Trial("Quiz-v0", "gp", evaluations=1, env_kwargs=options).run(tmp_path)
    assert gnp_agent.load_result(tmp_path).env_kwargs == result.env_kwargs
    for name in ("walls", "colours", "map", "shaping"):
        outcome = CliRunner().invoke(
            main, ["evaluate", str(tmp_path), *[f"--env-arg={each}=0" for each in options if each != name]]
        )
        assert (f"argument {name} was an object" in outcome.output) == (name != "map")


@pytest.fixture
def relay():
    pettingzoo = pytest.importorskip("pettingzoo")

    class Relay(pettingzoo.ParallelEnv):
        """The second runner joins after one step, and the first leaves after two. Each must copy its lamp."""

        metadata, possible_agents, max_cycles = {"name": "relay"}, ("first", "second"), 3

        def __init__(self, second_space=TWO):
            self.spaces = {"first": TWO, "second": second_space}

        def observation_space(self, agent):
            return self.spaces[agent]

        def action_space(self, agent):
            return TWO

        def reset(self, seed=None, options=None):
            self.agents, self.steps, self.lamps = ["first"], 0, {"first": seed % 2, "second": 1 - seed % 2}
            return {"first": seed % 2}, {}

        def step(self, actions):
            assert list(actions) == self.agents
            rewards = {agent: float(action == self.lamps[agent]) for agent, action in actions.items()}
            self.steps += 1
            self.agents = ["first", "second"] if self.steps == 1 else ["second"]
            ended = {agent: agent not in self.agents for agent in self.lamps}
            return dict(self.lamps), rewards, ended, dict.fromkeys(self.lamps, False), {}

    return Relay


@pytest.mark.parametrize("algorithm", COMPILED)
def test_a_pettingzoo_team_whose_agents_come_and_go_shares_a_policy(algorithm, relay):
    result = train(relay, algorithm, 500, env_kwargs={})
    assert result.fitness == 4
    result.policy.reset()
    assert result.policy.act({"first": 1}) == {"first": 1}


def test_pettingzoo_envs_that_cannot_share_a_graph_are_refused(relay):
    from pettingzoo.utils import parallel_to_aec

    with pytest.raises(ValueError, match="need the same spaces"):
        train(lambda: relay(spaces.Discrete(3)))
    with pytest.raises(ValueError, match="give its `parallel_env`"):
        train(lambda: parallel_to_aec(gnp_gym.parallel_env("Tileworld-v0")))


def test_our_pettingzoo_env_can_be_named_as_a_factory():
    pytest.importorskip("pettingzoo")
    options = {"env_id": "Maze-Woods1-v0", "n_agents": 2, "max_cycles": 3}
    assert -12 <= train("gnp_gym:parallel_env", evaluations=1, env_kwargs=options).fitness <= -2


MODULE = """
from pathlib import Path
import gymnasium as gym

Path("imported").touch()
gym.register("Lake-v0", lambda: gym.make("FrozenLake-v1", desc=["SF", "HG"], is_slippery=False).unwrapped)
JUDGMENTS = {"at the start": lambda cell: cell == 0}
"""


def test_the_commands_take_a_module_of_the_current_folder_and_never_from_a_file(tmp_path, monkeypatch):
    def gnp(command):
        return CliRunner().invoke(main, command.split()).output

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lakes.py").write_text(MODULE)
    own = "lakes:Lake-v0 --judgments lakes:JUDGMENTS"
    shared = f"{own} --env-arg max_episode_steps=4 --evaluations 60"
    try:
        said = gnp(
            f"compare {shared} --algorithms gnp-simplified,gp,sarsa,xcs --trials 2 --workers 1 --out all"
        )
        for algorithm in ("gnp-simplified", "gp", "sarsa", "xcs"):
            assert algorithm in said
            assert "fitness 1 " in gnp(f"evaluate all/trials/{algorithm}/seed-1 --env {own}")
        assert "fitness 1 " in gnp(f"train {shared} --algorithm gp --out run")
    finally:
        sys.modules.pop("lakes", None)
        gym.registry.pop("Lake-v0", None)
    Path("imported").unlink()
    assert "give them again" in gnp("evaluate run")
    assert gnp_agent.load_result("run").fitness == 1
    assert not Path("imported").exists()
