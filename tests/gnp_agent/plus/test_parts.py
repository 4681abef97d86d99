"""The parts that proposers share: building graphs, inducing trees, and coordinates for weights."""

import itertools

import numpy as np
import pytest

import gnp_agent
from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.induction import Induction, actions_of, blueprint_of, leaves
from gnp_agent.algorithms.plus.mutation.comparisons import comparing, with_weights
from gnp_agent.algorithms.plus.scale import Scale
from gnp_agent.algorithms.plus.weights import shapes
from gnp_agent.algorithms.plus.weights.coordinates import Coordinates
from gnp_agent.envs.calibration import reader_for
from gnp_agent.policies.graph.kinds import FixedAction, ValueJudgment, WeightedJudgment
from gnp_agent.policies.graph.rules import Paths
from gnp_agent.rollout.task import Task


@pytest.mark.parametrize("seed", range(5))
def test_a_simplified_graph_acts_alike_and_never_runs_out_of_judgments(seed):
    rng = np.random.default_rng(seed)
    connections = [rng.integers(24, size=5 if node < 16 else 1).tolist() for node in range(24)]
    policy = gnp_agent.GraphPolicy.for_env("Tileworld-v0", connections)
    simple = Blueprint.of(policy).simplified().policy(policy.reader)
    assert not Paths(simple).runs_out
    for observation in rng.integers(5, size=(300, 24)):
        assert simple.act(observation).tolist() == policy.act(observation).tolist()


def test_equal_nodes_merge_and_idle_judgments_go():
    nodes = [ValueJudgment(0), FixedAction(1), FixedAction(1), FixedAction(2)]
    simple = Blueprint(nodes, [[1, 2, 1], [0], [0], [0]]).simplified()
    assert (simple.nodes, simple.connections) == ([FixedAction(1)], [[0]])


@pytest.mark.parametrize(("threshold", "action"), [(0.0, 0), (-0.5, 1)])
def test_a_judgment_with_no_weight_goes(threshold, action):
    nodes = [WeightedJudgment((0.0, 0.0), threshold), FixedAction(0), FixedAction(1)]
    assert Blueprint(nodes, [[1, 2], [0], [0]]).simplified().nodes == [FixedAction(action)]


def test_comparisons_of_alike_readings_become_weighted_judgments_that_act_alike():
    judgments = {
        "row": (lambda seen: seen // 4, 4),
        "column": (lambda seen: seen % 4, 4),
        "cell": (lambda seen: seen, 16),
    }
    plain = reader_for(Task("FrozenLake-v1"), judgments).reader
    reader = comparing(plain)
    assert [each.name for each in reader.interface.judgments[3:]] == ["row - column"]
    signs = [int(np.sign(cell // 4 - cell % 4)) for cell in range(16)]
    assert reader.read(range(16))[:, 0, 3].tolist() == signs
    for actions in itertools.product(range(3), repeat=3):
        nodes = [ValueJudgment(3), *map(FixedAction, range(3))]
        blueprint = Blueprint(nodes, [[1 + action for action in actions], [0], [0], [0]])
        policy = with_weights(blueprint, reader).simplified().policy(plain)
        assert [policy.act(cell) for cell in range(16)] == [actions[sign + 1] for sign in signs]


def test_a_scale_follows_the_readings_that_vary():
    rng = np.random.default_rng(0)
    readings = np.column_stack([rng.normal(size=(50, 2)) @ [[1, 1], [0, 2]] + [0, 100], np.ones(50)])
    scale = Scale(np.zeros(3), 9 * np.eye(3)).updated(readings, 1.0)
    assert scale.covariance[:2, :2] == pytest.approx(np.cov(readings[:, :2].T, bias=True))
    assert scale.covariance[2].tolist() == [0, 0, 9]
    assert scale.origin[:2] == pytest.approx([0, readings[:, 1].mean()], abs=0.01)


def test_induction_uses_ties_thresholds_and_the_last_action():
    reader, rng = reader_for(Task("Blackjack-v1"))[0], np.random.default_rng(0)
    inputs = np.column_stack([rng.integers(count, size=2000) for count in (32, 11, 2, 3)]).astype(float)
    # Hit below 17, but never twice in a row. Above 25 either will do.
    hits = (inputs[:, 0] < 17) & (inputs[:, 3] != 2)
    regrets = np.column_stack([hits, ~hits & (inputs[:, 0] <= 25)]).astype(float)
    tree = Induction(reader.interface, inputs, np.ones(2000), regrets, 0.1, rng).tree(3)
    assert leaves(tree) == 3
    assert not regrets[np.arange(2000), actions_of(tree, inputs)].any()
    policy = blueprint_of(tree, reader.interface).policy(reader)
    assert [policy.act((total, 5, 0)) for total in (16, 12, 17, 4)] == [1, 0, 0, 1]


@pytest.mark.parametrize("env", ["Pendulum-v1", "MountainCar-v0", "CartPole-v1"])
def test_rounded_weights_in_the_envs_units_act_as_the_tuned_ones(env):
    reader, rng = reader_for(Task(env))[0], np.random.default_rng(0)
    scale = Scale.of(reader.interface)
    shape = shapes.split(shapes.linear(reader.interface), reader.interface, scale, rng).policy(reader)
    coordinates = Coordinates(shape, shapes.all_numbers(shape, constants=True))
    vector = rng.normal(size=coordinates.free.sum())
    exact = gnp_agent.GraphPolicy.of(shape.nodes, coordinates.genes(coordinates.sums(vector[None], scale)), 0)
    rounded = coordinates.blueprint(vector, scale).policy(reader)
    observations = scale.mean + scale.deviation * rng.normal(size=(300, len(scale.mean)))
    assert (
        np.mean([np.allclose(exact.act(each), rounded.act(each), atol=0.2) for each in observations]) > 0.95
    )
    assert all(float(f"{n:.4g}") == n for node in rounded.node_list for n in node.numbers)
