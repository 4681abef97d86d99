"""The graphs whose weights are tuned: one computed action at first, which then grows."""

import numpy as np

from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.algorithms.plus.scale import Scale, weighable
from gnp_agent.envs.interface import Interface
from gnp_agent.policies.graph.kinds import ComputedAction, Sum, WeightedJudgment
from gnp_agent.policies.graph.policy import GraphPolicy


def linear(interface: Interface) -> Blueprint:
    """One computed action, with no weight yet."""
    actions = interface.actions
    middles = np.add(actions.low, actions.high) / 2 if actions.adjustable else np.zeros(len(actions.names))
    sums = tuple(Sum((0.0,) * len(interface.judgments), middle) for middle in middles.tolist())
    return Blueprint([ComputedAction(sums)], [[0]])


def split(blueprint: Blueprint, interface: Interface, scale: Scale, rng: np.random.Generator) -> Blueprint:
    """The graph with one computed action doubled, behind a judgment of one reading. It acts as before."""
    grown = Blueprint(list(blueprint.nodes), list(blueprint.connections), blueprint.starts)
    index = rng.choice([index for index, node in enumerate(grown.nodes) if isinstance(node, ComputedAction)])
    reading = rng.choice(np.flatnonzero(weighable(interface)))
    halves = [grown.add(grown.nodes[index], grown.connections[index]) for _ in range(2)]
    weights = tuple((np.arange(len(interface.judgments)) == reading).astype(float).tolist())
    threshold = scale.mean[reading] + scale.deviation[reading] * rng.uniform(-1, 1)
    grown.nodes[index], grown.connections[index] = WeightedJudgment(weights, float(threshold)), halves
    return grown


def with_roles(blueprint: Blueprint, agents: int) -> Blueprint:
    """A copy of the graph for each agent. It acts as before."""
    team, count = Blueprint(starts=[]), len(blueprint.nodes)
    for agent in range(agents):
        team.starts.append(blueprint.starts[agent % len(blueprint.starts)] + agent * count)
        for node, targets in zip(blueprint.nodes, blueprint.connections, strict=True):
            team.add(node, [target + agent * count for target in targets])
    return team


def all_numbers(policy: GraphPolicy, *, constants: bool) -> np.ndarray:
    """bool [row, judgment + 1]: the weights and thresholds that matter, and perhaps actions' constants."""
    nodes, interface = policy.nodes, policy.interface
    free = np.tile(np.append(weighable(interface), True), (nodes.first_sums[-1], 1))
    free[:, -1] = constants | (np.repeat(nodes.judges, np.diff(nodes.first_sums)))
    return free
