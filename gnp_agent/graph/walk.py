"""The walk through GNP graphs, compiled. An agent's memory is its current node."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint32

from gnp_agent.rollout.lanes import Lanes
from gnp_agent.rollout.turns import count_exceeded
from gnp_gym.compiled import inline, kernel

# The columns of `Graphs.nodes`.
FIRST_BRANCH, JUDGMENT, ACTION, CONTINUOUS = range(4)


class Graphs(NamedTuple):
    """Graphs with the same nodes.

    To spare the walk a test, all nodes act alike. A processing node judges the row that is always 0,
    and a judgment node sets the idle action, which stands if the step ends there.
    """

    nodes: np.ndarray  # uint32 [node, 4]
    connections: np.ndarray  # uint16 [graph, branch]
    thresholds: np.ndarray | None  # float64 [graph, node, threshold], if any judgment is continuous
    judgment_cap: int


@inline
def _outcome(graphs: Graphs, thresholds: Any, lanes: Lanes, agent: int, lane: int, node: int) -> Any:
    judgment = graphs.nodes[node, JUDGMENT]
    if thresholds is not None:  # noqa: SIM102 - numba settles a bare test for None when it compiles
        if graphs.nodes[node, CONTINUOUS]:
            return uint32(
                count_exceeded(lanes.readings[agent, judgment, lane], thresholds[lanes.player[lane], node])
            )
    return uint32(lanes.judgments[agent, judgment, lane])


@kernel
def walk(graphs: Graphs, lanes: Lanes, count: int) -> None:
    """Walk each agent to its next action, and mark the branches that it transits."""
    nodes, undecided = graphs.nodes, lanes.scratch
    constant_row = lanes.judgments.shape[1] - 1
    for agent in range(len(lanes.memory)):
        current, actions = lanes.memory[agent], lanes.actions[agent]
        for lane in range(count):
            undecided[lane] = lane
        left = count
        # All lanes advance by one node in each round, so no branch depends on where a walk ends.
        for _ in range(graphs.judgment_cap):
            kept = np.uint64(0)
            for index in range(left):
                lane = undecided[index]
                node = current[lane]
                branch = nodes[node, FIRST_BRANCH] + _outcome(
                    graphs, graphs.thresholds, lanes, agent, lane, node
                )
                lanes.marks[lanes.job[lane], branch] = 1
                current[lane] = graphs.connections[lanes.player[lane], branch]
                actions[lane] = nodes[node, ACTION]
                undecided[kept] = lane
                kept += np.uint64(nodes[node, JUDGMENT] != constant_row)
            left = np.int64(kept)  # type: ignore[assignment]
            if left == 0:
                break
